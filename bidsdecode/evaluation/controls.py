"""Checks for confounds: can the labels be decoded from something that is not the brain?

Each covariate is decoded with the analysis's own folds and scheme of permutation, by one simple
linear rule that serves classes and continuous targets alike.
"""

import logging
from collections.abc import Iterator
from dataclasses import dataclass
from functools import reduce
from operator import add
from typing import Any

import numpy as np
import pandas as pd
from scipy.sparse import csr_array
from scipy.stats import rankdata

from bidsdecode.data.arrays import Floats, Ints, Texts
from bidsdecode.data.p_values import TIE, p_value
from bidsdecode.data.results import Table
from bidsdecode.data.trials import codes, numbers
from bidsdecode.estimation.design import orthonormal
from bidsdecode.evaluation.metrics import Errors, Sums, Tally, chance, class_counts
from bidsdecode.evaluation.normalize import normalize
from bidsdecode.evaluation.permutations import FOLLOWS_TIME, Permutations
from bidsdecode.evaluation.problem import Problem
from bidsdecode.evaluation.trend import HIGHEST_DEGREE, polynomials

log = logging.getLogger(__name__)

PERMUTATIONS = 399
#: The share of unconfounded studies in which any control raises the alarm.
_FALSE_ALARMS = 0.05
#: Durations that vary by a smaller share of their mean differ only as logged, not as seen.
_LOGGING_JITTER = 0.02
_LABELINGS_AT_ONCE = 40
#: A test stops once this many permutations have matched the score (Besag and Clifford 1991).
_ENOUGH_MATCHES = 21


@dataclass(frozen=True, eq=False)
class Covariate:
    """name: as in ``control.tsv``. meaning: for a sentence. values: (trials, terms), dense or sparse."""

    name: str
    meaning: str
    values: Any


@dataclass(frozen=True)
class Control:
    """How well one covariate predicts the labels: a row of ``control.tsv``."""

    control: str
    metric: str
    value: float
    chance: float
    p: float
    n_trials: int
    flagged: bool


def covariates(problem: Problem, motion: Floats | None, item_column: str | None) -> list[Covariate]:
    """Those that are known and vary.

    motion: (trials, parameters), estimates from the motion parameters, normalised as the patterns are.
    """
    trials, found = problem.trials, []
    if motion is not None:
        found.append(Covariate("motion", "head motion", motion))
    durations = np.nan_to_num(numbers(trials.columns.get("duration", np.array(["0"]))))
    if problem.target != "duration" and durations.std() > _LOGGING_JITTER * durations.mean():
        terms = polynomials(rankdata(durations), np.zeros(len(trials), np.intp), 2)
        how = "run" if problem.is_centred else "none"
        terms = normalize(terms, how, problem.strata, problem.y >= 0)
        found.append(Covariate("duration", "the events' duration", terms))
    if problem.target != "onset":
        found += _time(problem)
    # Whitening weighs millimetres and radians alike. It uses no label.
    found = [Covariate(one.name, one.meaning, _whitened(one.values)) for one in found]
    found += _stimuli(problem, item_column)
    return [one for one in found if one.values.shape[1]]


def _whitened(values: Floats) -> Floats:
    centred = values - values.mean(axis=0, dtype=float)
    varies = np.ptp(centred, axis=0) > 1e-9 * np.abs(values).max(axis=0, initial=1e-3)
    return orthonormal(centred[:, varies]) if varies.any() else centred[:, :0]


def _time(problem: Problem) -> Iterator[Covariate]:
    trials, labelled = problem.trials, problem.y >= 0
    runs = codes(problem.strata[labelled])
    if codes(runs, problem.y[labelled]).max() == runs.max():
        terms = polynomials(trials.runs().astype(float), codes(trials.participant), 2)
        yield Covariate("time", "the run's place in time", terms)
    elif not np.isnan(trials.onset).any():
        terms = polynomials(trials.onset, problem.strata, HIGHEST_DEGREE)
        yield Covariate("time", "time in the run", terms)


