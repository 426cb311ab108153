"""``--hrf-shift auto``: finds a common error in the events' timing, without using any label."""

from collections.abc import Iterable
from dataclasses import dataclass, field, replace

import numpy as np

from bidsdecode.arrays import Floats
from bidsdecode.estimation.design import Design, Series, orthonormal
from bidsdecode.estimation.hrf import responses
from bidsdecode.inputs.timing import fills_the_run

SHIFTS = np.arange(-10, 10.01, 0.5)
#: Seconds from onset at which the mean response is described.
LAGS = np.arange(-10, 25.0)
_ZERO = int(np.flatnonzero(SHIFTS == 0)[0])
#: Beyond this, a shift is more than people's haemodynamics differ.
SUSPICIOUS = 2.5
#: Seconds at the start of a run in which the signal may still settle, which mimics an early response.
_SETTLING = 12.0


@dataclass(frozen=True)
class Shift:
    """seconds: negative is earlier. curve: the median |z| of the best voxels at each shift."""

    seconds: float
    reason: str
    curve: list[float]
    #: Their mean signal at each of ``LAGS``, with deactivations flipped.
    response: list[float] = field(default_factory=list)


def evidence(design: Design, series: Series) -> Floats:
    """(shifts + lags, features): z of one regressor of all events at each shift, after
    prewhitening; then the mean signal round their onsets."""
    onsets, durations = design.onsets[design.active], design.durations[design.active]
    if fills_the_run(onsets, durations):
        # One regressor of all events would be flat, and could be timed by its ripples alone.
        return np.zeros((len(SHIFTS) + len(LAGS), series.values.shape[1]), np.float32)
    settling = design.times < design.times[0] + _SETTLING
    design = replace(
        design, onsets=onsets, durations=durations, censored=design.censored | settling
    )
    kept = ~design.censored
    delays = design.times[:, None] - design.onsets
    regressors = np.column_stack(
        [responses(delays - shift, design.durations).sum(axis=1) for shift in SHIFTS]
    )
    sample = design.clean(series.values[:, :: max(1, series.values.shape[1] // 1000)].astype(float))
    energy = (sample**2).sum(axis=0)
    lagged = (sample[1:] * sample[:-1]).sum(axis=0)[energy > 0] / energy[energy > 0]
    rho = float(np.median(lagged)) if len(lagged) else 0.0

    def whiten(columns: Floats) -> Floats:
        columns = columns * kept[:, None].astype(columns.dtype)
        follows = np.concatenate([[False], kept[1:] & kept[:-1]])
        columns[1:] -= (rho * follows[1:, None]).astype(columns.dtype) * columns[:-1]
        columns[kept & ~follows] *= np.sqrt(1 - rho**2)
        return columns

    nuisance = orthonormal(whiten(design.nuisance))
    regressors = whiten(regressors)
    regressors -= nuisance @ (nuisance.T @ regressors)
    regressors /= np.maximum(np.linalg.norm(regressors, axis=0), 1e-9)
    basis, tests = nuisance.astype(np.float32), regressors.T.astype(np.float32)
    freedom = max(design.degrees_of_freedom - 1, 1)
    locked = design.clean(_locking(design).T).T.astype(np.float32)
    z = np.empty((len(SHIFTS) + len(LAGS), series.values.shape[1]), dtype=np.float32)
    for start in range(0, z.shape[1], 2048):
        block = whiten(series.values[:, start : start + 2048])
        block -= basis @ (basis.T @ block)
        length = np.maximum(np.sqrt(np.einsum("ij,ij->j", block, block)), 1e-30)
        r = np.clip(tests @ block / length, -0.9999, 0.9999)
        mean = locked @ series.values[:, start : start + 2048] / length
        z[:, start : start + 2048] = np.vstack([np.arctanh(r), mean]) * freedom**0.5
    return z


def _locking(design: Design) -> Floats:
    """(lags, volumes): averages the volumes nearest to each lag after the onsets."""
    step = np.median(np.diff(design.times))
    since = design.times[:, None] - design.onsets
    weights = np.array([np.maximum(1 - np.abs(since - lag) / step, 0).sum(axis=1) for lag in LAGS])
    return weights / np.maximum(weights.sum(axis=1, keepdims=True), 1e-9)


def choose_shift(sums: Iterable[Floats], counts: Iterable[int]) -> Shift:
    """Decide from the summed ``evidence`` of the odd runs and of the even runs."""
    halves = [(total, count) for total, count in zip(sums, counts) if count]
    runs = sum(count for _, count in halves)
    signed, locked = np.split(np.sum([total for total, _ in halves], axis=0), [len(SHIFTS)])
    pooled = np.abs(signed) / np.sqrt(runs)
    peak = pooled.max(axis=0)
    top = np.argsort(peak, kind="stable")[-max(1, len(peak) // 10) :]
    best = SHIFTS[pooled[:, top].argmax(axis=0)]
    candidate = float(np.quantile(best, 0.5, method="nearest"))
    at = int(np.flatnonzero(candidate == SHIFTS)[0])

    def gain(z: Floats) -> float:
        return float(np.median(z[at, top] ** 2 - z[_ZERO, top] ** 2))

    if np.median(peak[top]) <= 4:
        doubt = "the mean response is too weak to time"
    elif (np.abs(best - candidate) <= 2).mean() < 0.6:
        doubt = "voxels disagree about the timing"
    elif gain(pooled) <= 4:
        doubt = "no shift fits clearly better"
    elif min(gain(total) for total, _ in halves) <= 0:
        doubt = "odd and even runs disagree about the timing"
    else:
        doubt = ""
    curve = np.median(pooled[:, top], axis=1).astype(float).round(3).tolist()
    signs = np.sign(signed[pooled[:, top].argmax(axis=0), top])
    response = ((locked[:, top] * signs).mean(axis=1, dtype=float) / runs).round(4).tolist()
    reason = doubt or "that fits the mean response best"
    return Shift(0.0 if doubt else candidate, reason, curve, response)
