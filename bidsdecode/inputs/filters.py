"""``--include``, ``--exclude`` and ``--relabel``, and the trials that are left out by default."""

import logging
import re
from dataclasses import replace

import numpy as np

from bidsdecode.config.settings import Settings
from bidsdecode.config.specs import parse_values
from bidsdecode.data.arrays import Flags, Ints, Texts
from bidsdecode.data.trials import Trials, codes, levels
from bidsdecode.errors import NothingMatchedError, UsageError, listing, suggestion
from bidsdecode.inputs.rest import without_rest
from bidsdecode.inputs.tables.sheet import as_label

log = logging.getLogger(__name__)


def select_trials(trials: Trials, settings: Settings) -> tuple[Ints, Trials]:
    """As ``select_events``, for patterns. Blocks and conditions are of selected events already."""
    if settings.per != "trial":
        return np.arange(len(trials)), trials
    return select_events(trials, settings)


def select_events(trials: Trials, settings: Settings) -> tuple[Ints, Trials]:
    """The rows that pass the filters and are not rest, and their table, relabelled."""
    keep = np.ones(len(trials), bool)
    for flag, texts in (("--include", settings.include), ("--exclude", settings.exclude)):
        for text in texts:
            column, values = parse_values(text, flag)
            values = [spelt(value, column) for value in values]
            # Participants differ, so one may lack what is to be left out.
            if flag == "--include" or trials.find(column) is None:
                require_present(values, trials[column], f"{flag} {text}")
            listed = np.isin(trials[column], matching(values, trials[column]))
            keep &= (listed == (flag == "--include")) | _in_task_without(column, trials)
    if not keep.any():
        raise NothingMatchedError("No trial passes --include and --exclude together. Loosen them.")
    rows = np.flatnonzero(keep)
    relabelled = _relabel(trials, settings).take(rows)
    kept, table = without_rest(relabelled, settings.target, _named_values(settings))
    return rows[kept], table


def _in_task_without(column: str, trials: Trials) -> Flags:
    """The trials of pooled tasks that lack a column, such as a localiser's. No filter applies."""
    tasks, runs = trials.columns.get("task"), trials.runs()
    # Events may have a column "task" of their own, which varies within runs.
    if tasks is None or codes(runs, tasks).max() > runs.max() or (trials[column] == "").all():
        return np.zeros(len(trials), bool)
    exempt = ~np.isin(tasks, np.unique(tasks[trials[column] != ""]))
    for task in levels(tasks[exempt]):
        log.info('task-%s has no "%s", so the filter on it leaves that task whole.', task, column)
    return exempt


def matching(values: list[str], column: Texts) -> list[str]:
    """The labels of ``column`` that the values stand for.

    ``*`` is any text, unless a label is spelt just so. It never stands for a missing value.
    """
    labels, found = np.unique(column).tolist(), []
    for value in values:
        if value in labels:
            found.append(value)
        elif "*" in value:
            wildcard = re.compile(".*".join(map(re.escape, value.split("*"))))
            found += [label for label in labels if label and wildcard.fullmatch(label)]
    return found


def _named_values(settings: Settings) -> set[str]:
    """The values that ``--include`` asks for, and the old and new ones of ``--relabel``.

    A wildcard names nothing, so that it does not make a class of rest unnoticed.
    """
    named = [value for text in settings.include for value in parse_values(text, "--include")[1]]
    for text in settings.relabel:
        new, old = parse_values(text, "--relabel")
        named += [new, *old]
    return set(map(spelt, named))


def unmatched_exclusions(trials: Trials, settings: Settings) -> set[str]:
    """The ``COLUMN=VALUE`` of ``--exclude`` that no trial has."""
    asked = [parse_values(text, "--exclude") for text in settings.exclude]
    return {
        f"{column}={value}"
        for column, values in asked
        for value in values
        if not matching([spelt(value, column)], trials[column])
    }


def spelt(value: str, column: str = "") -> str:
    """A value that a user typed, as the trials' table spells it."""
    value = "" if value == "n/a" else as_label(value)
    return str(int(value)) if column == "run" and value.isdecimal() else value


def require_present(values: list[str], column: Texts, where: str) -> None:
    if unknown := [value or "n/a" for value in values if not matching([value], column)]:
        known = levels(column)
        raise NothingMatchedError(
            f"{where}: no trial has {listing(unknown)}.{suggestion(unknown[0], known)} "
            f"Values: {listing(known, 30)}."
        )


def _relabel(trials: Trials, settings: Settings) -> Trials:
    if not settings.relabel:
        return trials
    renamed: dict[str, str] = {}
    targets = {trials.find(target) or target: trials[target] for target in settings.target}
    for text in settings.relabel:
        new, values = parse_values(text, "--relabel")
        values = [spelt(value) for value in values]
        labels = np.concatenate(list(targets.values()))
        require_present(values, labels, f"--relabel {text}")
        for value in matching(values, labels):
            if len(holders := [name for name, own in targets.items() if value in own]) > 1:
                raise UsageError(
                    f'--relabel: "{value}" occurs in {listing(holders)}. Decode those targets in '
                    "separate steps, or under separate names."
                )
            if renamed.setdefault(value, spelt(new)) != spelt(new):
                raise UsageError(f'--relabel puts "{value}" in two classes. Keep one.')
    columns = dict(trials.columns)
    for name, old in targets.items():
        columns[name] = np.array([renamed.get(value, value) for value in old.tolist()])
        columns.setdefault(f"{name}_original", old)
    return replace(trials, columns=columns)
