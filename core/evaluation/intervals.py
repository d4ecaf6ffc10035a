"""Confidence intervals for scores whose objects are not independent, because they share photos and scenes."""

import math
from collections.abc import Sequence
from statistics import NormalDist

import numpy as np

LEVEL = 0.95
Z = NormalDist().inv_cdf((1 + LEVEL) / 2)


def interval(score: float, replicates: Sequence[float], trials: float) -> tuple[float, float]:
    """The interval of a `score` from 0 to 1 that rests on so many `trials`, such as objects.

    `replicates` are the score without each independent group in turn, which give the jackknife's variance.
    The interval is Wilson's, for as many independent trials as would vary that much, and fewer if there are
    few groups (Korn and Graubard, 1998). A bootstrap would give no width at all to a perfect score.
    """
    from scipy.special import stdtrit  # serving does without SciPy

    if (groups := len(replicates)) < 2:
        return 0.0, 1.0
    variance, binomial = (groups - 1) * float(np.var(replicates)), score * (1 - score)
    if variance and binomial:
        trials = min(trials, binomial / variance)
    trials *= (Z / float(stdtrit(groups - 1, (1 + LEVEL) / 2))) ** 2
    prior = Z**2 / trials
    centre, half = score + prior / 2, math.sqrt(prior * binomial + prior**2 / 4)
    low, high = (centre - half) / (1 + prior), (centre + half) / (1 + prior)
    return min(max(low, 0.0), score), max(min(high, 1.0), score)
