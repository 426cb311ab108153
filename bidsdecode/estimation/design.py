"""What an estimator is given: a run's design, and its series."""

from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np
from scipy.sparse import csc_array, csr_array

from bidsdecode.data.arrays import Flags, Floats, Ints
from bidsdecode.estimation.hrf import HRF, LENGTH, responses, sparse_responses

#: A response of which less than this share is observed gives an estimate that is mostly noise.
_LEAST_OBSERVED = 0.03
#: Seconds after the end of an event from which the signal counts as baseline.
_RECOVERY = 12.0
#: Regressors that correlate more than this, as those of events 0.4 s apart do, are one response.
_SAME_RESPONSE = 0.98


@dataclass(frozen=True, eq=False)
class Design:
    """A run's timing and nuisance terms, from which an estimator works. It holds no label.

    times: (volumes,), seconds. onsets, durations: (events,), seconds; onsets include the HRF shift.
    pattern: (events,), the pattern to which each event belongs, numbered from 0.
    confounds: (volumes, regressors). censored: (volumes,), those that are left out.
    high_pass: Hz; slower changes count as drift. fixation: (events,), the rows that stand for rest.
    reach: how many events on each side of a trial must not leak into its pattern.
    kinds: (events,), 0 for a trial and from 1 for the rows that accompany trials, such as cues.
    """

    times: Floats
    onsets: Floats
    durations: Floats
    pattern: Ints
    confounds: Floats
    censored: Flags
    high_pass: float
    fixation: Flags | None = None
    reach: int = 0
    kinds: Ints | None = None

    @cached_property
    def kind(self) -> Ints:
        """(events,), the ``kinds``, or all 0 if none were given."""
        return np.zeros(len(self.onsets), np.intp) if self.kinds is None else self.kinds

    @cached_property
    def active(self) -> Flags:
        """(events,), those that do not stand for rest."""
        return np.ones(len(self.onsets), bool) if self.fixation is None else ~self.fixation

    @cached_property
    def rest(self) -> Flags:
        """(volumes,), those in which no response is under way; all when too few are."""
        onsets = self.onsets[self.active]
        ends = onsets + np.nan_to_num(self.durations[self.active]) + _RECOVERY
        begun = np.searchsorted(np.sort(onsets), self.times)
        busy = begun > np.searchsorted(np.sort(ends), self.times, side="right")
        quiet = ~busy & ~self.censored
        return quiet if quiet.sum() >= 3 else ~self.censored

    @cached_property
    def membership(self) -> Floats:
        """(patterns, events), 1 where the event belongs to the pattern."""
        return self._members.toarray()

    @cached_property
    def _members(self) -> csr_array:
        events = np.flatnonzero(self.pattern >= 0)
        shape = self.pattern.max() + 1, len(self.pattern)
        return csr_array((np.ones(len(events)), (self.pattern[events], events)), shape=shape)

    @cached_property
    def active_counts(self) -> Floats:
        """(patterns,), how many of each one's events do not stand for rest."""
        return self._members @ self.active

    @cached_property
    def sparse_regressors(self) -> csr_array:
        """``regressors``, without the zeros that make up most of a long run."""
        return csr_array(self.convolved(HRF.canonical()) @ self._members.T)

    def convolved(self, hrf: HRF) -> csc_array:
        """(volumes, events), sparse: each event's response with this HRF."""
        return sparse_responses(self.times, self.onsets, self.durations, hrf)

    def regressors_for(self, hrf: HRF) -> Floats:
        """(volumes, patterns): the ``regressors`` with another HRF."""
        return (self.convolved(hrf) @ self._members.T).toarray()

    @cached_property
    def regressors(self) -> Floats:
        """(volumes, patterns), the events convolved with the Glover HRF."""
        return self.sparse_regressors.toarray()

    @cached_property
    def affordable_regressors(self) -> Floats:
        """The cleaned regressors; or their sum, if they leave under a third of the freedom."""
        if 3 * len(self.active_counts) > 2 * self.degrees_of_freedom:
            return self.clean(self.sparse_regressors @ (self.active_counts > 0)[:, None])
        return self.cleaned_regressors

    @cached_property
    def cleaned_regressors(self) -> Floats:
        """(volumes, patterns), the same as ``clean(regressors)``."""
        kept = self.sparse_regressors.multiply(~self.censored[:, None]).tocoo()
        cleaned = self.nuisance @ -(kept.T @ self.nuisance).T
        cleaned[kept.row, kept.col] += kept.data
        return cleaned

    @cached_property
    def distinct(self) -> Flags:
        """(patterns, patterns), whether two responses differ enough to be told apart."""
        products = (self.sparse_regressors.T @ self.sparse_regressors).tocoo()
        lengths = np.maximum(np.sqrt(products.diagonal()), 1e-12)
        same = products.data >= _SAME_RESPONSE * lengths[products.row] * lengths[products.col]
        distinct = ~np.eye(len(lengths), dtype=bool)
        distinct[products.row[same], products.col[same]] = False
        return distinct

    @cached_property
    def neighbours(self) -> Flags:
        """(patterns, patterns), the others within ``reach`` of each, which must not leak into it.

        Rest does not count, and events that begin together count as one.
        """
        place = np.searchsorted(np.unique(self.onsets[self.active]), self.onsets)
        near = (np.abs(place[:, None] - place) <= self.reach) & self.active & (self.reach > 0)
        # A condition's trials are spread over the run, so it and everything else are neighbours.
        condition = (self.active_counts > 1) & (self.reach > 0)
        linked = (self._members @ csr_array(near) @ self._members.T > 0).toarray()
        return (linked | condition | np.outer(condition, self.active_counts > 0)) & self.distinct

    @cached_property
    def nuisance(self) -> Floats:
        """(volumes, terms): an orthonormal basis of drift and confounds, 0 where censored."""
        terms = np.column_stack([drift(self.times, self.high_pass), self.confounds])
        kept = terms[~self.censored]
        centred = terms - kept.mean(axis=0) if len(kept) else terms
        # A constant column leaves rounding error behind, which must not become a regressor.
        varies = np.ptp(kept, axis=0) > 0 if len(kept) else np.zeros(terms.shape[1], bool)
        terms = np.column_stack([np.ones(len(terms)), centred[:, varies]])
        return orthonormal(terms * ~self.censored[:, None])

    def clean(self, columns: Floats) -> Floats:
        """``columns``, (volumes, k), less what the nuisance terms explain; 0 where censored."""
        columns = columns * ~self.censored[:, None]
        return columns - self.nuisance @ (self.nuisance.T @ columns)

    @property
    def degrees_of_freedom(self) -> int:
        """Volumes that are left after censoring and the nuisance terms."""
        return int((~self.censored).sum()) - self.nuisance.shape[1]

    @cached_property
    def observed(self) -> Flags:
        """(patterns,), whether enough of the response survives the run's end and the nuisance."""
        step = float(np.median(np.diff(self.times)))
        span = min(LENGTH + np.nan_to_num(self.durations).max(), self.times[-1] + LENGTH)
        whole = (responses(np.arange(0, span, 0.5)[:, None], self.durations) ** 2).sum(axis=0)
        kept = self.sparse_regressors.multiply(~self.censored[:, None])
        left = kept.power(2).sum(axis=0) - ((kept.T @ self.nuisance) ** 2).sum(axis=1)
        least, (patterns, events) = np.full(len(left), np.inf), self._members.nonzero()
        np.minimum.at(least, patterns, whole[events] * 0.5 / step)
        return left > _LEAST_OBSERVED * least


