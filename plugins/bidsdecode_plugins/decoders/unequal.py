"""How much noise displaces the boundaries between classes of unequal size.

Noise pushes each class's estimated mean away from the others, and a small class's furthest. A
boundary halfway between the estimates therefore lies too far from the large class, which then wins
most test trials. Each decoder moves its intercepts back by the expected size of that error.
"""

from functools import cache

import numpy as np
from scipy.special import betainccinv

from bidsdecode import Floats, Ints

#: In SDs of a test trial's score. A smaller error costs under 0.2 points of balanced accuracy.
_NEGLIGIBLE = 0.1
#: Features count as selected if noise would make the weakest so strong less often than this.
_BY_CHANCE = 1e-6
_FEWEST_SELECTED = 4
#: Among more features, only a cut that drops over an eighth of noise features is noticed.
_MOST_TO_JUDGE = 100
_FIRST_LOOK = 64
_MOST_NEAR_THE_CUT = 200


def noise_factors(X: Floats, train: Ints, labels: Ints, n_classes: int) -> Floats:
    """(labelings,): how many times the ordinary noise of class means to correct for.

    That is 0 if the classes are near enough equal, 1 if they are not, and more after selection.
    X: (trials, features). labels: (labelings, training trials).
    """
    counts = (labels[:, None] == np.arange(n_classes)[:, None]).sum(axis=2)
    factors, size = np.ones(len(labels)), X.shape[1]
    unequal = np.flatnonzero(np.ptp(counts, axis=1))
    if len(unequal):
        # One weak feature rules selection out, and the first few nearly always include one.
        weakest = _shares(X[train, :_FIRST_LOOK], labels[unequal], n_classes).min(axis=1)
        likely = look_selected(weakest, len(train), n_classes, size)
        for row in unequal[likely]:
            shares = _shares(X[train], labels[row : row + 1], n_classes)[0]
            factors[row] = selection_factor(shares, len(train), n_classes)
    return factors * matters(counts, size * factors)


def matters(counts: Floats, n_features: Floats) -> Floats:
    """Whether the error is worth correcting. counts: (..., classes), of training trials."""
    most, least = 1 / np.maximum(counts.min(axis=-1), 1), 1 / counts.max(axis=-1)
    return np.sqrt(n_features / (most + least)) * (most - least) / 2 > _NEGLIGIBLE


def excess_noise(counts: Floats) -> Floats:
    """The variance of each class's mean less the average of that, for trials of variance 1."""
    variances = 1 / np.maximum(counts, 1)
    return variances - variances.mean(axis=-1, keepdims=True)


def excess_length(counts: Floats) -> Floats:
    """What one feature's noise adds to the squared length of each class's mean, beyond the average.

    counts: (..., classes). The feature is divided by an estimate of its SD, which adds a little.
    """
    trials = counts.sum(axis=-1, keepdims=True)
    return excess_noise(counts) * trials / np.maximum(trials - counts.shape[-1] - 2, 1)


def look_selected(weakest: Floats, n_trials: int, n_classes: int, size: Ints | int) -> Floats:
    """Whether the weakest of ``size`` features has too large a share of variance between classes."""
    return weakest > _weakest_by_chance(n_trials, n_classes)[np.minimum(size, _MOST_TO_JUDGE)]


@cache
def _weakest_by_chance(n_trials: int, n_classes: int) -> Floats:
    """For each number of features from 0, the share that noise gives them all only rarely."""
    each = _BY_CHANCE ** (1 / np.arange(_FEWEST_SELECTED, _MOST_TO_JUDGE + 1))
    shares = betainccinv((n_classes - 1) / 2, max(n_trials - n_classes, 1) / 2, each)
    return np.concatenate([np.full(_FEWEST_SELECTED, np.inf), shares])


def selection_factor(shares: Floats, n_trials: int, n_classes: int) -> float:
    """How far keeping only the best features has inflated the noise in their class means.

    By Stein's lemma, a cut at the score τ adds τ × the density of features at τ to the degrees
    of freedom. The kept features reveal both, so the selector need not say what it did.
    shares: (features,), each one's share of variance between classes.
    """
    if not look_selected(shares.min(), n_trials, n_classes, len(shares)):
        return 1.0
    near = min(len(shares) // 2, _MOST_NEAR_THE_CUT)
    scores = np.sqrt(np.sort(shares / np.maximum(1 - shares, 1e-6)))
    exposure = (np.minimum(scores, scores[near]) - scores[0]).sum()
    # Copies of one feature have no spread, and say nothing about a cut.
    if exposure <= 1e-3 * scores[0]:
        return 1.0
    return float(1 + scores[0] * (near - 1) / exposure / (n_classes - 1))


def _shares(X: Floats, labels: Ints, n_classes: int) -> Floats:
    """(labelings, features): the share of variance that lies between classes."""
    X = X - X.mean(axis=0, dtype=float)
    between = np.zeros((len(labels), X.shape[1]))
    for k in range(n_classes):
        member = (labels == k).astype(float)
        between += (member @ X) ** 2 / member.sum(axis=1, keepdims=True)
    return between / np.maximum(np.einsum("ij,ij->j", X, X), 1e-300)
