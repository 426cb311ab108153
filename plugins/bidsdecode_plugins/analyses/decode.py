"""Cross-validated classification of each target in each region."""

import logging
from dataclasses import dataclass
from functools import partial

import numpy as np
import pandas as pd

from bidsdecode import (
    Floats,
    Model,
    Permutations,
    Problem,
    Region,
    Results,
    Study,
    Table,
    binomial_p,
)
from bidsdecode_plugins.analyses.identification import category_scores, item_table, shares_by_lobe
from bidsdecode_plugins.analyses.linear_maps import combine_maps, fold_maps
from bidsdecode_plugins.analyses.tables import confusion, predictions

log = logging.getLogger(f"bidsdecode.{__name__}")


@dataclass(frozen=True)
class Decode:
    """whole_brain: decode the whole brain too, when masks or an atlas are given.

    motion_control: repeat the analysis on the motion parameters alone.
    items: add each class's rank accuracy, and that within categories. ``--category`` implies it.
    """

    whole_brain: bool = False
    motion_control: bool = True
    items: bool = False

    def problems(self, study: Study) -> list[Problem]:
        return [study.problem(target, numeric=True) for target in study.settings.target]

    def run(self, study: Study) -> Results:
        regions, results = study.regions, Results()
        if self.whole_brain and regions[0].source != "brain":
            regions = [Region("brain", np.arange(len(study.patterns.geometry)), "brain"), *regions]
        for problem in self.problems(study):
            if not problem.classes:
                log.info(
                    "%s is regressed by %r.", problem.target, study.model.for_regression().decoder
                )
            permutations = study.permutations(problem)
            job = partial(_decode, self.items, study, problem, study.values(problem), permutations)
            done = study.each_region(job, regions, f"Decoding {problem.target}")
            for scored, _ in done:
                results.extend(scored)
            results.maps += combine_maps(study, problem, regions, done)
            if self.motion_control and study.patterns.motion is not None:
                results.tables += _motion_control(study, problem, permutations)
        return results


def _decode(
    items: bool,
    study: Study,
    problem: Problem,
    X: Floats,
    permutations: Permutations,
    region: Region,
) -> tuple[Results, dict[str, Floats]]:
    label = f"Decoding {problem.target}"
    evaluation = study.cross_validate(problem, X, permutations, region, label=label)
    where = {"target": problem.target, "model": "single", "roi": region.name}
    scores = evaluation.summary(**where)
    tables = [
        predictions(evaluation, where),
        *([confusion(evaluation, where)] if problem.classes else []),
    ]
    tables += shares_by_lobe(evaluation, study.patterns.geometry.take(region.features), where)
    if problem.classes and (items or study.settings.category):
        tables.append(item_table(evaluation, where))
        scores += category_scores(evaluation, study.settings.category, where)
    return Results(scores, tables), fold_maps(evaluation, study.model, X, region.features)


def _motion_control(study: Study, problem: Problem, permutations: Permutations) -> list[Table]:
    motion = study.values(problem, study.patterns.motion)
    spread = motion.std(axis=0)
    if not spread.any():
        return []
    # Millimetres and radians must weigh alike. Six parameters need no selection.
    motion = motion[:, spread > 0] / spread[spread > 0]
    model = Model((), study.model.decoder)
    score = study.cross_validate(problem, motion, permutations, model=model).summary()[0]
    if np.isnan(score.value) or not score.n_trials:
        return []
    p = score.p
    if np.isnan(p) and problem.classes:
        p = binomial_p(score.value * score.n_trials, score.n_trials, score.chance)
    if flagged := bool(p < 0.05):
        log.warning(
            "%s: head motion alone predicts the labels (%s %.2f, chance %.2f, "
            "p = %.3g), so the decoding may reflect motion.",
            *(problem.target, score.metric.replace("_", " "), score.value, score.chance, p),
        )
    row = {"control": "motion", "metric": score.metric, "value": score.value}
    row |= {"chance": score.chance, "p": score.p, "n_trials": score.n_trials, "flagged": flagged}
    text = "The same decoder, folds and permutations on the motion parameters alone."
    return [Table("control", pd.DataFrame([row]), text, {"target": problem.target})]
