"""Which of a participant's tasks are analysed together, and which are there for another purpose."""

import logging
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace

import numpy as np

from bidsdecode.config.recipe import Recipe
from bidsdecode.data.trials import Trials
from bidsdecode.errors import BidsdecodeError, DataError, UsageError
from bidsdecode.inputs.bids.sources import Source
from bidsdecode.inputs.tables.features import Features
from bidsdecode.inputs.tables.sheet import EVENT_COLUMNS, read_table

log = logging.getLogger(__name__)


class NothingToDecodeError(DataError):
    """No run of a task has events, or a column that the settings name."""


def group_tasks(tasks: dict[str, list[Source]], recipe: Recipe) -> dict[str, list[Source]]:
    """Tasks stay apart, unless the steps decode the task or cross from one to another."""
    pooled = set(recipe.pools_tasks)
    if len(tasks) == 1 or pooled == {False}:
        return tasks
    if len(pooled) > 1:
        raise UsageError("Some steps pool the tasks and some do not. Run them under two names.")
    kept = []
    for task, crossed in zip(tasks, _crossed(list(tasks), recipe)):
        reason = why_undecodable(tasks[task]) if crossed else "--cv does not use it."
        if reason and not recipe.settings.task_id:
            log.info("task-%s is skipped: %s", task, reason)
        else:
            kept += tasks[task]
    return {"": kept or [source for sources in tasks.values() for source in sources]}


def _crossed(tasks: list[str], recipe: Recipe) -> list[bool]:
    """Whether any step trains or tests on each task. The splitters are shown one trial of each."""
    splitters = [step.splitter.build() for step in recipe.steps]
    if all(splitter.conditions == ("task",) for splitter in splitters):
        trials = Trials.of_run({"task": np.array(tasks)}, "", "", "")
        trials = replace(trials, label=np.array(tasks))
        # A splitter that objects will say so again, of the real trials.
        with suppress(BidsdecodeError):
            return list(np.any([splitter.wanted(trials) for splitter in splitters], axis=0))
    return [True] * len(tasks)


def needed_columns(recipe: Recipe, source: Source, features: Features | None) -> list[str]:
    """The targets that must come from the events, as neither file names nor features give them."""
    given = dict.fromkeys([*source.entities, *(features.sheet.cells if features else ())])
    others = Trials.of_run({name: np.array([""]) for name in given}, "", "", "")
    targets = dict.fromkeys(target for step in recipe.steps for target in step.settings.target)
    return [target for target in targets if others.find(target) is None]


def why_undecodable(sources: list[Source], targets: Sequence[str] = ()) -> str:
    """Why none of a task's runs has anything to decode; "" if one has, or may have."""
    reason = ""
    for source in sources:
        if source.ready_made or source.events is None:
            return ""
        try:
            sheet = read_table(source.events, EVENT_COLUMNS)
        except BidsdecodeError:
            return ""
        columns = {name.casefold() for name in sheet.cells}
        lacking = [target for target in targets if target.casefold() not in columns]
        if "onset" in sheet.cells and not any(sheet.cells["onset"]):
            reason = f"{source.events} has no event with an onset."
        elif lacking:
            reason = f'{source.events} has no column "{lacking[0]}".'
        else:
            return ""
    return reason
