"""Everything that can be known and checked about a participant before any long work."""

import logging
from collections.abc import Collection
from dataclasses import dataclass, field, replace
from pathlib import Path

import numpy as np

from bidsdecode import limits
from bidsdecode.config.recipe import Recipe, Step
from bidsdecode.config.specs import parse_values
from bidsdecode.data import notes
from bidsdecode.data.geometry import Geometry, Points
from bidsdecode.data.notes import Note
from bidsdecode.data.patterns import Patterns
from bidsdecode.data.trials import Trials
from bidsdecode.errors import BidsdecodeError, DataError, NothingMatchedError, UsageError, listing
from bidsdecode.estimation.requests import Request, make_design
from bidsdecode.evaluation.problem import Problem, SingleRunError, TooFewClassesError
from bidsdecode.evaluation.steps import make_study
from bidsdecode.inputs.bids.dataset import Dataset
from bidsdecode.inputs.bids.requirements import require_aligned, require_lobes
from bidsdecode.inputs.bids.sources import Source
from bidsdecode.inputs.images.brain import brain_sites
from bidsdecode.inputs.images.surfaces import with_meshes
from bidsdecode.inputs.regions.masks import RegionFiles, has_own_atlas, locate_regions
from bidsdecode.inputs.runs import Run, open_run, run_names
from bidsdecode.inputs.tables.features import Features
from bidsdecode.inputs.tables.pooling import agree_on_spelling, require_clear_numbers
from bidsdecode.outputs.names import Destination
from bidsdecode.outputs.writer import require_free
from bidsdecode.plugin.contract import traits_of
from bidsdecode.runtime.files import require
from bidsdecode.runtime.workers import Workers
from bidsdecode.workflow.applicability import Situation, require_applicable
from bidsdecode.workflow.requests import make_requests, review_rows
from bidsdecode.workflow.tasks import (
    NothingToDecodeError,
    group_tasks,
    needed_columns,
    why_undecodable,
)

log = logging.getLogger(__name__)


_NOT_THIS_TASK = (NothingToDecodeError, TooFewClassesError, NothingMatchedError, SingleRunError)


@dataclass
class Plan:
    """One participant's runs of one task, filled in as far as the checks got.

    events: every trial of the runs. trials: a row for each pattern that is to be estimated.
    joined: the columns that those tables have from ``features``, by the first step's items.
    error: why it cannot go ahead. skipped: that is no failure, as another task can.
    """

    destination: Destination
    recipe: Recipe
    sources: list[Source] = field(default_factory=list)
    requests: list[Request] = field(default_factory=list)
    events: Trials | None = None
    trials: Trials | None = None
    features: Features | None = None
    joined: Collection[str] = ()
    problems: dict[str, list[Problem]] = field(default_factory=dict)
    regions: dict[str, RegionFiles] = field(default_factory=dict)
    segmentation: RegionFiles | None = None
    geometry: Geometry | None = None
    notes: list[Note] = field(default_factory=list)
    error: BidsdecodeError | None = None
    skipped: bool = False

    def seen_by(self, step: Step, trials: Trials | None) -> Trials:
        """Events or trials of this plan, with the features of this step's items."""
        assert trials is not None
        return self.features.join(trials, step.settings, self.joined) if self.features else trials


def plan_participant(
    participant: str, dataset: Dataset, recipe: Recipe, root: Path, features: Features | None
) -> list[Plan]:
    """A plan for each task."""
    with notes.collect(quiet=True) as found:
        try:
            tasks = group_tasks(dataset.sources(participant), recipe)
        except BidsdecodeError as error:
            destination = Destination(root, recipe.name, participant)
            return [Plan(destination, recipe, notes=found, error=error)]
    plans = []
    for task, sources in tasks.items():
        sessions = {source.entities.get("session") for source in sources}
        session = sessions.pop() if len(sessions) == 1 else None
        plan = Plan(Destination(root, recipe.name, participant, session, task), recipe, sources)
        with notes.collect(quiet=True) as own:
            try:
                _check(plan, features)
            except BidsdecodeError as error:
                plan.error = error
        plan.notes = found + own
        plans.append(plan)
    if not recipe.settings.task_id and len(plans) > 1:
        _skip_side_tasks(plans, features)
    return plans


def _skip_side_tasks(plans: list[Plan], features: Features | None) -> None:
    """Skip the tasks that offer nothing to decode, unless all are such."""
    reasons = []
    for plan in plans:
        reason = plan.error if isinstance(plan.error, _NOT_THIS_TASK) else None
        # A task that could not even be opened is no loss either, if it has nothing to decode.
        if plan.error and plan.events is None:
            targets = needed_columns(plan.recipe, plan.sources[0], features)
            if text := why_undecodable(plan.sources, targets):
                reason = NothingToDecodeError(text)
        reasons.append(reason)
    if all(reasons):
        return
    for plan, reason in zip(plans, reasons):
        if reason:
            plan.error, plan.skipped = reason, True


def fail_lone_runs(plans: list[Plan]) -> None:
    """A task that others have several runs of is no side task, so a single run of it is a failure."""
    analysed = {plan.destination.task for plan in plans if not plan.error}
    for plan in plans:
        if isinstance(plan.error, SingleRunError) and plan.destination.task in analysed:
            plan.skipped = False


