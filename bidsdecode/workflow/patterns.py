"""A plan's patterns: estimated or reused, explained, and saved as beta series."""

import logging
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from bidsdecode.config.settings import work_folder
from bidsdecode.data import journal
from bidsdecode.data.patterns import Patterns
from bidsdecode.data.record import PatternRecord, choices_among
from bidsdecode.data.residuals import Residuals
from bidsdecode.data.results import Map
from bidsdecode.estimation import cache
from bidsdecode.estimation.estimate import Estimates, estimate
from bidsdecode.estimation.requests import Request
from bidsdecode.estimation.shift import SUSPICIOUS, Shift
from bidsdecode.evaluation.recording import describe_choice
from bidsdecode.inputs.images.background import background
from bidsdecode.inputs.images.brain import NOTABLE_LOSS
from bidsdecode.outputs.dataset import uri
from bidsdecode.outputs.manifest import TrialCounts
from bidsdecode.outputs.writer import Writer
from bidsdecode.plugin.registry import Choice
from bidsdecode.runtime.progress import announce
from bidsdecode.runtime.workers import Workers
from bidsdecode.workflow.plan import Plan
from bidsdecode.workflow.safeguards import safeguarded

log = logging.getLogger(__name__)


def make_patterns(
    plan: Plan, workers: Workers
) -> tuple[Patterns, dict[str, Shift], PatternRecord, list[Map]]:
    """The patterns, each task's HRF shift, the record of how they were made, and maps of that."""
    assert plan.geometry is not None and plan.trials is not None
    settings = plan.recipe.settings
    choice = plan.recipe.registry.choose("estimator", settings.estimator or "")
    folder = work_folder(settings, plan.destination.root) / "patterns"
    plan.requests = safeguarded(plan, choice.build())
    key = cache.pattern_key(plan.requests, choice, settings)
    estimates = cache.load(folder, key)
    if estimates is None:
        announce(f"Estimating patterns from {len(plan.requests)} runs with {choice}.")
        with journal.collect() as facts:
            estimates = estimate(
                plan.requests, plan.geometry.sites, choice.build(), settings, workers
            )
        estimates = replace(estimates, choices=choices_among(facts))
        cache.store(folder, key, estimates)
    else:
        announce("Reusing cached patterns: the inputs and settings are unchanged.")
    _explain(estimates)
    _name_damaged_runs(plan.requests, estimates)
    trials, geometry = plan.trials.take(estimates.kept), plan.geometry.at(estimates.sites)
    residuals, maps = None, []
    if estimates.residuals is not None:
        runs = np.array([request.run.trials.run[0] for request in plan.requests])
        residuals = Residuals(estimates.residuals, runs[estimates.residual_runs])
    if estimates.peak is not None:
        text = (
            "Seconds from onset to the peak of each voxel's HRF; near the usual where it is weak."
        )
        maps.append(Map("hrfpeak", estimates.peak, text))
    patterns = Patterns(estimates.values, trials, geometry, estimates.motion, residuals)
    return patterns, estimates.shifts, _record(plan, choice, estimates), maps


def save_patterns(
    writer: Writer, plan: Plan, patterns: Patterns, shifts: dict[str, Shift], links: dict[str, Path]
) -> None:
    """Add each run's beta series, the mask and the background to what ``writer`` saves."""
    settings = plan.recipe.settings
    for request in plan.requests:
        run, source = request.run, request.run.source
        rows = np.flatnonzero(patterns.trials.run == run.trials.run[0])
        if not len(rows):
            continue
        used = (*source.images, source.events, source.mask, source.confounds)
        sidecar: dict[str, Any] = {
            "Description": "One pattern for each row of the table of the same name.",
            "Estimator": settings.estimator,
            "Per": settings.per,
            "NeighboursModelled": request.reach,
            "NoiseLevelled": request.levelling is not None,
            "HRFShift": shifts[source.task].seconds,
            "HRFShiftReason": shifts[source.task].reason or "it was set, or does not apply",
            "HighPass": settings.high_pass,
            "Smoothing": settings.smoothing,
            "Confounds": run.confounds.names,
            "CensoredVolumes": np.flatnonzero(run.confounds.censored).tolist(),
            "Sources": [uri(path, links) for path in used if path],
        }
        values, frame = patterns.values[rows[0] : rows[-1] + 1], patterns.trials.take(rows).frame()
        session = source.entities.get("session")
        writer.add_patterns(source.stem, session, values, frame, patterns.geometry, sidecar)
    masks = (source.mask or source.images[0] for source in plan.sources)
    writer.add_mask(patterns.geometry, [uri(path, links) for path in dict.fromkeys(masks)])
    if found := background(plan.requests[0].run, patterns.geometry):
        writer.add_background(*found)


