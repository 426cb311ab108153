"""Predicts a job's memory, and fits the number of workers to it."""

import psutil

from bidsdecode.errors import UsageError
from bidsdecode.settings import Settings
from bidsdecode.workers import worker_count

_MB = 2**20
_PROGRAM = 250 * _MB
_WORKER = 60 * _MB


def shared_bytes(trials: int, features: int) -> int:
    """The patterns, their normalised copy, and the evidence for a timing shift."""
    return (2 * trials + 300) * features * 4


def worker_bytes(trials: int, features: int, volumes: int = 0) -> int:
    """The larger of one run's series and one fold's fit."""
    fit = trials * features * 4 + 4 * min(trials, features, 5000) ** 2 * 8
    return _WORKER + max(int(1.5 * volumes * features * 4), fit)


def workers_that_fit(settings: Settings, shared: int, each: int, title: str) -> int:
    """As many workers as were asked for and memory allows. Refuses when not even one fits."""
    limit = settings.mem_mb * _MB if settings.mem_mb else psutil.virtual_memory().total
    room = (limit - _PROGRAM - shared) // each
    if room < 1:
        raise UsageError(
            f"{title} needs about {(_PROGRAM + shared + each) // _MB:,} MB, and the limit is "
            f"{limit // _MB:,} MB. Raise --mem-mb, or use --per condition or a coarser --space."
        )
    return worker_count(settings) if settings.dask_scheduler else min(room, worker_count(settings))
