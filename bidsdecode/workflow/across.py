"""Steps that run at the group level, on all participants' patterns together."""

import logging
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace

import numpy as np

from bidsdecode.config.recipe import Recipe, Step
from bidsdecode.config.settings import work_folder
from bidsdecode.data import notes
from bidsdecode.data.geometry import Geometry, Points
from bidsdecode.data.patterns import Patterns
from bidsdecode.data.results import Outcome, Results
from bidsdecode.data.trials import Trials
from bidsdecode.errors import BidsdecodeError
from bidsdecode.evaluation.parcels import majority_lobes
from bidsdecode.evaluation.size import Need, Size
from bidsdecode.evaluation.steps import make_study, run_step
from bidsdecode.inputs.regions.masks import has_own_atlas, locate_regions
from bidsdecode.inputs.tables.features import Features, read_features
from bidsdecode.outputs.reader import Saved
from bidsdecode.plugin.contract import traits_of
from bidsdecode.report.wording import Wording
from bidsdecode.runtime.progress import announce
from bidsdecode.runtime.workers import Workers
from bidsdecode.workflow import memory

log = logging.getLogger(__name__)


def run_across(saved: Sequence[Saved], geometry: Geometry, recipe: Recipe) -> Outcome:
    """Run the recipe's group steps on the saved patterns, at the features of ``geometry``."""
    settings, outcome = recipe.settings, Outcome()
    series = [(one, entry) for one in saved for entry in one.entries("patterns")]
    tables = [one.trials(entry) for one, entry in series]
    trials = Trials.concatenate(tables)
    features = read_features(settings.features) if settings.features else None
    # The saved tables have the features of the items of the participant level's first step.
    first = saved[0].settings["step"][0]
    joined_by = replace(settings, item=first.get("item"), target=tuple(first["target"]))
    earlier = features.joined_columns(trials, joined_by) if features else []
    size = len(trials), len(geometry)
    needs = [Need(4 * size[0] * size[1])]
    for step in recipe.steps_at("group"):
        # A step that cannot be posed says why when its turn comes.
        with suppress(BidsdecodeError), notes.collect(quiet=True):
            own = features.join(trials, step.settings, earlier) if features else trials
            needs.append(_need(step, own, len(geometry), features))
    workers = Workers(memory.workers_that_fit(settings, needs, "The group level"))

    values, starts = np.empty(size, np.float32), np.cumsum([0, *map(len, tables)])
    read = workers.map(lambda i: series[i][0].values(series[i][1], geometry), range(len(series)))
    for start, part in zip(starts, read):
        values[start : start + len(part)] = part
    for step in recipe.steps_at("group"):
        announce(f"Running step {step.name} on {len(saved)} participants.")
        try:
            own = features.join(trials, step.settings, earlier) if features else trials
            patterns = Patterns(values, own, geometry)
            outcome.results.extend(_run_step(step, saved, patterns, workers, features))
            announce(Wording().summary(outcome.results.steps[-1]))
        except BidsdecodeError as error:
            log.warning("Step %s failed; the others go ahead. %s", step.name, error)
            outcome.failures[f"Step {step.name}"] = error
    return outcome


def _need(step: Step, trials: Trials, width: int, features: Features | None) -> Need:
    nothing = np.empty((len(trials), 0), np.float32)
    patterns = Patterns(nothing, trials, Points(np.arange(0), np.empty((0, 3))))
    study, analysis = make_study(step, patterns, [], Workers(1), features), step.analysis.build()
    problems_of = traits_of(analysis).problems
    problems = problems_of(study) if problems_of else []
    columns = len(features.sheet.cells) - 1 if features else 0
    size = Size(len(trials), width, [width], problems, step.settings, (), columns)
    return memory.for_step(step, size)


def _run_step(
    step: Step,
    saved: Sequence[Saved],
    patterns: Patterns,
    workers: Workers,
    features: Features | None,
) -> Results:
    geometry, own_atlas = patterns.geometry, has_own_atlas(step.settings)
    shared = replace(step.settings, atlas=None) if own_atlas else step.settings
    regions = locate_regions(shared, step.lobes, None, saved[0].manifest.space).read(geometry)
    lobes = [(one, entry) for one in saved for entry in one.entries("map") if entry.stat == "lobe"]
    if own_atlas and lobes:
        regions += majority_lobes([one.values(entry, geometry) for one, entry in lobes], step.lobes)
    work = work_folder(step.settings, saved[0].root)
    study = make_study(step, patterns, regions, workers, features, work)
    scope = "across" if study.splitter.across_participants else "within"
    results = run_step(step, study).tagged(scope=scope)
    for score in results.scores:
        score.participant_id, score.scope = score.participant_id or "mean", scope
    return results
