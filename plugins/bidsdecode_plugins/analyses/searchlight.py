"""Decoding in the neighbourhood of every voxel (Kriegeskorte, Goebel and Bandettini 2006)."""

import logging
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Literal

import numpy as np
from pydantic import PositiveFloat

from bidsdecode import (
    Floats,
    Gathered,
    Geometry,
    Ints,
    Map,
    Need,
    Permutations,
    Problem,
    Region,
    Results,
    Score,
    Size,
    Study,
    UsageError,
    Volume,
    above_chance,
    chance,
    map_inference,
    maps_across,
    p_value,
    record_choice,
    spread,
)

log = logging.getLogger(f"bidsdecode.{__name__}")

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
    """Decoding in the neighbourhood of every feature, within each ``--mask``.

    radius: of a neighbourhood, in ``units``, which are "mm" or "voxels".
    metric: what is mapped for classes; a continuous target gets r.

    Permuted maps are made only if ``--permutations`` asks.
    """

    metric: Metric = "balanced_accuracy"

    def problems(self, study: Study) -> list[Problem]:
        return [_among_tested_classes(study, target) for target in study.settings.target]

    def memory(self, size: Size) -> Need:
        """Each labeling's map is held as it was found, on the whole brain, and for saving."""
        labelings = size.labelings(0) * len(size.problems)
        maps = labelings * size.features * (12 + 4 * min(len(size.regions), 2))
        # A task scores up to 1,024 spheres at once, and no more than 4 million values.
        scores = min(2**22, 1024 * size.trials * size.classes * labelings)
        return Need(4 * size.trials * (size.features + 5 * labelings) + maps, 24 * scores)

    def run(self, study: Study) -> Results:
        return self.search(study, self.problems(study))[0]

    def search(
        self, study: Study, problems: Sequence[Problem]
    ) -> tuple[Results, dict[str, list[Floats]]]:
        """The results, and for each region the observed map of each problem."""
        results = Results()
        observed: dict[str, list[Floats]] = {}
        permutations = [study.permutations(problem, default=0) for problem in problems]
        metrics = [self.metric if problem.classes else "r" for problem in problems]
        for metric in metrics:
            record_choice("metric", metric)
        for region in search_regions(study):
            how = region.features, self.radius, metrics, self.geometry(study)
            observed[region.name] = []
            maps = _maps(study, problems, permutations, how)
            for problem, shuffled, metric, own in zip(problems, permutations, metrics, maps):
                model = "single" if problem.target in study.settings.target else "joint"
                where = {"target": problem.target, "model": model, "roi": region.name}
                observed[region.name].append(np.mean([one.values[0] for one in own], axis=0))
                results.extend(_describe(study, region, own, metric, where))
                results.scores[-1].shared_null = shuffled.scheme == "items"
        return results, observed

    def summarise(self, gathered: Gathered) -> Results:
        return Results(maps=infer_maps(gathered, self.metric).maps + infer_maps(gathered, "r").maps)


def _among_tested_classes(study: Study, target: str) -> Problem:
    """A class that only trains would give each sphere a chance level of its own, so it is left out."""
    problem = study.problem(target, numeric=True)
    tested = set(problem.trials.label[np.concatenate([fold.test for fold in problem.folds])]) - {""}
    untested = [name for name in problem.classes if name not in tested]
    if not untested or len(tested) < 2:
        return problem
    log.info(
        "%s: the searchlight leaves out %s, which is never tested.", target, ", ".join(untested)
    )
    labels = study.trials[target]
    return study.problem(target, np.where(np.isin(labels, untested), "", labels))


@dataclass(frozen=True)
class _Searched:
    """values: (labelings, the region's features), from the folds of ``problem``."""

    problem: Problem
    values: Floats

    @property
    def truth(self) -> Ints:
        truth = self.problem.y[np.concatenate([fold.tested for fold in self.problem.folds])]
        return truth[truth >= 0]

    def chance(self, metric: str) -> float:
        return chance(metric, self.truth, len(self.problem.classes))


