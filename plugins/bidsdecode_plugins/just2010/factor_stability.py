"""Selects stable voxels that follow a factor, near its locations (Just et al. 2010)."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Literal, Self

import numpy as np
from pydantic import NonNegativeInt, PositiveInt

from bidsdecode import (
    Batch,
    DataError,
    Floats,
    Fold,
    Geometry,
    Ints,
    TrainingParticipants,
    Trials,
    UsageError,
    group_means,
)
from bidsdecode_plugins.just2010.factor_model import (
    LEAST_TO_NAME,
    FactorModel,
    files_beside,
    published_model,
    rating,
    read_model,
)
from bidsdecode_plugins.just2010.locations import Grid
from bidsdecode_plugins.just2010.principal_axis import zscored
from bidsdecode_plugins.just2010.stability import fold_stabilities
from bidsdecode_plugins.just2010.two_level import Factorer, Factoring
from bidsdecode_plugins.selectors.base import Selector
from bidsdecode_plugins.selectors.held_out import by_training_group


@dataclass(frozen=True, eq=False)
class Pick:
    """One fold's features, and the model that chose them."""

    features: Ints
    model: FactorModel


@dataclass(frozen=True, eq=False)
class _Search:
    """A model's cuboids, end to end: each candidate's feature, factor and location."""

    model: FactorModel
    features: Ints
    factors: Ints
    places: Ints


class FactorStability(Selector):
    """In each location's cuboid, the ``k`` voxels of highest correlation with the factor × stability.

    model: by default it is made in each fold from the participants who are not tested, at the
        group level. Or a saved ``*_factors.tsv``; or "published", for the paper's 16 locations with
        the features ``shelter``, ``manipulation``, ``eating`` and ``length`` as profiles.
    new_study: these participants are other people than a saved model's, whatever their labels.
    factors, without: use only, or leave out, these factors, joined by "+". Each is the name of a
        factor, or of a feature, which stands for the factor that it correlates with best.
    discovery, iterations: as for ``Factors``, when the model is made in each fold.
    """

    uses_stability = True
    fast_paths = ("select_batch", "shared_folds")

    def __init__(
        self,
        k: PositiveInt = 5,
        model: Literal["", "published"] | Path = "",
        factors: str = "",
        without: str = "",
        discovery: str = "4",
        iterations: NonNegativeInt = 0,
        new_study: bool = False,
    ) -> None:
        self.k = k
        self.model = model
        self.factors = factors
        self.without = without
        self.discovery = discovery
        self.iterations = iterations
        self.new_study = new_study

    @property
    def across_participants(self) -> bool:
        return not self.model

    @property
    def needs_lobes(self) -> bool:
        return not self.model

    def companion_files(self) -> list[Path]:
        if self.model in ("", "published"):
            return []
        return [path for path in files_beside(Path(self.model)) if path.exists()]

    def fit(
        self,
        X: Any,
        y: Any,
        trials: Trials | None = None,
        geometry: Geometry | None = None,
        others: TrainingParticipants | None = None,
    ) -> Self:
        X, _ = self._validated(X, y)
        if trials is None or (others is None and not self.model):
            raise UsageError("factor-stability needs the trials, the geometry and a model.")
        others = others or TrainingParticipants(X, trials, {}, (), {})
        fold = Fold("", np.arange(len(X)), np.arange(0))
        (pick,) = _pick(X, trials, [fold], self._searches([others], trials, geometry), self.k)
        self.kept_, self.model_ = pick.features, pick.model
        return self

    def select_batch(self, batch: Batch) -> list[list[Ints | None]]:
        return [[pick.features for pick in picks] for picks in self.picks(batch)]

    def picks(self, batch: Batch) -> list[list[Pick]]:
        """By labeling and fold. A model is other people's, so the labelings share it."""
        others = [batch.others(fold) for fold in batch.folds]
        searches = self._searches(others, others[0].trials, batch.geometry)
        return [_pick(batch.X, trials, batch.folds, searches, self.k) for trials in batch.trials]

    def _searches(
        self, others: list[TrainingParticipants], trials: Trials, geometry: Geometry | None
    ) -> list[_Search]:
        grid, searches = Grid(geometry), dict[FactorModel, _Search]()
        models = self._given(others, trials) if self.model else self._made(others, geometry)
        space, own = grid.geometry.space, models[0].space
        if space and own and not (space.startswith(own) if own == "MNI152" else space == own):
            raise DataError(
                f"The factor model is in {own} space, and the data are in {space}. Choose that --space."
            )
        for model in dict.fromkeys(models):
            chosen = self._chosen(model, trials)
            locations = [one for one in model.locations if one.factor in chosen]
            boxes = [grid.cuboid(one) for one in locations]
            if not sum(map(len, boxes)):
                raise DataError(
                    "No location of the chosen factors overlaps the data. Check that the model and "
                    "the data are in the same space, or choose other factors."
                )
            places = np.repeat(np.arange(len(boxes)), [len(box) for box in boxes])
            factors = np.array([one.factor for one in locations])[places]
            searches[model] = _Search(model, np.concatenate(boxes), factors, places)
        return [searches[model] for model in models]

    def _given(self, others: list[TrainingParticipants], trials: Trials) -> list[FactorModel]:
        if self.model == "published":
            return [published_model(trials, self.factors.split("+") if self.factors else [])] * len(
                others
            )
        model, everyone = read_model(Path(self.model)), set(others[0].trials.participant.tolist())
        for own in others:
            if not self.new_study and (
                inside := (everyone - set(own.rows)) & set(model.participants)
            ):
                raise DataError(
                    f"{self.model} was made from sub-{min(inside)}, and so cannot test them. Leave "
                    "out model= and run at the group level, which makes a model without each. "
                    "If this is another person, add new_study=true."
                )
            if model.participants and set(own.held_out) & set(model.items):
                raise DataError(
                    f"{self.model} has seen the held-out items. Leave out model= and run at the "
                    "group level, which makes a model in each fold."
                )
        return [model] * len(others)

    def _made(
        self, others: list[TrainingParticipants], geometry: Geometry | None
    ) -> list[FactorModel]:
        how, first = Factoring(self.discovery, iterations=self.iterations), others[0]
        if how not in first.memo:
            first.memo[how] = Factorer(first.X, first.trials, geometry, how)
        factorer, needed = first.memo[how], defaultdict(list)
        if any(own.held_out for own in others):
            factorer.forget()
        for own in others:
            for who in factorer.candidates(own.rows):
                needed[who].append(own.held_out)
        for who, held_outs in needed.items():
            factorer.survey(who, held_outs)
        return [
            factorer.analyse(factorer.discovery(own.rows, own.held_out), own.held_out).model
            for own in others
        ]

    def _chosen(self, model: FactorModel, trials: Trials) -> set[int]:
        placed = sorted({one.factor for one in model.locations})

        def number(name: str) -> int:
            if name in model.names:
                return model.names.index(name)
            own = trials.take(np.isin(trials.item, model.items))
            items, first = np.unique(own.item, return_index=True)
            profiles = zscored(model.profiles_of(items.tolist())[:, placed])
            r = np.abs(zscored(rating(own, name)[first, None]).T @ profiles)[0] / len(items)
            if r.max() < LEAST_TO_NAME:
                raise DataError(f'No factor matches "{name}": the best |r| is {r.max():.2f}.')
            return placed[r.argmax()]

        only, without = (
            {number(name) for name in text.split("+") if name}
            for text in (self.factors, self.without)
        )
        return (only or set(placed)) - without


