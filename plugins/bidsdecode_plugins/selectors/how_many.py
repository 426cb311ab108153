"""``fisher:k=auto``: how many features to keep, from the training trials' scores alone.

A linear decoder on a set of features separates the classes in proportion to the signal in them,
over the root of their total score. Signal is estimated as the score above a threshold, less what
noise alone would put there. Choosing the threshold by that ratio is a weighted form of higher
criticism thresholding (Donoho and Jin 2008). It needs no inner cross-validation, so every
permutation can afford to repeat it.
"""

import numpy as np
from scipy.special import gammaincc, gammainccinv

from bidsdecode import Floats

#: Up to this size a region is decoded whole: its weaker features help to cancel shared noise.
SMALL_REGION = 1000
#: Up to this size signal may be spread over all features; beyond it, most are taken to be noise.
_LARGE_REGION = 10_000
_FEWEST = 100
_COUNTS = np.geomspace(10, 5000, 28).round().astype(int)
#: Standard errors by which the best features must exceed noise to count as standing out.
_CLEAR = 3.5
#: A median score this many times that of noise means that most features carry signal.
_WIDESPREAD = 1.3
#: The ratio leaves out the cancelling of noise, so the largest set that comes this close wins.
_NEARLY_BEST = 0.9


def how_many(share: Floats, n_trials: int, n_classes: int) -> int:
    """share: (features,), the share of each feature's variance that lies between classes."""
    size, freedom = len(share), n_classes - 1
    if size <= SMALL_REGION or not 0 < freedom < n_trials - 1:
        return size
    counts, ordered = _COUNTS[size // 2 >= _COUNTS], np.sort(share)[::-1]
    some = np.append(ordered[: counts[-1]], ordered[size // 2]).astype(float)
    # Bartlett's statistic, which is close to χ² even with few trials.
    chi2 = -(n_trials - 1 - n_classes / 2) * np.log1p(-np.minimum(some, 1 - 1e-7))
    inflation = chi2[-1] / (2 * gammainccinv(freedom / 2, 0.5))
    region = size <= _LARGE_REGION
    if inflation <= 0 or (region and inflation > _WIDESPREAD):
        return size
    # Noise that features share moves all scores together, so the median sets its scale.
    chi2 = chi2[:-1] / inflation
    found, half = np.cumsum(chi2)[counts - 1], chi2[counts - 1] / 2
    excess = found - size * freedom * gammaincc(freedom / 2 + 1, half)
    variance = size * freedom * (freedom + 2) * gammaincc(freedom / 2 + 2, half)
    if not (excess > _CLEAR * np.sqrt(variance)).any():
        return size if region else _FEWEST
    ratio = excess / np.sqrt(found)
    return max(_FEWEST, int(counts[ratio >= _NEARLY_BEST * ratio.max()][-1]))
