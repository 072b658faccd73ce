"""Local features of a grey picture: `features.sift.sift` gives RootSIFT, and `features.harris.harris` NCC patches."""

from retrieval.features.records import Features

__all__ = ["Features"]
