"""Patterns stored feature by feature, for jobs that gather many scattered sets of columns."""

from collections.abc import Callable

import numpy as np

from bidsdecode.data.arrays import Floats, Ints
from bidsdecode.runtime.workers import Workers

_VALUES_PER_BLOCK = 2**19


def by_feature(block: Callable[[slice], Floats], n_features: int, workers: Workers) -> Floats:
    """(features, trials), from ``block(columns)``, which is (trials, those columns)."""
    first = block(slice(1))
    whole = np.empty((n_features, len(first)), first.dtype)
    step = max(64, _VALUES_PER_BLOCK // len(first))

    def fill(start: int) -> None:
        whole[start : start + step] = block(slice(start, start + step)).T

    workers.here(fill, range(0, n_features, step))
    return whole


def take_rows(X: Floats, rows: Ints) -> Floats:
    """``X[rows]``, stored in the same order as X."""
    return X.T.take(rows, axis=1).T if X.flags.f_contiguous else X[rows]
