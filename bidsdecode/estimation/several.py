"""The same trials under several estimators, from series that are read once and held."""

from collections.abc import Iterator, Sequence
from copy import deepcopy
from typing import Any

import numpy as np

from bidsdecode.config.settings import Settings
from bidsdecode.data.arrays import Flags, Floats, Ints
from bidsdecode.errors import DataError
from bidsdecode.estimation.design import Series
from bidsdecode.estimation.requests import (
    Request,
    given_shift,
    make_design,
    operator_of,
    read_series,
)
from bidsdecode.estimation.shift import Shift
from bidsdecode.plugin.contract import traits_of
from bidsdecode.runtime.workers import Workers


def estimate_each(
    requests: Sequence[Request],
    sites: Ints,
    estimators: Sequence[Any],
    shifts: dict[str, Shift],
    settings: Settings,
    workers: Workers,
) -> tuple[Flags, Iterator[Floats]]:
    """The patterns that all can estimate, and their values under one estimator at a time.

    All share the first one's ``scale``. A site that is unusable in any run is 0 throughout.
    shifts: each task's. One that was found from the data applies to estimators that use an HRF.
    """

    def prepare(request: Request) -> tuple[Series, Floats, Flags, Floats]:
        series, usable = read_series(request.run, sites, settings.smoothing)
        own, found = deepcopy(estimators), shifts[request.run.source.task].seconds
        seconds = [
            found if traits_of(one).uses_hrf else given_shift(settings.hrf_shift) for one in own
        ]
        designs = {shift: make_design(request, settings.high_pass, shift) for shift in set(seconds)}
        operators = np.array(
            [operator_of(one, designs[shift], request) for one, shift in zip(own, seconds)]
        )
        kept = np.asarray(~np.isnan(operators).any(axis=(0, 2)))
        return series, operators[:, kept], kept, own[0].scale(designs[seconds[0]], series) * usable

    series, operators, flags, scales = zip(*workers.here(prepare, requests))
    usable = (np.array(scales) > 0).all(axis=0)
    divisors = np.where(usable, scales, np.inf).astype(np.float32)
    starts = np.cumsum([0, *(own.sum() for own in flags)])
    if not starts[-1] or not usable.any():
        raise DataError("No trial has every volume that this step needs. Check its options.")

    def values_under(estimator: int) -> Floats:
        values = np.empty((starts[-1], len(sites)), np.float32)

        def fill(run: int) -> None:
            rows = values[starts[run] : starts[run + 1]]
            np.divide(series[run].apply(operators[run][estimator]), divisors[run], out=rows)

        workers.here(fill, np.flatnonzero(np.diff(starts)).tolist())
        return values

    return np.concatenate(flags), map(values_under, range(len(estimators)))
