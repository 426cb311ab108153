"""Stability without two held-out items, by taking them out of sums over all items."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from bidsdecode import DataError, Floats, Fold, Ints, Trials, codes, group_means

#: Beyond this, sums over pairs of presentations cost more than starting afresh.
_MOST_PRESENTATIONS = 24


def require_presentations(count: int) -> None:
    if count < 2:
        raise DataError(
            f"Stability needs two training presentations of two or more items, and has {count}. "
            "Across participants, each is one presentation. Otherwise check --item and "
            "--presentation, or pass --selector none."
        )


def by_training_group(trials: Trials, folds: Sequence[Fold]) -> list[tuple[Ints | None, list[int]]]:
    """Gather the folds that train on all of some participants' rows but those of two items.

    Returns those rows with the folds' numbers; the other folds come with None.
    """
    who, groups = codes(trials.participant), defaultdict(list)
    for number, fold in enumerate(folds):
        people = np.bincount(who[fold.train], minlength=who.max() + 1) > 0
        groups[people.tobytes() if len(fold.held_out) == 2 else b""].append(number)
    found, others = [], groups.pop(b"", [])
    for key, numbers in groups.items():
        rows = np.flatnonzero(np.frombuffer(key, bool)[who])
        shown = defaultdict(int, zip(*np.unique(trials.item[rows], return_counts=True)))
        whole = all(
            len(folds[n].train) + sum(shown[i] for i in folds[n].held_out) == len(rows)
            for n in numbers
        )
        if whole and len(shown) > 4 and trials.presentations(rows).max() < _MOST_PRESENTATIONS:
            found.append((rows, numbers))
        else:
            others += numbers
    return [*found, (None, sorted(others))]


@dataclass(frozen=True, eq=False)
class Stack:
    """values: (presentations, items + 1, features), 0 where not ``shown``.

    The last item is never shown, and stands for any that these trials lack.
    """

    items: dict[str, int]
    values: Floats
    shown: Floats

    @classmethod
    def of(cls, X: Floats, trials: Trials, rows: Ints) -> "Stack":
        names, item = np.unique(trials.item[rows], return_inverse=True)
        presentation, size = trials.presentations(rows), len(names) + 1
        cells, count = np.full(len(X), -1), (presentation.max() + 1) * size
        cells[rows] = presentation * size + item
        shown = np.bincount(cells[rows], minlength=count).reshape(-1, size) > 0
        values = group_means(X, cells, count).reshape(len(shown), size, -1)
        return cls(
            {name: number for number, name in enumerate(names.tolist())},
            values,
            shown.astype(float),
        )

    def numbers(self, items: Sequence[str]) -> list[int]:
        return [self.items.get(item, len(self.items)) for item in items]

    def stabilities(self, pairs: Sequence[tuple[str, ...]]) -> Floats:
        """(pairs, features). An empty pair holds nothing out."""
        from bidsdecode_plugins.kernels.held_out import stabilities

        require_presentations(int((self.shown.sum(axis=1) > 1).sum()))
        numbers = np.array([self.numbers(pair or ("", "")) for pair in pairs])
        return stabilities(self.values, self.shown, numbers)