@dataclass(frozen=True, eq=False)
class Series:
    """One run's time series, in the units of its image.

    values: (volumes, features), float32, less each feature's mean; 0 where censored.
    mean: (features,), over the volumes that are not censored.
    """

    values: Floats
    mean: Floats

    @classmethod
    def of(cls, values: Floats, censored: Flags) -> Self:
        """Centre ``values`` in place, which keeps float32 products accurate.

        values: (volumes, features). censored: (volumes,), those to set to 0.
        """
        values[censored] = 0
        mean = (values.sum(axis=0, dtype=float) / (~censored).sum()).astype(values.dtype)
        values -= mean
        values[censored] = 0
        return cls(values, mean)

    def take(self, features: Ints) -> "Series":
        """The series of some features."""
        return Series(self.values.take(features, axis=1), self.mean[features])

    def apply(self, operator: Floats) -> Floats:
        """``operator`` (rows, volumes) times the original series."""
        product = operator.astype(self.values.dtype) @ self.values
        gain = operator.sum(axis=1)
        if np.abs(gain).max() > 1e-8 * np.abs(operator).max():
            product += np.outer(gain, self.mean).astype(product.dtype)
        return product

    def residual_sd(self, basis: Floats, volumes: int) -> Floats:
        """Each feature's SD once the orthonormal ``basis`` is removed from that many volumes."""
        basis = basis.astype(self.values.dtype)
        squares = np.empty(self.values.shape[1])
        for start in range(0, len(squares), 2048):
            block = self.values[:, start : start + 2048]
            residual = block - basis @ (basis.T @ block)
            squares[start : start + 2048] = np.einsum("ij,ij->j", residual, residual)
        return np.sqrt(squares / max(volumes - basis.shape[1], 1))


def drift(times: Floats, high_pass: float) -> Floats:
    """Cosines slower than ``high_pass`` Hz, or a linear trend when there are none."""
    step = (times[-1] - times[0]) / (len(times) - 1)
    phase = (times - times[0] + step / 2) / (len(times) * step)
    count = min(len(times) - 1, int(2 * len(times) * step * high_pass))
    return np.cos(np.pi * np.outer(phase, np.arange(1, count + 1))) if count else phase[:, None]


def orthonormal(columns: Floats) -> Floats:
    """An orthonormal basis of the span of ``columns``, whatever their scales."""
    norms = np.linalg.norm(columns, axis=0)
    basis, strengths, _ = np.linalg.svd(
        columns[:, norms > 0] / norms[norms > 0], full_matrices=False
    )
    return basis[:, strengths > 1e-7 * strengths.max(initial=0)]
