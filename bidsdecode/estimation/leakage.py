"""Finds, from the design alone, whether neighbouring events would leak into what is decoded.

An estimator's operator times the regressors gives the share of each event's true pattern that
ends up in each estimate. That is only noise while neighbours are unrelated to the target. When
they predict it, they need regressors of their own, and ``Design.reach`` says how many get one.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from scipy import sparse
from scipy.special import chdtrc

from bidsdecode.data.arrays import Flags, Floats, Ints, Texts
from bidsdecode.data.trials import codes, is_continuous, members, numbers
from bidsdecode.estimation.design import Design
from bidsdecode.estimation.targets import Target, attached_trials

_REACHES = (1, 2, 4, 8, 16)
#: At some gaps a leak vanishes, but only if the HRF is exactly right. So one this many seconds later
#: is tried too.
_TIMING_ERROR = 1.0
#: A leak of less than this share of a neighbour's pattern is left alone.
_NEGLIGIBLE = 0.02
#: The p-values at which a leak is found, and at which it counts as not yet gone.
_FOUND, _REMAINS = 1e-4, 0.01
#: Factors on the noise variance: one that hardly matters, the most that is paid to stop a slight
#: leak, and how much more is paid for each unit of leak.
_CHEAP, _AFFORDABLE, _COST_OF_LEAK = 2.0, 5.0, 6.0
#: Events in a run. So many cannot be told apart, and their leakage would fill the memory.
MOST_EVENTS = 2000


@dataclass(frozen=True)
class Separation:
    """How far neighbours are modelled apart, and why.

    leak, left: the share of a neighbour's pattern that goes with the target, before and after.
    cause: the target, and the events that leak into it. cost: the factor on the noise variance.
    """

    reach: int = 0
    cause: str = ""
    leak: float = 0.0
    left: float = 0.0
    cost: float = 1.0


@dataclass(frozen=True, eq=False)
class _Source:
    """Something that events' patterns may depend on. values: (events, levels), sparse."""

    name: str
    values: Any


@dataclass(frozen=True, eq=False)
class _Route:
    """A way for a source to reach a target. ordered: no part of its leak is down to chance."""

    target: Target
    source: _Source
    ordered: bool

    def leak(self, mixing: Any, alpha: float) -> float:
        """The share of the source's patterns that goes with the target; 0 if it is harmless."""
        p, square, by_chance = _association(mixing, self.target, self.source)
        if not self.ordered:
            square = max(square - by_chance, 0) if p < alpha else 0
        return square**0.5 if square > _NEGLIGIBLE**2 else 0.0


def choose_separation(
    designs: Sequence[Design], columns: dict[str, Texts], targets: Sequence[Target], estimator: Any
) -> Separation:
    """The reach that stops events from leaking into a target, as far as its noise is worth it.

    designs: a task's runs, with a pattern for each event. columns: their events, run after run.
    """
    if not targets or max(len(design.onsets) for design in designs) > MOST_EVENTS:
        return Separation()
    runs = np.repeat(np.arange(len(designs)), [len(design.onsets) for design in designs])
    onsets = np.concatenate([design.onsets for design in designs])
    active = np.concatenate([design.active for design in designs])
    nearby = _nearby(designs)
    mixing, plain_noise = _mixing(designs, estimator, 0)
    routes = [
        _Route(target, source, _is_ordered(target, source, nearby, runs))
        for target in targets
        for source in _sources(columns, target, onsets, runs, active)
    ]
    late = _mixing(designs, estimator, 0, _TIMING_ERROR)[0]
    leaks = [max(route.leak(own, _FOUND) for own in (mixing, late)) for route in routes]
    if not any(leaks):
        return Separation()
    worst, leak = routes[int(np.argmax(leaks))], max(leaks)
    best = Separation(0, f"{worst.source.name} would leak into {worst.target.name}", leak, leak)
    routes = [route for route, size in zip(routes, leaks) if size]
    decoded = np.any([route.target.decoded for route in routes], axis=0)
    events = max(len(design.onsets) for design in designs)
    for reach in [*(reach for reach in _REACHES if reach < events), events]:
        mixing, noise = _mixing(designs, estimator, reach)
        cost = float(np.nanmedian((noise / plain_noise)[decoded]))
        if not cost <= _AFFORDABLE + _COST_OF_LEAK * leak:
            break
        left = max(route.leak(mixing, _REMAINS) for route in routes)
        if left < best.left / 2 or (cost <= _CHEAP and left <= max(best.left, leak / 4)):
            best = replace(best, reach=reach, left=left, cost=cost)
        if cost > _CHEAP and not best.left:
            break
    return best


def _nearby(designs: Sequence[Design]) -> Any:
    """(events, events), 1 for the three events on either side of each."""
    blocks = [replace(design, reach=3).neighbours.astype(float) for design in designs]
    return sparse.block_diag([sparse.csr_array(block) for block in blocks], format="csr")


def _mixing(
    designs: Sequence[Design], estimator: Any, reach: int, late: float = 0.0
) -> tuple[Any, Floats]:
    """The share of each event in each other's estimate, (events, events), and their variances.

    late: the seconds by which the true responses come after the modelled ones.
    """
    blocks, variances = [], []
    for design in designs:
        operator = estimator.operator(replace(design, reach=reach))
        known = np.nan_to_num(operator)
        true = replace(design, onsets=design.onsets + late) if late else design
        blocks.append(sparse.csr_array((known @ true.sparse_regressors) * design.distinct))
        # Noise that all of a run's patterns share does not blur the differences between them.
        variances.append(((operator - known.mean(axis=0)) ** 2).sum(axis=1))
    return sparse.csr_array(sparse.block_diag(blocks)), np.concatenate(variances)


