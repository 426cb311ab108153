"""Folds, and the base class of the splitters that make them."""

from abc import ABC, abstractmethod
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from bidsdecode.data.arrays import Flags, Floats, Ints
from bidsdecode.data.trials import Trials, codes, members


@dataclass(frozen=True, eq=False)
class Fold:
    """Rows to train on and rows to test on.

    held_out: items that no training trial shows.
    average: a number for each test row, from 0; rows that share one are tested as their mean.
    standardize: z-score each feature over the training set, and separately over the test set.
    """

    name: str
    train: Ints
    test: Ints
    held_out: tuple[str, ...] = ()
    average: Ints | None = None
    standardize: bool = False

    @cached_property
    def tested(self) -> Ints:
        """A row for each prediction: the first of each average."""
        if self.average is None:
            return self.test
        return self.test[np.unique(self.average, return_index=True)[1]]

    @property
    def is_plain(self) -> bool:
        """Whether the patterns are used as they are."""
        return self.average is None and not self.standardize

    def arrange(self, X: Floats, donors: Ints) -> tuple[Floats, Floats]:
        """The training and test patterns. A permuted trial is averaged as its donor would be.

        X: (trials, features). donors: (trials,), the trial from which each takes its labels.
        """
        train, test = X[self.train], X[self.test]
        if self.average is not None:
            group = np.full(len(X), -1)
            group[self.test] = self.average
            test = group_means(test, group[donors[self.test]], len(self.tested))
        return (_zscored(train), _zscored(test)) if self.standardize else (train, test)


def group_means(X: Floats, groups: Ints, count: int) -> Floats:
    """(count, features): the mean of the rows of each group; 0 for an empty one.

    X: (rows, features). groups: (rows,), from 0 to below ``count``; -1 leaves a row out.
    """
    from scipy.sparse import csr_array

    rows = np.flatnonzero(groups >= 0)
    weights = 1 / np.bincount(groups[rows])[groups[rows]]
    return csr_array((weights.astype(X.dtype), (groups[rows], rows)), (count, len(X))) @ X


def _zscored(X: Floats) -> Floats:
    X = X - X.mean(axis=0)
    spread = np.sqrt(np.einsum("ij,ij->j", X, X) / len(X))
    return X / np.where(spread > 0, spread, 1)


class Splitter(ABC):
    """Makes folds from the trials' table."""

    #: Columns whose levels are separate conditions: centring and permutation stay within them.
    conditions: tuple[str, ...] = ()
    #: Whether it needs the trials of several participants, and so runs at the group level.
    across_participants = False

    @abstractmethod
    def split(self, trials: Trials) -> Iterable[Fold]:
        """The folds, as rows of ``trials``."""

    def suited_to(self, trials: Trials, continuous: bool) -> "Splitter":
        """The splitter for one target, whose values are ``trials.label``; by default this one.

        continuous: whether the target is regressed.
        """
        return self

    def wanted(self, trials: Trials) -> Flags:
        """The trials to analyse; by default those that have a label."""
        return np.asarray(trials.label != "")

    def merged(self, trials: Trials) -> Ints | None:
        """A number for each trial, from 0; trials that share one become a single mean pattern."""
        return None

    def parts(self, trials: Trials) -> Ints | None:
        """A number for each of ``trials``, if permutations must also stay within parts of a run."""
        return None


class WithinEach(Splitter):
    """Applies a splitter to each participant alone."""

    def __init__(self, splitter: Splitter) -> None:
        self.splitter, self.conditions = splitter, splitter.conditions

    def split(self, trials: Trials) -> Iterator[Fold]:
        for rows in members(codes(trials.participant)):
            for fold in self.splitter.split(trials.take(rows)):
                name = f"sub-{trials.participant[rows[0]]}_{fold.name}"
                yield replace(fold, name=name, train=rows[fold.train], test=rows[fold.test])

    def suited_to(self, trials: Trials, continuous: bool) -> Splitter:
        return WithinEach(self.splitter.suited_to(trials, continuous))

    def wanted(self, trials: Trials) -> Flags:
        return self.splitter.wanted(trials)

    def merged(self, trials: Trials) -> Ints | None:
        return self.splitter.merged(trials)

    def parts(self, trials: Trials) -> Ints | None:
        numbers = np.empty(len(trials), np.intp)
        for rows in members(codes(trials.participant)):
            if (own := self.splitter.parts(trials.take(rows))) is None:
                return None
            numbers[rows] = own
        return numbers
