"""The generative model (Mitchell et al. 2008; Just et al. 2010): from features to unseen items' images."""

import logging
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Literal

import numpy as np
import pandas as pd
from pydantic import PositiveInt

from bidsdecode import (
    Batch,
    DataError,
    Figure,
    Floats,
    Ints,
    Map,
    Problem,
    Region,
    Results,
    Score,
    Study,
    Table,
    UsageError,
    codes,
    group_means,
    mean_score,
    members,
)
from bidsdecode_plugins.analyses import figures
from bidsdecode_plugins.analyses.feature_sets import feature_set
from bidsdecode_plugins.analyses.matching import Images, Regression, factor_mixes
from bidsdecode_plugins.selectors.factor_stability import FactorStability
from bidsdecode_plugins.splitters.leave_two_out import LeaveTwoOut

log = logging.getLogger(f"bidsdecode.{__name__}")

_PAIRS_PER_TASK = 128
_MOST_IMAGES = 200


@dataclass(frozen=True)
class Generative:
    """regressors: train on the ``columns`` of ``--features``; or on the factor scores of
    ``factor-stability``, with those columns as the ratings of the held-out items.

    fit: "auto" is least squares, or ridge when features number over half the training items.
    pairs: at most this many, drawn at random beyond that. predict: the items whose images are
    written, joined by "+"; by default the first 200 of the table.
    """

    regressors: Literal["features", "factors"] = "features"
    columns: str = "*"
    fit: Literal["auto", "ols", "ridge"] = "auto"
    pairs: PositiveInt = 5000
    predict: str = ""
    ignores = ("decoder", "splitter")

    def problems(self, study: Study) -> list[Problem]:
        first = study.model.selectors[:1]
        if self.regressors == "factors" and not (first and isinstance(first[0], FactorStability)):
            raise UsageError("generative:regressors=factors needs --selector factor-stability.")
        splitter = LeaveTwoOut(
            study.splitter.across_participants, self.pairs, study.settings.random_seed
        )
        found = []
        for target in study.settings.target:
            labels = study.trials[study.settings.item or target]
            shown = [
                set(labels[rows].tolist()) for rows in members(codes(study.trials.participant))
            ]
            if partly := sorted(set.union(*shown) - set.intersection(*shown) - {""}):
                log.warning(
                    "Not everyone saw %s, which the generative model leaves out.", ", ".join(partly)
                )
            labels = np.where(np.isin(labels, partly), "", labels)
            found.append(study.split_by(splitter).problem(target, labels, complete=False))
            feature_set(study, self.columns, found[-1].classes)
        return found

    def run(self, study: Study) -> Results:
        results = Results()
        for problem in self.problems(study):
            table = feature_set(study, self.columns, problem.classes)
            shown = table.loc[problem.classes]
            table = (table - shown.mean()) / shown.std(ddof=0)
            regression = Regression(
                table.loc[problem.classes].to_numpy(), self._is_ridge(*shown.shape)
            )
            # Only the features change places, so the selections hold for every permutation.
            orders = study.shuffles(len(shown), 200 if regression.ridge else 1000)
            X = study.values(problem)
            for region in study.regions:
                where = {"target": problem.target, "model": "single", "roi": region.name}
                matcher = _Matcher(self, study, problem, regression, orders)
                size = _PAIRS_PER_TASK * len(set(problem.trials.participant.tolist()))
                right = np.concatenate(
                    study.each_fold(problem, X, region, matcher, size, "Leaving two items out")
                )
                results.extend(_scores(problem, right, where))
                results.extend(self._maps(study, problem, X, region, regression, table, where))
        return results

    def _is_ridge(self, items: int, features: int) -> bool:
        if self.fit == "ols" and features >= items - 3:
            raise DataError(
                f"{features} features are too many for least squares on {items - 2} items. Use fit=ridge."
            )
        ridge = self.fit == "ridge" or (self.fit == "auto" and 2 * features > items - 2)
        log.info(
            "%d features of %d items, fitted by %s.",
            features,
            items,
            "ridge" if ridge else "least squares",
        )
        return ridge

    def _maps(
        self,
        study: Study,
        problem: Problem,
        X: Floats,
        region: Region,
        regression: Regression,
        table: pd.DataFrame,
        where: dict[str, str],
    ) -> Results:
        """These describe a fit to all items, and enter no score."""
        observed = group_means(X, problem.y, len(problem.classes))[:, region.features].astype(float)
        observed -= observed.mean(axis=0)
        weights = regression.weights(observed)
        items = self.predict.split("+") if self.predict else list(table.index[:_MOST_IMAGES])
        if unknown := [item for item in items if item not in table.index]:
            raise DataError(
                f'The features have no complete row for "{unknown[0]}", which is to be predicted.'
            )
        shown = [item for item in items if item in problem.classes]
        maps = [
            Map(
                "weight",
                weights,
                "The change of each voxel for one SD of each feature.",
                dict(where),
                list(table.columns),
            ),
            Map(
                "predicted",
                table.loc[items].to_numpy() @ weights,
                "Each item's image as a fit to all shown items predicts it, less their mean.",
                dict(where),
                items,
            ),
            Map(
                "observed",
                observed[[problem.classes.index(item) for item in shown]],
                "Each item's mean image, less the mean of all.",
                dict(where),
                shown,
            ),
        ]
        geometry = study.patterns.geometry.take(region.features)
        fitted = regression.features @ weights
        drawing = partial(
            figures.observed_and_predicted, problem.classes, observed, fitted, geometry
        )
        text = "Two items' images, and those that a fit to all items predicts."
        drawn = [Figure("images", drawing, text, dict(where))] * (geometry.is_placed)
        for one in maps:
            one.values = one.spread(region.features, X.shape[1])
        return Results(maps=[one for one in maps if one.volumes], figures=drawn)


