"""Representational similarity analysis, in regions or as a searchlight."""

from dataclasses import dataclass, replace
from functools import partial, reduce
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from pydantic import NonNegativeFloat
from scipy.sparse import csr_array
from scipy.spatial.distance import squareform

from bidsdecode import (
    DataError,
    Floats,
    Gathered,
    Ints,
    Need,
    Problem,
    Region,
    Results,
    Score,
    Size,
    Splitter,
    Study,
    Table,
    record_choice,
    record_fit,
    sign_flip_p,
)
from bidsdecode_plugins.analyses.distances import Distances, Measure, Noise
from bidsdecode_plugins.analyses.model_rdms import Comparison, agreement, model_rdms, prepared
from bidsdecode_plugins.analyses.searchlight import describe_map, infer_maps, search_regions
from bidsdecode_plugins.splitters.unsplit import Unsplit

_VALUES_AT_ONCE = 2**20


@dataclass(frozen=True)
class RSA:
    """Distances between the conditions' patterns, and their agreement with models.

    distance: "crossnobis", "euclidean" or "correlation".
    noise: the covariance of crossnobis: "shrunk" from each fold's training data, "pooled" from all
        trials, or "none".
    models: files of model RDMs, joined by "+"; without them, each column of ``--features`` is one.
    comparison: how the distances are correlated with a model's.
    radius: in mm, for a searchlight; 0 analyses whole regions.
    joint: the conditions are the combinations of all targets.
    """

    distance: Measure = "crossnobis"
    noise: Noise = "shrunk"
    models: tuple[Path, ...] = ()
    comparison: Comparison = "spearman"
    radius: NonNegativeFloat = 0.0
    joint: bool = False
    ignores = ("selectors", "decoder")

    def problems(self, study: Study) -> list[Problem]:
        if self.distance == "correlation" and study.settings.normalize == "auto":
            # Centring would remove the pattern that conditions share, and change every distance.
            study = replace(study, settings=replace(study.settings, normalize="none"))
        splitter: Splitter = study.splitter if self.distance == "crossnobis" else Unsplit()
        study, columns = (
            study.split_by(splitter),
            {name: study.trials[name] for name in study.settings.target},
        )
        if self.joint:
            joined = reduce(lambda a, b: np.char.add(np.char.add(a, "+"), b), columns.values())
            columns = {
                "+".join(columns): np.where(
                    np.all([c != "" for c in columns.values()], axis=0), joined, ""
                )
            }
        problems = [
            study.problem(name, labels, self.distance == "crossnobis")
            for name, labels in columns.items()
        ]
        for problem in problems:
            model_rdms(study, problem, self.models)
        return problems

    def memory(self, size: Size) -> Need:
        """Each model is held in every permuted order, and crossnobis holds each fold's residuals."""
        cells, labelings = size.classes**2, size.labelings(0 if self.radius else 1000)
        each_feature = size.item_features if size.item_features <= 30 else 4
        models = len(self.models) or each_feature + (each_feature > 1)
        permuted = 4 * cells * labelings
        # A patch of spheres reaches a few thousand features, and has at least 16 of them.
        width = min(max(size.regions), 5000) if self.radius else max(size.regions)
        copies = 3 + size.folds * (self.distance == "crossnobis" and self.noise == "shrunk")
        working = 8 * width * (copies * size.trials + 5 * size.folds * size.classes)
        working += 16 * min(size.trials, width) ** 2 + 24 * size.folds * cells
        if self.radius:
            held = models * (permuted + 24 * labelings * size.features)
            working += 8 * width * cells * (self.distance != "crossnobis" or self.noise == "none")
            working += 32 * max(16 * cells, _VALUES_AT_ONCE)
        else:
            held = cells * (110 + 8 * len(size.regions))
        held += 4 * size.trials * size.features + (models + 2) * permuted
        return Need(held, working + 6 * permuted * bool(models))

    def run(self, study: Study) -> Results:
        results = Results()
        for problem in self.problems(study):
            X, size = study.values(problem), len(problem.classes)
            distances = Distances(problem.y, size, problem.folds, self.distance, self.noise)
            if self.distance == "crossnobis":
                record_fit(problem)
            else:
                record_choice("noise", "none")
            orders = study.shuffles(size, 0 if self.radius else 1000, "the models' conditions")
            first, second = (orders[:, side] for side in distances.pairs)
            models = {
                name: rdm[first, second]
                for name, rdm in model_rdms(study, problem, self.models).items()
            }
            if self.radius:
                for region in search_regions(study):
                    results.extend(self._searchlight(study, problem, X, distances, models, region))
                continue
            for done in study.each_region(
                partial(self._region, study, problem, X, distances, models), study.regions, "RSA"
            ):
                results.extend(done)
        return results

    def summarise(self, gathered: Gathered) -> Results:
        results = Results(
            maps=infer_maps(gathered, "r").maps + infer_maps(gathered, "distance").maps
        )
        scores, rows = [s for own in gathered.scores().values() for s in own], []
        for where, stacked in gathered.tables("rdm"):
            each = [
                own.iloc[:, 1:].set_index(own.columns[1])
                for _, own in stacked.groupby("participant_id")
            ]
            if stacked.isna().any(axis=None) or len(each) < 2:
                continue
            mean: Any = sum(own.astype(float) for own in each) / len(each)
            results.tables.append(
                Table("rdm", mean.reset_index(), f"The mean of {len(each)} participants.", where)
            )
            vectors = np.array([squareform(own.to_numpy(float), checks=False) for own in each])
            own = pd.DataFrame([s.row() for s in scores if where.items() <= s.row().items()])
            for (model, metric), values in own.groupby(["model", "metric"], sort=False)["value"]:
                if metric == "r" or self.distance == "crossnobis":
                    row = where | {"model": model, "metric": metric, "mean": values.mean()}
                    row["p_two_sided"] = sign_flip_p(
                        values.to_numpy(), gathered.settings.random_seed
                    )
                    rows.append(
                        row | (noise_ceiling(vectors, self.comparison) if metric == "r" else {})
                    )
        text = "Each model over participants: a sign-flip test of its mean, and the noise ceiling."
        results.tables += [Table("models", pd.DataFrame(rows), text)] if rows else []
        return results

    def _region(
        self,
        study: Study,
        problem: Problem,
        X: Floats,
        distances: Distances,
        models: dict[str, Floats],
        region: Region,
    ) -> Results:
        distances = replace(distances, residuals=study.residuals(problem, region))
        vector = _checked(
            distances(X[:, region.features], csr_array(np.ones((1, len(region.features)), bool)))
        )
        where: dict[str, Any] = {"target": problem.target, "roi": region.name, "n_trials": len(X)}
        scores = [
            Score.tested(
                "r",
                agreement(vector, model, self.comparison)[0],
                model=name,
                chance=0.0,
                shared_null=True,
                **where,
            )
            for name, model in models.items()
        ]
        scores.append(Score("distance", vector.mean(), chance=self._chance, **where))
        frame = pd.DataFrame(squareform(vector[0]), columns=problem.classes)
        header = "condition_name" if "condition" in problem.classes else "condition"
        frame.insert(0, header, problem.classes)
        text = f"The {self.distance} distance between each pair of conditions."
        return Results(
            scores, [Table("rdm", frame, text, {"target": problem.target, "roi": region.name})]
        )

    @property
    def _chance(self) -> float:
        return 0.0 if self.distance == "crossnobis" else np.nan

    def _searchlight(
        self,
        study: Study,
        problem: Problem,
        X: Floats,
        distances: Distances,
        models: dict[str, Floats],
        region: Region,
    ) -> Results:
        geometry, X = study.patterns.geometry.take(region.features), X.take(region.features, axis=1)
        ready = [prepared(model, self.comparison) for model in models.values()]

        def measure(used: Ints, sets: Any) -> Floats:
            vectors = _checked(distances(X.take(used, axis=1), sets))
            own = prepared(vectors, self.comparison).T if ready else vectors
            return np.vstack([vectors.mean(axis=1), *(model @ own for model in ready)])

        inputs = X, problem.y, *ready, *(fold.train for fold in problem.folds)
        size = max(16, min(1024, _VALUES_AT_ONCE // distances.n_classes**2))
        values = study.each_sphere(measure, geometry, self.radius, size, inputs, "RSA searchlight")
        parts = np.split(values, np.cumsum([1, *map(len, ready)]))
        where, results = {"target": problem.target, "roi": region.name}, Results()
        for name, own in zip(models, parts[1:]):
            results.extend(describe_map(study, region, own, "r", 0.0, where | {"model": name}))
            results.scores[-1].shared_null = True
        results.extend(
            describe_map(
                study, region, parts[0], "distance", self._chance, where | {"model": "single"}
            )
        )
        return results


def noise_ceiling(vectors: Floats, how: Comparison) -> dict[str, float]:
    """What the true model could reach (Nili et al. 2014): each participant against the mean of the
    others, and against the mean of all."""
    each = prepared(vectors, how)
    lower = np.einsum("ij,ij->i", each, prepared(each.sum(axis=0) - each, how))
    upper = each @ prepared(each.sum(axis=0)[None], how)[0]
    return {"ceiling_lower": lower.mean(), "ceiling_upper": upper.mean()}


def _checked(vectors: Floats) -> Floats:
    if np.isnan(vectors).any():
        raise DataError(
            "Crossnobis needs each pair of conditions together in some test fold. "
            "Use --cv session, or rsa:distance=correlation."
        )
    return vectors