def _maps(
    study: Study,
    problems: Sequence[Problem],
    permutations: Sequence[Permutations],
    how: tuple[Ints, float, list[str], Geometry],
) -> list[list[_Searched]]:
    """For each problem its map or, across participants, that of each one who is held out."""
    if not study.splitter.across_participants:
        maps = study.searchlight(problems, permutations, *how)
        return [[_Searched(problem, values)] for problem, values in zip(problems, maps)]
    maps = study.searchlight(problems, permutations, *how, apart=True)
    return [
        list(map(_Searched, _by_participant(problem), values.swapaxes(0, 1)))
        for problem, values in zip(problems, maps)
    ]


def _by_participant(problem: Problem) -> list[Problem]:
    folds = defaultdict(list)
    for fold in problem.folds:
        folds[frozenset(problem.trials.participant[fold.test].tolist())].append(fold)
    return [replace(problem, folds=own) for own in folds.values()]


def _describe(
    study: Study, region: Region, each: list[_Searched], metric: str, where: dict[str, str]
) -> Results:
    levels = [one.chance(metric) for one in each]
    means = each[0].values if len(each) == 1 else np.mean([one.values for one in each], axis=0)
    results = describe_map(study, region, means, metric, float(np.mean(levels)), where)
    peak = results.scores[0]
    peak.n_trials = sum(len(one.truth) for one in each)
    peak.n_classes = len(each[0].problem.classes) or None
    if len(each) > 1:
        effects = [above_chance(one.values[0], level) for one, level in zip(each, levels)]
        geometry = study.patterns.geometry.take(region.features)
        tests = maps_across(np.array(effects), means, geometry, study.settings, study.workers)
        # The peak is tested as its voxel is, with the correction for having searched.
        peak.p_any, peak.n_participants = peak.p, len(each)
        if peak.null is not None:
            peak.p = float(tests[1].values[means[0].argmax()])
        results.maps = [one for one in results.maps if one.stat not in ("p", "pfwe")]
        for one in tests:
            whole = one.spread(region.features, len(study.patterns.geometry))
            results.maps.append(replace(one, values=whole, entities=dict(where)))
    return results


def search_regions(study: Study) -> list[Region]:
    """The masks. An atlas's regions count as one, since spheres should cross their borders."""
    parcels = [region.features for region in study.regions if region.source == "atlas"]
    masks = [region for region in study.regions if region.source != "atlas"]
    return masks + ([Region("atlas", np.sort(np.concatenate(parcels)))] if parcels else [])


def describe_map(
    study: Study, region: Region, values: Floats, metric: str, level: float, where: dict[str, str]
) -> Results:
    """values: (labelings, the region's features). The score is the peak, against permuted peaks.

    ``level`` is the chance of one feature. That of the peak is the mean of the permuted peaks.
    """

    def whole(own: Floats, fill: float = 0.0) -> Floats:
        return spread(own, region.features, len(study.patterns.geometry), fill)

    peaks = np.nanmax(values, axis=1).astype(float).round(6)
    usual = float(peaks[1:].mean()) if len(peaks) > 1 else np.nan
    score = Score.tested(f"peak_{metric}", peaks, chance=usual, map_chance=level, **where)
    scored = whole(np.ones(len(region.features))) > 0
    text = f"The {metric.replace('_', ' ')} of the neighbourhood of each feature; chance is {level:.4g}."
    maps = [Map(_stat(metric), whole(values[0]), text, dict(where), partial=True, scored=scored)]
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
        levels = np.array([[score.map_chance] for score in own], np.float32)
        if len({score.n_classes for score in own}) > 1:
            continue
        effects = above_chance(np.concatenate(maps), levels)
        effects[:, ~gathered.scored(_stat(metric), **where)] = np.nan
        nulls = next((nulls for _, nulls in gathered.maps("null", **where)), [])
        labelings = (
            [np.vstack(pair) for pair in zip(maps, nulls)] if len(nulls) == len(maps) else []
        )
        results.maps += map_inference(gathered, where, effects, labelings, own)
    return results


def _stat(metric: str) -> str:
    return {"balanced_accuracy": "accuracy", "rank_accuracy": "rankaccuracy"}.get(metric, metric)
