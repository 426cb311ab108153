"""Streams each run once through its estimator's operator."""

from collections.abc import Sequence
from copy import deepcopy
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any, Literal

import numpy as np

from bidsdecode.config.settings import Settings
from bidsdecode.data.arrays import Flags, Floats, Ints
from bidsdecode.data.record import Choices
from bidsdecode.data.trials import numbers
from bidsdecode.errors import DataError, listing
from bidsdecode.estimation.damage import require_no_copies, require_whole_volumes, sample_of
from bidsdecode.estimation.design import Design, Series
from bidsdecode.estimation.hrf import responses
from bidsdecode.estimation.levelling import Levelling, levelled
from bidsdecode.estimation.shift import Shift, choose_shift, evidence
from bidsdecode.estimation.variety import variety
from bidsdecode.inputs.images.volumes import read_volumes
from bidsdecode.inputs.runs import Run
from bidsdecode.plugin.contract import traits_of
from bidsdecode.runtime.workers import Workers


@dataclass(frozen=True, eq=False)
class Request:
    """A run, the pattern of each of its events, and how many of those patterns are wanted.

    reach: as in ``Design``. kinds: (events,), from ``event_kinds``; None if all are trials.
    """

    run: Run
    pattern: Ints
    count: int
    reach: int = 0
    kinds: Ints | None = None
    levelling: Levelling | None = None
    #: (events, terms): changes of the response over the run, to be fitted as confounds.
    trend: Floats | None = None


@dataclass(frozen=True, eq=False)
class Estimates:
    """values: (patterns kept, sites). kept: which of the patterns asked for could be estimated.

    lost: (runs,), the number of sites that are unusable in each run, though not in most.
    """

    values: Floats
    sites: Ints
    kept: Flags
    motion: Floats | None
    shifts: dict[str, Shift]
    unusable: int
    lost: Ints
    #: What the estimator passed to ``record_choice``.
    choices: Choices = field(default_factory=dict)


def given_shift(hrf_shift: Literal["auto"] | float) -> float:
    """The seconds that the user set; 0 while they are still to be found."""
    return 0.0 if hrf_shift == "auto" else hrf_shift


def make_design(request: Request, high_pass: float, shift: float) -> Design:
    """The run's design. high_pass: Hz. shift: seconds that are added to the onsets."""
    run, confounds = request.run, request.run.confounds.values
    onsets, durations = run.trials.onset + shift, numbers(run.trials.columns["duration"])
    if request.trend is not None:
        changes = responses(run.times[:, None] - onsets, durations) @ request.trend
        confounds = np.column_stack([confounds, changes])
    design = Design(
        run.times,
        onsets,
        durations,
        request.pattern,
        confounds,
        run.confounds.censored,
        high_pass,
        run.fixation,
        request.reach,
    )
    if design.degrees_of_freedom < 3:
        raise DataError(
            f"{run.source.stem} has {len(run.times)} volumes, and too few are left after censoring "
            f"{design.censored.sum()} and fitting {design.nuisance.shape[1]} nuisance terms. "
            "Choose fewer --confounds, or leave the run out with --bids-filter-file."
        )
    return design


def read_series(run: Run, sites: Ints, smoothing: float) -> tuple[Series, Flags]:
    """Also says which sites are finite and vary. The others are 0."""
    return _as_series(read_volumes(run.volumes, sites, smoothing), run.confounds.censored)


def _as_series(data: Floats, censored: Flags) -> tuple[Series, Flags]:
    data[censored] = data[np.argmin(censored)]
    low, high = data.min(axis=0), data.max(axis=0)
    usable = np.isfinite(low) & np.isfinite(high) & (high > low)
    data[:, ~usable] = 0
    return Series.of(data, censored), usable


