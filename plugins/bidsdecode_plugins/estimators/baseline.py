"""Removes drift and confounds from sampled volumes, without moving responses in time.

A plain filter takes part of each response for drift, and so subtracts a copy of it from the volumes
before and after. Here the nuisance terms are fitted anew for each event, without the volumes in
which its own response can lie, and jointly with a model of every other event's. No label is used.
"""

from dataclasses import dataclass, replace
from functools import lru_cache

import numpy as np

from bidsdecode import Design, Floats, Ints

#: Seconds after an event's end within which its own response may take any shape.
_RESPONSE = 24.0
#: Another event's response is the canonical one, plus any smooth departure from it that lasts until
#: some seconds after its end. Both are random effects, with these variances in units of the noise's.
_CANONICAL_VARIANCE, _DEPARTURE_VARIANCE = 3.0, 3.0
_DEPARTURE_LASTS, _DEPARTURE_SMOOTHNESS = 16.0, 4.0
#: A shape of drift that keeps less than this share of its evidence once an event's volumes are
#: left out is removed only in part, as extrapolating it would multiply the noise.
_LEAST_EVIDENCE = 0.01
_SMALLEST_PEAK = 0.02


def without_nuisance(design: Design, samples: Floats, reach: float = 0.0) -> Floats:
    """(events, volumes): weights that sample the series less its drift and confounds.

    samples: (events, volumes), each event's weights of the raw volumes; 0 where censored.
    reach: seconds after onset for which an event's response may last, if beyond the usual.
    """
    kept = ~design.censored
    # A regressor of a single volume explains it wholly, whatever else is fitted.
    unexplained = (design.nuisance[kept] ** 2).sum(axis=1) < 1 - 1e-9
    cleaned = np.zeros_like(samples)
    cleaned[:, kept] = _fit(design, reach).clean(samples[:, kept] * unexplained)
    return cleaned


@dataclass(frozen=True)
class _NuisanceFit:
    """Generalised least squares of the nuisance terms, once for each event.

    precision: (volumes, volumes), the inverse covariance of noise and responses together.
    terms: (volumes, terms), orthonormal under that precision.
    own: (events, most), the volumes that each event leaves out; any spare place repeats volume 0.
    absorbed: (events, terms, most), what those volumes take from each term; 0 in spare places.
    gain: (events, terms, terms), which makes up for the evidence that they take with them.
    level: (events, volumes), the mean of the volumes that each event does not leave out.
    """

    precision: Floats
    terms: Floats
    own: Ints
    absorbed: Floats
    gain: Floats
    level: Floats

    def clean(self, samples: Floats) -> Floats:
        loadings = np.einsum("ek,ekl->el", samples @ self.terms, self.gain)
        weights, events = loadings @ self.terms.T, np.arange(len(samples))[:, None]
        np.subtract.at(
            weights, (events, self.own), np.einsum("ek,eks->es", loadings, self.absorbed)
        )
        cleaned = samples - weights @ self.precision
        # The mean of the image dwarfs all else, so it must go exactly.
        return cleaned - cleaned.sum(axis=1, keepdims=True) * self.level


# All the delays of a time course share one fit for each run.
@lru_cache(maxsize=8)
def _fit(design: Design, reach: float) -> _NuisanceFit:
    kept = ~design.censored
    precision, terms = np.linalg.inv(_covariance(design)[np.ix_(kept, kept)]), design.nuisance[kept]
    terms = terms @ np.linalg.inv(np.linalg.cholesky(terms.T @ precision @ terms)).T

    since = design.times[kept] - design.onsets[:, None]
    lasts = np.maximum(np.nan_to_num(design.durations) + _RESPONSE, reach)
    inside = (since > 0) & (since < lasts[:, None])
    # An event that fills its run leaves nothing else to go by.
    inside[inside.all(axis=1)] = False
    places = np.arange(max(inside.sum(axis=1).max(), 1))
    used = places < inside.sum(axis=1, keepdims=True)
    own = (inside.argmax(axis=1)[:, None] + places) * used

    # Leaving volumes out is the same as giving each its own regressor: a Schur complement.
    both_used = used[:, :, None] & used[:, None, :]
    corner = np.where(both_used, precision[own[:, :, None], own[:, None, :]], np.eye(len(places)))
    shared = (precision @ terms)[own] * used[:, :, None]
    absorbed = np.linalg.solve(corner, shared).swapaxes(1, 2)
    evidence, shapes = np.linalg.eigh(np.eye(terms.shape[1]) - absorbed @ shared)
    gain = shapes / np.maximum(evidence, _LEAST_EVIDENCE)[:, None, :] @ shapes.swapaxes(1, 2)
    level = ~inside / (~inside).sum(axis=1, keepdims=True)
    return _NuisanceFit(precision, terms, own, absorbed, gain, level)


def _covariance(design: Design) -> Floats:
    """(volumes, volumes): white noise, and a response of unknown size and shape to each event."""
    apart = replace(design, pattern=np.arange(len(design.onsets)))
    responses = apart.regressors[:, design.active]
    # A response that the run barely catches stays small.
    responses = responses / np.maximum(responses.max(axis=0), _SMALLEST_PEAK)
    since = design.times[:, None] - design.onsets
    under_way = (since > 0) & (since < np.nan_to_num(design.durations) + _DEPARTURE_LASTS)
    departs = under_way[:, design.active].astype(float)
    smooth = np.exp(-0.5 * ((design.times[:, None] - design.times) / _DEPARTURE_SMOOTHNESS) ** 2)
    return (
        np.eye(len(design.times))
        + _CANONICAL_VARIANCE * responses @ responses.T
        + _DEPARTURE_VARIANCE * smooth * (departs @ departs.T)
    )
