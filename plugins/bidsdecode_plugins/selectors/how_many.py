"""``fisher:k=auto``: how many features to keep, from the training trials' scores alone.

A linear decoder on a set of features separates the classes in proportion to the signal in them,
over the root of their total F. Signal is estimated as the F above a threshold, less what noise
alone would put there. The threshold with the best ratio wins, which is a weighted form of higher
criticism thresholding (Donoho and Jin 2008). It needs no inner cross-validation, so every
permutation can afford to repeat it.
"""

from functools import cache

import numpy as np
from scipy.special import gammaincc, gammainccinv

from bidsdecode import Floats

#: Regions up to this size are decoded whole: the weaker features help to cancel shared noise.
SMALL_REGION = 1000
_FEWEST, _MOST = 50, 5000
#: In standard errors. Below it no subset stands out, so any signal is spread thinly.
_CLEAR = 5.0
#: Above this many trials, a fit on a whole brain is too slow to be the fallback.
_MANY_TRIALS = 2500


def how_many(share: Floats, n_trials: int, n_classes: int) -> int:
    """share: (features,), the share of each feature's variance that lies between classes."""
    size, between, within = len(share), n_classes - 1, n_trials - n_classes
    if size <= SMALL_REGION or between < 1 or within < 1:
        return size
    ordered = np.sort(share)[::-1]
    counts = _ladder(min(_MOST, size // 2))
    # −log(1 − share) is close to a multiple of χ², even with few trials.
    top = -np.log1p(-np.minimum(ordered[: counts[-1]].astype(float), 1 - 1e-7))
    middle = -np.log1p(-min(float(ordered[size // 2]), 1 - 1e-7))
    if middle <= 0:
        return size
    # Noise that features share moves all scores together, so the median sets the scale of noise.
    chi2 = top * (2 * gammainccinv(between / 2, 0.5) / middle)
    found = np.cumsum(chi2)[counts - 1]
    by_chance = size * between * gammaincc(between / 2 + 1, chi2[counts - 1] / 2)
    standing = (found - by_chance) / np.sqrt(found * found / counts)
    if standing.max() < _CLEAR:
        return size if n_trials <= _MANY_TRIALS else SMALL_REGION // 2
    return int(counts[np.argmax((found - by_chance) / np.sqrt(found))])


@cache
def _ladder(most: int) -> np.ndarray:
    return np.geomspace(_FEWEST, most, 2 + int(3 * np.log2(most / _FEWEST))).round().astype(int)
