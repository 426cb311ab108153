"""What to estimate from each run: a pattern for each trial, block or condition."""

import logging
from dataclasses import replace

import numpy as np

from bidsdecode.config.recipe import Recipe, Step
from bidsdecode.data.sequence import find_blocks
from bidsdecode.data.trials import Trials, codes
from bidsdecode.estimation.blocks import number_blocks
from bidsdecode.estimation.conditions import group_events, interleaved
from bidsdecode.estimation.requests import Request
from bidsdecode.evaluation.phases import warn_of_phases
from bidsdecode.evaluation.problem import Problem, TooFewClassesError
from bidsdecode.inputs.filters import select_events
from bidsdecode.inputs.runs import Run

log = logging.getLogger(__name__)


def make_requests(runs: list[Run], events: Trials, recipe: Recipe) -> tuple[list[Request], Trials]:
    """A request for each run, and the table of all their patterns."""
    per = recipe.settings.per
    if per == "trial":
        sizes = [len(run.trials) for run in runs]
        return [Request(run, np.arange(size), size) for run, size in zip(runs, sizes)], events
    settings = recipe.steps[0].settings
    rows, labelled = select_events(events, settings)
    wanted = np.any([labelled[target] != "" for target in settings.target], axis=0)
    if not wanted.any():
        raise TooFewClassesError(
            f'"{settings.target[0]}" has no labelled trial. Choose another --target, or check the '
            "filters."
        )
    rows, labelled = rows[wanted], labelled.take(wanted)
    crossed = [column for step in recipe.steps for column in step.splitter.build().conditions]
    columns = [*settings.target, *filter(None, [settings.item, settings.presentation]), *crossed]
    group = codes(*(labelled[column] for column in columns))
    if per == "block":
        group = number_blocks(events, rows, group, codes(*(events[column] for column in columns)))
    requests, tables, orders, start = [], [], [], 0
    for run in runs:
        own = (rows >= start) & (rows < start + len(run.trials))
        pattern, table = group_events(
            run.trials, rows[own] - start, labelled.take(own), group[own], per == "block"
        )
        requests.append(Request(run, pattern, len(table)))
        tables.append(table)
        orders.append(group[own].tolist())
        start += len(run.trials)
    trials = Trials.concatenate(tables)
    if interleaved(orders) and len(set(map(tuple, orders))) > 1:
        # Conditions that are mixed afresh in each run have no place in time.
        timeless = {name: values for name, values in trials.columns.items() if name != "onset"}
        trials = replace(trials, columns=timeless, onset=np.full(len(trials), np.nan))
    return requests, trials


def review_rows(step: Step, events: Trials, problems: list[Problem], per: str) -> None:
    """Say so where a row of the events is less than a trial: a phase, or a part of a block."""
    settings = step.settings
    if not all(map(events.find, settings.target)):
        return
    known = [*settings.target, *step.splitter.build().conditions, *filter(None, [settings.item])]
    selected = select_events(events, settings)[1]
    phased = [warn_of_phases(selected, target, known) for target in settings.target]
    if any(phased) or per != "trial" or settings.item or len(settings.target) > 1:
        return
    for problem in problems:
        labelled, onset = problem.y >= 0, problem.trials.onset
        if not problem.classes or np.isnan(onset).any():
            continue
        found = find_blocks(problem.y[labelled], codes(problem.strata[labelled]), onset[labelled])
        if found.blocked and not found.unmarked:
            log.info(
                "%s: trials come in blocks. --per block gives fewer and far less noisy patterns.",
                problem.target,
            )
