"""Fits the estimation to what is decoded, so that it neither makes nor loses an effect.

Only the designs and the events tables are read. Each decision holds for all trials alike.
"""

import logging
from dataclasses import replace
from typing import Any

import numpy as np

from bidsdecode.config.settings import Settings
from bidsdecode.data.arrays import Floats, Texts
from bidsdecode.data.trials import Trials, codes, is_continuous, members, numbers
from bidsdecode.estimation.leakage import Separation, choose_separation
from bidsdecode.estimation.levelling import plan_levelling
from bidsdecode.estimation.requests import Request, given_shift, make_design, operator_of
from bidsdecode.estimation.shift import event_kinds
from bidsdecode.estimation.targets import Target
from bidsdecode.evaluation.trend import shared_trend
from bidsdecode.inputs.filters import select_events
from bidsdecode.plugin.contract import traits_of
from bidsdecode.runtime.checkpoints import digest
from bidsdecode.workflow.plan import Plan

log = logging.getLogger(__name__)

#: The share of a neighbour's pattern that may be left in a trial's without a warning.
_TOLERATED_LEAK = 0.05


def safeguarded(plan: Plan, estimator: Any) -> list[Request]:
    """The plan's requests, with what to time, which neighbours to model, and what to level."""
    assert plan.events is not None
    settings, requests, targets = plan.recipe.settings, list(plan.requests), _targets(plan)
    sizes = [len(request.pattern) for request in requests]
    run_of = np.repeat(np.arange(len(requests)), sizes)
    tasks = [request.run.source.task for request in requests]
    if traits_of(estimator).uses_hrf:
        for runs in members(codes(tasks)):
            rows = np.isin(run_of, runs)
            own = [replace(target, labels=target.labels[rows]) for target in targets]
            columns = {name: texts[rows] for name, texts in plan.events.columns.items()}
            modelled = _model_task([requests[n] for n in runs], columns, own, estimator, settings)
            for number, request in zip(runs, modelled):
                requests[number] = request
    if settings.per == "condition" and traits_of(estimator).uses_hrf:
        requests = _with_trend(requests, plan.events, targets[0])
    return _level(plan, requests, targets, estimator)


def _targets(plan: Plan) -> list[Target]:
    """Each step's targets and items; apart for each condition that is trained or tested on."""
    assert plan.events is not None
    found = {}
    for step in plan.recipe.steps:
        settings = step.settings
        rows, trials = select_events(plan.seen_by(step, plan.events), settings)
        crossed = (trials[column] for column in step.splitter.build().conditions)
        conditions = members(codes(np.zeros(len(rows)), *crossed))
        labelled = np.any([trials[name] != "" for name in settings.target], axis=0)
        for name in filter(None, (*settings.target, settings.item)):
            texts = np.where(labelled, trials[name], "")
            continuous = name != settings.item and (
                settings.target_type == "continuous"
                or (settings.target_type == "auto" and is_continuous(texts))
            )
            for condition in conditions:
                labels = np.full(len(plan.events), "", texts.dtype)
                labels[rows[condition]] = texts[condition]
                found[digest([labels, continuous])] = Target(name, labels, continuous)
    return list(found.values())


def _model_task(
    requests: list[Request],
    columns: dict[str, Texts],
    targets: list[Target],
    estimator: Any,
    settings: Settings,
) -> list[Request]:
    """One task's requests, with the kinds of their events and the reach of their models."""
    targets = [target for target in targets if target.decoded.any()]
    if not targets:
        return requests
    singly = [replace(request, pattern=np.arange(len(request.pattern))) for request in requests]
    designs = [
        make_design(request, settings.high_pass, given_shift(settings.hrf_shift))
        for request in singly
    ]
    separation = Separation()
    if traits_of(estimator).separate:
        separation = choose_separation(designs, columns, targets, estimator)
        _explain(requests[0].run.source.task, separation)
    kinds = event_kinds(designs, targets[0].decoded)
    return [replace(one, reach=separation.reach, kinds=own) for one, own in zip(requests, kinds)]


def _with_trend(requests: list[Request], events: Trials, target: Target) -> list[Request]:
    """A condition's pattern has no place in time. So if the target changes over the course of each
    run, the trials' adaptation must be taken out by the model that makes the patterns."""
    trials = events.take(target.decoded)
    y, values = codes(target.labels[target.decoded]), numbers(target.labels[target.decoded])
    trend = shared_trend(trials, y, values if target.continuous else None, trials.runs())
    if trend is None:
        return requests
    log.info(
        "%s changes over the course of each run, so a trend of degree %d in the size of the "
        "response is fitted with it.",
        *(target.name, trend.shape[1]),
    )
    terms = np.zeros((len(events), trend.shape[1]))
    terms[target.decoded] = trend
    ends = np.cumsum([len(request.pattern) for request in requests])
    return [replace(one, trend=own) for one, own in zip(requests, np.split(terms, ends[:-1]))]


def _explain(task: str, separation: Separation) -> None:
    if separation.reach:
        log.info(
            "task-%s: %s (%.0f%% of their pattern), so up to %d events on each side of a "
            "trial have regressors of their own. The noise variance is %.1f times as large.",
            *(task, separation.cause, 100 * separation.leak, separation.reach, separation.cost),
        )
    if separation.left > _TOLERATED_LEAK:
        log.warning(
            "task-%s: %s (%.0f%% of their pattern), and the events are too close in time to be "
            "told apart. The scores describe them together.",
            *(task, separation.cause, 100 * separation.left),
        )


def _level(
    plan: Plan, requests: list[Request], targets: list[Target], estimator: Any
) -> list[Request]:
    """The requests, with a levelling if the classes of a target differ in noise level."""
    settings, timed = plan.recipe.settings, not plan.sources[0].ready_made
    names = {name for step in plan.recipe.steps for name in step.settings.target}
    classes = [one.labels for one in targets if one.name in names and not one.continuous]
    if not classes or (not timed and settings.per == "trial"):
        return requests

    def operator(request: Request) -> Floats:
        if not timed:
            member = np.arange(request.count)[:, None] == request.pattern
            return member / member.sum(axis=1, keepdims=True)
        design = make_design(request, settings.high_pass, given_shift(settings.hrf_shift))
        return operator_of(estimator, design, request)

    ends = np.cumsum([len(request.pattern) for request in requests])
    labels = [
        own[:, np.unique(request.pattern, return_index=True)[1][: request.count]]
        for request, own in zip(requests, np.split(np.array(classes), ends[:-1], axis=1))
    ]
    problems = [problem for own in plan.problems.values() for problem in own]
    centred = bool(problems) and all(one.normalize in ("run", "zscore") for one in problems)
    # Runs of one design must not share their random weights, or misfit would recur in them.
    seeds = [int(digest([request.run.source.stem]), 16) for request in requests]
    levellings = plan_levelling([operator(one) for one in requests], labels, timed, centred, seeds)
    if levellings is None:
        return requests
    log.info(
        "The classes differ in noise level, as their trials differ in number, length or spacing. "
        "The quieter patterns are topped up with their run's noise, so that this is not decoded."
    )
    return [replace(request, levelling=own) for request, own in zip(requests, levellings)]
