"""The participant level: check everyone first, then analyse each by itself."""

import logging
from dataclasses import replace
from functools import partial
from itertools import chain
from pathlib import Path

from bidsdecode.config.recipe import Recipe
from bidsdecode.config.settings import work_folder
from bidsdecode.data import notes
from bidsdecode.data.record import Record
from bidsdecode.data.results import Outcome, Results
from bidsdecode.errors import BidsdecodeError, NothingMatchedError, listing
from bidsdecode.evaluation.parcels import lobe_map
from bidsdecode.evaluation.size import Need, Size
from bidsdecode.evaluation.steps import make_study, run_step
from bidsdecode.inputs.bids.dataset import Dataset, NoRunsError
from bidsdecode.inputs.filters import unmatched_exclusions
from bidsdecode.inputs.tables.features import Features, read_features
from bidsdecode.outputs import dataset as derivatives
from bidsdecode.outputs.fingerprints import Fingerprints, Input
from bidsdecode.outputs.manifest import Manifest
from bidsdecode.outputs.provenance import command_line, plugin_versions
from bidsdecode.outputs.writer import saving
from bidsdecode.plugin.contract import traits_of
from bidsdecode.report.wording import Wording
from bidsdecode.runtime.progress import announce
from bidsdecode.runtime.workers import Workers
from bidsdecode.workflow import memory
from bidsdecode.workflow.dry_run import describe_plan
from bidsdecode.workflow.patterns import make_patterns, save_patterns, trial_counts
from bidsdecode.workflow.plan import Plan, fail_lone_runs, plan_participant
from bidsdecode.workflow.reestimate import reestimate

log = logging.getLogger(__name__)


def run_participants(bids_dir: Path, root: Path, recipe: Recipe, keep_all: bool) -> Outcome:
    """Analyse each participant, and save their results in ``root``.

    keep_all: return the tables and maps too, which otherwise are only saved.
    """
    settings = recipe.settings
    dataset = Dataset(bids_dir, settings, _suffixes(recipe))
    inputs = [layout.root for layout in dataset.pipelines]
    derivatives.require_separate(root, "The output folder", bids_dir, inputs)
    derivatives.require_separate(settings.work_dir or root, "--work-dir", bids_dir, inputs)
    derivatives.require_ours(root)
    features = read_features(settings.features) if settings.features else None
    plans = [
        plan
        for participant in dataset.participants()
        for plan in plan_participant(participant, dataset, recipe, root, features)
    ]
    fail_lone_runs(plans)
    _check_exclusions(plans, recipe)
    if settings.dry_run:
        return _dry_run(plans, recipe)

    capacity = {id(plan): _capacity(plan) for plan in plans if not plan.error}
    outcome = Outcome()
    for plan in (plan for plan in plans if plan.error):
        assert plan.error
        if plan.skipped:
            log.info("%s is skipped: %s", plan.destination.title, plan.error)
        else:
            outcome.failures[plan.destination.title] = plan.error
    ready = [plan for plan in plans if not plan.error]
    if not ready:
        return outcome
    for title, error in outcome.failures.items():
        log.warning("%s cannot be analysed; the others go ahead. %s", title, error)

    used = [plan.sources[0].images[0] for plan in ready]
    links = {"raw": bids_dir} | {
        folder.resolve().name.replace(":", ""): folder
        for folder in inputs
        if folder != bids_dir and any(place.is_relative_to(folder) for place in used)
    }
    links = derivatives.describe(root, links, plugin_versions(ready[0].recipe))
    # With a participant for every worker, whole participants are the cheapest tasks to share out.
    side_by_side = min(capacity[id(plan)][1] for plan in ready)
    whole = side_by_side == max(capacity[id(plan)][0] for plan in ready) <= len(ready)
    # Taken now, as a file may be edited before its participant's turn comes.
    fingerprints = Fingerprints(bids_dir)
    recorded = [fingerprints.record(p.recipe, p.sources, p.regions) for p in ready]
    counts = [capacity[id(plan)][0] for plan in ready]
    job = partial(_attempt, ready, counts, recorded, links, features, keep_all)
    # One who would be left to run alone gets all the workers instead.
    shared = len(ready) - (len(ready) % side_by_side == 1) if whole else 0
    first, rest = range(shared), range(shared, len(ready))
    for plan, done in zip(ready, chain(Workers(side_by_side).map(job, first), map(job, rest))):
        if isinstance(done, BidsdecodeError):
            outcome.failures[plan.destination.title] = done
        else:
            outcome.results.extend(done)
            outcome.owners.append(f"sub-{plan.destination.participant}")
    return outcome


def _suffixes(recipe: Recipe) -> tuple[str, ...]:
    if not recipe.settings.estimator:
        return ("bold", "betaseries")
    estimator = recipe.registry.choose("estimator", recipe.settings.estimator).build()
    return ("betaseries",) if traits_of(estimator).ready_made else ("bold",)


