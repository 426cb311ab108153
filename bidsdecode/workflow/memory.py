"""Predicts a job's memory, and fits the number of workers to it.

The factors count the arrays that are held at once, and were checked against measured peaks.
"""

from collections.abc import Sequence

from bidsdecode.config.recipe import Step
from bidsdecode.config.settings import Settings
from bidsdecode.errors import UsageError
from bidsdecode.estimation.estimate import HELD_VALUES, RESIDUAL_VALUES
from bidsdecode.estimation.leakage import MOST_EVENTS
from bidsdecode.evaluation.size import CELL, Need, Size
from bidsdecode.outputs.reader import Saved
from bidsdecode.plugin.contract import traits_of
from bidsdecode.runtime.allowance import MB, available_bytes
from bidsdecode.runtime.workers import worker_count

_PROGRAM = 250 * MB
_WORKER = 60 * MB
_REPORT = 200 * MB


def for_estimation(size: Size, high_pass: float, seconds: float, adapts: bool) -> Need:
    """The patterns with the evidence for a timing shift, the runs' designs, and one run's series.

    seconds: the length of the longest run; 0 for ready-made patterns. adapts: the estimator does.
    """
    patterns = 4 * (2 * size.trials + 300) * size.features
    series = max(6 * volumes * size.features for volumes, _ in size.runs)
    if not seconds:
        return Need(patterns, series + max(2 * events**2 for _, events in size.runs))
    drift = 2 * seconds * high_pass + 30
    designs = [8 * volumes * (events + drift) for volumes, events in size.runs]
    leaks = sum(events**2 for _, events in size.runs if events <= MOST_EVENTS)
    values = sum(volumes for volumes, _ in size.runs) * size.features
    # An estimator that adapts holds some series, and some forty sums for each voxel of each run.
    held = 4 * min(values, HELD_VALUES) + 170 * len(size.runs) * size.features + _residuals(size)
    return Need(patterns + held * adapts + 2 * sum(designs) + 48 * leaks, series + 7 * max(designs))


def _residuals(size: Size) -> int:
    return 2 * min(sum(volumes for volumes, _ in size.runs) * size.features, RESIDUAL_VALUES)


def for_step(step: Step, size: Size) -> Need:
    """The patterns, and what the analysis says that it needs; else as much as plain decoding."""
    analysis = traits_of(step.analysis.build())
    if analysis.memory:
        own = analysis.memory(size)
    else:
        own = size.fitting() if "decoder" in analysis.ignores else size.decoding(0)
    return Need(4 * (size.trials + 300) * size.features + _residuals(size)) + own


def for_summaries(saved: Sequence[Saved], features: int) -> Need:
    """The participants' scores, permuted maps and tables, and the mean maps."""
    maps = [one.entries("map") for one in saved]
    permuted = sum(
        max((len(entry.volumes) for entry in own if entry.stat == "null"), default=0)
        for own in maps
    )
    means = [max(len(entry.volumes), 1) for entry in maps[0] if entry.averaged]
    nulls = sum(one.file(entry).stat().st_size for one in saved for entry in one.entries("null"))
    classes = max(
        (len(counts.classes) for counts in saved[0].manifest.trial_counts.values()), default=0
    )
    held = features * (12 * permuted + 32 * len(saved) + 8 * sum(means)) + 2 * nulls
    tables = classes**2 * (CELL + 70 * len(saved))
    return Need(held + tables, features * max(1200 * bool(permuted), 24 * max(means, default=0)))


def report_workers(settings: Settings) -> int:
    """The first report takes the room that the analysis has left."""
    return max(
        1, min(worker_count(settings.nprocs), (_limit(settings.mem_mb) - _PROGRAM) // _REPORT)
    )


def workers_that_fit(settings: Settings, needs: Sequence[Need], title: str) -> int:
    """As many workers as were asked for and memory allows. Refuses when not even one fits.

    needs: those of the job's stages, which come one after another.
    """
    limit = _limit(settings.mem_mb)
    room = int(min((limit - _PROGRAM - need.shared) // (_WORKER + need.each) for need in needs))
    if room < 1:
        most = _PROGRAM + _WORKER + max(need.shared + need.each for need in needs)
        raise UsageError(
            f"{title} needs about {most / MB + 0.5:,.0f} MB of memory, and the limit is "
            f"{limit // MB:,} MB. Raise --mem-mb, or use --per condition, fewer --permutations or "
            "a coarser --space."
        )
    asked = worker_count(settings.nprocs)
    return asked if settings.dask_scheduler else min(room, asked)


def _limit(mem_mb: int | None) -> int:
    return mem_mb * MB if mem_mb else available_bytes()