def _stimuli(problem: Problem, item_column: str | None) -> Iterator[Covariate]:
    """An indicator of each stimulus, where the same ones are trained and tested on."""
    trials, seen = problem.trials, list[Ints]()
    for column in dict.fromkeys(filter(None, ("stim_file", item_column))):
        if trials.find(column) is None:
            continue
        names: Texts = trials[column]
        rows = np.flatnonzero((names != "") & (problem.y >= 0))
        stimulus = np.full(len(names), -1)
        stimulus[rows] = codes(names[rows])
        # Where each class is one stimulus, telling stimuli apart is the question that was asked.
        is_the_target = bool(problem.classes) and _same_groups(names[rows], problem.y[rows])
        if is_the_target or any(np.array_equal(stimulus, other) for other in seen):
            continue
        seen.append(stimulus)
        shared = (np.intersect1d(stimulus[f.test], stimulus[f.train]) for f in problem.folds)
        if any((both >= 0).any() for both in shared):
            shape = len(names), stimulus.max() + 1
            indicators = csr_array((np.ones(len(rows)), (rows, stimulus[rows])), shape)
            yield Covariate(column, f"a stimulus's identity ({column})", indicators)


def _same_groups(first: Any, second: Any) -> bool:
    return len(set(first.tolist())) == len(set(second.tolist())) == len(set(zip(first, second)))


def run_controls(
    problem: Problem, found: list[Covariate], permutations: Permutations
) -> list[Control]:
    """Test each covariate, and warn of those that predict the labels. None without a valid test."""
    truth = problem.y[np.concatenate([fold.test for fold in problem.folds])]
    truth = truth[truth >= 0]
    follows_time = permutations.scheme == FOLLOWS_TIME
    if not len(permutations):
        found = [one for one in found if follows_time and one.name == "time"]
    if not len(truth):
        return []
    metric = "balanced_accuracy" if problem.classes else "r"
    level, controls = chance(metric, truth, len(problem.classes)), []
    for covariate in found:
        value, p = _test(covariate.values, problem, permutations, metric)
        flagged = follows_time or bool(p <= _FALSE_ALARMS / len(found))
        controls.append(Control(covariate.name, metric, value, level, p, len(truth), flagged))
        if flagged:
            log.warning(
                "%s: %s alone predicts the labels (%s %.2f, chance %.2f%s), so the decoding may "
                "reflect that.",
                *(problem.target, covariate.meaning, metric.replace("_", " "), value, level),
                "" if follows_time else f", p = {p:.2g}",
            )
    return controls


def control_table(target: str, controls: list[Control]) -> Table:
    """``control.tsv``."""
    text = (
        "The labels decoded from each covariate alone, with the analysis's folds and permutations."
    )
    return Table("control", pd.DataFrame(controls), text, {"target": target})


def _test(
    values: Any, problem: Problem, permutations: Permutations, metric: str
) -> tuple[float, float]:
    """The score under the true labels, and its p."""
    labels, scores = permutations.apply(problem.truth), np.empty(0)
    for start in range(0, len(labels), _LABELINGS_AT_ONCE):
        part = _cross_validated(values, problem, labels[start : start + _LABELINGS_AT_ONCE])
        # Predictions that never vary have no correlation, and predict nothing.
        scores = np.append(scores, np.nan_to_num(part.metric(metric)))
        if (scores[1:] >= scores[0] - TIE).sum() >= _ENOUGH_MATCHES:
            break
    return float(scores[0]), float(p_value(scores[0], scores[1:])) if len(scores) > 1 else np.nan


def _cross_validated(values: Any, problem: Problem, labels: Floats) -> Sums:
    """labels: (labelings, trials). A test trial is scored by the product of its covariates with
    each class's mean of them, or with their covariance with a continuous target."""
    n_classes, sums = len(problem.classes), list[Sums]()
    for fold in problem.folds:
        test = fold.test[problem.y[fold.test] >= 0]
        trained, truth = labels[:, fold.train], labels[:, test]
        if not n_classes:
            mean = trained.mean(axis=1)
            predicted = values[test] @ (values[fold.train].T @ (trained.T - mean))
            sums.append(Errors.of(predicted.T, truth, mean))
            continue
        # (trials, labelings × classes): the weight of each trial in each class's mean.
        columns = trained + n_classes * np.arange(len(labels))[:, None]
        weights = 1 / class_counts(trained, n_classes).ravel()[columns]
        rows = np.broadcast_to(np.arange(len(fold.train)), columns.shape)
        shape = len(fold.train), len(labels) * n_classes
        averaging = csr_array((weights.ravel(), (rows.ravel(), columns.ravel())), shape)
        scores = values[test] @ (values[fold.train].T @ averaging)
        scores = scores if isinstance(scores, np.ndarray) else scores.toarray()
        guesses = scores.reshape(len(test), len(labels), n_classes).argmax(axis=2).T
        counts = class_counts(truth, n_classes), class_counts(truth, n_classes, guesses == truth)
        sums.append(Tally(*counts, *np.zeros((3, 1))))
    return reduce(add, sums)
