"""The two-level factor analysis, for any discovery group and any two held-out items."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from bidsdecode import DataError, Floats, Geometry, Ints, Trials
from bidsdecode_plugins.just2010.factor_model import FactorModel
from bidsdecode_plugins.just2010.locations import Grid
from bidsdecode_plugins.just2010.principal_axis import Solution, factor
from bidsdecode_plugins.just2010.stability import lobe_features
from bidsdecode_plugins.kernels.ranking import best_of
from bidsdecode_plugins.selectors.held_out import Stack

HeldOut = tuple[str, ...]
_MOST_STABLE = 80


@dataclass(frozen=True)
class Factoring:
    """discovery: how many participants to factor, "all", or their labels joined by "+".

    voxels: the most stable of each lobe. first, second: factors at each level.
    threshold: the |loading| that assigns a variable. cluster: the voxels that make a location.
    """

    discovery: str = "4"
    voxels: int = 50
    first: int = 5
    second: int = 10
    threshold: float = 0.4
    cluster: int = 5
    iterations: int = 0


@dataclass(frozen=True, eq=False)
class Analysis:
    """All the second-level factors; ``model`` has those that are ``kept``.

    shared: how many participants have voxels in each. variance: the share that each explains.
    """

    model: FactorModel
    scores: Floats
    kept: Ints
    shared: Ints
    variance: Floats


@dataclass(frozen=True, eq=False)
class _Survey:
    """A participant's most stable voxels in each lobe, and their claim to the discovery group."""

    voxels: list[Ints]
    claim: tuple[int, float]


