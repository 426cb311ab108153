"""A target that changes over the course of each run, as voxels do through drift or adaptation."""

import numpy as np
from scipy.special import chdtrc

from bidsdecode.data.arrays import Floats, Ints
from bidsdecode.data.sequence import find_units
from bidsdecode.data.trials import Trials, members

HIGHEST_DEGREE = 3
#: Each degree costs a run one pattern's worth of data, so it takes this many patterns.
_PATTERNS_FOR_A_DEGREE = 6
#: From this many patterns in a run that cost is slight, and a weak trend is worth removing.
_MANY_PATTERNS = 16
#: With fewer patterns in a run, its mean and a trend would take nearly all that it holds.
_FEWEST_PATTERNS = 4


def shared_trend(trials: Trials, y: Ints, values: Floats | None, strata: Ints) -> Floats | None:
    """The terms of time to remove from the patterns, because the target follows them; or None.

    y: (trials,), class numbers; -1 is unlabelled. values: (trials,), a continuous target.
    Returns (trials, degrees) from ``polynomials``. The labels decide only how many degrees.
    """
    labelled = np.flatnonzero(y >= 0)
    if np.isnan(trials.onset).any() or np.median(np.bincount(strata)) < _FEWEST_PATTERNS:
        return None
    runs = np.unique(strata[labelled], return_inverse=True)[1]
    units = find_units(trials.take(labelled), y[labelled], runs)
    first = np.arange(len(runs)) if units.unmarked else units.first
    rows, runs = labelled[first], runs[first]
    target = np.eye(y.max() + 1)[y[rows]] if values is None else values[rows, None]
    size = np.median(np.bincount(runs))
    most = int(np.clip(size // _PATTERNS_FOR_A_DEGREE, 1, HIGHEST_DEGREE))
    terms = polynomials(trials.onset[rows], runs, most)
    # A linear trend that is just short of the test's own 5% can hardly make a score significant.
    levels = [0.05, 0.01, 0.01] if size >= _MANY_PATTERNS else [0.002] * HIGHEST_DEGREE
    related = [k + 1 for k in range(most) if _p_of_relation(target, terms[:, k], runs) <= levels[k]]
    return polynomials(trials.onset, strata, max(related)) if related else None


def polynomials(onset: Floats, strata: Ints, degree: int) -> Floats:
    """(trials, degree): powers of time that are orthonormal, and sum to 0, within each run.

    A degree for which a run has too few trials is 0 there.
    """
    terms = np.zeros((len(onset), degree))
    for rows in filter(len, members(strata)):
        time = onset[rows] - onset[rows].mean()
        own = min(degree, len(np.unique(time)) - 1)
        if own > 0:
            basis, triangle = np.linalg.qr(np.vander(time / np.ptp(time), own + 1, increasing=True))
            terms[rows, :own] = (basis * np.sign(triangle.diagonal()))[:, 1:]
    return terms


def _p_of_relation(target: Floats, term: Floats, runs: Ints) -> float:
    """The generalised Cochran-Mantel-Haenszel test of a relation that all runs share.

    target: (trials, columns). term: (trials,), centred within each run.
    """
    sizes = np.bincount(runs)
    means = np.array([target[rows].mean(axis=0) for rows in members(runs)])
    centred = target - means[runs]
    weight = (np.bincount(runs, term**2) / np.maximum(sizes - 1, 1))[runs]
    variances, axes = np.linalg.eigh((centred * weight[:, None]).T @ centred)
    varies = variances > 1e-9 * max(variances.max(), 1e-30)
    if not varies.any():
        return 1.0
    statistic = float((((term @ centred) @ axes[:, varies]) ** 2 / variances[varies]).sum())
    return float(chdtrc(varies.sum(), statistic))
