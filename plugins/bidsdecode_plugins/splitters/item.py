"""Holds out items and runs together, so that a target is not decoded from its own exemplars."""

import logging
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Annotated

import numpy as np
from pydantic import Field

from bidsdecode import DataError, Fold, Splitter, Texts, Trials, codes, numbers
from bidsdecode_plugins.splitters.leave_one_out import ByRun

log = logging.getLogger(f"bidsdecode.{__name__}")

#: A correlation is taken within each fold, which needs a few different values.
_FEWEST_VALUES_IN_A_SET = 4


@dataclass(frozen=True)
class ByItem(Splitter):
    """Each class's items are dealt into at most ``sets`` sets. A fold tests one set in one run,
    and trains on the other sets in the other runs."""

    sets: Annotated[int, Field(ge=2)] = 8

    def suited_to(self, trials: Trials, continuous: bool) -> Splitter:
        return _ByRatedItem(self.sets) if continuous else self

    def split(self, trials: Trials) -> Iterator[Fold]:
        if (trials.item == "").any():
            raise DataError("Some trials have no item. Fill it in, or --exclude them.")
        if mixed := _items_with_several_labels(trials):
            raise DataError(
                f'The item "{mixed[0]}" is in several classes. --cv item needs an '
                "--item column whose values each belong to one class."
            )
        for number, held_out in enumerate(self._deal(trials), 1):
            held = np.isin(trials.item, held_out)
            for run in ByRun().split(trials):
                if held[run.test].any():
                    train, test = run.train[~held[run.train]], run.test[held[run.test]]
                    yield Fold(f"items-{number}_{run.name}", train, test, (*held_out.tolist(),))

    def _deal(self, trials: Trials) -> list[Texts]:
        """The items of each set."""
        items = {
            name: np.unique(trials.item[trials.label == name]) for name in np.unique(trials.label)
        }
        smallest = min(items, key=lambda name: len(items[name]))
        count = min(self.sets, len(items[smallest]))
        if count < 2:
            raise DataError(
                f'Holding items out needs two or more items in each class, and "{smallest}" has one. '
                "Name their column with --item, --exclude that class, or pass --cv run to test on "
                "the items that were trained on."
            )
        return [
            np.concatenate([own[first::count] for own in items.values()]) for first in range(count)
        ]


class _ByRatedItem(ByItem):
    """For a continuous target: items are dealt in order of their value, so each set spans the range."""

    def _deal(self, trials: Trials) -> list[Texts]:
        items, first = np.unique(trials.item, return_index=True)
        ordered = items[np.argsort(numbers(trials.label[first]), kind="stable")]
        count = min(self.sets, len(items) // _FEWEST_VALUES_IN_A_SET)
        if count < 2:
            raise DataError(
                f"Holding items out needs {2 * _FEWEST_VALUES_IN_A_SET} or more for a continuous "
                f"target, and there are {len(items)}. Check --item, or pass --cv run to test on "
                "the items that were trained on."
            )
        return [ordered[first::count] for first in range(count)]


class ByRunOrItem(ByRun):
    """Leaves one run out. Where recognising an item would give its label away, it is ``ByItem``."""

    def suited_to(self, trials: Trials, continuous: bool) -> Splitter:
        named = trials.take(trials.item != "")
        if not len(named) or _items_with_several_labels(named):
            return self
        item = codes(named.participant, named.item)
        spans_runs = codes(item, named.run).max() > item.max()
        items_are_the_classes = not continuous and len(set(named.item)) == len(set(named.label))
        if items_are_the_classes or not spans_runs:
            return self
        log.info(
            "Items are held out as well as runs, because the target is a property of items that "
            "repeat between runs. --cv run tests on the items that were trained on."
        )
        return ByItem().suited_to(trials, continuous)


def _items_with_several_labels(trials: Trials) -> list[str]:
    first = np.unique(codes(trials.item, trials.label), return_index=True)[1]
    items, labels = np.unique(trials.item[first], return_counts=True)
    return items[labels > 1].tolist()
