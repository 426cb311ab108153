"""The two-level factor analysis of Just et al. (2010), its alternatives, and what its factors mean."""

import logging
from dataclasses import dataclass, replace
from functools import partial
from typing import Annotated

import numpy as np
import pandas as pd
from pydantic import Field, NonNegativeInt, PositiveInt
from scipy.optimize import linear_sum_assignment

from bidsdecode import Figure, Floats, Results, Score, Study, Table
from bidsdecode_plugins.just2010 import convergence, figures
from bidsdecode_plugins.just2010.factor_model import LEAST_TO_NAME
from bidsdecode_plugins.just2010.feature_sets import feature_set
from bidsdecode_plugins.just2010.principal_axis import correlations
from bidsdecode_plugins.just2010.two_level import Analysis, Factorer, Factoring
from bidsdecode_plugins.splitters.unsplit import Unsplit

log = logging.getLogger(f"bidsdecode.{__name__}")


@dataclass(frozen=True)
class Factors:
    """Factors of each participant's stable voxels, and then the factors that participants share.

    discovery: how many participants to factor, "all", or their labels joined by "+".
    voxels: how many of the most stable to take from each lobe.
    first, second: the number of factors at each level.
    threshold: the |loading| that assigns a variable to a factor.
    cluster: the voxels that make a location.
    iterations: how often the communalities are estimated again.
    ratings, larger: columns of ``--features``; the first name the factors, and the second are
        regressed on them together.
    """

    discovery: str = "4"
    voxels: PositiveInt = 50
    first: PositiveInt = 5
    second: PositiveInt = 10
    threshold: Annotated[float, Field(ge=0, lt=1)] = 0.4
    cluster: PositiveInt = 5
    iterations: NonNegativeInt = 0
    ratings: str = "ratings"
    larger: str = "verbs"
    across_participants = True
    needs_lobes = True
    ignores = ("selectors", "decoder", "splitter")

    def run(self, study: Study) -> Results:
        results = Results()
        how = Factoring(**{name: getattr(self, name) for name in vars(Factoring())})
        for target in study.settings.target:
            problem = study.split_by(Unsplit()).problem(
                target, study.trials[target], complete=False
            )
            X = study.values(problem)
            for region in study.regions:
                own = X if len(region.features) == X.shape[1] else X.take(region.features, axis=1)
                factorer = Factorer(
                    own, problem.trials, study.patterns.geometry.take(region.features), how
                )
                found = self._explore(study, factorer, {"target": target, "roi": region.name})
                for one in found.maps:
                    one.values = one.spread(region.features, X.shape[1])
                results.extend(found)
        return results

    def _explore(self, study: Study, factorer: Factorer, where: dict[str, str]) -> Results:
        everyone = tuple(sorted(set(factorer.trials.participant.tolist())))
        group = factorer.discovery(everyone, ())
        main = factorer.analyse(group)
        log.info("The discovery group is %s.", ", ".join(f"sub-{who}" for who in group))
        if (
            main.shared.max() < len(group)
            or max((o.voxels for o in main.model.locations), default=0) < self.cluster
        ):
            log.warning(
                "No factor is in all the discovery group with a cluster of %d voxels. The best are kept.",
                self.cluster,
            )
        model, results = main.model, Results()
        if study.features is not None:
            ratings = feature_set(study, self.ratings, model.items).loc[model.items]
            model = replace(model, names=_names(model.names, model.profiles, ratings))
            everything, larger = (
                feature_set(study, c, model.items).loc[model.items] for c in ("*", self.larger)
            )
            results.tables += convergence.with_features(model, everything, larger, where)
            results.tables += convergence.increments(factorer, model, ratings, everyone, where)
            text = "Each factor against the feature that it matches best."
            results.figures.append(
                Figure("ratings", partial(figures.against_ratings, model, ratings), text, where)
            )
        results.figures[:0] = [
            Figure(
                "items", partial(figures.top_items, model), "Each factor's top ten items.", where
            ),
            Figure(
                "spheres",
                partial(figures.spheres, model, factorer.grid.geometry),
                "The factors' locations.",
                where,
            ),
        ]
        category = study.settings.category or factorer.trials.find("category")
        if category and len(everyone) > 1:
            results.extend(
                convergence.category_contrasts(factorer, model, category, everyone, where)
            )
        others = {
            "single_level": factorer.single_level(group),
            "all_participants": factorer.analyse(everyone),
        }
        results.tables += [*model.tables(where), _summary(main, model.names, others, where)]
        for name, other in others.items():
            frame = pd.DataFrame(other.scores).rename(columns=lambda k: f"factor{k + 1}")
            frame.insert(0, "item", model.items)
            text = f"Each item's score on each factor of the {name.replace('_', '-')} analysis."
            results.tables.append(Table("alternative", frame, text, where | {"model": name}))
        explained = float(main.variance[main.kept].sum())
        results.scores.append(
            Score("variance_explained", explained, where["target"], where["roi"], "")
        )
        return results


def _names(names: list[str], profiles: Floats, ratings: pd.DataFrame) -> list[str]:
    """Each factor takes the name of its best feature, one to one."""
    r, names = np.abs(correlations(profiles, ratings.to_numpy())), list(names)
    for factor, feature in zip(*linear_sum_assignment(r, maximize=True)):
        if r[factor, feature] >= LEAST_TO_NAME and ratings.columns[feature] != "item":
            names[factor] = ratings.columns[feature]
    return names


def _summary(
    main: Analysis, names: list[str], others: dict[str, Analysis], where: dict[str, str]
) -> Table:
    named, items = dict(zip(main.kept.tolist(), names)), np.array(main.model.items)
    frame = pd.DataFrame(
        {
            "factor": [named.get(k, f"factor{k + 1}") for k in range(len(main.shared))],
            "kept": np.isin(np.arange(len(main.shared)), main.kept),
            "participants": main.shared,
            "variance": main.variance,
            "top_items": [
                ", ".join(items[np.argsort(-own, kind="stable")[:10]]) for own in main.scores.T
            ],
        }
    )
    for name, other in others.items():
        r = np.abs(correlations(main.scores, other.scores))
        frame[f"r_{name}"] = r.max(axis=1)
        frame[f"participants_{name}"] = other.shared[r.argmax(axis=1)]
    text = "Each second-level factor, and its best match in the alternative analyses."
    return Table("factorsummary", frame, text, dict(where))