class Factorer:
    """Remembers each stage, since many folds share it. ``rows`` gives each participant's."""

    def __init__(
        self, X: Floats, trials: Trials, geometry: Geometry | None, how: Factoring
    ) -> None:
        self.X, self.trials, self.how = X, trials, how
        self.grid, self.lobes = Grid(geometry), lobe_features(geometry)
        self.items: list[str] = np.unique(trials.item[trials.item != ""]).tolist()
        self._means: dict[str, tuple[Floats, np.ndarray]] = {}
        self.forget()

    def forget(self) -> None:
        """Drop what belongs to particular held-out items."""
        self._surveys: dict[tuple[str, HeldOut], _Survey] = {}
        self._firsts: dict[tuple[str, HeldOut], tuple[Floats, Ints, Ints, Floats]] = {}
        self._analyses: dict[tuple[tuple[str, ...], HeldOut], Analysis] = {}

    @cached_property
    def _anterior(self) -> np.ndarray:
        return ~np.isin(np.arange(self.X.shape[1]), self.lobes.get("occipital", []))

    def survey(self, who: str, held_outs: Sequence[HeldOut]) -> None:
        """Find one participant's stable voxels for many pairs at once."""
        wanted = [held for held in dict.fromkeys(held_outs) if (who, held) not in self._surveys]
        rows = np.flatnonzero(self.trials.participant == who)
        pairs = [held for held in wanted if len(held) in (0, 2)]
        found = {}
        if pairs:
            found = dict(zip(pairs, Stack.of(self.X, self.trials, rows).stabilities(pairs)))
        for held in wanted:
            if held not in found:
                left = rows[~np.isin(self.trials.item[rows], held)]
                found[held] = Stack.of(self.X, self.trials, left).stabilities([()])[0]
            scores = found[held]
            top = best_of(scores, np.arange(len(scores)), _MOST_STABLE)
            top = top[self._anterior[top]]
            voxels = [best_of(scores, own, self.how.voxels) for own in self.lobes.values()]
            self._surveys[who, held] = _Survey(voxels, (len(top), float(scores[top].sum())))

    def candidates(self, available: Iterable[str]) -> list[str]:
        """Who may be in the discovery group."""
        asked, people = self.how.discovery, sorted(available)
        if asked != "all" and not (asked.isdecimal() and asked[0] != "0"):
            named = [label.removeprefix("sub-") for label in asked.split("+")]
            if unknown := set(named) - set(self.trials.participant.tolist()):
                raise DataError(
                    f"The discovery group names sub-{min(unknown)}, who has no patterns."
                )
            people = [who for who in people if who in named]
        if not people:
            raise DataError(
                "The factor model must come from other participants, and there are none. Run this "
                "at the group level, or give factor-stability a model=FILE or model=published."
            )
        return people

    def discovery(self, available: Iterable[str], held: HeldOut) -> tuple[str, ...]:
        """Those with the most voxels outside the occipital lobe among their 80 most stable."""
        people, asked = self.candidates(available), self.how.discovery
        if asked.isdecimal() and asked[0] != "0":
            people.sort(key=lambda who: self._survey(who, held).claim, reverse=True)
            people = people[: int(asked)]
        return tuple(sorted(people))

    def profiles(self, who: str, held: HeldOut, features: Ints) -> Floats:
        """(items that are not held out, features): means over presentations. An item that this
        participant never saw counts as average."""
        if who not in self._means:
            own = Stack.of(self.X, self.trials, np.flatnonzero(self.trials.participant == who))
            order = own.numbers(self.items)
            counts = own.shown.sum(axis=0)[order]
            means = own.values.sum(axis=0)[order] / np.maximum(counts, 1)[:, None].astype(
                self.X.dtype
            )
            self._means[who] = np.ascontiguousarray(means.T), counts > 0
        means, seen = self._means[who]
        left = [number for number, item in enumerate(self.items) if item not in held]
        values = means[features].T[left]
        return np.where(seen[left, None], values, values[seen[left]].mean(axis=0))

    def analyse(self, group: tuple[str, ...], held: HeldOut = ()) -> Analysis:
        if (group, held) not in self._analyses:
            firsts = [self._first_level(who, held) for who in group]
            second = factor(
                np.hstack([first[0] for first in firsts]), self.how.second, self.how.iterations
            )
            assigned, weight = second.assignment(self.how.threshold)
            starts = np.cumsum([0, *(first[0].shape[1] for first in firsts)])
            parts = [
                (voxels, assigned[start + own], loading * weight[start + own])
                for start, (_, voxels, own, loading) in zip(starts, firsts)
            ]
            self._analyses[group, held] = self._conclude(second, parts, group, held)
        return self._analyses[group, held]

    def single_level(self, group: tuple[str, ...]) -> Analysis:
        """All the stable voxels of the group, factored in one step."""
        voxels = [np.concatenate(self._survey(who, ()).voxels) for who in group]
        profiles = np.hstack([self.profiles(who, (), own) for who, own in zip(group, voxels)])
        solution = factor(profiles, self.how.second, self.how.iterations)
        cuts = np.cumsum([len(v) for v in voxels])[:-1]
        assigned, loading = (
            np.split(part, cuts) for part in solution.assignment(self.how.threshold)
        )
        return self._conclude(solution, list(zip(voxels, assigned, loading)), group, ())

    def _survey(self, who: str, held: HeldOut) -> _Survey:
        if (who, held) not in self._surveys:
            self.survey(who, [held])
        return self._surveys[who, held]

    def _first_level(self, who: str, held: HeldOut) -> tuple[Floats, Ints, Ints, Floats]:
        """The scores of all lobes' factors; and the assigned voxels, their factors and loadings."""
        if (who, held) not in self._firsts:
            scores, parts = list[Floats](), []
            for voxels in self._survey(who, held).voxels:
                solution = factor(
                    self.profiles(who, held, voxels), self.how.first, self.how.iterations
                )
                assigned, loading = solution.assignment(self.how.threshold)
                has, start = assigned >= 0, sum(one.shape[1] for one in scores)
                parts.append((voxels[has], start + assigned[has], loading[has]))
                scores.append(solution.scores)
            voxels, assigned, loading = map(np.concatenate, zip(*parts))
            self._firsts[who, held] = np.hstack(scores), voxels, assigned, loading
        return self._firsts[who, held]

    def _conclude(
        self,
        solution: Solution,
        parts: list[tuple[Ints, Ints, Floats]],
        group: tuple[str, ...],
        held: HeldOut,
    ) -> Analysis:
        """parts: for each participant, voxels, their factors (-1 for none) and their loadings."""
        count = solution.scores.shape[1]
        shared = np.sum(
            [np.bincount(own + 1, minlength=count + 1)[1:] > 0 for _, own, _ in parts], axis=0
        )
        voxels, assigned, loading = map(np.concatenate, zip(*parts))
        scores = solution.scores * np.where(
            np.bincount(assigned + 1, loading, count + 1)[1:] < 0, -1, 1
        )
        # Where no factor is in everyone, or no cluster is large enough, the best there are must do.
        kept = np.flatnonzero(shared == shared.max())
        inside = np.isin(assigned, kept)
        clusters = self.grid.clusters(voxels[inside], np.searchsorted(kept, assigned[inside]))
        least = min(self.how.cluster, max((one.voxels for one in clusters), default=0))
        locations = [one for one in clusters if one.voxels >= least]
        items = [item for item in self.items if item not in held]
        names = [f"factor{k + 1}" for k in kept]
        model = FactorModel(
            items, names, scores[:, kept], locations, group, self.grid.geometry.space
        )
        return Analysis(model, scores, kept, shared, (solution.loadings**2).mean(axis=0))
