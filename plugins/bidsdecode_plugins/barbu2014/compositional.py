"""Compositional decoding (Barbu et al. 2014): constituents alone, jointly, and combined."""

from dataclasses import dataclass, replace
from functools import partial

import numpy as np
import pandas as pd
from pydantic import PositiveInt

from bidsdecode import (
    Evaluation,
    Floats,
    Gathered,
    Ints,
    Permutations,
    Problem,
    Region,
    Results,
    Score,
    Study,
    Table,
    Texts,
)
from bidsdecode_plugins.analyses.tables import confusion, predictions
from bidsdecode_plugins.barbu2014 import agreement, overlap
from bidsdecode_plugins.barbu2014.combinations import Columns, Factorial, name_of
from bidsdecode_plugins.barbu2014.hits import hit_scores
from bidsdecode_plugins.barbu2014.zeroshot import zero_shot


@dataclass(frozen=True)
class Compositional:
    """Decodes the constituents of a factorial design alone, jointly, and combined.

    min_train: the training trials that each joint class needs within one participant.

    voxels: the size of the regions drawn from squared weights; at most a tenth of the features.
    combined: run the single, joint and independent models. zeroshot: run the zero-shot one.
    """

    min_train: PositiveInt = 2
    voxels: PositiveInt = 1000
    combined: bool = True
    zeroshot: bool = True

    def problems(self, study: Study) -> list[Problem]:
        design = Factorial(study, self.min_train)
        joint = [study.problem(name_of(one), design.labels(one)) for one in design.combinations]
        return [*design.singles.values(), *joint]

    def run(self, study: Study) -> Results:
        design, results = Factorial(study, self.min_train), Results()
        if self.combined:
            X, permutations = study.values(design.whole), design.permutations(design.whole, 200)
            job = partial(self._combined, design, X, permutations)
            for done in study.each_region(job, study.regions, "Compositional decoding"):
                results.extend(done)
        if self.zeroshot:
            results.extend(zero_shot(design))
        return results

    def summarise(self, gathered: Gathered) -> Results:
        return Results(tables=[*agreement.pooled(gathered), *overlap.averaged(gathered)])

    def _combined(
        self, design: Factorial, X: Floats, permutations: Permutations, region: Region
    ) -> Results:
        study, results = design.study, Results()
        fitted: dict[Columns, _Fitted] = {}
        for columns in [*((column,) for column in design.columns), *design.combinations]:
            fitted[columns] = _fit(design, columns, X, permutations, region)
        agreements = []
        for columns, own in fitted.items():
            model = "joint" if len(columns) > 1 else "single"
            where = {"target": name_of(columns), "model": model, "roi": region.name}
            level, evaluation = 1 / len(own.evaluation.problem.classes), own.evaluation
            scores = hit_scores(own.guesses == own.truth, own.truth, own.who, level, where)
            results.scores += scores
            if len(columns) == 1 and not len(permutations):
                results.scores[-len(scores) :] = (
                    _tested_alone(design, columns[0], region, where) or scores
                )
            table = predictions(evaluation, where)
            table.frame = table.frame[evaluation.truth >= 0].reset_index(drop=True)
            results.tables += [table, confusion(evaluation, where)]
            if len(columns) > 1:
                results.extend(_independent(design, columns, fitted, own.truth, region))
                agreements.append(_agreement(columns, fitted, results.tables[-1].frame))
        if design.has_sentence:
            first = next(iter(fitted.values())).evaluation
            truth = permutations.apply(design.whole.y)[:, first.rows]
            results.extend(_independent(design, design.columns, fitted, truth, region))
        if agreements:
            results.tables += agreement.tables(pd.concat(agreements), {"roi": region.name})
        evaluations = {columns: own.evaluation for columns, own in fitted.items()}
        results.extend(overlap.from_weights(study, region, evaluations, self.voxels))
        return results


@dataclass(frozen=True)
class _Fitted:
    """guesses, truth: (labelings, predictions); the truth is -1 where the column is n/a."""

    evaluation: Evaluation
    guesses: Ints
    truth: Ints

    @property
    def who(self) -> Texts:
        return self.evaluation.problem.trials.participant[self.evaluation.rows]


def _fit(
    design: Factorial, columns: Columns, X: Floats, permutations: Permutations, region: Region
) -> _Fitted:
    """Train on the trials that have these columns, and predict all, as the sentence needs."""
    study, labels = design.study, design.labels(columns, design.whole)
    problem = design.whole.relabelled(name_of(columns), labels)
    label, truth = f"Decoding {problem.target}", permutations.apply(problem.y)
    if ((truth >= 0) == (problem.y >= 0)).all():
        evaluation = study.cross_validate(problem, X, permutations, region, label=label)
        return _Fitted(evaluation, evaluation.guesses, truth[:, evaluation.rows])

    # A permutation moves the n/a cells too, and with them the trials that train.
    def permuted(index: int) -> Ints:
        trials = permutations.table(design.whole.trials, index)
        own = replace(design.whole, trials=trials).relabelled(
            problem.target, labels[permutations.donors[index]], problem.classes
        )
        return study.cross_validate(own, X, region=region).predicted

    evaluation = study.cross_validate(problem, X, region=region, label=label)
    guesses = [evaluation.predicted, *study.workers.map(permuted, range(1, len(truth)), label)]
    return _Fitted(evaluation, np.array(guesses), truth[:, evaluation.rows])


def _tested_alone(
    design: Factorial, column: str, region: Region, where: dict[str, str]
) -> list[Score]:
    """A constituent's scores under its own permutations, if it has any."""
    study, problem = design.study, design.singles[column]
    permutations = study.permutations(problem, 200)
    if not len(permutations):
        return []
    done = study.cross_validate(problem, study.values(problem), permutations, region)
    truth, who = permutations.apply(problem.y)[:, done.rows], problem.trials.participant[done.rows]
    return hit_scores(done.guesses == truth, truth, who, 1 / len(problem.classes), where)


def _independent(
    design: Factorial, columns: Columns, fitted: dict[Columns, _Fitted], truth: Ints, region: Region
) -> Results:
    """Right when the single classifier of every constituent that the trial has is right."""
    singles = [fitted[column,] for column in columns]
    hits = np.all([(one.guesses == one.truth) | (one.truth < 0) for one in singles], axis=0)
    where = {"target": name_of(columns), "model": "independent", "roi": region.name}
    scores = hit_scores(hits, truth, singles[0].who, design.independent_chance(columns), where)

    frame = predictions(singles[0].evaluation, where).frame
    frame = frame.drop(columns=[f"score_{name}" for name in singles[0].evaluation.problem.classes])
    said = {
        c: np.array(one.evaluation.problem.classes)[one.guesses[0]]
        for c, one in zip(columns, singles)
    }
    known = {c: design.whole.trials[c][singles[0].evaluation.rows] for c in columns}
    if columns not in fitted:
        said = design.restricted(said)
    frame["true"], frame["predicted"] = (
        design.spelt(list(parts.values())) for parts in (known, said)
    )
    text = "Each test trial, with the single classifiers' predictions combined."
    return Results(
        scores, [Table("predictions", frame[truth[0] >= 0].reset_index(drop=True), text, where)]
    )


def _agreement(
    columns: Columns, fitted: dict[Columns, _Fitted], independent: pd.DataFrame
) -> pd.DataFrame:
    own = fitted[columns]
    joint = np.array(own.evaluation.problem.classes)[own.guesses[0][own.truth[0] >= 0]]
    frame = independent[["true", "predicted"]].rename(columns={"predicted": "independent"})
    return frame.assign(target=name_of(columns), joint=joint)
