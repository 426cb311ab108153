"""Trains on some presentations of the items, and tests on the mean of the rest (Just et al. 2010)."""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import combinations
from math import comb

import numpy as np
from pydantic import PositiveInt

from bidsdecode import DataError, Fold, Ints, Splitter, Trials, codes

_MOST_FOLDS = 1000


@dataclass(frozen=True)
class Presentations(Splitter):
    """Tests on the mean of some presentations of each item, and trains on the rest.

    test: how many presentations to hold out, in every possible way.

    Each feature is z-scored over the training set, and separately over the test set.
    """

    test: PositiveInt = 2

    def parts(self, trials: Trials) -> Ints:
        return trials.presentations()

    def split(self, trials: Trials) -> Iterator[Fold]:
        presentation = trials.presentations()
        count = presentation.max() + 1
        if count <= self.test or comb(count, self.test) > _MOST_FOLDS:
            raise DataError(
                f"There are {count} presentations, which give {comb(count, self.test):,} ways to "
                f"test on {self.test}. Some must be left to train on, and the limit is "
                f"{_MOST_FOLDS:,} folds. Check --item and --presentation, or use --cv run."
            )
        for held in combinations(range(count), self.test):
            tested = np.isin(presentation, held)
            yield Fold(
                "presentations-" + "+".join(str(number + 1) for number in held),
                np.flatnonzero(~tested),
                np.flatnonzero(tested),
                average=codes(trials.item[tested], trials.label[tested]),
                standardize=True,
            )
