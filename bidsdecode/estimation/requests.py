"""What is asked of each run: its design, its series and its operator."""

from dataclasses import dataclass
from typing import Any, Literal

import numpy as np

from bidsdecode.data.arrays import Flags, Floats, Ints
from bidsdecode.data.trials import numbers
from bidsdecode.errors import DataError
from bidsdecode.estimation.design import Design, Series
from bidsdecode.estimation.hrf import responses
from bidsdecode.estimation.levelling import Levelling, levelled
from bidsdecode.inputs.images.volumes import read_volumes
from bidsdecode.inputs.runs import Run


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
        request.kinds,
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
    return as_series(read_volumes(run.volumes, sites, smoothing), run.confounds.censored)


def as_series(data: Floats, censored: Flags) -> tuple[Series, Flags]:
    data[censored] = data[np.argmin(censored)]
    low, high = data.min(axis=0), data.max(axis=0)
    usable = np.isfinite(low) & np.isfinite(high) & (high > low)
    data[:, ~usable] = 0
    return Series.of(data, censored), usable


def operator_of(estimator: Any, design: Design, request: Request) -> Floats:
    try:
        operator = np.asarray(estimator.operator(design))[: request.count]
    except DataError as error:
        raise DataError(f"{request.run.source.stem}: {error}") from None
    return levelled(operator, request.levelling, design)
