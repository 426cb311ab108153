"""Works out from a design what may be shuffled when labels carry no information."""

from dataclasses import dataclass

import numpy as np

from bidsdecode.data.arrays import Ints
from bidsdecode.data.sequence import (
    Order,
    Units,
    find_units,
    is_autocorrelated,
    ranks,
    runs_differ,
)
from bidsdecode.data.trials import Trials, codes, members
from bidsdecode.evaluation.problem import Problem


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


class FollowsTimeError(NotExchangeableError):
    """The class is the time in the run, so not even the score of pure drift is known."""


def find_scheme(problem: Problem) -> Scheme:
    """The scheme that keeps the design's structure in time, runs and items.

    Trials that only train keep their labels. The null then holds the classifier's own leanings,
    such as towards the classes that the test has. Only an order that they share with the tested
    trials makes them move too.
    """
    labelled, tested = problem.y >= 0, np.zeros(len(problem.y), bool)
    for fold in problem.folds:
        tested[fold.test] = True
    scheme = _scheme_among(problem, np.flatnonzero(labelled))
    tested &= labelled
    if scheme.name == "shared" or not tested.any() or tested.sum() == labelled.sum():
        return scheme
    return _scheme_among(problem, np.flatnonzero(tested))


def _scheme_among(problem: Problem, rows: Ints) -> Scheme:
    """The scheme in which only these trials trade labels."""
    trials, y, strata = problem.trials.take(rows), problem.y[rows], codes(problem.strata[rows])
    if problem.parts is not None:
        strata = codes(strata, problem.parts[rows])

    def scheme(name: str, text: str, unit: Ints, group: Ints, **more: object) -> Scheme:
        everyone = np.full(len(problem.y), -1)
        everyone[rows] = unit
        return Scheme(name, text, everyone, group[Units(unit).first], **more)  # type: ignore[arg-type]

    if codes(strata, y).max() == strata.max():
        outer = [trials.participant, *(trials[column] for column in problem.conditions)]
        sessions = codes(trials.session, *outer)
        # Where each session holds one class too, its runs are alike, and sessions are the units.
        if sessions.max() > codes(*outer).max() and codes(sessions, y).max() == sessions.max():
            return scheme("sessions", "whole sessions", sessions, codes(*outer))
        return scheme("runs", "whole runs", strata, sessions)

    units = find_units(trials, y, strata)
    if any(fold.held_out for fold in problem.folds):
        if units.blocked and codes(units.unit, trials.item).max() > units.unit.max():
            raise NotExchangeableError(
                "items of one class share blocks, so neither items nor blocks are independent"
            )
        together = {item: fold.held_out for fold in problem.folds for item in fold.held_out}
        sets = codes([together.get(item, ("",))[0] for item in trials.item])
        items = np.unique(trials.item, return_inverse=True)[1]
        text = "classes among the items that are held out together"
        if runs_differ(y, None if problem.values is None else problem.values[rows], strata):
            shown = np.zeros((strata.max() + 1, items.max() + 1), bool)
            shown[strata, items] = True
            sets, text = codes(sets, codes(*shown)[items]), f"{text} and shown in the same runs"
        return scheme("items", text, items, sets, moves_items=False)

    timed, first = not np.isnan(trials.onset).any(), units.first
    if timed and (order := _shared_order(problem, trials, y, strata, units)):
        text = "one permutation of positions shared by all runs"
        return scheme("shared", text, units.unit, strata, slot=order.slot, family=order.family)
    if units.blocked:
        return scheme("blocks", "whole blocks within runs", units.unit, strata)
    if timed and problem.values is not None:
        runs, onset = strata[first], trials.onset[first]
        if is_autocorrelated(problem.values[rows][first], runs, onset):
            text = "each run's sequence, by rotating it"
            return scheme("rotations", text, units.unit, strata, slot=ranks(onset, runs))
    text = (
        "trials within runs" if len(first) == len(y) else "stimuli, with their repeats, within runs"
    )
    return scheme("trials", text, units.unit, strata)


def _shared_order(
    problem: Problem, trials: Trials, y: Ints, strata: Ints, units: Units
) -> Order | None:
    """The order of the units, if runs share it more than by chance.

    Raises when that order leaves nothing to permute.
    """
    # Participants, tasks and sessions may share an order too. Only conditions that are mixed
    # within runs are shuffled apart.
    is_mixed = trials.runs(*problem.conditions).max() > trials.runs().max()
    family = codes(np.zeros(len(y)), *(trials[name] for name in problem.conditions if is_mixed))
    # Many unmarked stretches alternate of necessity, so runs are compared trial by trial first.
    if units.unmarked and len(units.first) > 3 * (codes(strata, y).max() + 1):
        each = Order(y, strata, ranks(trials.onset, strata), family)
        if not (each.is_fixed(by_stretches=False) or any(each.beyond_chance(keep_streaks=True))):
            return None

    # A trial's own position survives filtered neighbours; its rank survives extra rows.
    first, position = units.first, trials.position
    if problem.parts is not None:
        position = position - np.array([position[rows].min() for rows in members(strata)])[strata]
    slots = [ranks(trials.onset[first], strata[first])]
    if not units.blocked:
        slots.append(position[first])
    orders = (Order(y[first], strata[first], slot, family[first]) for slot in slots)
    order = max(orders, key=lambda one: one.likeness()[1])

    fixed = order.is_fixed()
    agree, repeat = (False, False) if fixed else order.beyond_chance()
    one_block_each = problem.values is None and order.has_one_block_of_each_class
    if one_block_each and (fixed or (agree and y.max() == 1)):
        where = " in every run" if order.has_runs_to_compare else ""
        raise FollowsTimeError(
            f"each class comes as one block, in the same order{where}, so class cannot be told "
            "from time in the run"
        )
    return order if order.has_runs_to_compare and (fixed or agree or repeat) else None
