"""``--hrf-shift auto``: finds a common error in the events' timing, without using any label."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field, replace

import numpy as np

from bidsdecode.data.arrays import Flags, Floats, Ints
from bidsdecode.estimation.design import Design, Series, orthonormal
from bidsdecode.estimation.hrf import sparse_responses
from bidsdecode.estimation.targets import attached_trials
from bidsdecode.inputs.bids.timing import fills_the_run

SHIFTS = np.arange(-10, 10.01, 0.5)
#: Seconds from onset at which the mean response is described.
LAGS = np.arange(-10, 25.0)
_ZERO = int(np.flatnonzero(SHIFTS == 0)[0])
#: Beyond this, a shift is more than people's haemodynamics differ.
SUSPICIOUS = 2.5
#: Seconds at the start of a run in which the signal may still settle, which mimics an early response.
_SETTLING = 12.0
#: Seconds within which voxels agree on a timing, and the |z| from which they have one.
_NEAR, _RESPONSIVE = 2.0, 3.5
#: Kinds of event that are told apart: the trials, and the first and the further rows after each.
_KINDS = 3
#: The ``variety`` from which trials' patterns differ.
_VARIED = 1.1
#: The share of the best z² from which another peak may be the true one.
_ALIAS = 0.6

#: Gives the ``variety`` of each set of voxels at its shift, from the series.
Variety = Callable[[list[tuple[Ints, float]]], list[float]]


@dataclass(frozen=True)
class Shift:
    """seconds: negative is earlier. curve: the median |z| of the best voxels at each shift."""

    seconds: float
    reason: str
    curve: list[float]
    #: Their mean signal at each of ``LAGS``, with deactivations flipped.
    response: list[float] = field(default_factory=list)


def event_kinds(designs: Sequence[Design], decoded: Flags) -> Sequence[Ints | None]:
    """For each run, (events,): 0 for a trial, and from 1 for the rows that accompany trials.

    All are None if there are no such rows. decoded: (events,), over all the runs.
    """
    sizes = [len(design.onsets) for design in designs]
    runs = np.repeat(np.arange(len(designs)), sizes)
    before, after = attached_trials(np.concatenate([d.onsets for d in designs]), runs, decoded)
    attached = ((before >= 0) | (after >= 0)) & np.concatenate([d.active for d in designs])
    if not attached.any():
        return [None] * len(designs)
    kinds = attached.astype(np.intp)
    kinds[1:] += attached[1:] & attached[:-1]
    return np.split(kinds, np.cumsum(sizes)[:-1])


def evidence(design: Design, series: Series, kinds: Ints | None = None) -> Floats:
    """(lags + kinds × shifts, features): the mean signal round the trials' onsets; then, after
    prewhitening, the z of one regressor of all trials at each shift, and of what each further
    kind of event adds to those before it."""
    kind_count = 1 if kinds is None else _KINDS
    z = np.zeros((len(LAGS) + kind_count * len(SHIFTS), series.values.shape[1]), np.float32)
    kinds = np.zeros(len(design.onsets), np.intp) if kinds is None else kinds
    of_kind = (kinds[:, None] == np.arange(kind_count)) & design.active[:, None]
    onsets, durations = design.onsets[of_kind[:, 0]], design.durations[of_kind[:, 0]]
    if not len(onsets) or fills_the_run(onsets, durations):
        # One regressor of all trials would be flat, and could be timed by its ripples alone.
        return z
    shifted = [
        sparse_responses(design.times - shift, design.onsets, design.durations) @ of_kind
        for shift in SHIFTS
    ]
    settling = design.times < design.times[0] + _SETTLING
    design = replace(
        design, onsets=onsets, durations=durations, censored=design.censored | settling
    )
    kept = ~design.censored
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
    earlier: list[Floats] = []
    for regressors in map(whiten, np.transpose(shifted)):
        regressors -= nuisance @ (nuisance.T @ regressors)
        for other in earlier:
            regressors -= other * (other * regressors).sum(axis=0)
        earlier.append(regressors / np.maximum(np.linalg.norm(regressors, axis=0), 1e-6))
    basis, tests = nuisance.astype(np.float32), np.hstack(earlier).T.astype(np.float32)
    freedom = max(design.degrees_of_freedom - 1, 1)
    locked = design.clean(_locking(design).T).T.astype(np.float32)
    for start in range(0, z.shape[1], 2048):
        block = whiten(series.values[:, start : start + 2048])
        block -= basis @ (basis.T @ block)
        length = np.maximum(np.sqrt(np.einsum("ij,ij->j", block, block)), 1e-30)
        r = (tests @ block / length).reshape(kind_count, len(SHIFTS), -1)
        mean = locked @ series.values[:, start : start + 2048] / length
        z[:, start : start + 2048] = np.vstack([mean, *_fisher(r)]) * freedom**0.5
    return z


def _fisher(r: Floats) -> Floats:
    """Fisher's z of the correlations (kinds, ...) with orthogonal regressors.

    The further kinds are scaled so that all squares add up to that of the multiple correlation's z.
    """
    first = np.arctanh(np.clip(r[:1], -0.9999, 0.9999))
    if len(r) == 1:
        return first
    further = (r[1:] ** 2).sum(axis=0)
    joint = np.arctanh(np.minimum(np.sqrt(r[0] ** 2 + further), 0.9999))
    stretch = np.sqrt(np.maximum(joint**2 - first**2, 0) / np.maximum(further, 1e-12))
    return np.concatenate([first, r[1:] * stretch])


def _locking(design: Design) -> Floats:
    """(lags, volumes): averages the volumes nearest to each lag after the onsets."""
    step = np.median(np.diff(design.times))
    onsets = np.sort(design.onsets)
    sums = np.r_[0, np.cumsum(onsets)]

    def elapsed(times: Floats) -> Floats:
        """The time since each earlier onset, summed."""
        count = np.searchsorted(onsets, times)
        return count * times - sums[count]

    # Its second difference is a triangle round each onset, one step wide on either side.
    at = design.times - LAGS[:, None]
    weights = ((elapsed(at + step) - 2 * elapsed(at) + elapsed(at - step)) / step).round(6)
    return weights / np.maximum(weights.sum(axis=1, keepdims=True), 1e-9)


@dataclass(frozen=True, eq=False)
class _Population:
    """Voxels whose response to the trials peaks together, at ``SHIFTS[at]``; strongest first."""

    at: int
    voxels: Ints

    @property
    def seconds(self) -> float:
        return float(SHIFTS[self.at])


def choose_shift(
    sums: Iterable[Floats], counts: Iterable[int], variety: Variety | None = None
) -> Shift:
    """Decide from the summed ``evidence`` of the odd runs and of the even runs."""
    halves = [(total, count) for total, count in zip(sums, counts) if count]
    runs = sum(count for _, count in halves)
    locked, signed = np.split(np.sum([total for total, _ in halves], axis=0), [len(LAGS)])
    by_kind = signed.reshape(-1, len(SHIFTS), signed.shape[1]) / np.float32(np.sqrt(runs))
    pooled = np.abs(by_kind[0])
    peak, best = pooled.max(axis=0), pooled.argmax(axis=0)
    top = np.argsort(peak, kind="stable")[-max(1, len(peak) // 10) :]
    found = _populations(best, peak)
    own = [one for one in found if not _follows_other_rows(one, found, by_kind)]
    agreeing = np.zeros(len(top), bool)
    for one in found:
        agreeing |= np.abs(SHIFTS[best[top]] - one.seconds) <= _NEAR
    chosen = _likeliest(own, variety)
    chosen = chosen and _nearest_alias(chosen, by_kind[0])
    shown = chosen.voxels if chosen else top

    def gain(z: Floats, population: _Population) -> float:
        return float(np.median(z[population.at, shown] ** 2 - z[_ZERO, shown] ** 2))

    if np.median(peak[top]) <= 4:
        doubt = "the mean response is too weak to time"
    elif agreeing.mean() < 0.6:
        doubt = "voxels disagree about the timing"
    elif chosen is None:
        doubt = "the response follows other rows of the events"
    elif gain(pooled, chosen) <= 4:
        doubt = "no shift fits clearly better"
    elif min(gain(total[len(LAGS) :], chosen) for total, _ in halves) <= 0:
        doubt = "odd and even runs disagree about the timing"
    else:
        doubt = ""
    curve = np.median(pooled[:, shown], axis=1).astype(float).round(3).tolist()
    signs = np.sign(signed[best[shown], shown])
    response = ((locked[:, shown] * signs).mean(axis=1, dtype=float) / runs).round(4).tolist()
    seconds = _refined(chosen, by_kind) if chosen and not doubt else 0.0
    return Shift(seconds, doubt or "that fits the mean response best", curve, response)


def _nearest_alias(population: _Population, z: Floats) -> _Population:
    """Evenly spaced trials fit about as well one trial earlier or later, which would give each the
    response of its neighbour. So of the peaks that fit nearly as well, the smallest shift wins.

    Halfway between trials they fit upside down. That peak counts too, unless it turns what are
    clearly activations into deactivations. z: (shifts, voxels).
    """
    own = z[:, population.voxels]
    fit, rising = np.median(own**2, axis=1), (own > 0).mean(axis=1)
    padded = np.pad(fit, 1)
    alias = (fit >= padded[:-2]) & (fit >= padded[2:]) & (fit >= _ALIAS * fit[population.at])
    alias &= np.abs(SHIFTS - population.seconds) > _NEAR
    if rising[population.at] >= 0.8:
        alias &= rising > 0.5
    alias[population.at] = True
    return replace(population, at=int(np.where(alias, np.abs(SHIFTS), np.inf).argmin()))


def _refined(population: _Population, by_kind: Floats) -> float:
    """Its shift; or a near one at which all rows fit clearly better, if it responds to several."""
    fit = np.median((by_kind[:, :, population.voxels] ** 2).sum(axis=0), axis=1)
    fit[np.abs(SHIFTS - population.seconds) > SUSPICIOUS] = 0
    if len(by_kind) > 1 and fit.max() > 1.05 * fit[population.at]:
        return float(SHIFTS[fit.argmax()])
    return population.seconds


def _populations(best: Ints, peak: Floats) -> list[_Population]:
    """The modes of the responsive voxels' best shifts, earliest first.

    Voxels are counted and not weighed, so that a strong response does not hide a weak one.
    best, peak: (voxels,), the place in ``SHIFTS`` and the size of each one's largest |z|.
    """
    responsive = np.argsort(-peak, kind="stable")[: (peak > _RESPONSIVE).sum()]
    counts = np.bincount(best[responsive], minlength=len(SHIFTS)).astype(float)
    density = np.exp(-0.5 * ((SHIFTS[:, None] - SHIFTS) / 0.6) ** 2) @ counts
    modes = np.array([at for at in range(len(SHIFTS)) if _stands_out(density, at)], np.intp)
    found = []
    for mode in modes:
        distance = np.abs(SHIFTS[best[responsive], None] - SHIFTS[modes])
        near = distance[:, modes == mode][:, 0] <= np.minimum(distance.min(axis=1), _NEAR)
        voxels = responsive[near]
        # Noise alone makes about 4 voxels in 1,000 responsive, at all shifts together.
        if len(voxels) >= max(min(3, len(peak) / 10), 0.05 * len(responsive), 0.004 * len(peak)):
            strong = voxels[: max(1, len(peak) // 10)]
            found.append(_Population(int(np.quantile(best[strong], 0.5, method="nearest")), voxels))
    return found


def _stands_out(density: Floats, at: int) -> bool:
    """Whether this is the highest point of a hill that clear dips part from any higher one."""
    hill = np.cumsum(density <= 0.6 * density[at])
    return bool(density[at] > 0 and np.where(hill == hill[at], density, 0).argmax() == at)


def _follows_other_rows(one: _Population, found: list[_Population], by_kind: Floats) -> bool:
    """Whether all the listed events explain these voxels, unshifted or at another's shift.

    by_kind: (kinds, shifts, voxels), z.
    """

    def share_explained(population: _Population, at: int) -> float:
        z = by_kind[:, :, population.voxels]
        by_chance = z[1:].any(axis=(1, 2)).sum()
        together = (z[:, max(at - 1, 0) : at + 2] ** 2).sum(axis=0).max(axis=0) - by_chance
        return float(np.median(together / z[0, population.at] ** 2))

    if len(by_kind) == 1 or one.at == _ZERO:
        return False
    if abs(one.seconds) > _NEAR / 2 and share_explained(one, _ZERO) >= 1:
        return True
    return any(
        share_explained(one, other.at) >= 0.9 > share_explained(other, one.at) for other in found
    )


def _likeliest(populations: list[_Population], variety: Variety | None) -> _Population | None:
    """The one that is on time, if any is; else the earliest large one, as a press comes later."""
    if not populations:
        return None
    nearest = min(populations, key=lambda one: abs(one.seconds))
    largest = max(len(one.voxels) for one in populations)
    earliest = next(one for one in populations if len(one.voxels) >= largest / 4)
    if abs(nearest.seconds) > _NEAR:
        return earliest
    if variety is None or earliest.at >= nearest.at:
        return nearest
    # Late onsets can put a press on time. The mean response cannot tell that from right onsets
    # after an unlisted cue, but only the response to the trials differs from one to the next.
    early, on_time = variety([(one.voxels[:100], one.seconds) for one in (earliest, nearest)])
    return earliest if early > max(_VARIED, 1.2 * on_time) and on_time < _VARIED else nearest
