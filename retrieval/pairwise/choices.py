"""The names that options take. The command line reads them without loading anything else."""

from enum import StrEnum
from typing import TypeVar

from retrieval.errors import ArgumentError

Choice = TypeVar("Choice", bound=StrEnum)


class Method(StrEnum):
    SKETCH = "sketch"
    GREEDY = "greedy"
    BIPARTITE = "bipartite"
    BIPARTITE_SQUARED = "bipartite-squared"
    MAX_PROB = "max-prob"
    MAX_EXPECT = "max-expect"


class ModelName(StrEnum):
    DIRECT = "direct"
    GAUSSIAN = "gaussian"
    EXPONENTIAL = "exponential"
    POWER_LAW = "power-law"
    NCC = "ncc"
    ISOTROPIC = "isotropic"
    ANISOTROPIC = "anisotropic"
    HYBRID = "hybrid"


class FeatureKind(StrEnum):
    SIFT = "sift"
    HARRIS = "harris"


class Projection(StrEnum):
    AUTO = "auto"
    PLANE = "plane"
    SPHERE = "sphere"


def choose(kind: type[Choice], name: str, option: str) -> Choice:
    try:
        return kind(name)
    except ValueError:
        raise ArgumentError(f"{option} must be one of {', '.join(kind)}, not {name!r}") from None
