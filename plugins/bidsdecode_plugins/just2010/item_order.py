"""Which items a participant met close together, and so share noise and responses."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy.sparse import csr_array
from scipy.special import chdtrc

from bidsdecode import Floats, Ints, Trials, group_means, members, numbers

#: Seconds after an event's end for which its response lasts.
_RESPONSE = 32.0
#: The same, for the bulk of the response.
_MAIN_RESPONSE = 14.0
#: Seconds over which the noise that two patterns share falls to 1/e.
_NOISE_FADES = 12.0
#: What all trials of a run share, against what neighbours do.
_SHARED_BY_RUN = 0.1
#: SDs above shuffled items, from which features count as following the order.
_FOLLOWS = 3.5
_SHUFFLES = 100
#: The p-value from which features count as changing over the course of each run.
_TRENDS = 0.001


@dataclass(frozen=True, eq=False)
class ItemOrder:
    """trials: one participant's, or everyone's. item: (trials,), numbered from 0 to below ``count``."""

    trials: Trials
    item: Ints
    count: int

    @cached_property
    def is_timed(self) -> bool:
        return not np.isnan(self.trials.onset).any()

    @cached_property
    def closeness(self) -> Floats:
        """(items, items): a model of the covariance of the noise in their mean patterns."""
        total = np.zeros((self.count, self.count))
        for rows in members(self.trials.runs()):
            shared = np.eye(len(rows))
            if self.is_timed:
                onset = self.trials.onset[rows]
                shared = np.exp(-np.abs(onset[:, None] - onset) / _NOISE_FADES)
            items = self._items_of(rows)
            total += items @ (items @ (shared + _SHARED_BY_RUN)).T
        shown = np.bincount(self.item, minlength=self.count)
        return total / np.outer(shown, shown)

    @cached_property
    def within_reach(self) -> Floats:
        """(items, items): whether most presentations of the first overlap one of the second."""
        overlaps, spans = np.zeros((self.count, self.count)), Spans(self.trials, _MAIN_RESPONSE)
        for rows in members(spans.run):
            items = self._items_of(rows)
            overlaps += items @ (items @ spans.overlap(rows, rows) > 0).T.astype(float)
        return 2 * overlaps > np.bincount(self.item, minlength=self.count)[:, None]

    @cached_property
    def is_mixed_afresh(self) -> bool:
        """Whether the typical item comes again, in other company."""
        runs = self.trials.runs()
        if not self.is_timed:
            return not runs.max() or self._typical_variety(self.item, runs) > 1
        order = np.lexsort((self.trials.onset, runs))
        item, adjoins = self.item[order], np.diff(runs[order]) == 0
        return self._typical_variety(item[:-1][adjoins], item[1:][adjoins]) > 1

    @cached_property
    def lateness(self) -> Floats:
        """(trials,): the onset, z-scored within its run; 0 where it is unknown."""
        lateness = np.zeros(len(self.item))
        for rows in members(self.trials.runs()):
            onset = self.trials.onset[rows]
            if onset.std() > 0:
                lateness[rows] = (onset - onset.mean()) / onset.std()
        return lateness

    def is_followed_by(self, features: Floats) -> bool:
        """Whether the features, (items, features), change with time or with their neighbours'."""
        return self._has_trend(features) or self._has_like_neighbours(features)

    def _has_trend(self, features: Floats) -> bool:
        """Tests their summed squared covariances with time, by Satterthwaite's approximation."""
        shown = features[self.item] - features[self.item].mean(axis=0)
        variances = np.linalg.svd(shown, compute_uv=False) ** 2
        scale = (variances**2).sum() / variances.sum()
        statistic = ((self.lateness @ shown) ** 2).sum()
        return bool(chdtrc(variances.sum() / scale, statistic / scale) < _TRENDS)

    def _has_like_neighbours(self, features: Floats) -> bool:
        """Whether items that came close together are more alike, or less, than random ones."""
        likeness = features @ features.T
        closeness = self.closeness - np.diag(np.diag(self.closeness))
        rng = np.random.default_rng(0)
        orders = (rng.permutation(self.count) for _ in range(_SHUFFLES))
        null = np.array([np.vdot(closeness, likeness[np.ix_(one, one)]) for one in orders])
        departure = abs(np.vdot(closeness, likeness) - null.mean())
        # Where all items are equally close, only rounding tells the shuffles apart.
        return bool(departure > _FOLLOWS * null.std() + 1e-9 * np.trace(likeness))

    @cached_property
    def modes(self) -> Floats:
        """(items, items): in its columns, the independent shapes that noise takes over items."""
        centring = np.eye(self.count) - 1 / self.count
        # Drift and adaptation reach each item in proportion to how late it comes.
        late = group_means(self.lateness[:, None], self.item, self.count)
        return np.linalg.eigh(centring @ (self.closeness + late @ late.T) @ centring)[1]

    def surrogate(self, features: Floats, signs: Floats) -> Floats:
        """Other centred features, (items, features), that are just as smooth or blocked.

        Each mode takes its sign from ``signs``, (items,). In an evenly paced story that is phase
        randomisation, and in general it is Moran spectral randomisation.
        """
        return self.modes @ (signs[:, None] * (self.modes.T @ features))

    def _items_of(self, rows: Ints) -> csr_array:
        """(items, rows), 1 where the trial shows the item."""
        places = self.item[rows], np.arange(len(rows))
        return csr_array((np.ones(len(rows)), places), (self.count, len(rows)))

    def _typical_variety(self, item: Ints, company: Ints) -> float:
        distinct = np.unique([item, company], axis=1)[0]
        return float(np.median(np.bincount(distinct, minlength=self.count)))


class Spans:
    """When the response to each trial is under way, if it ``lasts`` so long after the event's end."""

    def __init__(self, trials: Trials, lasts: float = _RESPONSE) -> None:
        durations = numbers(trials["duration"]) if trials.find("duration") else 0.0
        self.run, self.start = trials.runs(), trials.onset
        self.end = self.start + np.nan_to_num(durations) + lasts

    def overlap(self, first: Ints, second: Ints) -> Floats:
        """(first, second): whether these trials' responses overlap. Unknown onsets do not."""
        return (
            (self.run[first, None] == self.run[second])
            & (self.start[first, None] < self.end[second])
            & (self.start[second] < self.end[first, None])
        )
