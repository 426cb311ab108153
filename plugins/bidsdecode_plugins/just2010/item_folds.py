"""The generative model's folds, where leaving just two items out is unsafe or not asked for."""

import math
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from bidsdecode import DataError, Fold, Ints, Splitter, Trials, codes, members
from bidsdecode_plugins.just2010.item_order import ItemOrder, Spans
from bidsdecode_plugins.splitters.contiguous import Contiguous
from bidsdecode_plugins.splitters.leave_one_out import ByRun

#: A fold's test items are taken in turns, so that each turn costs about this share of the training items.
_HELD_OUT = 0.2
_FEWEST_TO_TRAIN = 3


class ByRunOrStretch(Splitter):
    """For each participant, leaves one run out; or, of a single run, one stretch of time."""

    def split(self, trials: Trials) -> Iterator[Fold]:
        for rows in members(codes(trials.participant)):
            own = trials.take(rows)
            for fold in (ByRun() if own.runs().max() else Contiguous()).split(own):
                yield Fold(fold.name, rows[fold.train], rows[fold.test])


@dataclass(frozen=True)
class WithoutTestedItems(Splitter):
    """Another splitter's folds, trained without the tested items and what overlaps them.

    orders: each participant's, with items numbered as in ``items``; none if their order is random.
    """

    splitter: Splitter
    items: list[str]
    orders: dict[str, ItemOrder]

    @property
    def conditions(self) -> tuple[str, ...]:  # type: ignore[override]
        return self.splitter.conditions

    def wanted(self, trials: Trials) -> np.ndarray:
        return self.splitter.wanted(trials) & (trials.label != "")

    def split(self, trials: Trials) -> Iterator[Fold]:
        number = {name: index for index, name in enumerate(self.items)}
        item = np.array([number[name] for name in trials.label.tolist()])
        spans = Spans(trials)
        for fold in self.splitter.split(trials):
            for who in dict.fromkeys(trials.participant[fold.test].tolist()):
                own = fold.test[trials.participant[fold.test] == who]
                own = own[np.lexsort((trials.onset[own], spans.run[own]))]
                for turn, held in enumerate(_turns(item[own], item[fold.train]), 1):
                    test = np.sort(own[np.isin(item[own], held)])
                    barred = np.isin(np.arange(len(self.items)), held)
                    if self.orders:
                        # An item that keeps a tested one company carries part of its response.
                        barred |= self.orders[who].within_reach[held].any(axis=0)
                    train = fold.train[~barred[item[fold.train]]]
                    train = train[~spans.overlap(train, test).any(axis=1)]
                    if len(np.unique(item[train])) < _FEWEST_TO_TRAIN:
                        raise DataError(
                            f"In fold {fold.name}, under {_FEWEST_TO_TRAIN} items are left to train "
                            "on, once those that overlap the tested ones in time are set aside. "
                            "The generative model needs more items or runs, or another --cv."
                        )
                    names = tuple(self.items[one] for one in np.sort(held))
                    yield Fold(f"{fold.name}_items-{turn}", train, test, names)


def _turns(tested: Ints, trained: Ints) -> list[Ints]:
    """The tested items, in order of appearance, cut into sets of two or more."""
    items = tested[np.sort(np.unique(tested, return_index=True)[1])]
    if len(items) < 2:
        return []
    share = np.isin(np.unique(trained), items).mean() if len(trained) else 0
    return np.array_split(items, np.clip(math.ceil(share / _HELD_OUT), 1, len(items) // 2))
