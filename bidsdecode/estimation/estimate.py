"""Takes a participant's runs through the estimator: timing first, then any adaptation, then patterns."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import partial, reduce
from operator import add
from typing import Any

import numpy as np

from bidsdecode.config.settings import Settings
from bidsdecode.data.arrays import Flags, Floats, Ints
from bidsdecode.data.record import Choices
from bidsdecode.errors import DataError, listing
from bidsdecode.estimation.damage import require_no_copies, require_whole_volumes, sample_of
from bidsdecode.estimation.design import Design, Series
from bidsdecode.estimation.one_run import RunPatterns, ready_made, run_patterns
from bidsdecode.estimation.requests import Request, as_series, given_shift, make_design, read_series
from bidsdecode.estimation.shift import Shift, choose_shift, evidence
from bidsdecode.estimation.variety import variety
from bidsdecode.inputs.images.volumes import read_volumes
from bidsdecode.plugin.contract import Adaptation, traits_of
from bidsdecode.runtime.workers import Workers

#: Values of the series that stay in memory between passes, so that they are not read again.
HELD_VALUES = 10**8
#: Values of the residuals that are kept. Beyond that, only every few volumes are.
RESIDUAL_VALUES = 6 * 10**7


@dataclass(frozen=True, eq=False)
class Estimates:
    """values: (patterns kept, sites). kept: which of the patterns asked for could be estimated.

    lost: (runs,), the number of sites that are unusable in each run, though not in most.
    residuals: (sites, volumes), float16. residual_runs: (volumes,), the number of each one's run.
    peak: (sites,), seconds from the listed onset to the peak of each one's HRF.
    """

    values: Floats
    sites: Ints
    kept: Flags
    shifts: dict[str, Shift]
    unusable: int
    lost: Ints
    motion: Floats | None = None
    residuals: Floats | None = None
    residual_runs: Ints | None = None
    peak: Floats | None = None
    #: What the estimator passed to ``record_choice``.
    choices: Choices = field(default_factory=dict)


def estimate(
    requests: Sequence[Request], sites: Ints, estimator: Any, settings: Settings, workers: Workers
) -> Estimates:
    """The patterns of these runs, at those of the ``sites`` that are usable in all of them."""
    # Decompression and products release the interpreter, and threads need not copy their results.
    runs = _Runs(requests, sites, estimator, settings, replace(workers, threads=True))
    done, sound = runs.inspect()
    adaptation = Adaptation([estimator])
    if runs.adapts:
        adaptation = estimator.adapt(reduce(add, done))
        done = runs.each(partial(runs.patterns, adaptation), range(len(requests)))
    lost = (~sound & (2 * sound.sum(axis=0) >= len(requests))).sum(axis=1)
    kept = np.concatenate([one.kept for one in done])
    usable = sound.all(axis=0) & np.all([one.usable for one in done], axis=0)
    varies = np.zeros(len(sites), bool)
    if filled := [one.values for one in done if len(one.values)]:
        varies = np.any([(values != filled[0][0]).any(axis=0) for values in filled], axis=0)
    usable &= varies
    if not usable.any():
        raise DataError("No pattern that varies could be estimated. Check the events and images.")
    values = np.concatenate([one.values.compress(usable, axis=1) for one in done])
    estimates = Estimates(values, sites[usable], kept, runs.shifts, int((~usable).sum()), lost)

    motion = [one.motion for one in done if one.motion is not None]
    if len(motion) == len(done) and len({part.shape[1] for part in motion}) == 1:
        estimates = replace(estimates, motion=np.concatenate(motion))
    residuals = [one.residuals for one in done if one.residuals is not None]
    if len(residuals) == len(done) > 1:
        numbers = np.repeat(np.arange(len(done)), [part.shape[1] for part in residuals])
        stacked = np.hstack([part[usable] for part in residuals])
        estimates = replace(estimates, residuals=stacked, residual_runs=numbers)
    if adaptation.peak is not None:
        shift = np.mean([runs.shifts[task].seconds for task in runs.tasks])
        estimates = replace(estimates, peak=(adaptation.peak[usable] + shift).astype(np.float32))
    return estimates


class _Runs:
    """A participant's runs, each of which is read as seldom as memory allows."""

    def __init__(
        self,
        requests: Sequence[Request],
        sites: Ints,
        estimator: Any,
        settings: Settings,
        workers: Workers,
    ) -> None:
        self.requests, self.sites, self.estimator = requests, sites, estimator
        self.settings, self.workers = settings, workers
        self.tasks = [request.run.source.task for request in requests]
        self.shifts = dict.fromkeys(self.tasks, Shift(given_shift(settings.hrf_shift), "", []))
        self.searches = traits_of(estimator).uses_hrf and settings.hrf_shift == "auto"
        self.adapts = traits_of(estimator).adapts
        sizes = np.cumsum([len(request.run.volumes) * len(sites) for request in requests])
        self.is_held = (sizes <= HELD_VALUES) & self.adapts
        self.held: dict[int, Series] = {}
        self.volume_step = int(-(-sizes[-1] // RESIDUAL_VALUES))

    def each(self, job: Any, numbers: Sequence[int]) -> list[Any]:
        return list(self.workers.map(job, numbers, "Estimating patterns"))

    def inspect(self) -> tuple[list[Any], Flags]:
        """Check the runs and find each task's shift. Returns what ``_work`` gives for each run
        at that shift, and (runs, sites), which sites are sound."""
        done, samples, sound, sums = [], [], [], dict[str, Floats]()
        # The shift is usually 0, so the pass that looks for it also does the work for that case.
        first = self.workers.map(self._first_pass, range(len(self.tasks)), "Estimating patterns")
        for number, (result, sample, usable, timing, series) in enumerate(first):
            done.append(result)
            samples.append(sample)
            sound.append(usable)
            if series is not None:
                self.held[number] = series
            if timing is not None:
                task = self.tasks[number]
                if task not in sums:
                    sums[task] = np.zeros((2, *timing.shape), np.float32)
                sums[task][self.tasks[:number].count(task) % 2] += timing
        self._require_usable(np.array(sound))
        require_no_copies([request.run for request in self.requests], samples)
        usable = np.all(sound, axis=0)
        for task, total in sums.items():
            numbers = [number for number, own in enumerate(self.tasks) if own == task]
            halves = (len(numbers) + 1) // 2, len(numbers) // 2
            varieties = partial(self._varieties, numbers, np.flatnonzero(usable))
            self.shifts[task] = choose_shift(total[:, :, usable], halves, varieties)
        moved = [
            n for n, task in enumerate(self.tasks) if self.searches and self.shifts[task].seconds
        ]
        for number, result in zip(moved, self.each(self._work, moved)):
            done[number] = result
        return done, np.array(sound)

    def _first_pass(self, number: int) -> tuple[Any, Floats, Flags, Floats | None, Series | None]:
        request = self.requests[number]
        data = read_volumes(request.run.volumes, self.sites, self.settings.smoothing)
        sample = sample_of(data)
        if request.run.source.ready_made:
            patterns = ready_made(data, request)
            return patterns, sample, patterns.usable, None, None
        require_whole_volumes(request.run, sample)
        series, usable = as_series(data, request.run.confounds.censored)
        timing = evidence(self._design(number), series, request.kinds) if self.searches else None
        return (
            self._work(number, series),
            sample,
            usable,
            timing,
            series if self.is_held[number] else None,
        )

    def _work(self, number: int, series: Series | None = None) -> Any:
        """The run's survey, if the estimator adapts; else its patterns."""
        series = series or self._series(number)
        if self.adapts:
            return self.estimator.survey(self._design(number), series)
        return self.patterns(Adaptation([self.estimator]), number, series)

    def patterns(
        self, adaptation: Adaptation, number: int, series: Series | None = None
    ) -> RunPatterns:
        series = series or self._series(number)
        self.held.pop(number, None)
        design, request = self._design(number), self.requests[number]
        return run_patterns(self.estimator, adaptation, request, design, series, self.volume_step)

    def _design(self, number: int) -> Design:
        shift = self.shifts[self.tasks[number]].seconds
        return make_design(self.requests[number], self.settings.high_pass, shift)

    def _series(self, number: int, places: Ints | None = None) -> Series:
        """places: among the sites; all by default."""
        if number in self.held:
            return self.held[number] if places is None else self.held[number].take(places)
        sites = self.sites if places is None else self.sites[places]
        return read_series(self.requests[number].run, sites, self.settings.smoothing)[0]

    def _require_usable(self, sound: Flags) -> None:
        if sound.all(axis=0).any():
            return
        worst = np.flatnonzero(sound.sum(axis=1) == sound.sum(axis=1).min()).tolist()
        raise DataError(
            "No voxel is usable in all runs: they are NaN, infinite or constant, above all in "
            f"{listing(self.requests[number].run.source.images[0] for number in worst)}. Replace "
            "that, or leave the run out with --bids-filter-file."
        )

    def _varieties(
        self, numbers: list[int], usable: Ints, sets: list[tuple[Ints, float]]
    ) -> list[float]:
        """The ``variety`` in these runs of each set of places among ``usable``, at its shift."""
        wanted = np.unique(np.concatenate([voxels for voxels, _ in sets]))
        series = [self._series(number, usable[wanted]) for number in numbers]
        found = []
        for voxels, shift in sets:
            runs = []
            for number, own in zip(numbers, series):
                request = self.requests[number]
                singly = replace(request, pattern=np.arange(len(request.pattern)))
                design = make_design(singly, self.settings.high_pass, shift)
                trials = design.active & (design.kind == 0)
                runs.append((design, trials, own.values[:, np.searchsorted(wanted, voxels)]))
            found.append(variety(runs))
        return found