def trial_counts(plan: Plan) -> dict[str, TrialCounts]:
    """For each target that has classes, its trials by class and run."""
    counts = {}
    for problem in (one for own in plan.problems.values() for one in own if one.classes):
        runs = list(dict.fromkeys(problem.trials.run.tolist()))
        # The last row takes the unlabelled trials.
        table = np.zeros((len(problem.classes) + 1, len(runs)), int)
        np.add.at(table, (problem.y, problem.trials.runs()), 1)
        counts[problem.target] = TrialCounts(table[:-1].tolist(), problem.classes, runs)
    return counts


def _record(plan: Plan, estimator: Choice, estimates: Estimates) -> PatternRecord:
    settings, requests = plan.recipe.settings, plan.requests
    confounds = [request.run.confounds for request in requests]
    return PatternRecord(
        describe_choice(estimator),
        settings.per,
        settings.smoothing,
        high_pass=None if plan.sources[0].ready_made else settings.high_pass,
        confounds=list(dict.fromkeys(name for own in confounds for name in own.names)),
        censored=sum(int(own.censored.sum()) for own in confounds),
        hrf_shifts=[float(shift.seconds) for shift in estimates.shifts.values()],
        shift_was_estimated=any(shift.reason for shift in estimates.shifts.values()),
        neighbours=max(int(request.reach) for request in requests),
        trend=max((one.trend.shape[1] for one in requests if one.trend is not None), default=0),
        levelled=any(request.levelling is not None for request in requests),
        choices=estimates.choices,
    )


def _explain(estimates: Estimates) -> None:
    for task, shift in estimates.shifts.items():
        if shift.reason and abs(shift.seconds) > SUSPICIOUS:
            log.warning(
                "task-%s: the response comes %g s %s than the events predict, and the model was "
                "shifted to match. The onsets may be mistimed, as by discarded volumes, or these "
                "voxels may follow something that the events do not list. If so, pass "
                "--hrf-shift 0.",
                *(task, abs(shift.seconds), "earlier" if shift.seconds < 0 else "later"),
            )
        elif shift.reason:
            log.info(
                "task-%s: the HRF shift is %g s, because %s.", task, shift.seconds, shift.reason
            )
    if dropped := int((~estimates.kept).sum()):
        log.warning(
            "%d of %d patterns are dropped: they are empty, or their response falls outside the "
            "run or in censored volumes.",
            *(dropped, len(estimates.kept)),
        )
    log.info("%d patterns of %d features.", *estimates.values.shape)
    if estimates.unusable:
        log.info("%d voxels are NaN, infinite or constant, and are left out.", estimates.unusable)


def _name_damaged_runs(requests: list[Request], estimates: Estimates) -> None:
    sites = len(estimates.sites) + estimates.unusable
    ends = np.cumsum([request.count for request in requests])
    for request, lost, kept in zip(requests, estimates.lost, np.split(estimates.kept, ends[:-1])):
        if len(kept) and not kept.any():
            log.warning("%s gives no pattern at all. Check its image.", request.run.source.stem)
        elif lost > NOTABLE_LOSS * sites:
            log.warning(
                "%s is NaN, infinite or constant in %d of %d voxels, so no run uses them. To keep "
                "them, leave that run out.",
                *(request.run.source.stem, lost, sites),
            )
