"""Works out from a design what may be shuffled when labels carry no information."""

from collections import Counter
from dataclasses import dataclass

import numpy as np

from bidsdecode.arrays import Floats, Ints
from bidsdecode.evaluation.problem import Problem
from bidsdecode.trials import codes, members, occurrences

_SHUFFLES = 500


@dataclass(frozen=True, eq=False)
class Scheme:
    """Units of trials that trade labels within groups.

    unit: (trials,), each trial's unit; -1 keeps its label. group: (units,).
    slot: (units,), each one's place in its group. With a ``family``, all groups of one family
        undergo the same permutation of slots; without, each group is rotated.
    """

    name: str
    description: str
    unit: Ints
    group: Ints
    slot: Ints | None = None
    family: Ints | None = None
    moves_items: bool = True


class NotExchangeableError(Exception):
    """No permutation of this design gives a valid test. The message says why."""


def find_scheme(problem: Problem) -> Scheme:
    """The scheme that keeps the design's structure in time, runs and items."""
    labelled = np.flatnonzero(problem.y >= 0)
    trials, y = problem.trials.take(labelled), problem.y[labelled]
    strata, position = codes(problem.strata[labelled]), trials.position
    if problem.parts is not None:
        strata = codes(strata, problem.parts[labelled])
        position = position - np.array([position[rows].min() for rows in members(strata)])[strata]

    def scheme(name: str, text: str, unit: Ints, group: Ints, **more: object) -> Scheme:
        everyone = np.full(len(problem.y), -1)
        everyone[labelled] = unit
        return Scheme(name, text, everyone, group[_firsts(unit)], **more)  # type: ignore[arg-type]

    if codes(strata, y).max() == strata.max():
        outer = [trials.participant, *(trials[column] for column in problem.conditions)]
        sessions = codes(trials.session, *outer)
        # Where each session holds one class too, its runs are alike, and sessions are the units.
        if sessions.max() > codes(*outer).max() and codes(sessions, y).max() == sessions.max():
            return scheme("sessions", "whole sessions", sessions, codes(*outer))
        return scheme("runs", "whole runs", strata, sessions)

    timed = not np.isnan(trials.onset).any()
    unit = _blocks(y, strata, trials.onset) if timed else np.arange(len(y))
    blocked = unit.max() + 1 < len(y)
    if any(fold.held_out for fold in problem.folds):
        if blocked and codes(unit, trials.item).max() > unit.max():
            raise NotExchangeableError(
                "items of one class share blocks, so neither items nor blocks are independent"
            )
        together = {item: fold.held_out for fold in problem.folds for item in fold.held_out}
        sets = codes([together.get(item, ("",))[0] for item in trials.item])
        items = np.unique(trials.item, return_inverse=True)[1]
        text = "classes among the items that are held out together"
        return scheme("items", text, items, sets, moves_items=False)
    if timed:
        first = _firsts(unit)
        # Participants, tasks and sessions may share an order too. Only conditions that are mixed
        # within runs are shuffled apart.
        mixed = (
            problem.conditions
            if trials.runs(*problem.conditions).max() > trials.runs().max()
            else ()
        )
        family = codes(np.zeros(len(y)), *(trials[column] for column in mixed))[first]
        # A trial's own position survives filtered neighbours; its rank survives extra rows.
        slots = [_ranks(trials.onset[first], strata[first]), *[position[first]] * (not blocked)]
        slot = max(slots, key=lambda own: _likeness(y[first], strata[first], own, family)[1])
        if _order_repeats(y[first], strata[first], slot, family, problem.values is not None):
            text = "one permutation of positions shared by all runs"
            return scheme("shared", text, unit, strata, slot=slot, family=family)
    if blocked:
        return scheme("blocks", "whole blocks within runs", unit, strata)
    if (
        timed
        and problem.values is not None
        and _drifts(problem.values[labelled], strata, trials.onset)
    ):
        return scheme(
            "rotations", "each run's sequence, by rotating it", unit, strata, slot=slots[0]
        )
    return scheme("trials", "trials within runs", unit, strata)


