"""Estimating the noise rate χ and the outlier rate q from two sets whose pairs are unknown.

A point is an outlier, or else the partner of any one point of the other set. So its likelihood, relative to that of
an unrelated point, is q + (1 − q)·e, where its *evidence* e is the mean of its likelihood ratios with all of them.
"""

import math
from collections.abc import Callable
from functools import cache

import numpy as np

CHI_GRID = [2.0**power for power in range(-13, 2)]  # the likelihood is flat far below its peak, which a grid finds
RAREST = 1e-3  # an estimate never rules out outliers, nor true pairs
MIXTURE_GAIN = 10.0  # in log likelihood; when one χ is right, a mixture of several gains 1 or 2 by chance
MIXTURE_STEPS = 50


def mix(log_ratios: np.ndarray, outlier_rate: float) -> np.ndarray:
    """log((1 − q)·ratio + q): the weight of a pair that may also be an outlier."""
    if outlier_rate == 0:
        return log_ratios
    return np.logaddexp(log_ratios + math.log1p(-outlier_rate), math.log(outlier_rate))


def estimate_outlier_rate(log_evidence: np.ndarray) -> float:
    """The likeliest q, given each point's log evidence."""
    from scipy.optimize import minimize_scalar

    return float(minimize_scalar(lambda rate: -mix(log_evidence, rate).sum(), bounds=(RAREST, 1 - RAREST)).x)


def estimate_chi(log_evidence: Callable[[float], np.ndarray], outlier_rate: float | None) -> float:
    """The likeliest χ, given each point's log evidence as a function of it, and q if that is known.

    Real descriptors are not all equally noisy, and one χ then fits the cleanest pairs and writes off the others as
    outliers. So if adding noisier levels explains the sets clearly better, the answer is their root mean square.
    """
    from scipy.optimize import minimize_scalar
    from scipy.special import logsumexp, softmax

    evidence = cache(log_evidence)

    def likelihood(chi: float) -> float:
        rate = estimate_outlier_rate(evidence(chi)) if outlier_rate is None else outlier_rate
        return float(mix(evidence(chi), rate).sum())

    rough = max(CHI_GRID, key=likelihood)
    search = minimize_scalar(lambda x: -likelihood(rough * 2.0**x), bounds=(-1, 1), options={"xatol": 0.02})
    single = float(rough * 2.0**search.x)
    levels = np.array([single, *(chi for chi in CHI_GRID if single < chi <= 1)])
    table = np.array([np.zeros_like(evidence(single)), *map(evidence, levels.tolist())])  # row 0 is for outliers
    shares = np.full(len(table), 1 / len(table))
    for _ in range(MIXTURE_STEPS):  # expectation-maximisation
        shares = np.maximum(softmax(table + np.log(shares)[:, None], 0).mean(1), 1e-12)
    if logsumexp(table + np.log(shares)[:, None], 0).sum() < likelihood(single) + MIXTURE_GAIN:
        return single
    return math.sqrt(np.average(levels**2, weights=shares[1:]))
