"""Nearest neighbours: exact and randomised k-d trees, binary sketches, and the index's vector quantiser."""

from retrieval.neighbours.exhaustive import nearest
from retrieval.neighbours.forest import KDForest
from retrieval.neighbours.hamming import hamming_nearest
from retrieval.neighbours.quantiser import Quantiser
from retrieval.neighbours.ranking import Neighbours
from retrieval.neighbours.sketches import Sketcher
from retrieval.neighbours.tree import KDTree

__all__ = ["KDForest", "KDTree", "Neighbours", "Quantiser", "Sketcher", "hamming_nearest", "nearest"]
