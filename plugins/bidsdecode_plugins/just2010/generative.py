"""The generative model (Mitchell et al. 2008; Just et al. 2010): from features to unseen items' images."""

import logging
from collections.abc import Callable
from dataclasses import dataclass, replace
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
    Model,
    Problem,
    Region,
    Results,
    Score,
    Splitter,
    Study,
    Table,
    Texts,
    UsageError,
    codes,
    group_means,
    mean_score,
    members,
    record_choice,
    record_fit,
)
from bidsdecode_plugins.just2010 import figures
from bidsdecode_plugins.just2010.factor_stability import FactorStability
from bidsdecode_plugins.just2010.feature_sets import feature_set
from bidsdecode_plugins.just2010.held_out_sets import Matches, SetMatcher
from bidsdecode_plugins.just2010.item_folds import ByRunOrStretch, WithoutTestedItems
from bidsdecode_plugins.just2010.item_order import ItemOrder
from bidsdecode_plugins.just2010.leave_two_out import LeaveTwoOut
from bidsdecode_plugins.just2010.matching import Images, Regression, factor_mixes
from bidsdecode_plugins.splitters.leave_one_out import BySubject
from bidsdecode_plugins.splitters.unsplit import Unsplit

log = logging.getLogger(f"bidsdecode.{__name__}")

_PAIRS_PER_TASK = 128
_MOST_IMAGES = 200


@dataclass(frozen=True)
class _Plan:
    """table: the standardised features of every item. leaves_two_out: nothing more is held out.
    orders: each participant's order of items; none if all are random."""

    problem: Problem
    table: pd.DataFrame
    orders: dict[str, ItemOrder]
    leaves_two_out: bool