class _Matcher:
    """Whether each fold's pair is matched rightly under each order of the features."""

    def __init__(
        self,
        options: Generative,
        study: Study,
        problem: Problem,
        regression: Regression,
        orders: Ints,
    ) -> None:
        self.on_factors, self.selectors = options.regressors == "factors", study.model.selectors
        self.problem, self.regression, self.orders = problem, regression, orders
        self.across = study.splitter.across_participants
        self.who = codes(problem.trials.participant)

    def __call__(self, batch: Batch, select: Callable[[], list[Ints | None]]) -> Floats:
        classes = self.problem.classes
        picks = self.selectors[0].picks(batch)[0] if self.on_factors else []
        supports = (
            [pick.features for pick in picks] if picks and len(self.selectors) == 1 else select()
        )
        everywhere = any(support is None for support in supports)
        used = np.arange(batch.X.shape[1]) if everywhere else np.unique(np.concatenate(supports))  # type: ignore[arg-type]
        X, means = batch.X.take(used, axis=1), dict[int, tuple[Floats, Floats]]()
        right = np.empty((len(batch.folds), len(self.orders)), np.float32)
        for number, (fold, support) in enumerate(zip(batch.folds, supports)):
            who = self.who[fold.test[0]]
            pair = np.array([classes.index(item) for item in fold.held_out])
            if who not in means:
                means[who] = self._means(X, who)
            train, test = means[who]
            columns = slice(None) if support is None else np.searchsorted(used, support)
            images = Images(train[:, columns], test[pair][:, columns], pair, len(self.orders) > 8)
            if picks:
                profiles = picks[number].model.profiles_of(
                    [item for item in classes if item not in fold.held_out]
                )
                mixes = factor_mixes(profiles, self.regression.features, self.orders, pair)
            else:
                mixes = self.regression.mixes(self.orders, pair, images)
            right[number] = images.right(mixes)
        return right

    def _means(self, X: Floats, who: int) -> tuple[Floats, Floats]:
        """Each item's mean image, among those who train and in the one who is tested."""
        y, size, own = self.problem.y, len(self.problem.classes), self.who == who
        trained = ~own if self.across else own
        return group_means(X, np.where(trained, y, -1), size), group_means(
            X, np.where(own, y, -1), size
        )


def _scores(problem: Problem, right: Floats, where: dict[str, str]) -> Results:
    who = problem.trials.participant[[fold.test[0] for fold in problem.folds]]
    people, scores = list(dict.fromkeys(who.tolist())), []
    for one in people:
        own = right[who == one]
        score = Score.tested(
            "pairwise_accuracy",
            own.mean(axis=0, dtype=float),
            chance=0.5,
            n_trials=len(own),
            **where,
        )
        score.extra |= {"participant_id": f"sub-{one}"} if len(people) > 1 else {}
        score.extra["shared_null"] = 1
        scores.append(score)
    frame = pd.DataFrame([fold.held_out for fold in problem.folds], columns=["first", "second"])
    frame = frame.assign(participant=who, correct=right[:, 0])
    table = Table(
        "pairs", frame, "Each held-out pair: 1 if matched rightly, and 0.5 for a tie.", dict(where)
    )
    return Results([mean_score(scores), *scores] if len(people) > 1 else scores, [table])
