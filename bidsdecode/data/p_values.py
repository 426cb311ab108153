"""P-values from null distributions, and intervals."""

import numpy as np
from scipy.special import bdtrc, stdtrit

from bidsdecode.data.arrays import Floats

#: Scores that differ by less are ties: equal counts can round differently once averaged.
TIE = 1e-9


def p_value(observed: Floats | float, null: Floats) -> Floats:
    """The one-sided permutation p, (b + 1) / (n + 1), which is never 0.

    Of the n values of ``null``, (permutations,), b are at least as high as the observed. NaN does
    not count. observed: a score, or an array of them; the result has its shape.

    >>> float(p_value(0.7, np.array([0.4, 0.5, 0.7])))
    0.5
    """
    ordered = np.sort(null[~np.isnan(null)])
    higher = len(ordered) - np.searchsorted(ordered, np.asarray(observed) - TIE)
    return (higher + 1) / (len(ordered) + 1)


def interval(values: Floats, overlap: float = 1.0) -> tuple[float, float, float]:
    """The two ends of the 95% t interval of the mean of ``values``, (participants,), and their SD.

    overlap: multiplies the mean's variance.
    """
    if len(values) < 2:
        return np.nan, np.nan, np.nan
    spread = float(values.std(ddof=1))
    margin = stdtrit(len(values) - 1, 0.975) * spread * np.sqrt(overlap / len(values))
    return values.mean() - margin, values.mean() + margin, spread


def wilson(share: float, trials: float, quantile: float = 1.96) -> tuple[float, float]:
    """Wilson's interval for a share of independent trials."""
    z2 = quantile**2 / trials
    margin = np.sqrt(z2 * share * (1 - share) + z2**2 / 4)
    return (share + z2 / 2 - margin) / (1 + z2), (share + z2 / 2 + margin) / (1 + z2)


def binomial_p(right: float, trials: int, chance: float) -> float:
    """The probability of ``right`` or more correct guesses among so many ``trials``.

    chance: the probability that one guess is right. Trials are taken to be independent, which
    cross-validated ones are not quite.
    """
    return float(bdtrc(round(right) - 1, trials, chance))
