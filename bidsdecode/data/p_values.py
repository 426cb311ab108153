"""P-values from null distributions, and intervals."""

import numpy as np
from scipy.special import bdtrc, stdtrit

from bidsdecode.data.arrays import Floats

#: Scores that differ by less are ties: equal counts can round differently once averaged.
TIE = 1e-9


def p_value(observed: Floats | float, null: Floats) -> Floats:
    """(b + 1) / (n + 1), where b of the n null values are at least as high as the observed."""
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
    """One-sided. It takes trials to be independent, which cross-validated ones are not quite."""
    return float(bdtrc(round(right) - 1, trials, chance))