def _drifts(values: Floats, strata: Ints, onset: Floats) -> bool:
    """Whether a continuous target is correlated from one trial to the next."""
    order = np.lexsort((onset, strata))
    centred = (values - (np.bincount(strata, values) / np.bincount(strata))[strata])[order]
    lagged = (centred[1:] * centred[:-1])[np.diff(strata[order]) == 0].sum()
    return bool(
        lagged / (centred @ centred) + (strata.max() + 1) / len(values) > 2 / np.sqrt(len(values))
    )


def _firsts(unit: Ints) -> Ints:
    return np.unique(unit, return_index=True)[1]


def _blocks(y: Ints, strata: Ints, onset: Floats) -> Ints:
    """Number the blocks, or each trial alone when like trials adjoin no more than by chance."""
    order = np.lexsort((onset, strata))
    same_run = np.diff(strata[order]) == 0
    repeat = same_run & (np.diff(y[order]) == 0)
    expected = variance = 0.0
    for rows in members(strata):
        counts = np.bincount(y[rows])
        mean = (counts * (counts - 1)).sum() / len(rows)
        expected, variance = expected + mean, variance + mean * (1 - mean / len(rows))
    if repeat.sum() <= expected + 2.5 * np.sqrt(variance):
        return np.arange(len(y))

    # Two blocks of one class may adjoin: part them at a pause, or at the usual length.
    gaps = np.diff(onset[order])
    within = repeat & (gaps <= 3 * np.median(gaps[repeat]))
    stretch = np.concatenate([[0], np.cumsum(~within)])
    lengths = np.bincount(stretch)
    usual = Counter(lengths.tolist()).most_common(1)[0][0]
    regular = usual > 1 and (lengths % usual == 0).mean() > 0.8
    piece = occurrences(stretch) // usual * (lengths % usual == 0)[stretch] * regular
    unit = np.empty(len(y), dtype=np.intp)
    unit[order] = codes(stretch, piece)
    return unit


def _ranks(onset: Floats, strata: Ints) -> Ints:
    """Each unit's place in time among those of its run."""
    order = np.lexsort((onset, strata))
    slot = np.empty(len(strata), dtype=np.intp)
    slot[order] = occurrences(strata[order])
    return slot


def _order_repeats(y: Ints, strata: Ints, slot: Ints, family: Ints, continuous: bool) -> bool:
    """Whether runs share their order of classes more than shuffled runs would.

    Raises when that order leaves nothing to permute.
    """
    runs = members(strata)
    orders = [tuple(y[rows[np.argsort(slot[rows])]]) for rows in runs]
    owners = [family[rows[0]] for rows in runs]
    stretches = [[k for i, k in enumerate(o) if i == 0 or k != o[i - 1]] for o in orders]
    one_block_each = all(len(set(order)) == len(order) for order in stretches)
    several = len(runs) > len(set(owners))
    fixed = len(set(zip(owners, map(tuple, stretches)))) == len(set(owners))

    rng = np.random.default_rng(0)
    observed = _likeness(y, strata, slot, family)
    shuffled = np.empty((_SHUFFLES, 2))
    grouped = np.argsort(strata, kind="stable")
    for draw in range(_SHUFFLES):
        mixed = np.empty_like(y)
        mixed[grouped] = y[np.lexsort((rng.random(len(y)), strata))]
        shuffled[draw] = _likeness(mixed, strata, slot, family)
        if draw == 50 and ((shuffled[:51] >= observed).sum(axis=0) > 5).all():
            shuffled = shuffled[:51]
            break
    agree, repeat = (shuffled >= observed).mean(axis=0) < 0.01

    if one_block_each and not continuous and (fixed or (agree and y.max() == 1)):
        raise NotExchangeableError(
            "each class comes as one block, in the same order"
            f"{' in every run' if several else ''}, so class cannot be told from time in the run"
        )
    return bool(several and (fixed or agree or repeat))


def _likeness(y: Ints, strata: Ints, slot: Ints, family: Ints) -> tuple[float, float]:
    """Slots in which two runs have the same class: summed over pairs, and their squares."""
    cells = np.unique((family * (slot.max() + 1) + slot) * (y.max() + 1) + y, return_inverse=True)[
        1
    ]
    table = np.zeros((strata.max() + 1, cells.max() + 1), dtype=np.float32)
    table[strata, cells] = 1
    matches = np.triu(table @ table.T, 1).astype(float)
    return matches.sum(), (matches**2).sum()
