"""Turns what a step fits, and the folds that it fits in, into the facts of its record."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import fields, is_dataclass, replace
from functools import lru_cache
from typing import Any, Literal

import numpy as np

from bidsdecode.config.recipe import Step
from bidsdecode.data import journal
from bidsdecode.data.arrays import Ints
from bidsdecode.data.record import (
    Estimated,
    Fact,
    Fit,
    Folds,
    GroupTest,
    Method,
    Normalized,
    Permuted,
    StepRecord,
    Value,
    choices_among,
)
from bidsdecode.data.scores import Score
from bidsdecode.data.trials import codes
from bidsdecode.evaluation.folds import Fold, WithinEach
from bidsdecode.evaluation.model import Model
from bidsdecode.evaluation.problem import Problem
from bidsdecode.plugin.registry import Choice, options_of


def record_fit(problem: Problem, model: Model | None = None, permuted: bool = False) -> None:
    """Put a cross-validation in the manifest and the methods text.

    The services of ``Study`` call this. An analysis need do so only if it goes through
    ``problem.folds`` by itself.

    model: what is fitted in each fold, if anything. Its decoder may be None.
    permuted: it is fitted again under each permutation.
    """
    journal.add(_measure_folds(problem))
    if model is None:
        return
    regression, decoder = not problem.classes, None
    if model.decoder is not None:
        decoder = describe(model.for_target(regression).decoder)
    selectors = tuple(map(describe, model.selectors))
    journal.add(Fit(problem.target, selectors, decoder, regression, permuted))


def record_normalization(problem: Problem) -> None:
    """Note how the problem's patterns are prepared."""
    degree = 0 if problem.trend is None else problem.trend.shape[1]
    averaged = problem.merged is not None
    journal.add(Normalized(problem.target, problem.normalize, problem.conditions, degree, averaged))


def describe(thing: Any) -> Method:
    """A scikit-learn estimator, a dataclass or any other object, by its class and parameters."""
    options = {}
    if is_dataclass(thing):
        options = {one.name: getattr(thing, one.name) for one in fields(thing)}
    elif hasattr(thing, "get_params"):
        options = thing.get_params(deep=False)
    return Method(type(thing).__name__.lstrip("_"), _stated(options))


def describe_choice(choice: Choice) -> Method:
    """A plugin with every option, the defaults too."""
    plugin = choice.plugin
    if choice.given:
        return describe(choice.build())
    defaults = {name: option.default for name, option in options_of(plugin).items()}
    return Method(plugin.name, _stated(defaults | choice.options), plugin.summary, plugin.reference)


def step_record(
    step: Step, model: Model, facts: Collection[Fact], scores: Sequence[Score]
) -> StepRecord:
    """The record of a step that has run. model: the one that was built from its settings."""
    built = (*model.selectors, model.decoder, step.splitter.build())
    choices = (*step.selectors, step.decoder, step.splitter)
    plugins: dict[Method | None, Method] = {
        describe(thing): describe_choice(choice) for thing, choice in zip(built, choices)
    }
    fits = [
        replace(
            fit,
            selectors=tuple(plugins.get(one, one) for one in fit.selectors),
            decoder=plugins.get(fit.decoder, fit.decoder),
        )
        for fit in facts
        if isinstance(fit, Fit)
    ]
    folds = [one for one in facts if isinstance(one, Folds)]
    # Permutations that were drawn, and that no score was tested against, are no part of the method.
    used = {len(score.null) for score in scores if score.null is not None}
    drawn = [one for one in facts if isinstance(one, Permuted) and one.count in used]
    unexplained = sorted(used - {one.count for one in drawn})
    return StepRecord(
        step.name,
        describe_choice(step.analysis),
        list(step.settings.target),
        {name: list(getattr(step.settings, name)) for name in ("include", "exclude", "relabel")},
        estimates=[one for one in facts if isinstance(one, Estimated)],
        normalizations=[one for one in facts if isinstance(one, Normalized)],
        folds=[replace(one, splitter=plugins.get(one.splitter, one.splitter)) for one in folds],
        fits=fits,
        permutations=drawn + [Permuted("", count, "", False) for count in unexplained],
        tests=[one for one in facts if isinstance(one, GroupTest)],
        choices=choices_among(facts),
    )


def _stated(options: Mapping[str, Any]) -> dict[str, Value]:
    """The options that are set. 0 and False are."""
    values = {name: journal.plain(value) for name, value in options.items() if value is not None}
    return {name: value for name, value in values.items() if value != ""}


# Every region asks about the same problem.
@lru_cache(1)
def _measure_folds(problem: Problem) -> Folds:
    trials, folds, splitter = problem.trials, problem.folds, problem.splitter
    if isinstance(splitter, WithinEach):
        splitter = splitter.splitter
    units: dict[Literal["participant", "session", "run"], Ints] = {
        "participant": codes(trials.participant),
        "session": codes(trials.participant, trials.session),
        "run": trials.runs(),
    }
    apart = next((name for name, unit in units.items() if _keeps_apart(folds, unit)), None)
    held_out = [len(fold.held_out) for fold in folds]
    leaves_one_out = False
    if apart and not any(held_out) and not problem.conditions:
        leaves_one_out = _leaves_one_out(folds, units[apart], units["participant"])
    return Folds(
        problem.target,
        None if splitter is None else describe(splitter),
        len(folds),
        apart,
        leaves_one_out,
        (min(held_out), max(held_out)),
        tests_averaged=any(fold.average is not None for fold in folds),
        standardized=any(fold.standardize for fold in folds),
    )


def _keeps_apart(folds: list[Fold], unit: Ints) -> bool:
    """Whether no fold trains on a unit that it tests. unit: (trials,), numbered from 0."""
    size = unit.max() + 1
    return not any(
        np.bincount(unit[fold.test], minlength=size)[unit[fold.train]].any() for fold in folds
    )


def _leaves_one_out(folds: list[Fold], unit: Ints, participant: Ints) -> bool:
    """Whether each unit is tested alone, once, after training on its participants' other units."""
    if sorted(unit[fold.test[0]] for fold in folds) != list(range(unit.max() + 1)):
        return False
    for fold in folds:
        theirs = np.isin(participant, participant[np.append(fold.train, fold.test)])
        others = len(np.unique(unit[theirs])) - 1
        if np.ptp(unit[fold.test]) or len(np.unique(unit[fold.train])) < others:
            return False
    return True
