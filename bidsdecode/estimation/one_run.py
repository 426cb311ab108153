"""One run's patterns, from its series or from ready-made ones."""

from copy import deepcopy
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from bidsdecode.data.arrays import Flags, Floats
from bidsdecode.estimation.design import Design, Series
from bidsdecode.estimation.levelling import levelled
from bidsdecode.estimation.requests import Request, operator_of
from bidsdecode.plugin.contract import Adaptation, traits_of


@dataclass(frozen=True, eq=False)
class RunPatterns:
    """values: (patterns kept, sites). kept: which of those asked for could be estimated.

    usable: (sites,). motion: (patterns kept, parameters). residuals: (sites, volumes), float16.
    """

    values: Floats
    kept: Flags
    usable: Flags
    motion: Floats | None = None
    residuals: Floats | None = None


def run_patterns(
    estimator: Any,
    adaptation: Adaptation,
    request: Request,
    design: Design,
    series: Series,
    step: int,
) -> RunPatterns:
    """Each group of sites gets its own estimator's patterns. Every ``step``-th residual is kept."""
    size = series.values.shape[1]
    values, usable = np.empty((request.count, size), np.float32), np.ones(size, bool)
    kept, residuals = np.ones(request.count, bool), None
    for number in [0] if adaptation.group is None else np.unique(adaptation.group):
        places = (
            slice(None) if adaptation.group is None else np.flatnonzero(adaptation.group == number)
        )
        own = series if isinstance(places, slice) else series.take(places)
        # An estimator may keep what it learns of one run, while other threads work on others.
        part = _from_series(deepcopy(adaptation.estimators[number]), request, design, own, step)
        values[:, places], usable[places] = part.values, part.usable
        kept &= part.kept
        if part.residuals is not None:
            if residuals is None:
                residuals = np.empty((size, part.residuals.shape[1]), np.float16)
            residuals[places] = part.residuals
    motion = request.run.confounds.motion
    if motion is not None:
        plain = replace(design, confounds=design.confounds[:, :0])
        motion = np.nan_to_num(operator_of(deepcopy(estimator), plain, request))[kept] @ motion
    return RunPatterns(values if kept.all() else values[kept], kept, usable, motion, residuals)


def _from_series(
    estimator: Any, request: Request, design: Design, series: Series, step: int
) -> RunPatterns:
    """With a row of ``values`` for every pattern that was asked for."""
    operator, traits = operator_of(estimator, design, request), traits_of(estimator)
    kept = np.asarray(~np.isnan(operator).any(axis=1))
    values = series.apply(np.nan_to_num(operator)) if request.count else series.values[:0]
    scale, residuals = np.ones_like(series.mean), None
    if traits.residuals:
        residuals = traits.residuals(design, series)
        scale = np.sqrt(np.einsum("ij,ij->j", residuals, residuals) / len(residuals))
    elif traits.scale:
        scale = traits.scale(design, series)
    divisor = np.where(scale > 0, scale, 1).astype(np.float32)
    if residuals is not None:
        # The typical pattern has this much of a volume's noise.
        gain = np.median(np.linalg.norm(operator[kept], axis=1)) if kept.any() else 1.0
        residuals = (residuals[::step] * (np.float32(gain) / divisor)).astype(np.float16).T
    return RunPatterns(values / divisor, kept, scale > 0, residuals=residuals)


def ready_made(data: Floats, request: Request) -> RunPatterns:
    """data: (volumes, sites), the patterns as they were read."""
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
    kept = counts[:, 0] > 0
    return RunPatterns(data if kept.all() else data[kept], kept, usable)
