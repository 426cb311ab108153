"""The optional fast paths that a selector or a decoder may offer.

The engine falls back on ``fit`` without them, and the two must agree: ``bidsdecode.testing``
checks that.

- A selector may have ``select_batch(batch)``. It returns the features kept, indexed by labeling
  and then by fold, as sorted column numbers, or None for all.
- A decoder may have ``batch(X)``, which sees no labels and returns a ``Scorer``. If the
  decoder sets ``thread_safe``, short jobs call one scorer from several threads.
- A decoder may have ``batch_sets(batch)``, for searchlights. It returns the scores as (classes of
  one labeling after another, test trials of one fold after another, sets), or None to decline.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, Protocol

from bidsdecode.data.arrays import Floats, Ints
from bidsdecode.data.geometry import Geometry
from bidsdecode.data.trials import Trials
from bidsdecode.evaluation.folds import Fold

Support = Ints | None


@dataclass(frozen=True, eq=False)
class Batch:
    """Many selections to make at once. Each may use the labels of its fold's training rows only.

    X: (trials, features). labels: (labelings, trials), class numbers; -1 is unlabelled.
    For a continuous target they are its values, and ``n_classes`` is 0.
    trials: the table under each labeling. others: the participants that a fold does not test.
    """

    X: Floats
    labels: Ints
    n_classes: int
    folds: Sequence[Fold]
    trials: Sequence[Trials]
    geometry: Geometry
    others: Callable[[Fold], "Others"]


@dataclass(frozen=True, eq=False)
class Others:
    """The participants whom a fold does not test, for a model that must come from other people.

    rows: each one's rows of X and of ``trials``, which has the true labels. The fold's
    ``held_out`` items are among those rows, and must not be used.
    memo: for work that folds can share; it lasts for one cross-validation.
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


class Scorer(Protocol):
    """Fits and tests a decoder under many labelings of one fold."""

    def __call__(
        self, train: Ints, test: Ints, labels: Ints, n_classes: int, weigh: bool
    ) -> tuple[Floats, Floats | None]:
        """labels: (labelings, training trials), each with every class present.

        Returns the class scores, (labelings, test trials, classes), and if ``weigh`` is set and
        the decoder is linear, the weights under the first labeling, (classes, features).
        """
