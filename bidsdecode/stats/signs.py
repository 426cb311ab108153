"""The test over participants: is the mean of their effects above zero?

If it is not, each participant's effect might as well have had the other sign. So the null
distribution comes from flipping signs, the same way at every place (Nichols and Holmes 2002).
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np

from bidsdecode.data.arrays import Floats, Ints
from bidsdecode.data.p_values import p_value
from bidsdecode.data.scores import Score

DRAWS = 9_999
#: The weight of the typical place in each one's variance. Skewed scores give the maximum of plain
#: means too heavy a tail, and that of t too light a one, or the reverse. Near this the two cancel.
_POOLED = 0.5
_VALUES_AT_ONCE = 2**22
#: Maps are stored in float32, so statistics that should be equal differ by up to this.
TIE = 1e-5


def sign_flips(count: int, seed: int, most: int = DRAWS) -> Floats:
    """(flips, count): every pattern of signs but all plus, or ``most`` random ones."""
    if 2**count - 1 <= most:
        return 1.0 - 2 * ((np.arange(1, 2**count)[:, None] >> np.arange(count)) & 1)
    return np.random.default_rng(seed).choice([-1.0, 1.0], size=(most, count))


def sign_flip_p(differences: Floats, seed: int) -> float:
    """The two-sided p that the mean over participants is 0, by flipping their signs.

    differences: (participants,). seed: for the random flips that 14 or more participants need.
    """
    null = np.abs(sign_flips(len(differences), seed) @ differences)
    return float(p_value(abs(differences.sum()), null))


def overlap(count: Ints | int) -> Floats:
    """How much the usual variance of the mean is too small, if participants train each other.

    Each pair meets twice, once on either side of the split. That correlates their scores by up to
    1 / (count - 1), which doubles the variance of their mean and shrinks that between them.
    """
    return np.asarray(2 * np.maximum(count - 1, 1) / np.maximum(count - 2, 1))


def above_chance(values: Floats | float, chance: Floats | float) -> Floats:
    """Scores less chance, and exactly 0 where they differ only by rounding.

    values, chance: in the metric's units, with shapes that broadcast.
    """
    return np.where(np.isclose(values, chance, rtol=1e-6, atol=0), 0, np.subtract(values, chance))


def skew_of(scores: Sequence[Score], metric: str, chance: float) -> float:
    """The skewness of an accuracy at chance, which is high with many classes and few trials.

    It is the binomial's, which simulations of cross-validation exceed, so it errs on the safe side.
    """
    trials = np.mean([score.n_trials or np.inf for score in scores])
    if metric not in ("accuracy", "balanced_accuracy") or not 0 < chance < 0.5:
        return 0.0
    return float((1 - 2 * chance) / np.sqrt(trials * chance * (1 - chance)))


@dataclass(frozen=True)
class Studentised:
    """Each place's sum of effects over the root of their sum of squares.

    That rises with Student's t, but stays finite where all participants tie.

    observed, allowance: (places,), the statistic and what skewness takes from it.
    terms: (participants, places), whose signs are to be flipped.
    """

    observed: Floats
    allowance: Floats
    terms: Floats

    @classmethod
    def of(
        cls, effects: Floats, across: bool = False, alike: bool = False, skew: float = 0
    ) -> Self:
        """effects: (participants, places), NaN where a participant has none.

        across: participants trained each other's decoders, so t is divided by √``overlap``.
        alike: the places have one scale, so that they can pool their variances.
        skew: that of one participant's effect by chance.
        """
        count = np.maximum((~np.isnan(effects)).sum(axis=0), 1)
        effects = np.nan_to_num(effects)
        sums, squares = effects.sum(axis=0), np.maximum((effects**2).sum(axis=0), 1e-30)
        scale = np.sqrt(squares + alike * _POOLED * (np.median(squares) - squares))
        z2 = sums**2 / squares
        if across:
            sums, skew = sums / np.sqrt(overlap(count) - (overlap(count) - 1) * z2 / count), 0
        # The first term of the Edgeworth expansion of a studentised mean (Hall 1992).
        allowance = skew * (2 * z2 + 1) / (6 * np.sqrt(count)) * np.sqrt(squares)
        return cls(sums / scale, allowance / scale, (effects / scale).astype(effects.dtype))

    def test(self, flips: Floats) -> tuple[Floats, Floats]:
        """One-sided p at each place, and p corrected by the maximum statistic over places.

        The correction steps down (Westfall and Young 1993): a place competes only with those
        whose statistic is no higher, so that a strong effect elsewhere does not hide it.
        """
        order = np.argsort(self.observed)
        threshold, terms = self.observed[order] - TIE, self.terms[:, order]
        # Flips often tie with the observed, and any allowance would drop all of those. Averaging
        # the counts on either side of the allowance keeps half.
        raised = threshold + 2 * self.allowance[order]
        higher, highest = np.ones((2, len(order)))
        step = max(1, _VALUES_AT_ONCE // len(order))
        for start in range(0, len(flips), step):
            null = flips[start : start + step].astype(terms.dtype) @ terms
            higher += ((null >= threshold).sum(axis=0) + (null >= raised).sum(axis=0)) / 2
            highest += (np.maximum.accumulate(null, axis=1) >= threshold).sum(axis=0)
        highest[0] = higher[0]
        highest = np.maximum.accumulate(highest[::-1])[::-1]
        place = np.argsort(order)
        return higher[place] / (len(flips) + 1), highest[place] / (len(flips) + 1)
