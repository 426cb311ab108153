"""What the order of a design's labels shows: repeated stimuli, blocks, a shared order, a trend.

Throughout, ``y`` is (trials,), class numbers from 0; ``strata`` is (trials,), the run of each,
from 0; and ``onset`` is (trials,), in seconds. No pattern is looked at.
"""

from collections import Counter
from dataclasses import dataclass

import numpy as np
from scipy.stats import chi2_contingency, contingency, f_oneway

from bidsdecode.data.arrays import Flags, Floats, Ints
from bidsdecode.data.trials import Trials, codes, members, occurrences

_SHUFFLES = 500


@dataclass(frozen=True, eq=False)
class Units:
    """Sets of trials that got their label together, and so must keep it together.

    unit: (trials,), from 0. blocked: units are stretches of one class, and not just one stimulus.
    unmarked: those stretches have no usual length and no pause between them. Only their labels
        show them, as a trend or a chain of repeats would.
    """

    unit: Ints
    blocked: bool = False
    unmarked: bool = False

    @property
    def first(self) -> Ints:
        """(units,), the first trial of each."""
        return np.unique(self.unit, return_index=True)[1]


def find_units(trials: Trials, y: Ints, strata: Ints) -> Units:
    """Repeats of a stimulus count as one trial. Beyond those, like trials that adjoin more often
    than by chance are blocks."""
    timed = not np.isnan(trials.onset).any()
    repeats = Units(_repeats(trials, y, strata, timed))
    if not timed:
        return repeats
    first = repeats.first
    blocks = find_blocks(y[first], strata[first], trials.onset[first])
    return Units(blocks.unit[repeats.unit], blocks.blocked, blocks.unmarked)


def _repeats(trials: Trials, y: Ints, strata: Ints, timed: bool) -> Ints:
    """Number the showings of a stimulus that belong together: all of them if no other run has it,
    else those that follow at once, as in a one-back task."""
    names = trials.columns.get("stim_file", trials.item)
    stimulus = codes(names, y, np.where(names == "", np.arange(len(y)), -1))
    if stimulus.max() == codes(y).max():
        return np.arange(len(y))
    if codes(stimulus, strata).max() == stimulus.max():
        return stimulus
    unit = np.arange(len(y))
    if timed:
        order = np.lexsort((trials.onset, strata))
        if (again := _adjoining(stimulus[order], strata[order])) is not None:
            unit[order] = np.concatenate([[0], np.cumsum(~again)])
    return unit


def _adjoining(values: Ints, strata: Ints) -> Flags | None:
    """(trials − 1,), in order of time: whether each value is like the next. None unless that
    happens clearly more often than in a random order."""
    again = (np.diff(strata) == 0) & (np.diff(values) == 0)
    expected = variance = 0.0
    for rows in members(strata):
        counts = np.bincount(values[rows])
        mean = (counts * (counts - 1)).sum() / len(rows)
        expected, variance = expected + mean, variance + mean * (1 - mean / len(rows))
    return again if again.sum() > expected + 2.5 * np.sqrt(variance) else None


def find_blocks(y: Ints, strata: Ints, onset: Floats) -> Units:
    """Stretches of one class, if like trials adjoin more often than by chance."""
    order = np.lexsort((onset, strata))
    again = _adjoining(y[order], strata[order])
    if again is None:
        return Units(np.arange(len(y)))

    # Two blocks of one class may adjoin: part them at a pause, or at the usual length.
    gaps = np.diff(onset[order])
    usual_gap = np.median(gaps[again])
    within = again & (gaps <= 3 * usual_gap)
    stretch = np.concatenate([[0], np.cumsum(~within)])
    lengths = np.bincount(stretch)
    usual = Counter(lengths.tolist()).most_common(1)[0][0]
    regular = usual > 1 and (lengths % usual == 0).mean() > 0.8
    piece = occurrences(stretch) // usual * (lengths % usual == 0)[stretch] * regular
    unit = np.empty(len(y), dtype=np.intp)
    unit[order] = codes(stretch, piece)

    changes = ~again & (np.diff(strata[order]) == 0)
    paused = changes.any() and np.median(gaps[changes]) > 1.5 * usual_gap
    return Units(unit, blocked=True, unmarked=not (regular or paused))