def _check_exclusions(plans: list[Plan], recipe: Recipe) -> None:
    """One participant may lack an excluded value. When all do, it is most likely misspelt."""
    for step in recipe.steps:
        sound = [plan.seen_by(step, plan.events) for plan in plans if not plan.error]
        unmatched = [unmatched_exclusions(events, step.settings) for events in sound]
        if unmatched and (nowhere := sorted(set.intersection(*unmatched))):
            error = NothingMatchedError(
                f"--exclude: no trial has {listing(nowhere)}. Correct the spelling or leave it out."
            )
            for plan in (plan for plan in plans if not plan.error):
                plan.error = error


def _dry_run(plans: list[Plan], recipe: Recipe) -> Outcome:
    print("\n\n".join(map(describe_plan, plans)))
    failed = [plan for plan in plans if plan.error and not plan.skipped]
    # A dry run is also how one looks at a study that is preprocessed only in part.
    if len(failed) < len(plans) and not recipe.settings.participant_label:
        failed = [plan for plan in failed if not isinstance(plan.error, NoRunsError)]
    return Outcome(failures={p.destination.title: p.error for p in failed if p.error})


def _capacity(plan: Plan) -> tuple[int, int]:
    """How many workers fit in memory: within this participant, and with a participant each."""
    assert plan.trials is not None and plan.geometry is not None
    settings, features = plan.recipe.settings, len(plan.geometry)
    runs = [(len(request.run.volumes), len(request.pattern)) for request in plan.requests]
    seconds = max(request.run.times.max(initial=0) for request in plan.requests)
    columns = len(plan.features.sheet.cells) - 1 if plan.features else 0
    size = Size(len(plan.trials), features, [features], [], settings, runs, columns)
    estimator = plan.recipe.registry.choose("estimator", settings.estimator or "").build()
    needs = [memory.for_estimation(size, settings.high_pass, seconds, traits_of(estimator).adapts)]
    for step in plan.recipe.steps_at("participant"):
        with notes.collect(quiet=True):
            regions = [len(one.features) for one in plan.regions[step.name].read(plan.geometry)]
        own = replace(size, problems=plan.problems[step.name], settings=step.settings)
        if regions and step.settings.atlas_as != "mask":
            own = replace(own, regions=regions)
        needs.append(memory.for_step(step, own))
    alone = [Need(0, need.shared + need.each) for need in needs]
    try:
        within = memory.workers_that_fit(settings, needs, "It")
        return within, memory.workers_that_fit(settings, alone, "It")
    except BidsdecodeError as error:
        plan.error = error
        return 0, 0


def _attempt(
    plans: list[Plan],
    counts: list[int],
    inputs: list[list[Input]],
    links: dict[str, Path],
    features: Features | None,
    keep_all: bool,
    number: int,
) -> Results | BidsdecodeError:
    plan = plans[number]
    try:
        with notes.titled(plan.destination.title):
            results = _analyse(plan, Workers(counts[number]), inputs[number], links, features)
    except BidsdecodeError as error:
        return error
    except Exception as error:
        log.debug("Traceback of %s:", plan.destination.title, exc_info=True)
        return BidsdecodeError(f"{error!r}. Run again with -v to see where.")
    who, task = f"sub-{plan.destination.participant}", plan.destination.task or ""
    for score in results.scores:
        score.participant_id, score.task = who, task
    results.tagged(participant_id=who, task=task)
    return results if keep_all else Results(results.scores)


def _analyse(
    plan: Plan,
    workers: Workers,
    inputs: list[Input],
    links: dict[str, Path],
    features: Features | None,
) -> Results:
    recipe, results = plan.recipe, Results()
    with notes.collect() as found:
        notes.replay(plan.notes)
        patterns, shifts, made, maps = make_patterns(plan, workers)
        for step in recipe.steps_at("participant"):
            announce(f"Running step {step.name}.")
            regions = plan.regions[step.name].read(patterns.geometry)
            work = work_folder(recipe.settings, plan.destination.root)
            joined = replace(patterns, trials=plan.seen_by(step, patterns.trials))
            study = make_study(step, joined, regions, workers, features, work)
            own_plan = replace(plan, trials=plan.seen_by(step, plan.trials))
            again = partial(reestimate, own_plan, patterns.geometry, shifts, workers)
            study = replace(study, reestimate=again)
            results.extend(run_step(step, study))
            announce(Wording().summary(results.steps[-1]))
        results.maps += maps
        if plan.segmentation:
            parcels = plan.segmentation.read(patterns.geometry)
            results.maps.append(lobe_map(parcels, len(patterns.geometry), plan.segmentation.lobes))
    results.notes = found
    own = {**recipe.given, "participant_label": plan.destination.participant}
    bids_dir = next(iter(links.values()))
    manifest = Manifest(
        recipe.record(),
        plugins=plugin_versions(recipe),
        command=command_line(bids_dir, plan.destination.root, "participant", own),
        space=plan.sources[0].space,
        inputs=inputs,
        record=Record(made, results.steps),
        trial_counts=trial_counts(plan),
        hrf_shift=shifts,
    )
    with saving(plan.destination, manifest, recipe.settings.overwrite, workers) as writer:
        save_patterns(writer, plan, patterns, shifts, links)
        writer.add_results(results, patterns.geometry)
    return results
