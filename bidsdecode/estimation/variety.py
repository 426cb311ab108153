"""Whether trials evoke different patterns in some voxels, judged without their labels."""

from collections.abc import Sequence

import numpy as np
from scipy.linalg import eigvalsh, null_space

from bidsdecode.data.arrays import Flags, Floats
from bidsdecode.estimation.design import Design, orthonormal


def variety(runs: Sequence[tuple[Design, Flags, Floats]]) -> float:
    """The largest variance between trials' patterns, as a multiple of the most that noise gives.

    Noise gives just under 1, and so does a response that varies only in size, as to a button
    press. It is 0 where the trials are too few or too dense to tell.
    runs: each one's design, with a pattern for each event; which events are trials; and its
    (volumes, voxels) series, with the voxels that respond most first.
    """
    means, departures, residuals, trials, freedom = [], [], [], 0, 0
    for design, is_trial, values in runs:
        values = design.clean(values.astype(float))
        regressors = design.clean(design.regressors)[:, is_trial]
        common = orthonormal(regressors.sum(axis=1, keepdims=True))
        each = orthonormal(regressors - common @ (common.T @ regressors))
        means.append(regressors.sum(axis=1) @ values)
        departures.append(each.T @ values)
        residuals.append(values - common @ (common.T @ values) - each @ departures[-1])
        trials += each.shape[1]
        freedom += design.degrees_of_freedom - each.shape[1] - 1
    voxels = min(len(means[0]), trials // 2, freedom // 4)
    if voxels < 5:
        return 0.0
    shapes = null_space(np.sum(means, axis=0)[None, :voxels])
    between, noise = (np.vstack(parts)[:, :voxels] @ shapes for parts in (departures, residuals))
    within = noise.T @ noise
    within += 1e-6 * np.trace(within) / voxels * np.eye(len(within))
    ratios = eigvalsh(between.T @ between, within)
    # The edge of the spectrum of such ratios in noise, over their mean (Wachter 1980).
    a, b = len(ratios) / trials, len(ratios) / freedom
    edge = (1 + np.sqrt(a + b - a * b)) ** 2 / (1 - b)
    return float(ratios[-1] / ratios.mean() / edge)
