"""Finds blank volumes, and runs or patterns that are copies, from a sample of their values.

Values are compared, and not files, so compression, header and data type do not matter.
"""

from collections.abc import Sequence
from itertools import combinations

import numpy as np
from scipy.spatial import KDTree

from bidsdecode.data.arrays import Floats
from bidsdecode.errors import DataError, listing
from bidsdecode.inputs.runs import Run

_SAMPLED_SITES = 256
#: With fewer sites, different data can agree by chance.
_FEWEST_SITES = 8
#: The correlation of two runs' changes from volume to volume. Noise keeps real runs far below it.
_SAME_SERIES = 0.95
#: The distance between two patterns, as a share of their usual size, that rounding can explain.
_SAME_PATTERN = 0.002
_LEAK = "which would be both trained and tested on. Remove the copy."


def sample_of(data: Floats) -> Floats:
    """A few evenly spread columns of (volumes, sites)."""
    count = min(_SAMPLED_SITES, data.shape[1])
    return data[:, np.linspace(0, data.shape[1] - 1, count).astype(int)]


def require_whole_volumes(run: Run, sample: Floats) -> None:
    """Refuse a series with an uncensored volume that is mostly NaN or zero, unlike the others."""
    # In a demeaned series, zero is an ordinary value.
    intensities = ~(sample < 0).any(axis=0)
    blank = (~np.isfinite(sample) | ((sample == 0) & intensities)).mean(axis=1)
    damaged = np.flatnonzero((blank > blank.min() + 0.5) & ~run.confounds.censored)
    if len(damaged):
        raise DataError(
            f"{run.source.images[0]} is NaN or zero in volume {listing(damaged)}, counted from 0. "
            "Censor each with a non_steady_state_outlier column in the confounds table, or leave "
            "the run out with --bids-filter-file."
        )


def require_no_copies(runs: Sequence[Run], samples: Sequence[Floats]) -> None:
    """Refuse data that occur in two runs. samples: (volumes, sites) for each, by ``sample_of``."""
    if len(runs) < 2 or samples[0].shape[1] < _FEWEST_SITES:
        return
    finite = [np.nan_to_num(one.astype(float), posinf=0, neginf=0) for one in samples]
    if runs[0].source.ready_made:
        _require_distinct_patterns(runs, finite)
        return
    changes = [_changes(series) for series in finite]
    for first, second in combinations(range(len(runs)), 2):
        if _is_same_series(changes[first], changes[second]):
            raise DataError(
                f"{runs[first].source.images[0]} and {runs[second].source.images[0]} are the same "
                f"data, {_LEAK}"
            )


def _changes(series: Floats) -> Floats:
    """(volumes − 1, sites), each step in time at unit length. Anatomy and drift cancel."""
    steps = np.diff(series, axis=0)
    steps -= steps.mean(axis=1, keepdims=True)
    lengths = np.linalg.norm(steps, axis=1, keepdims=True)
    return steps / np.where(lengths > 0, lengths, 1)


def _is_same_series(first: Floats, second: Floats) -> bool:
    """Whether they agree where they overlap. A copy may have lost volumes at either end."""
    shorter, longer = sorted((first, second), key=len)
    middle = len(shorter) // 2
    for lag in {0, int(np.argmax(longer @ shorter[middle])) - middle}:
        rows = np.arange(max(0, -lag), min(len(shorter), len(longer) - lag))
        correlations = np.einsum("ij,ij->i", shorter[rows], longer[rows + lag])
        if np.quantile(correlations, 0.25) > _SAME_SERIES:
            return True
    return False


def _require_distinct_patterns(runs: Sequence[Run], samples: Sequence[Floats]) -> None:
    places = [(run, volume) for run in runs for volume in run.volumes]
    patterns = np.concatenate(samples)
    # Patterns that are empty, or nearly so, are alike without being copies.
    rows = np.flatnonzero(np.count_nonzero(patterns, axis=1) >= _FEWEST_SITES)
    if not len(rows):
        return
    # A random projection keeps distances, and lets a tree find close pairs among many patterns.
    directions = np.random.default_rng(0).normal(size=(patterns.shape[1], 16))
    points = (patterns[rows] - patterns[rows].mean(axis=0)) @ directions
    radius = _SAME_PATTERN * np.median(np.linalg.norm(points, axis=1))
    for first, second in sorted(KDTree(points).query_pairs(radius)):
        (run, one), (other_run, other) = places[rows[first]], places[rows[second]]
        if run is not other_run:
            raise DataError(
                f"Volume {one[1]} of {one[0]} ({run.source.stem}) and volume {other[1]} of "
                f"{other[0]} ({other_run.source.stem}) are the same data, {_LEAK}"
            )
