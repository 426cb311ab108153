"""Holds out items and runs together, so that a class is not decoded from its own exemplars."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Annotated

import numpy as np
from pydantic import Field

from bidsdecode import DataError, Fold, Splitter, Trials
from bidsdecode_plugins.splitters.leave_one_out import ByRun


@dataclass(frozen=True)
class ByItem(Splitter):
    """Each class's items are dealt into at most ``sets`` sets. A fold tests one set in one run,
    and trains on the other sets in the other runs."""

    sets: Annotated[int, Field(ge=2)] = 8

    def split(self, trials: Trials) -> Iterator[Fold]:
        if (trials.item == "").any():
            raise DataError("Some trials have no item. Fill it in, or --exclude them.")
        items = [np.unique(trials.item[trials.label == name]) for name in np.unique(trials.label)]
        names, classes = np.unique(np.concatenate(items), return_counts=True)
        if classes.max() > 1:
            raise DataError(
                f'The item "{names[classes.argmax()]}" is in several classes. --cv item needs an '
                "--item column whose values each belong to one class."
            )
        count = min(self.sets, *map(len, items))
        if count < 2:
            raise DataError(
                "--cv item needs two or more items in each class. Name their column with --item."
            )
        for number in range(count):
            held_out = np.concatenate([own[number::count] for own in items])
            held = np.isin(trials.item, held_out)
            for run in ByRun().split(trials):
                if held[run.test].any():
                    train, test = run.train[~held[run.train]], run.test[held[run.test]]
                    yield Fold(f"items-{number + 1}_{run.name}", train, test, (*held_out.tolist(),))