def _pick(
    X: Floats, trials: Trials, folds: Sequence[Fold], searches: list[_Search], k: int
) -> list[Pick]:
    """Everything here uses the training rows alone."""
    used = np.unique(np.concatenate([search.features for search in dict.fromkeys(searches)]))
    X, picks = X.take(used, axis=1), {}
    names, item = np.unique(trials.item, return_inverse=True)
    # Folds that differ only in their held-out items have the same mean for each other item.
    whole = {
        n: rows
        for rows, numbers in by_training_group(trials, folds)
        if rows is not None
        for n in numbers
    }
    last: tuple[bytes, Floats] = b"", X
    for number, stability in fold_stabilities(X, trials, folds):
        fold, search = folds[number], searches[number]
        rows = whole.get(number, fold.train)
        if last[0] != rows.tobytes():
            groups = np.full(len(X), -1)
            groups[rows] = item[rows]
            last = rows.tobytes(), group_means(X, groups, len(names))
        shown = np.flatnonzero(np.bincount(item[fold.train], minlength=len(names)))
        columns = np.searchsorted(used, search.features)
        profiles = zscored(search.model.profiles_of(names[shown].tolist())).astype(X.dtype)
        means = last[1][shown].take(columns, axis=1)
        means -= means.mean(axis=0)
        r = (profiles.T @ means)[search.factors, np.arange(len(columns))]
        r /= np.maximum(np.sqrt(np.einsum("ij,ij->j", means, means)), 1e-30)
        picks[number] = Pick(
            _best_in_each(search, r * np.maximum(stability[columns], 0), k), search.model
        )
    return [picks[number] for number in range(len(folds))]


def _best_in_each(search: _Search, scores: Floats, k: int) -> Ints:
    """Where cuboids overlap, a voxel that an earlier one took gives way to the next best."""
    ranked, taken = search.features[np.lexsort((-scores, search.places))].tolist(), set[int]()
    ends = np.cumsum(np.bincount(search.places)).tolist()
    for start, end in zip([0, *ends], ends):
        free = [one for one in ranked[start : min(end, start + k + len(taken))] if one not in taken]
        taken.update(free[:k])
    return np.array(sorted(taken))
