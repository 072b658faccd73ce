"""Pairing the points of two sets: greedy, by distance, and by probability (Pfeiffer 2015)."""

from retrieval.matching.distances import bipartite, greedy
from retrieval.matching.distributions import Distribution, Exponential, Gaussian, PowerLaw
from retrieval.matching.model import Model, Sample
from retrieval.matching.permanents import pair_probabilities
from retrieval.matching.point_models import Direct, GeneratorSet
from retrieval.matching.probabilistic import max_expect, max_prob, posterior
from retrieval.matching.records import Matches
from retrieval.matching.unit_models import AnisotropicRootSift, HarrisNcc, HybridRootSift, IsotropicRootSift, tyler

__all__ = [
    "AnisotropicRootSift",
    "Direct",
    "Distribution",
    "Exponential",
    "Gaussian",
    "GeneratorSet",
    "HarrisNcc",
    "HybridRootSift",
    "IsotropicRootSift",
    "Matches",
    "Model",
    "PowerLaw",
    "Sample",
    "bipartite",
    "greedy",
    "max_expect",
    "max_prob",
    "pair_probabilities",
    "posterior",
    "tyler",
]