@dataclass(frozen=True)
class Generative:
    """Predicts the patterns of held-out items from their features, and matches them in pairs.

    regressors: train on the ``columns`` of ``--features``; or on the factor scores of
    ``factor-stability``, with those columns as the ratings of the held-out items.

    fit: "auto" is least squares, or ridge when features number over half the training items.
    pairs: at most this many, drawn at random beyond that. predict: the items whose images are
    written, joined by "+"; by default the first 200 of the table.

    With ``--cv auto`` or ``subject``, two items are left out at a time if the items come again and
    again in random order. Otherwise the folds of ``--cv`` are held out as well as the items.
    """

    regressors: Literal["features", "factors"] = "features"
    columns: str = "*"
    fit: Literal["auto", "ols", "ridge"] = "auto"
    pairs: PositiveInt = 5000
    predict: str = ""
    ignores = ("decoder",)

    def problems(self, study: Study) -> list[Problem]:
        return [self._plan(study, target).problem for target in study.settings.target]

    def run(self, study: Study) -> Results:
        results = Results()
        for target in study.settings.target:
            plan = self._plan(study, target)
            problem, X = plan.problem, study.values(plan.problem)
            features = plan.table.loc[problem.classes].to_numpy()
            regression = Regression(features, self._is_ridge(plan))
            # Only the features change places, so the selections hold for every permutation.
            is_quick = plan.leaves_two_out and not regression.ridge
            shuffled = "the features among the items"
            if plan.orders:
                shuffled = "the features, as surrogates that follow the items' order as they do"
            shuffles = study.shuffles(len(features), 1000 if is_quick else 200, shuffled)
            record_fit(problem, Model(study.model.selectors, None))
            for region in study.regions:
                where = {"target": problem.target, "model": "single", "roi": region.name}
                matches = self._match(study, plan, X, region, regression, shuffles)
                results.extend(_scores(problem, matches, where))
                results.extend(self._maps(study, problem, X, region, regression, plan.table, where))
        return results

    def _plan(self, study: Study, target: str) -> _Plan:
        first = study.model.selectors[:1]
        if self.regressors == "factors" and not (first and isinstance(first[0], FactorStability)):
            raise UsageError("generative:regressors=factors needs --selector factor-stability.")
        labels = _shown_to_all(study, target)
        wanted = study.splitter.wanted(replace(study.trials, label=labels))
        labels = np.where(wanted, labels, "")
        items = study.split_by(Unsplit()).problem(target, labels, complete=False).classes
        table = feature_set(study, self.columns, items)
        table = (table - table.loc[items].mean()) / table.loc[items].std(ddof=0)
        orders = _orders_unless_random(study, labels, table.loc[items])

        is_free, across = study.settings.cv == "auto", isinstance(study.splitter, BySubject)
        leaves_two_out = (is_free or across) and not orders
        splitter: Splitter
        if leaves_two_out:
            log.info("%s: two items are left out at a time, as their order is random.", target)
            splitter = LeaveTwoOut(across, self.pairs, study.settings.random_seed)
        else:
            base = ByRunOrStretch() if is_free else study.splitter
            splitter = WithoutTestedItems(base, items, orders)
            log.info(
                "%s: sets of items are held out, within %s. The null has %s.",
                target,
                "whole runs or stretches of time"
                if is_free
                else f"the folds of --cv {study.settings.cv}",
                "surrogate features that follow the items' order as the true ones do"
                if orders
                else "shuffled features",
            )
        problem = study.split_by(splitter).problem(target, labels, complete=False)
        return _Plan(problem, table, orders, leaves_two_out)

    def _match(
        self,
        study: Study,
        plan: _Plan,
        X: Floats,
        region: Region,
        regression: Regression,
        shuffles: Ints,
    ) -> Matches:
        problem = plan.problem
        people = len(set(problem.trials.participant.tolist()))
        if not plan.leaves_two_out:
            most = max(1, self.pairs * people // len(problem.folds))
            factors = study.model.selectors[0] if self.regressors == "factors" else None
            seed = study.settings.random_seed
            of_sets = SetMatcher(problem, regression, shuffles, plan.orders, most, seed, factors)
            return Matches.concatenate(
                study.each_fold(problem, X, region, of_sets, 1, "Leaving items out")
            )
        matcher, size = (
            _Matcher(self, study, problem, regression, shuffles),
            _PAIRS_PER_TASK * people,
        )
        right = study.each_fold(problem, X, region, matcher, size, "Leaving two items out")
        pairs = [[problem.classes.index(item) for item in fold.held_out] for fold in problem.folds]
        who = problem.trials.participant[[fold.test[0] for fold in problem.folds]]
        return Matches(np.array(pairs), who, np.concatenate(right))

    def _is_ridge(self, plan: _Plan) -> bool:
        problem, features = plan.problem, plan.table.shape[1]
        items = len(problem.classes) - 2
        if not plan.leaves_two_out:
            items = min(len(np.unique(problem.y[fold.train])) for fold in problem.folds)
        if self.fit == "ols" and features >= items - 1:
            raise DataError(
                f"{features} features are too many for least squares on {items} items. Use fit=ridge."
            )
        ridge = self.fit == "ridge" or (self.fit == "auto" and 2 * features > items)
        record_choice("fit", "ridge" if ridge else "least squares")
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
        drawn = [Figure("images", drawing, text, dict(where))] if geometry.is_placed else []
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


def _shown_to_all(study: Study, target: str) -> Texts:
    """Each trial's item; "" for one that some participant never saw."""
    labels = study.trials[study.settings.item or target]
    shown = [set(labels[rows].tolist()) for rows in members(codes(study.trials.participant))]
    if partly := sorted(set.union(*shown) - set.intersection(*shown) - {""}):
        log.warning(
            "Not everyone saw %s, which the generative model leaves out.", ", ".join(partly)
        )
    return np.where(np.isin(labels, partly), "", labels)


def _orders_unless_random(
    study: Study, labels: Texts, features: pd.DataFrame
) -> dict[str, ItemOrder]:
    """Each participant's order of items; or none, if for everyone the items come again in fresh
    company that has nothing to do with their features. Only then is shared noise harmless."""
    item, trials, orders = features.index.get_indexer(pd.Index(labels)), study.trials, {}
    for who in dict.fromkeys(trials.participant[item >= 0].tolist()):
        own = (trials.participant == who) & (item >= 0)
        orders[who] = ItemOrder(trials.take(own), item[own], len(features))
    is_mixed = all(one.is_mixed_afresh for one in orders.values())
    if study.splitter.across_participants:
        # What carries over between people is the order that they have in common.
        common = ItemOrder(trials.take(item >= 0), item[item >= 0], len(features))
        orders = dict.fromkeys(orders, common)
    is_followed = any(one.is_followed_by(features.to_numpy()) for one in set(orders.values()))
    return orders if is_followed or not is_mixed else {}


def _scores(problem: Problem, matches: Matches, where: dict[str, str]) -> Results:
    who, right = matches.who, matches.right
    people, scores = list(dict.fromkeys(who.tolist())), []
    for one in people:
        own = right[who == one]
        score = Score.tested(
            "pairwise_accuracy",
            own.mean(axis=0, dtype=float),
            chance=0.5,
            n_trials=len(own),
            shared_null=True,
            participant_id=f"sub-{one}" if len(people) > 1 else None,
            **where,
        )
        scores.append(score)
    frame = pd.DataFrame(np.array(problem.classes)[matches.pairs], columns=["first", "second"])
    frame = frame.assign(participant=who, correct=right[:, 0])
    table = Table(
        "pairs", frame, "Each held-out pair: 1 if matched rightly, and 0.5 for a tie.", dict(where)
    )
    return Results([mean_score(scores), *scores] if len(people) > 1 else scores, [table])
