"""The group level. It reads only what the participant level wrote."""

import logging
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import pandas as pd

from bidsdecode.config.recipe import Recipe, label, make_layer, make_recipe, shared_settings
from bidsdecode.config.settings import FIELDS, Settings
from bidsdecode.data import journal, notes
from bidsdecode.data.geometry import Geometry
from bidsdecode.data.record import GroupTest, Record
from bidsdecode.data.results import Outcome, Results, Table
from bidsdecode.data.scores import time_columns
from bidsdecode.errors import BidsdecodeError, DataError, UsageError, listing
from bidsdecode.group.cohort import choose_name, cohorts, keep_alike, note_missing
from bidsdecode.group.combine import mean_maps, sum_tables
from bidsdecode.group.currency import keep_current
from bidsdecode.group.gathered import Gathered
from bidsdecode.group.means import summarise
from bidsdecode.group.paired import compare, parse_sides
from bidsdecode.group.spaces import common_geometry
from bidsdecode.outputs.manifest import Manifest
from bidsdecode.outputs.names import Destination
from bidsdecode.outputs.provenance import command_line, likeness, plugin_versions
from bidsdecode.outputs.reader import Saved, find_saved, stamp
from bidsdecode.outputs.writer import require_free, saving
from bidsdecode.plugin.contract import traits_of
from bidsdecode.plugin.registry import Registry
from bidsdecode.plugin.spec import parse_spec
from bidsdecode.runtime.workers import Workers
from bidsdecode.workflow import memory
from bidsdecode.workflow.across import run_across

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class _Command:
    bids_dir: Path
    given: Mapping[str, Any]
    settings: Settings
    everything: Sequence[Saved]
    failures: dict[str, BidsdecodeError]


def run_group(bids_dir: Path, root: Path, given: Mapping[str, Any]) -> Outcome:
    """Summarise the results in ``root``, for each task and session. given: the settings."""
    settings, everything = shared_settings(given), find_saved(root)
    sides = parse_sides(settings.compare) if settings.compare else []
    name = settings.name or (settings.preset and label(settings.preset))
    names = {one.name for one in everything}
    # A new name with only one set of results to read needs no --source.
    asked = settings.source or (None if len(names) == 1 and _changes_steps(given) else name)
    source = choose_name(everything, asked or (sides[0].get("name") if sides else None), root)
    outcome = Outcome()
    command = _Command(bids_dir, given, settings, everything, outcome.failures)
    own = [one for one in everything if one.name == source]
    for (task, session), saved in cohorts(own, settings).items():
        destination = Destination(root, name or source, None, session, task)
        try:
            with notes.titled(destination.title):
                results = _run_cohort(saved, destination, command)
        except BidsdecodeError as error:
            outcome.failures[destination.title] = error
            continue
        for score in results.scores:
            score.task, score.session = task, session
        outcome.results.extend(results)
        outcome.owners += [] if settings.dry_run else ["group"]
    return outcome


def _changes_steps(given: Mapping[str, Any]) -> bool:
    shaping = {name for name, declared in FIELDS.items() if declared.metadata["result"]}
    return bool(
        set(given) & (shaping | {"preset", "config"}) - {"session_label", "compare", "random_seed"}
    )


def _recipe(saved: Sequence[Saved], given: Mapping[str, Any]) -> tuple[list[Saved], Recipe | None]:
    """The participants who are alike, and the recipe if there is more to do than summarise.

    Without one, a lab's plugins need not be installed where the group level runs.
    """
    if not _changes_steps(given):
        saved = keep_alike(saved)
        if all(step["level"] == "participant" for step in saved[0].settings["step"]):
            return saved, None
    with notes.collect(quiet=True):
        try:
            usual = keep_alike(saved)[0]
        except DataError:
            usual = saved[0]
    told = {key: value for key, value in given.items() if key != "session_label"}
    recipe = make_recipe(told, make_layer(usual.settings, f"{usual.path}: "))
    return keep_alike(saved, likeness(recipe.record())), recipe


def _run_cohort(saved: Sequence[Saved], destination: Destination, command: _Command) -> Results:
    settings = command.settings
    with notes.collect() as found, journal.collect() as facts:
        note_missing(saved, command.bids_dir, settings)
        saved, recipe = _recipe(keep_current(saved, command.bids_dir), command.given)
        across = recipe is not None and bool(recipe.steps_at("group"))
        manifest = _manifest(saved, recipe if across else None)
        manifest.command = command_line(command.bids_dir, destination.root, "group", command.given)
        manifest.settings["participant_label"] = sorted(settings.participant_label)
        require_free(destination, manifest.settings, settings.overwrite)
        geometry = common_geometry(saved) if across else _geometry_for_maps(saved)
        if settings.dry_run:
            print(f"{destination.title}: {listing(manifest.participants, len(saved))}")
            return Results()
        need = memory.for_summaries(saved, len(geometry) if geometry else 0)
        workers = Workers(memory.workers_that_fit(settings, [need], "The group level"))
        scores = {f"sub-{one.participant}": one.scores() for one in saved}
        classes = {
            (f"sub-{one.participant}", target): tuple(counts.classes)
            for one in saved
            for target, counts in one.manifest.trial_counts.items()
        }
        results = summarise(scores, settings.random_seed, classes)
        results.tables += sum_tables(saved)
        results.extend(_own_summaries(saved, geometry, settings, workers))
        if geometry is not None:
            results.maps += mean_maps(saved, geometry, workers)
            if recipe and across:
                done = run_across(saved, geometry, recipe)
                if len(done.failures) == len(recipe.steps_at("group")) and (
                    _changes_steps(command.given) or destination.name != saved[0].name
                ):
                    # The participants' own mean would pass for the result that was asked for.
                    done.raise_failures()
                results.extend(done.results)
                command.failures.update(done.failures)
                # A step that failed is not among the saved settings, so a corrected one may follow.
                steps = manifest.settings["step"]
                steps[:] = [step for step in steps if f"Step {step['name']}" not in done.failures]
        asked = settings.compare or (
            recipe.settings.compare if recipe else saved[0].settings["compare"]
        )
        results.tables += _comparisons(command, destination, manifest, saved, results, list(asked))
    results.notes = found
    tests = [fact for fact in facts if isinstance(fact, GroupTest)]
    manifest.record = Record(steps=results.steps, tests=tests)
    manifest.space = saved[0].manifest.space if geometry else "native"
    with saving(destination, manifest, settings.overwrite, workers) as writer:
        if geometry is not None:
            writer.add_mask(geometry, [])
        writer.add_results(results, geometry)
    return results


