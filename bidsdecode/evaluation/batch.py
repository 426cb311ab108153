"""What the fast paths of selectors and decoders are given. ``plugin/contract.py`` declares them."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from bidsdecode.data.arrays import Floats, Ints
from bidsdecode.data.geometry import Geometry
from bidsdecode.data.trials import Trials
from bidsdecode.evaluation.folds import Fold

Support = Ints | None


@dataclass(frozen=True, eq=False)
class Batch:
    """Many selections to make at once. Each may use the labels of its fold's training rows only.

    X: (trials, features). labels: (labelings, trials), class numbers; -1 is unlabelled or withheld.
    For a continuous target they are its values, NaN if withheld, and ``n_classes`` is 0.
    trials: the table under each labeling. others: the participants that a fold does not test.
    """

    X: Floats
    labels: Ints
    n_classes: int
    folds: Sequence[Fold]
    trials: Sequence[Trials]
    geometry: Geometry
    others: Callable[[Fold], "TrainingParticipants"]


@dataclass(frozen=True, eq=False)
class TrainingParticipants:
    """The participants whom a fold does not test, for a model that must come from other people.

    X: (everyone's trials, features). trials: their table, with the true labels. What the tested
        participants were shown is blank, unless the selector declares "shared_folds".
    rows: each training participant's rows of X and of ``trials``.
    held_out: the fold's held-out items. They are among those rows, and must not be used.
    memo: for work that the folds of such a selector share; it lasts for one cross-validation.
    """

    X: Floats
    trials: Trials
    rows: dict[str, Ints]
    held_out: tuple[str, ...]
    memo: dict[Any, Any]


@dataclass(frozen=True, eq=False)
class SetBatch:
    """Many small sets of features to decode. Each fold may use its training rows' labels only.

    X: (trials, features), in Fortran order. labels: (labelings, trials). n_classes: (labelings,).
    sets: a sparse (sets, features) CSR array; consecutive sets mostly overlap.
    """

    X: Floats
    labels: Ints
    n_classes: Ints
    folds: Sequence[Fold]
    sets: Any


def training_labels(labels: Ints, train: Ints) -> Ints:
    """The labels, (labelings, trials), with all but the rows ``train`` withheld."""
    known = np.full_like(labels, np.nan if labels.dtype.kind == "f" else -1)
    known[:, train] = labels[:, train]
    return known


def training_table(trials: Trials, train: Ints) -> Trials:
    """The trials, with the label, item and columns of all but the rows ``train`` withheld."""
    known = np.bincount(train, minlength=len(trials)) > 0
    return replace(
        trials,
        label=np.where(known, trials.label, ""),
        item=np.where(known, trials.item, ""),
        columns={name: np.where(known, values, "") for name, values in trials.columns.items()},
    )
