"""The test over participants: is the mean of their effects above zero?

If it is not, each participant's effect might as well have had the other sign. So the null
distribution comes from flipping signs, the same way at every place (Nichols and Holmes 2002).
"""

import numpy as np

from bidsdecode.arrays import Floats
from bidsdecode.inference import p_value

DRAWS = 9_999
#: Participants who train each other's decoders have correlated scores, which up to doubles the
#: variance of their mean: each pair meets twice, once on either side of the split.
OVERLAP = 2.0
_VALUES_AT_ONCE = 2**22
#: Maps are stored in float32, so statistics that should be equal differ by up to this.
TIE = 1e-5


def sign_flips(count: int, seed: int, most: int = DRAWS) -> Floats:
    """(flips, count): every pattern of signs but all plus, or ``most`` random ones."""
    if 2**count - 1 <= most:
        return 1.0 - 2 * ((np.arange(1, 2**count)[:, None] >> np.arange(count)) & 1)
    return np.random.default_rng(seed).choice([-1.0, 1.0], size=(most, count))


def sign_flip_p(differences: Floats, seed: int) -> float:
    """Two-sided, for one value from each participant."""
    null = np.abs(sign_flips(len(differences), seed) @ differences)
    return float(p_value(abs(differences.sum()), null))


def above_chance(values: Floats | float, chance: Floats | float) -> Floats:
    """Scores less chance. What rounding leaves of equal ones must not be scaled up to an effect."""
    return np.where(np.isclose(values, chance, rtol=1e-6, atol=0), 0, np.subtract(values, chance))


def studentised(
    effects: Floats, overlap: float = 1.0, pooled: float = 0.0
) -> tuple[Floats, Floats]:
    """Each place's statistic, and the (participants, places) terms whose signs are to be flipped.

    The statistic is the sum over the root of the sum of squares. It rises with Student's t, but
    stays finite where all participants tie.

    effects: (participants, places), NaN where a participant has none.
    overlap: how many times the variance of the mean exceeds that of independent participants.
        The observed t is divided by its root.
    pooled: the weight of the typical place in each one's sum of squares.
    """
    count = np.maximum((~np.isnan(effects)).sum(axis=0), 1)
    effects = np.nan_to_num(effects)
    squares = np.maximum((effects**2).sum(axis=0), 1e-30)
    agreement = effects.sum(axis=0) ** 2 / (count * squares)
    terms = effects / np.sqrt((1 - pooled) * squares + pooled * np.median(squares))
    return terms.sum(axis=0) / np.sqrt(overlap - (overlap - 1) * agreement), terms


def flip_test(observed: Floats, terms: Floats, flips: Floats) -> tuple[Floats, Floats]:
    """One-sided p at each place, and p corrected by the maximum statistic over places.

    The correction steps down (Westfall and Young 1993): a place competes only with those whose
    statistic is no higher, so that a strong effect elsewhere does not hide it.
    """
    order = np.argsort(observed)
    threshold, terms = observed[order] - TIE, terms[:, order]
    higher, highest = np.ones((2, len(order)))
    step = max(1, _VALUES_AT_ONCE // len(order))
    for start in range(0, len(flips), step):
        null = flips[start : start + step].astype(terms.dtype) @ terms
        higher += (null >= threshold).sum(axis=0)
        highest += (np.maximum.accumulate(null, axis=1) >= threshold).sum(axis=0)
    highest = np.maximum.accumulate(highest[::-1])[::-1]
    place = np.argsort(order)
    return higher[place] / (len(flips) + 1), highest[place] / (len(flips) + 1)
