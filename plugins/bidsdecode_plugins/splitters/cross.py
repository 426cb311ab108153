"""Trains in one condition and tests in another, never within one run."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from bidsdecode import DataError, Fold, Splitter, Trials
from bidsdecode_plugins.splitters.leave_one_out import run_names


@dataclass(frozen=True)
class Cross(Splitter):
    """Trains in one condition, task or session, and tests in another.

    column: an events column, or an entity such as ``task`` or ``session``.

    train, test: its values; join several with "+". both: also go from ``test`` to ``train``.
    Without ``train`` and ``test``, each value is tested after training on all the others.
    """

    column: str
    train: str = ""
    test: str = ""
    both: bool = False

    @property
    def conditions(self) -> tuple[str, ...]:  # type: ignore[override]
        return (self.column,)

    def wanted(self, trials: Trials) -> np.ndarray:
        """Trials to be tested need no label: they get class scores, and count in no metric."""
        directions = self._directions(trials)
        trained = np.any([train for _, train, _ in directions], axis=0)
        tested = np.any([test for _, _, test in directions], axis=0)
        return np.where(trained, trials.label != "", tested)

    def split(self, trials: Trials) -> Iterator[Fold]:
        runs = run_names(trials)
        for name, train, test in self._directions(trials):
            apart = test & ~np.isin(runs, runs[train])
            if apart.any():
                yield Fold(name, np.flatnonzero(train), np.flatnonzero(apart))
            for run in dict.fromkeys(runs[test & ~apart].tolist()):
                own = runs == run
                yield Fold(
                    f"{name}_{run}", np.flatnonzero(train & ~own), np.flatnonzero(test & own)
                )

    def _directions(self, trials: Trials) -> list[tuple[str, np.ndarray, np.ndarray]]:
        values = trials[self.column]
        known = sorted(set(values.tolist()) - {""})
        train, test = (self._values(text, known) for text in (self.train, self.test))
        if train or test:
            train = train or [value for value in known if value not in test]
            test = test or [value for value in known if value not in train]
            pairs = [(train, test), (test, train)][: 1 + self.both]
        else:
            pairs = [([other for other in known if other != value], [value]) for value in known]
        if not pairs or not all(pairs[0]) or set(pairs[0][0]) & set(pairs[0][1]):
            raise DataError(
                f"--cv cross needs different values of {self.column} to train and to test on. "
                f"Values: {', '.join(known)}."
            )
        return [
            (f"{'+'.join(a)}-to-{'+'.join(b)}", np.isin(values, a), np.isin(values, b))
            for a, b in pairs
        ]

    def _values(self, text: str, known: list[str]) -> list[str]:
        values = [text] if text in known else [value for value in text.split("+") if value]
        values = [v if v in known else v.removeprefix("ses-").removeprefix("task-") for v in values]
        if unknown := [value for value in values if value not in known]:
            raise DataError(
                f'--cv cross: no trial has {self.column} "{unknown[0]}". Values: {", ".join(known)}.'
            )
        return values
