"""Draws the labelings of a permutation test: all of them where few exist, else a seeded sample."""

import logging
import math
import zlib
from bisect import bisect_right
from collections.abc import Iterator
from dataclasses import dataclass, replace
from itertools import islice, product
from typing import Any

import numpy as np

from bidsdecode.data import journal
from bidsdecode.data.arrays import Ints
from bidsdecode.data.record import Permuted
from bidsdecode.data.trials import Trials, codes, members
from bidsdecode.evaluation.exchangeability import (
    FollowsTimeError,
    NotExchangeableError,
    Scheme,
    find_scheme,
)
from bidsdecode.evaluation.problem import Problem

log = logging.getLogger(__name__)

FOLLOWS_TIME = "follows time"
#: The most labelings that are drawn for each one that is wanted.
_DRAWS_EACH = 20


@dataclass(frozen=True, eq=False)
class Permutations:
    """The labelings of a permutation test. ``len`` counts those other than the true one.

    donors: (labelings, trials), the trial whose labels each trial takes.
    The first labeling is the true one. When ``exact``, the rest are all the others, so that
    p = (b + 1) / (n + 1) is the exact p-value.
    scheme: the name of what was shuffled; ``FOLLOWS_TIME`` if nothing can be, for that reason.
    """

    donors: Ints
    scheme: str = "none"
    exact: bool = False
    moves_items: bool = True

    @classmethod
    def none(cls, n_trials: int) -> "Permutations":
        """The true labeling alone, of ``n_trials`` trials."""
        return cls(np.arange(n_trials)[None])

    def __len__(self) -> int:
        return len(self.donors) - 1

    def apply(self, y: Ints) -> Ints:
        """The labels y, (trials,), under each labeling: (labelings, trials)."""
        return (y if y.dtype.kind == "f" else y.astype(np.int32))[self.donors]

    def table(self, trials: Trials, index: int) -> Trials:
        """The ``trials`` as they are under labeling number ``index``; 0 is the true one."""
        donors = self.donors[index]
        item = trials.item[donors] if self.moves_items else trials.item
        return replace(trials, label=trials.label[donors], item=item)


def permute(problem: Problem, count: int, seed: int) -> Permutations:
    """Up to ``count`` permutations that respect the design; none when no valid one exists."""
    try:
        scheme = find_scheme(problem)
    except NotExchangeableError as reason:
        log.warning("%s: p is n/a, because %s.", problem.target, reason)
        name = FOLLOWS_TIME if isinstance(reason, FollowsTimeError) else "none"
        return replace(Permutations.none(len(problem.y)), scheme=name)
    if scheme.family is not None:
        log.warning(
            "%s: runs repeat their order of trials, so position in the run can pass for class. "
            "The permutations allow for that, and chance is raised to their mean if that is higher.",
            problem.target,
        )
    if not count:
        return Permutations.none(len(problem.y))

    shuffler = _Shuffler(scheme, problem.y)
    exact = shuffler.log_count() <= math.log(count + 1) + 1e-9
    who = " ".join(np.unique(problem.trials.participant))
    if exact:
        orders = islice(shuffler.every_order(), 1, None)
        others = map(shuffler.donors, orders)
    else:
        generators = _generators(_DRAWS_EACH * count, seed, "" if scheme.name == "items" else who)
        others = map(shuffler.donors, map(shuffler.random_order, generators))
    usable = islice(_trainable(others, problem), count)
    donors = np.array([np.arange(len(problem.y)), *usable], dtype=np.int32)
    journal.add(Permuted(problem.target, len(donors) - 1, scheme.description, exact))
    log.info(
        "%s: %s%d permutations of %s.",
        *(problem.target, "all " if exact else "", len(donors) - 1, scheme.description),
    )
    if exact and len(donors) < 100:
        log.warning(
            "%s: the design has only %d labelings, so the smallest attainable p is %.2g.",
            *(problem.target, len(donors), 1 / len(donors)),
        )
    elif len(donors) < 100:
        log.info("%s: the smallest attainable p is %.2g.", problem.target, 1 / len(donors))
    return Permutations(donors, scheme.name, exact, scheme.moves_items)


