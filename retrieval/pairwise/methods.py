"""From the names of a method and a model to a function that pairs descriptors."""

from collections.abc import Callable
from functools import partial

import numpy as np

from retrieval import matching
from retrieval.pairwise.choices import Method, ModelName
from retrieval.search.compare import PairUp

BLOCK = 12  # pictures have far too many features for max-expect to be exact

MODELS: dict[ModelName, matching.Model] = {
    ModelName.DIRECT: matching.Direct(),
    ModelName.GAUSSIAN: matching.GeneratorSet(matching.Gaussian()),
    ModelName.EXPONENTIAL: matching.GeneratorSet(matching.Exponential()),
    ModelName.POWER_LAW: matching.GeneratorSet(matching.PowerLaw()),
    ModelName.NCC: matching.HarrisNcc(),
    ModelName.ISOTROPIC: matching.IsotropicRootSift(),
    ModelName.ANISOTROPIC: matching.AnisotropicRootSift(),
    ModelName.HYBRID: matching.HybridRootSift(),
}


def pairing(method: Method, model: ModelName | matching.Model) -> PairUp:
    """Any method but the sketches, which belong to the search engine. Only the last two use the model."""
    model = MODELS[model] if isinstance(model, ModelName) else model
    methods: dict[Method, Callable[[np.ndarray, np.ndarray], matching.Matches]] = {
        Method.GREEDY: matching.greedy,
        Method.BIPARTITE: matching.bipartite,
        Method.BIPARTITE_SQUARED: partial(matching.bipartite, squared=True),
        Method.MAX_PROB: partial(matching.max_prob, model=model),
        Method.MAX_EXPECT: partial(matching.max_expect, model=model, block=BLOCK),
    }
    return lambda a, b: methods[method](a, b).pairs