def _check(plan: Plan, features: Features | None) -> None:
    sources, settings = plan.sources, plan.recipe.settings
    plan.recipe = recipe = _settled(plan.recipe, sources)
    require_applicable(Situation(recipe, "participant", sources[0]))
    require_aligned(sources, settings.space)
    require_lobes(recipe, sources[0])
    if not settings.dry_run:
        require(*(path for source in sources for path in _files(source, settings.confounds)))
    runs = [open_run(s, name, settings) for s, name in zip(sources, run_names(sources))]
    agree_on_spelling([run.trials.columns for run in runs])
    bare = [run.source.stem for run in runs if run.confounds.motion is None]
    if 0 < len(bare) < len(runs):
        log.warning(
            "%s: no motion confounds, unlike the other runs. There is no motion control.",
            listing(bare),
        )
    headers = [run.header for run in runs if run.header]
    for header in headers:
        header.require_same_grid(headers[0])
    events = Trials.concatenate([run.trials for run in runs])
    if features:
        plan.features, plan.joined = features, features.sheet.cells.keys() - events.columns.keys()
    plan.events = events = plan.seen_by(recipe.steps[0], events)
    limits.check(len(events), limits.TRIALS, "trials", plan.destination.title)
    _check_columns(runs, events, recipe)
    plan.requests, plan.trials = make_requests(runs, events, recipe)

    blank = Points(np.arange(0), np.empty((0, 3)))
    nothing = np.empty((len(plan.trials), 0), np.float32)
    for step in recipe.steps_at("participant"):
        patterns = Patterns(nothing, plan.seen_by(step, plan.trials), blank)
        study = make_study(step, patterns, [], Workers(1), features)
        if features:
            features.require_items(study.trials, step.settings)
        tables = (source.events for source in sources)
        require_clear_numbers(study.trials, step.settings.target, tables, features)
        problems_of = traits_of(step.analysis.build()).problems
        plan.problems[step.name] = problems_of(study) if problems_of else []
        review_rows(step, plan.seen_by(step, events), plan.problems[step.name], settings.per)
        plan.regions[step.name] = locate_regions(
            step.settings,
            step.lobes,
            plan.destination.participant,
            sources[0].space,
            sources[0].segmentation,
        )
    for step in (step for step in recipe.steps_at("group") if has_own_atlas(step.settings)):
        where = plan.destination.participant, sources[0].space, sources[0].segmentation
        own = locate_regions(replace(step.settings, mask=()), step.lobes, *where)
        plan.segmentation = own if own.atlas else None
    for request in plan.requests:
        if len(request.run.times):
            make_design(request, settings.high_pass, 0.0)
    require_free(plan.destination, recipe.record(), settings.overwrite)
    if not settings.dry_run:
        geometry = replace(brain_sites(runs), space=sources[0].space)
        plan.geometry = with_meshes(
            geometry, settings.mesh, sources[0].meshes, plan.destination.participant
        )
        for files in plan.regions.values():
            files.read(plan.geometry)


def _files(source: Source, confounds: tuple[str, ...]) -> list[Path]:
    table = None if confounds == ("none",) else source.confounds
    return [path for path in (*source.images, source.events, source.mask, table) if path]


def _settled(recipe: Recipe, sources: list[Source]) -> Recipe:
    """The recipe, with the estimator and the tasks that these runs call for."""
    settings, source = recipe.settings, sources[0]
    tasks = tuple(dict.fromkeys(one.task for one in sources))
    images = "ready-made patterns" if source.ready_made else "time series"
    name = settings.estimator or recipe.registry.default("estimator", images)
    estimator = recipe.registry.choose("estimator", name).build()
    if traits_of(estimator).ready_made != source.ready_made:
        raise UsageError(f"--estimator {name} cannot read {source.images[0].name}. Leave it out.")
    return replace(recipe, settings=replace(settings, estimator=name, task_id=tasks))


def _check_columns(runs: list[Run], events: Trials, recipe: Recipe) -> None:
    """Each column that the settings name must be in every run that has its own table."""
    names, filters = [], []
    for step in recipe.steps:
        own = step.settings
        filters += [parse_values(text, "")[0] for text in (*own.include, *own.exclude)]
        names += [*own.target, *step.splitter.build().conditions]
        names += filter(None, (own.item, own.presentation, own.category))
    for name in dict.fromkeys(names + filters):
        lacking = [run for run in runs if run.trials.find(name) is None]
        tasks_with_it = {run.source.task for run in runs if run not in lacking}
        if tasks_with_it and name not in names:
            # A filter leaves a task alone if none of its runs has the column.
            lacking = [run for run in lacking if run.source.task in tasks_with_it]
        spellings = {run.trials.find(name) for run in runs} - {None}
        if len(spellings) > 1:
            raise DataError(
                f"The events spell one column as {listing(sorted(map(str, spellings)))} in "
                "different runs. Use one spelling."
            )
        if lacking and (spellings or events.find(name) is None):
            # Test runs of a cross-decoding may well have no labels.
            crossed = all(
                s.splitter.build().conditions and name in s.settings.target for s in recipe.steps
            )
            if spellings and (
                crossed or any(spellings <= run.source.entities.keys() for run in runs)
            ):
                continue
            kind = DataError if spellings else NothingToDecodeError
            raise kind(f"{lacking[0].source.events} has {lacking[0].trials.explain_missing(name)}")
