"""The direct test of compositionality: decode a combination that no classifier has seen."""

import logging
from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from bidsdecode import (
    Evaluation,
    Floats,
    Ints,
    Permutations,
    Problem,
    Region,
    Results,
    Score,
    Texts,
    codes,
    group_means,
    p_value,
)
from bidsdecode_plugins.barbu2014.combinations import Factorial, name_of
from bidsdecode_plugins.barbu2014.hits import hit_scores

log = logging.getLogger(f"bidsdecode.{__name__}")


def zero_shot(design: Factorial) -> Results:
    """For each pair of columns, each is decoded across the levels of the other, in held-out runs.

    To test "Ann carries", the verb is learnt without any trial of Ann, and the actor without any
    of carrying. Leaving out that combination alone would teach that Ann means "not carry".
    """
    study, whole, results = design.study, design.whole, Results()
    if study.settings.normalize == "auto":
        # The held-out combination would enter each run's mean.
        whole = replace(whole, normalize="none")
    X, of_rows = study.values(whole), design.permutations(whole, 20)
    for pair in (columns for columns in design.combinations if len(columns) == 2):
        joint = whole.relabelled(name_of(pair), design.labels(pair, whole))
        parts = [_Constituent(design, whole, *order) for order in (pair, pair[::-1])]
        for region in study.regions:
            where = {"target": joint.target, "model": "zeroshot", "roi": region.name}
            both = _both_right(design, joint, parts, X, of_rows, region, where)
            alone = [part.scores(X, region, where) for part in parts]
            for part, own in zip(parts, alone):
                if both[0].p <= 0.05 < own[0].p:
                    log.warning(
                        "Zero-shot %s is no evidence of composition: %s alone is not decoded.",
                        joint.target,
                        part.column,
                    )
            results.scores += [score for own in (both, *alone) for score in own if score.n_trials]
    return results


@dataclass(frozen=True)
class _Constituent:
    """One ``column``, tested at each level of the ``other`` after training on the rest."""

    design: Factorial
    whole: Problem
    column: str
    other: str

    def scores(self, X: Floats, region: Region, where: dict[str, str]) -> list[Score]:
        """Its balanced accuracy over combinations, which count equally."""
        problem = self.problem(np.arange(len(X)))[0]
        if not problem.folds:
            return [Score(f"balanced_accuracy_of_{self.column}", np.nan)]
        done = self.design.study.cross_validate(problem, X, self.permutations, region)
        right = _right(done, self.permutations)
        rows = np.concatenate([fold.test for fold in problem.folds])
        level = codes(self.whole.trials[self.other])[rows]
        combination = level * len(problem.classes) + self.permutations.apply(problem.y)[:, rows]
        counted, who = np.where(right < 0, -1, combination), problem.trials.participant[rows]
        scores = hit_scores(right > 0, counted, who, np.nan, where)
        leads = np.array([_leads(one) for one in (done, *self._reoriented(problem, X, region))])
        return [
            replace(
                _allowing_for_luck(score, leads, who), metric=f"{score.metric}_of_{self.column}"
            )
            for score in scores
            if score.metric == "balanced_accuracy"
        ]

    def _reoriented(self, problem: Problem, X: Floats, region: Region) -> Iterator[Evaluation]:
        """The same decoders, tested on a code that is as strong but points anywhere: within each
        level, each feature's departure from its mean takes a random sign."""
        study, trials = self.design.study, problem.trials
        group = codes(trials.participant, trials[self.other])
        means = group_means(X, group, group.max() + 1)[group]
        rng = np.random.default_rng(study.settings.random_seed)
        for _ in range(len(self.permutations)):
            signs = rng.choice(np.array([-1, 1], X.dtype), (group.max() + 1, X.shape[1]))
            tests = means + signs[group] * (X - means)
            yield study.cross_validate(problem, X, region=region, tests=tests)

    @cached_property
    def permutations(self) -> Permutations:
        """Within each level of the other column, so that the null keeps that one's code."""
        problem = self.problem(np.arange(len(self.whole.y)))[0]
        strata = codes(problem.strata, problem.trials[self.other])
        within = replace(problem, strata=strata, conditions=(*problem.conditions, self.other))
        return self.design.study.permutations(within, 39)

    def problem(self, donors: Ints) -> tuple[Problem, Ints]:
        """The problem when each trial has its donor's labels, with a fold for each of the study's
        folds and each level. Also, each prediction's place among the study's own test trials."""
        labels, level = (self.whole.trials[name][donors] for name in (self.column, self.other))
        single = self.whole.relabelled(
            self.column, labels, self.design.singles[self.column].classes
        )
        folds, places, start = [], [np.arange(0)], 0
        for fold in single.folds:
            for value in np.unique(level[level != ""]):
                tested = (level[fold.test] == value) & (single.y[fold.test] >= 0)
                train = fold.train[level[fold.train] != value]
                if tested.any() and len(np.unique(single.y[train])) > 1:
                    folds.append(replace(fold, train=train, test=fold.test[tested]))
                    places.append(start + np.flatnonzero(tested))
            start += len(fold.test)
        return replace(single, folds=folds), np.concatenate(places)


