"""Lets folds share sums over the trials that they have in common."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from bidsdecode import Floats, Ints


def training_groups(trains: Sequence[Ints], n_trials: int) -> tuple[Floats, list[Ints], Floats]:
    """Group the trials that train in the same folds, usually those of a run.

    Returns which trials each fold trains on, the groups, and which groups each fold trains on.
    """
    training = np.zeros((len(trains), n_trials), bool)
    for row, train in zip(training, trains):
        row[train] = True
    packed = np.ascontiguousarray(np.packbits(training, axis=0).T)
    _, first, group = np.unique(packed.view(f"V{packed.shape[1]}").ravel(), True, True)
    needed = np.flatnonzero(training[:, first].any(axis=0))
    return (
        training,
        [np.flatnonzero(group == number) for number in needed],
        training[:, first[needed]],
    )


def indicators(labels: Ints, n_classes: int, dtype: Any = float) -> Floats:
    """(labelings, classes, trials), 1 where the trial is of the class."""
    return (labels[:, None, :] == np.arange(n_classes)[:, None]).astype(dtype)
