"""Decoding in the neighbourhood of every voxel (Kriegeskorte, Goebel and Bandettini 2006)."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

import numpy as np
from pydantic import PositiveFloat

from bidsdecode import (
    Floats,
    Gathered,
    Geometry,
    Map,
    Problem,
    Region,
    Results,
    Score,
    Study,
    UsageError,
    Volume,
    chance,
    map_inference,
    p_value,
    spread,
)

Metric = Literal["balanced_accuracy", "accuracy", "rank_accuracy", "auc"]


@dataclass(frozen=True)
class Spheres:
    """radius: in mm, or in voxels if ``units`` says so."""

    radius: PositiveFloat = 6.0
    units: Literal["mm", "voxels"] = "mm"

    def geometry(self, study: Study) -> Geometry:
        geometry = study.patterns.geometry
        if self.units == "mm":
            return geometry
        if not isinstance(geometry, Volume):
            raise UsageError("A radius in voxels needs volumes. Give it in mm.")
        return geometry.in_voxels()


@dataclass(frozen=True)
class Searchlight(Spheres):
    """Spheres stay within each ``--mask``. Permuted maps are made only if ``--permutations`` asks."""

    metric: Metric = "balanced_accuracy"

    def problems(self, study: Study) -> list[Problem]:
        return [study.problem(target, numeric=True) for target in study.settings.target]

    def run(self, study: Study) -> Results:
        return self.search(study, self.problems(study))[0]

    def search(
        self, study: Study, problems: Sequence[Problem]
    ) -> tuple[Results, dict[str, list[Floats]]]:
        """The results, and for each region the observed map of each problem."""
        results, observed = Results(), {}
        permutations = [study.permutations(problem, default=0) for problem in problems]
        metrics = [self.metric if problem.classes else "r" for problem in problems]
        for region in search_regions(study):
            how = region.features, self.radius, metrics, self.geometry(study)
            maps = study.searchlight(problems, permutations, *how)
            observed[region.name] = [values[0] for values in maps]
            for problem, metric, values in zip(problems, metrics, maps):
                truth = problem.y[np.concatenate([fold.tested for fold in problem.folds])]
                level = chance(metric, truth[truth >= 0], len(problem.classes))
                model = "single" if problem.target in study.settings.target else "joint"
                where = {"target": problem.target, "model": model, "roi": region.name}
                results.extend(describe_map(study, region, values, metric, level, where))
                results.scores[-1].n_trials = int((truth >= 0).sum())
                results.scores[-1].extra["n_classes"] = len(problem.classes) or np.nan
        return results, observed

    def summarise(self, gathered: Gathered) -> Results:
        return Results(maps=infer_maps(gathered, self.metric).maps + infer_maps(gathered, "r").maps)


def search_regions(study: Study) -> list[Region]:
    """The masks. An atlas's regions count as one, since spheres should cross their borders."""
    parcels = [region.features for region in study.regions if region.source == "atlas"]
    masks = [region for region in study.regions if region.source != "atlas"]
    return masks + ([Region("atlas", np.sort(np.concatenate(parcels)))] if parcels else [])


def describe_map(
    study: Study, region: Region, values: Floats, metric: str, level: float, where: dict[str, str]
) -> Results:
    """values: (labelings, the region's features). The score is the peak, against permuted peaks."""

    def whole(own: Floats, fill: float = 0.0) -> Floats:
        return spread(own, region.features, len(study.patterns.geometry), fill)

    peaks = np.nanmax(values, axis=1).astype(float).round(6)
    score = Score.tested(f"peak_{metric}", peaks, chance=level, **where)
    text = f"The {metric.replace('_', ' ')} of the neighbourhood of each feature; chance is {level:.4g}."
    maps = [Map(_stat(metric), whole(values[0]), text, dict(where), partial=True)]
    if len(values) > 1:
        p = (values >= values[0] - 1e-6).mean(axis=0)
        corrected = p_value(values[0].astype(float) - 1e-6, peaks[1:])
        for stat, own, text in (("p", p, "Uncorrected"), ("pfwe", corrected, "Maximum-statistic")):
            maps.append(Map(stat, whole(own, 1), f"{text} p.", dict(where), fill=1, averaged=False))
        names = [f"permutation {number}" for number in range(1, len(values))]
        maps.append(
            Map("null", whole(values[1:]), "Permuted maps.", dict(where), names, averaged=False)
        )
    return Results([score], maps=maps)


def infer_maps(gathered: Gathered, metric: str) -> Results:
    """The group's maps of p and prevalence."""
    results, scores = Results(), gathered.scores()
    for where, maps in gathered.maps(_stat(metric)):
        own = [s for rows in scores.values() for s in rows if where.items() <= s.row().items()]
        own = [score for score in own if score.metric == f"peak_{metric}"]
        if (
            np.isnan(own[0].chance)
            or len({np.nan_to_num(score.extra.get("n_classes", 0)) for score in own}) > 1
        ):
            continue
        observed = np.concatenate(maps)
        # Outside a participant's mask their map is 0, which must not count as a score.
        inside = (observed != 0).all(axis=0)
        effects = (observed - np.array([[score.chance] for score in own], np.float32)) * inside
        nulls = next((nulls for _, nulls in gathered.maps("null", **where)), [])
        labelings = (
            [np.vstack(pair) * inside for pair in zip(maps, nulls)]
            if len(nulls) == len(maps)
            else []
        )
        # Permutations that everyone shares are not independent, so signs are flipped instead.
        labelings = [] if own[0].extra.get("shared_null") == 1 else labelings
        results.maps += map_inference(gathered, where, effects, labelings)
    return results


def _stat(metric: str) -> str:
    return {"balanced_accuracy": "accuracy", "rank_accuracy": "rankaccuracy"}.get(metric, metric)