def _trainable(labelings: Iterator[Ints], problem: Problem) -> Iterator[Ints]:
    """The donors that leave two classes to train on in every fold, as the true labels do.

    A short run of a few blocks has others. The test stays exact among those that could be decoded.
    """
    y = problem.y
    mixed = [fold.train for fold in problem.folds if len(fold.train) and np.ptp(y[fold.train])]
    training = sorted(mixed, key=len) if problem.classes else []
    sizes = [len(train) for train in training]
    for donors in labelings:
        labels = y[donors]
        # Only a training set that is no larger than a class can hold that class alone.
        small = bisect_right(sizes, np.bincount(labels + 1).max())
        if all(np.ptp(labels[train]) for train in training[:small]):
            yield donors


def shuffles(size: int, count: int, seed: int, of: str = "the items") -> Ints:
    """(1 + count, size): the true order, then random ones. of: what is shuffled, in words."""
    journal.add(Permuted("", count, of, exact=False))
    return np.array(
        [np.arange(size), *(rng.permutation(size) for rng in _generators(count, seed, ""))]
    )


def _generators(count: int, seed: int, who: str) -> Iterator[np.random.Generator]:
    """Participants share their items' quirks, so permutations of items must be the same for all."""
    return (
        np.random.default_rng([seed, zlib.crc32(who.encode()), number]) for number in range(count)
    )


class _Shuffler:
    """Permutes elements within groups. An element is a unit, or a slot that runs share."""

    def __init__(self, scheme: Scheme, y: Ints) -> None:
        self.unit = scheme.unit
        self.moving = np.flatnonzero(scheme.unit >= 0)
        self.first = self.moving[np.unique(scheme.unit[self.moving], return_index=True)[1]]
        labels = y[self.first]
        self.units_at: Ints | None = None
        if scheme.slot is None or scheme.family is None:
            self.group, self.kind = codes(scheme.group), labels
        else:
            self.run, self.element = scheme.group, codes(scheme.family, scheme.slot)
            self.units_at = np.full((self.run.max() + 1, self.element.max() + 1), -1)
            self.units_at[self.run, self.element] = np.arange(len(labels))
            self.group = codes(scheme.family[np.unique(self.element, return_index=True)[1]])
            self.kind = codes(*np.where(self.units_at >= 0, labels[self.units_at], -1))
        self.groups = members(self.group)
        self.rotates = scheme.slot is not None and scheme.family is None
        if scheme.slot is not None and self.rotates:
            self.groups = [rows[np.argsort(scheme.slot[rows])] for rows in self.groups]
        self.grouped = np.concatenate(self.groups)

    def log_count(self) -> float:
        """Logarithm of the number of distinct labelings."""
        if self.rotates:
            return sum(math.log(len(rows)) for rows in self.groups)
        return sum(
            math.lgamma(len(rows) + 1)
            - sum(math.lgamma(n + 1) for n in np.bincount(self.kind[rows]))
            for rows in self.groups
        )

    def random_order(self, rng: np.random.Generator) -> Ints:
        order = np.empty_like(self.grouped)
        if self.rotates:
            order[self.grouped] = np.concatenate(
                [np.roll(g, rng.integers(len(g))) for g in self.groups]
            )
        else:
            order[self.grouped] = np.argsort(self.group + rng.random(len(self.group)))
        return order

    def every_order(self) -> Iterator[Ints]:
        """One order for each distinct labeling, the identity first."""
        options: list[Any] = [
            [np.roll(rows, by) for by in range(len(rows))]
            if self.rotates
            else list(_arrangements(rows.tolist(), self.kind))
            for rows in self.groups
        ]
        for choice in product(*options):
            order = np.empty_like(self.grouped)
            order[self.grouped] = np.concatenate(choice)
            yield order

    def donors(self, order: Ints) -> Ints:
        if self.units_at is not None:
            # A run that lacks a slot follows the permutation on to the next one that it has.
            source = order[self.element]
            while (absent := self.units_at[self.run, source] < 0).any():
                source[absent] = order[source[absent]]
            order = self.units_at[self.run, source]
        donors = np.arange(len(self.unit))
        donors[self.moving] = self.first[order[self.unit[self.moving]]]
        return donors


def _arrangements(elements: list[int], kind: Ints) -> Iterator[list[int]]:
    """The orders of ``elements`` that differ in their sequence of kinds, starting with itself."""
    stack: list[tuple[list[int], list[int]]] = [([], elements)]
    while stack:
        placed, left = stack.pop()
        if not left:
            yield placed
        leaders: dict[int, int] = {}
        for index, element in enumerate(left):
            leaders.setdefault(kind[element], index)
        for index in reversed(leaders.values()):
            stack.append(([*placed, left[index]], left[:index] + left[index + 1 :]))