def _sources(
    columns: dict[str, Texts], target: Target, onsets: Floats, runs: Ints, active: Flags
) -> Iterator[_Source]:
    """Each column among the decoded trials and among the other events, whose codes may differ."""
    decoded, others = target.decoded, active & ~target.decoded
    yield _Source("neighbouring trials", _encode(target.labels, target.continuous))
    for name, texts in columns.items():
        # What is constant within runs cannot differ between neighbours.
        if name == "onset" or codes(runs, texts).max() == runs.max():
            continue
        continuous = is_continuous(texts)
        for whose, rows in (("neighbouring trials", decoded), ("other events", others)):
            if (texts[rows] != "").any():
                values = _encode(np.where(rows, texts, ""), continuous)
                yield _Source(f"the {name} of {whose}", values)
    # A response or a cue may carry its trial's class, whatever the table says of it.
    for side, trial in zip(("after", "before"), attached_trials(onsets, runs, decoded)):
        labels = np.where(others & (trial >= 0), target.labels[trial], "")
        if (labels != "").any():
            yield _Source(f"the events just {side} trials", _encode(labels, target.continuous))


def _encode(texts: Texts, continuous: bool) -> Any:
    """(events, levels): an indicator of each level, or one standardised column. 0 if missing."""
    rows = np.flatnonzero(texts != "")
    if continuous:
        values, level = numbers(texts[rows]), np.zeros(len(rows), int)
        values = np.nan_to_num((values - values.mean()) / (values.std() or 1))
    else:
        values, level = np.ones(len(rows)), codes(texts[rows])
    return sparse.csr_array((values, (rows, level)), shape=(len(texts), level.max() + 1))


def _is_ordered(target: Target, source: _Source, nearby: Any, runs: Ints) -> bool:
    """Whether the order of trials is itself systematic, as in mini-blocks or a repeated order."""
    if not source.values[np.flatnonzero(target.decoded)].nnz:
        return False
    orders = [tuple(target.labels[rows]) for rows in members(runs) if target.decoded[rows].any()]
    # What chance put into one order is no noise if it comes back in the test runs.
    return 2 * len(set(orders)) <= len(orders) or _association(nearby, target, source)[0] < _FOUND


def _association(mixing: Any, target: Target, source: _Source) -> tuple[float, float, float]:
    """How much of the source ``mixing`` brings into the trials in step with the target.

    Returns its p-value, its mean square, and the mean square that a random order would give.
    """
    rows = np.flatnonzero(target.decoded)
    labels = target.labels[rows]
    basis = _encode(labels, target.continuous)
    basis = basis.multiply(1 / np.sqrt(np.maximum(basis.power(2).sum(axis=0), 1e-12))).tocsr()
    contrasts = basis.shape[1] - (not target.continuous)
    if not 0 < contrasts < len(rows) - 1:
        return 1.0, 0.0, 0.0

    def by_target(values: Any) -> Floats:
        means = np.outer(basis.sum(axis=0), values.mean(axis=0))
        return (basis.T @ values).toarray() - means

    leaked, own = mixing[rows] @ source.values, source.values[rows]
    systematic, expected = by_target(leaked), by_target(own)
    if _chance(expected, own, contrasts)[0] < _FOUND:
        # More of what the trial holds itself, as within a block of one class, only scales it.
        systematic -= expected * (systematic * expected).sum() / (expected**2).sum()
    if own.nnz:
        # Two neighbouring trials leak into each other, so that each pair counts twice.
        p, by_chance = _chance(systematic, _by_block(leaked, labels), contrasts, repeats=2)
    else:
        p, by_chance = _chance(systematic, leaked, contrasts)
    return p, float((systematic**2).sum()) / len(rows), by_chance / len(rows)


def _by_block(values: Any, labels: Texts) -> Any:
    """In a block design, a row of ``values`` for each block, as it drew its neighbours once."""
    block = np.cumsum(np.r_[False, labels[1:] != labels[:-1]])
    lengths, shares = np.bincount(block), np.bincount(codes(labels)) / len(labels)
    changes_by_chance = len(labels) * (1 - shares @ shares)
    if len(lengths) > 0.7 * changes_by_chance:
        return values
    averaging = sparse.csr_array((1 / lengths[block], (block, np.arange(len(labels)))))
    return averaging @ values * np.sqrt(lengths[block].mean())


def _chance(
    systematic: Floats, values: Any, contrasts: int, repeats: int = 1
) -> tuple[float, float]:
    """The p-value of the sum of squares of ``systematic``, and its mean, in a random order.

    It is taken as a scaled chi-square (Satterthwaite 1946) whose terms each come ``repeats``
    times. values: (trials, levels), sparse.
    """
    count, mean = values.shape[0], values.mean(axis=0)
    moments = values.T @ values / count
    trace = moments.trace() - mean @ mean
    squares = moments.power(2).sum() - 2 * mean @ (moments @ mean) + (mean @ mean) ** 2
    if trace < 1e-9 or squares <= 0:
        return 1.0, 0.0
    scale = repeats * squares / trace
    p = chdtrc(contrasts * trace / scale, (systematic**2).sum() / scale)
    return float(p), float(contrasts * trace)
