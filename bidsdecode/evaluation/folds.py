"""Folds, and the base class of the splitters that make them."""

from abc import ABC, abstractmethod
from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np

from bidsdecode.arrays import Flags, Ints
from bidsdecode.trials import Trials


@dataclass(frozen=True, eq=False)
class Fold:
    """Rows to train on and rows to test on.

    held_out: items that no training trial shows.
    average: a number for each test row; rows that share one are tested as their mean.
    """

    name: str
    train: Ints
    test: Ints
    held_out: tuple[str, ...] = ()
    average: Ints | None = None


class Splitter(ABC):
    """Makes folds from the trials' table."""

    #: Columns whose levels are separate conditions: centring and permutation stay within them.
    conditions: tuple[str, ...] = ()
    #: Whether it needs the trials of several participants, and so runs at the group level.
    across_participants = False

    @abstractmethod
    def split(self, trials: Trials) -> Iterable[Fold]:
        """The folds, as rows of ``trials``."""

    def wanted(self, trials: Trials) -> Flags:
        """The trials to analyse; by default those that have a label."""
        return np.asarray(trials.label != "")