def estimate(
    requests: Sequence[Request], sites: Ints, estimator: Any, settings: Settings, workers: Workers
) -> Estimates:
    """The patterns of these runs, at those of the ``sites`` that are usable in all of them."""
    tasks = [request.run.source.task for request in requests]
    timed = traits_of(estimator).uses_hrf
    search = timed and settings.hrf_shift == "auto"
    shifts = dict.fromkeys(tasks, Shift(given_shift(settings.hrf_shift), "", []))
    starts = np.cumsum([0, *(request.count for request in requests)])
    values = np.empty((starts[-1], len(sites)), dtype=np.float32)
    kept, sound = np.empty(len(values), bool), np.ones((len(requests), len(sites)), bool)
    samples: dict[int, Floats] = {}
    motion: list[Floats | None] = [None] * len(requests)
    sums: dict[str, Floats] = {}

    # Decompression and products release the interpreter, and threads need not copy their results.
    workers = replace(workers, threads=True)

    def read(numbers: list[int], search: bool) -> None:
        job = partial(_estimate_run, requests, sites, estimator, settings, shifts, search)
        for number, done in zip(numbers, workers.map(job, numbers, "Estimating patterns")):
            rows = slice(starts[number], starts[number + 1])
            values[rows], kept[rows], motion[number] = done.values, done.kept, done.motion
            sound[number] &= done.usable
            samples[number] = done.sample
            if done.evidence is not None:
                task = tasks[number]
                if task not in sums:
                    sums[task] = np.zeros((2, *done.evidence.shape), np.float32)
                sums[task][tasks[:number].count(task) % 2] += done.evidence

    # The shift is usually 0, so the pass that looks for it also makes the patterns for that case.
    read(list(range(len(requests))), search)
    runs, usable = [request.run for request in requests], sound.all(axis=0)
    lost = (~sound & (2 * sound.sum(axis=0) >= len(runs))).sum(axis=1)
    if not usable.any():
        worst = np.flatnonzero(sound.sum(axis=1) == sound.sum(axis=1).min())
        raise DataError(
            "No voxel is usable in all runs: they are NaN, infinite or constant, above all in "
            f"{listing(runs[number].source.images[0] for number in worst)}. Replace that, or "
            "leave the run out with --bids-filter-file."
        )
    require_no_copies(runs, list(samples.values()))
    for task, total in sums.items():
        count = tasks.count(task)
        own = [request for request in requests if request.run.source.task == task]
        varieties = partial(_varieties, own, sites[usable], settings)
        shifts[task] = choose_shift(total[:, :, usable], ((count + 1) // 2, count // 2), varieties)
    read([number for number, task in enumerate(tasks) if search and shifts[task].seconds], False)

    if not kept.all():
        values = values[kept]
    usable = sound.all(axis=0) & (np.ptp(values, axis=0) > 0 if len(values) else False)
    if not usable.any():
        raise DataError("No pattern that varies could be estimated. Check the events and images.")
    widths = {None if part is None else part.shape[1] for part in motion}
    parts = [part for part in motion if part is not None]
    moved = np.concatenate(parts)[kept] if parts and len(widths) == 1 else None
    values = values if usable.all() else values.compress(usable, axis=1)
    return Estimates(values, sites[usable], kept, moved, shifts, int((~usable).sum()), lost)


def _varieties(
    requests: Sequence[Request], sites: Ints, settings: Settings, sets: list[tuple[Ints, float]]
) -> list[float]:
    """The ``variety`` of each set of places among ``sites``, at its shift. It reads the runs."""
    wanted = np.unique(np.concatenate([voxels for voxels, _ in sets]))
    series = [
        read_series(request.run, sites[wanted], settings.smoothing)[0] for request in requests
    ]
    found = []
    for voxels, shift in sets:
        runs = []
        for request, own in zip(requests, series):
            singly = replace(request, pattern=np.arange(len(request.pattern)))
            design = make_design(singly, settings.high_pass, shift)
            trials = (
                design.active if request.kinds is None else design.active & ~(request.kinds > 0)
            )
            runs.append((design, trials, own.values[:, np.searchsorted(wanted, voxels)]))
        found.append(variety(runs))
    return found


@dataclass(frozen=True, eq=False)
class _RunEstimate:
    values: Floats
    usable: Flags
    kept: Flags
    sample: Floats
    motion: Floats | None = None
    evidence: Floats | None = None


def _estimate_run(
    requests: Sequence[Request],
    sites: Ints,
    estimator: Any,
    settings: Settings,
    shifts: dict[str, Shift],
    search: bool,
    number: int,
) -> _RunEstimate:
    # An estimator may keep what it learns of one run, while other threads work on others.
    request, estimator = requests[number], deepcopy(estimator)
    run = request.run
    data = read_volumes(run.volumes, sites, settings.smoothing)
    sample = sample_of(data)
    if run.source.ready_made:
        return _ready_made(data, sample, request)
    require_whole_volumes(run, sample)
    series, usable = _as_series(data, run.confounds.censored)
    design = make_design(request, settings.high_pass, shifts[run.source.task].seconds)
    operator = operator_of(estimator, design, request)
    kept = np.asarray(~np.isnan(operator).any(axis=1))
    values = series.apply(np.nan_to_num(operator)) if request.count else series.values[:0]
    if scale_of := traits_of(estimator).scale:
        scale = scale_of(design, series)
        usable &= scale > 0
        values /= np.where(scale > 0, scale, 1).astype(np.float32)
    motion = None
    if run.confounds.motion is not None:
        plain = replace(design, confounds=design.confounds[:, :0])
        motion = np.nan_to_num(operator_of(estimator, plain, request)) @ run.confounds.motion
    timing = evidence(design, series, request.kinds) if search else None
    return _RunEstimate(values, usable, kept, sample, motion, timing)


def operator_of(estimator: Any, design: Design, request: Request) -> Floats:
    try:
        operator = np.asarray(estimator.operator(design))[: request.count]
    except DataError as error:
        raise DataError(f"{request.run.source.stem}: {error}") from None
    return levelled(operator, request.levelling, design)


def _ready_made(data: Floats, sample: Floats, request: Request) -> _RunEstimate:
    finite = np.isfinite(data)
    # SPM and others leave a whole volume empty for a condition that a run lacks.
    present = (finite & (data != 0)).any(axis=1)
    usable = finite[present].all(axis=0) & (data[present] != 0).any(axis=0) | ~present.any()
    member = (np.arange(request.count)[:, None] == request.pattern) & present
    counts = member.sum(axis=1, keepdims=True)
    data[~finite] = 0
    if member.shape[0] != member.shape[1] or not member.diagonal().all():
        means = levelled(member / np.maximum(counts, 1), request.levelling, None)
        data = means.astype(np.float32) @ data
    return _RunEstimate(data, usable, counts[:, 0] > 0, sample)