def _right(done: Evaluation, permutations: Permutations) -> Ints:
    """(labelings, predictions): 1 or 0; -1 for a class that occurs at the tested level alone, and
    so cannot be learnt without it."""
    truth = permutations.apply(done.problem.y)
    learnt = [
        np.concatenate([np.isin(y[fold.test], y[fold.train]) for fold in done.problem.folds])
        for y in truth
    ]
    return np.where(learnt, done.guesses == truth[:, done.rows], -1)


def _leads(done: Evaluation) -> Floats:
    """(predictions,): the true class's score less the mean of those learnt; 0 if it is not one."""
    y, leads = done.problem.y, []
    for fold, fit in zip(done.problem.folds, done.fits):
        learnt, truth = np.unique(y[fold.train]), y[fold.test]
        lead = fit.scores[np.arange(len(truth)), truth] - fit.scores[:, learnt].mean(axis=1)
        leads.append(np.where(np.isin(truth, learnt), lead, 0))
    return np.concatenate(leads)


def _allowing_for_luck(score: Score, leads: Floats, who: Texts) -> Score:
    """The score, with the larger of its p-values against shuffled labels and reoriented codes.

    Unrelated patterns for each combination can happen to line up, which no shuffle of trials
    shows. Leads measure that, as accuracy would be perfect by luck too often.
    leads: (1 + permutations, predictions), the true code first. who: each one's participant.
    """
    if score.null is None:
        return score
    tested = np.char.add("sub-", who) == (score.participant_id or "")
    totals = (leads[:, tested] if tested.any() else leads).sum(axis=1)
    null = score.null.copy()
    highest = np.argsort(-null)[: (totals[1:] >= totals[0]).sum()]
    null[highest] = np.maximum(null[highest], score.value)
    return replace(score, null=null, p=float(p_value(score.value, null)))


def _both_right(
    design: Factorial,
    joint: Problem,
    parts: list[_Constituent],
    X: Floats,
    permutations: Permutations,
    region: Region,
    where: dict[str, str],
) -> list[Score]:
    """A trial counts if both constituents are right. Whole rows of labels are permuted."""
    rows = np.concatenate([fold.test for fold in joint.folds])

    def under(index: int) -> Ints:
        right = np.full((len(parts), len(rows)), -1)
        for own, part in zip(right, parts):
            trials = permutations.table(part.whole.trials, index)
            shuffled = replace(part, whole=replace(part.whole, trials=trials))
            problem, places = shuffled.problem(permutations.donors[index])
            if problem.folds:
                done = design.study.cross_validate(problem, X, region=region)
                own[places] = _right(done, Permutations.none(len(X)))[0]
        return right.min(axis=0)

    label, truth = f"Zero-shot {joint.target}", permutations.apply(joint.y)[:, rows]
    right = np.array(list(design.study.workers.map(under, range(len(truth)), label)))
    counted, who = np.where(right < 0, -1, truth), joint.trials.participant[rows]
    return hit_scores(right > 0, counted, who, np.nan, where)