def ranks(onset: Floats, strata: Ints) -> Ints:
    """Each trial's place in time among those of its run."""
    order = np.lexsort((onset, strata))
    slot = np.empty(len(strata), dtype=np.intp)
    slot[order] = occurrences(strata[order])
    return slot


def runs_differ(y: Ints, values: Floats | None, strata: Ints) -> bool:
    """Whether the mix of classes, or the mean of a continuous target's ``values``, differs between
    runs more than in 99 of 100 random designs, or a run lacks a class."""
    if not strata.max():
        return False
    if values is not None:
        return bool(f_oneway(*(values[rows] for rows in members(strata))).pvalue < 0.01)
    counts = contingency.crosstab(strata, y).count
    test = chi2_contingency(counts)
    # Experiments balance their classes, so that a missing one is by design.
    return bool(test.pvalue < 0.01 or ((counts == 0) & (test.expected_freq >= 2)).any())


def is_autocorrelated(values: Floats, strata: Ints, onset: Floats) -> bool:
    """Whether a continuous target is correlated from one trial to the next."""
    order = np.lexsort((onset, strata))
    centred = (values - (np.bincount(strata, values) / np.bincount(strata))[strata])[order]
    lagged = (centred[1:] * centred[:-1])[np.diff(strata[order]) == 0].sum()
    # Centring within runs makes the correlation of a random order this much below zero.
    bias = (strata.max() + 1) / len(values)
    return bool(lagged / (centred @ centred) + bias > 2 / np.sqrt(len(values)))


@dataclass(frozen=True, eq=False)
class Order:
    """The order of classes in each run.

    slot: (trials,), each one's place in its run. family: (trials,), the runs that are compared.
    """

    y: Ints
    strata: Ints
    slot: Ints
    family: Ints

    def likeness(self, y: Ints | None = None) -> tuple[float, float]:
        """Slots in which two runs have the same class: summed over pairs, and their squares."""
        cell = codes(self.family, self.slot, self.y if y is None else y)
        table = np.zeros((self.strata.max() + 1, cell.max() + 1), dtype=np.float32)
        table[self.strata, cell] = 1
        matches = np.triu(table @ table.T, 1).astype(float)
        return matches.sum(), (matches**2).sum()

    @property
    def runs(self) -> list[Ints]:
        """The trials of each run, in order."""
        return [rows[np.argsort(self.slot[rows])] for rows in members(self.strata)]

    @property
    def has_runs_to_compare(self) -> bool:
        return bool(self.strata.max() > codes(self.family).max())

    def _stretches(self, rows: Ints) -> list[int]:
        own = self.y[rows]
        return own[np.diff(own, prepend=-1) != 0].tolist()

    @property
    def has_one_block_of_each_class(self) -> bool:
        return all(len(set(own)) == len(own) for own in map(self._stretches, self.runs))

    def is_fixed(self, by_stretches: bool = True) -> bool:
        """Whether all runs of a family have one order: of stretches of a class, or trial by trial."""
        orders = {
            (self.family[rows[0]], *(self._stretches(rows) if by_stretches else self.y[rows]))
            for rows in self.runs
        }
        return len(orders) == len(set(self.family.tolist()))

    def beyond_chance(self, keep_streaks: bool = False) -> tuple[bool, bool]:
        """Whether all runs agree, and whether some pairs do, more than 99 of 100 rearrangements.

        keep_streaks: rearrange each run by rotating it, and not by shuffling it.
        """
        rng, observed, runs = np.random.default_rng(0), self.likeness(), self.runs
        reached = np.zeros(2)
        for _ in range(_SHUFFLES):
            mixed = np.empty_like(self.y)
            for rows in runs:
                own = self.y[rows]
                mixed[rows] = (
                    np.roll(own, rng.integers(len(own))) if keep_streaks else rng.permutation(own)
                )
            reached += np.array(self.likeness(mixed)) >= observed
            if (reached >= 0.01 * _SHUFFLES).all():
                break
        agree, repeat = reached < 0.01 * _SHUFFLES
        return bool(agree), bool(repeat)