def _own_summaries(
    saved: Sequence[Saved], geometry: Geometry | None, settings: Settings, workers: Workers
) -> Results:
    """What each analysis that has a ``summarise`` method makes of its participants' results."""
    results, registry = Results(), Registry(settings.plugin_dir)
    for step in (step for step in saved[0].settings["step"] if step["level"] == "participant"):
        try:
            analysis = registry.choose("analysis", step["analysis"][0]).build()
        except UsageError as error:
            log.warning("Step %s gets only the usual summaries. %s", step["name"], error)
            continue
        if summary_of := traits_of(analysis).summarise:
            own = summary_of(Gathered(saved, step["name"], geometry, settings, workers))
            results.extend(own.stamped(step["name"], parse_spec(step["analysis"][0]).name))
    return results


def _manifest(saved: Sequence[Saved], recipe: Recipe | None) -> Manifest:
    """Only the group's own steps count as its settings, since a summary can always be remade."""
    steps = [step for step in recipe.record()["step"] if step["level"] == "group"] if recipe else []
    warned: dict[str, list[str]] = {}
    for one in saved:
        for note in (note for note in one.manifest.notes if note.level == "warning"):
            warned.setdefault(note.text, []).append(f"sub-{one.participant}")
    return Manifest(
        {"step": steps},
        plugins=saved[0].manifest.plugins | (plugin_versions(recipe) if recipe else {}),
        source=saved[0].name,
        participants=[f"sub-{one.participant}" for one in saved],
        participant_settings=saved[0].settings,
        participant_records=[one.manifest.record for one in saved],
        participant_warnings=[f"{listing(who)}: {text}" for text, who in warned.items()][:30],
        participant_results=_stamps(saved),
    )


def _stamps(saved: Sequence[Saved]) -> dict[str, str]:
    return {one.path.relative_to(one.root).as_posix(): stamp(one.path) for one in saved}


def _geometry_for_maps(saved: Sequence[Saved]) -> Geometry | None:
    try:
        return common_geometry(saved)
    except DataError as error:
        log.warning("There are no group maps, only tables: %s", error)
        return None


def _comparisons(
    command: _Command,
    destination: Destination,
    manifest: Manifest,
    saved: Sequence[Saved],
    results: Results,
    asked: list[str],
) -> list[Table]:
    """The comparison that is asked for. Earlier ones are made again, so that it replaces none."""
    if destination.manifest.exists() and not command.settings.overwrite:
        earlier = Saved.open(destination.manifest).manifest.comparisons
        manifest.comparisons = [texts for texts in earlier if texts != asked]
    if asked:
        manifest.comparisons.append(asked)
    tables = []
    for texts in manifest.comparisons:
        try:
            table, read = _comparison(command, saved, results, parse_sides(tuple(texts)))
            tables.append(table)
            manifest.participant_results |= _stamps(read)
        except BidsdecodeError as error:
            if texts == asked and "compare" in command.given:
                raise
            log.warning("The comparison of %s is left out. %s", " with ".join(texts), error)
    return tables


def _comparison(
    command: _Command, saved: Sequence[Saved], results: Results, sides: list[dict[str, str]]
) -> tuple[Table, list[Saved]]:
    """Between this group's own rows, or between saved results of two names, tasks or sessions.

    Also returns the further results that it read.
    """
    read: list[Saved] = []
    settings, own = command.settings, results.frame()
    frames = [own[own["participant_id"] != "mean"].assign(name="", task="", session="")]
    if {"name", "task", "session"} & set(sides[0]):
        frames = []
        for name in dict.fromkeys(side.get("name", saved[0].name) for side in sides):
            choose_name(command.everything, name, saved[0].root)
            named = [one for one in command.everything if one.name == name]
            for (task, session), group in cohorts(
                named, replace(settings, session_label=())
            ).items():
                if "task" in sides[0] or task == saved[0].entities.get("task", ""):
                    where = {"name": name, "task": task, "session": session, "scope": "within"}
                    alike = keep_alike(keep_current(group, command.bids_dir))
                    read += alike
                    frames += [
                        Results(one.scores())
                        .frame()
                        .assign(participant_id=one.participant, **where)
                        for one in alike
                    ]
    times = time_columns([*results.scores, *(s for one in read for s in one.scores())])
    table = compare(pd.concat(frames), sides, settings.random_seed, times)
    table.entities = {"of": " vs ".join(" ".join(side.values()) for side in sides)}
    return table, read
