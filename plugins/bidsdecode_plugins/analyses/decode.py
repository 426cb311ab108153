"""Cross-validated classification of each target in each region."""

from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from bidsdecode import (
    Floats,
    Need,
    Permutations,
    Problem,
    Region,
    Results,
    Size,
    Study,
)
from bidsdecode_plugins.analyses.identification import category_scores, item_table, shares_by_lobe
from bidsdecode_plugins.analyses.linear_maps import combine_maps, fold_maps
from bidsdecode_plugins.analyses.tables import confusion, predictions


@dataclass(frozen=True)
class Decode:
    """Cross-validated decoding of each target in each region.

    whole_brain: decode the whole brain too, when masks or an atlas are given.

    motion_control: check whether the motion parameters alone predict the labels.
    items: add each class's rank accuracy, and that within categories. ``--category`` implies it.
    """

    whole_brain: bool = False
    motion_control: bool = True
    items: bool = False

    def problems(self, study: Study) -> list[Problem]:
        return [study.problem(target, numeric=True) for target in study.settings.target]

    def memory(self, size: Size) -> Need:
        if self.whole_brain:
            size = replace(size, regions=[*size.regions, size.features])
        return size.decoding(1000)

    def run(self, study: Study) -> Results:
        regions, results = study.regions, Results()
        if self.whole_brain and regions[0].source != "brain":
            regions = [Region("brain", np.arange(len(study.patterns.geometry)), "brain"), *regions]
        for problem in self.problems(study):
            permutations = study.permutations(problem)
            job = partial(_decode, self.items, study, problem, study.values(problem), permutations)
            done = study.each_region(job, regions, f"Decoding {problem.target}")
            for scored, _ in done:
                results.extend(scored)
            results.maps += combine_maps(study, problem, regions, done)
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
