"""The default estimator, which fits its model of noise and response to the participant."""

from dataclasses import dataclass

import numpy as np
from scipy.linalg import cho_factor, cho_solve

from bidsdecode import HRF, Adaptation, Design, Floats, Series, Whitening, record_choice
from bidsdecode_plugins.estimators.glm import LSS, separate_operator
from bidsdecode_plugins.estimators.hrf_library import (
    SHAPES,
    MeanResponse,
    candidates,
    nearest_candidate,
)
from bidsdecode_plugins.estimators.prewhitening import Autocorrelations

#: The ridge penalty, as a multiple of the mean precision of a trial's departure from the mean.
_PENALTY = 0.8
#: A lighter one for the residuals, which should keep little of the responses.
_PENALTY_FOR_RESIDUALS = 0.4
#: From this many trials² × volumes in a run, a model for each HRF would take too long.
_MOST_WORK = 2 * 10**9


@dataclass(frozen=True)
class _Survey:
    """What the runs so far show. response: None if none of them may choose HRFs."""

    autocorrelations: Autocorrelations
    response: MeanResponse | None
    is_large: bool

    def __add__(self, other: "_Survey") -> "_Survey":
        both = self.response and other.response and self.response + other.response
        response, is_large = (
            both or self.response or other.response,
            self.is_large or other.is_large,
        )
        return _Survey(self.autocorrelations + other.autocorrelations, response, is_large)


class Adaptive:
    """Prewhitening, each voxel's own HRF, and shrinkage where trials overlap or lost volumes.

    Where neighbouring events predict the target, the estimates are those of a prewhitened ``lss``
    with the canonical HRF, since any shrinkage or error in the HRF would let them leak.
    """

    uses_hrf = True
    separate = True
    adapts = True

    def operator(self, design: Design) -> Floats:
        """What can be said before any series is seen, for checks of the design."""
        return LSS().operator(design)

    def survey(self, design: Design, series: Series) -> _Survey:
        found = Autocorrelations.of(design, series)
        whitening = Whitening(design, found.for_run(design))
        response = None if design.reach else MeanResponse.of(whitening, series.values)
        work = len(design.active_counts) ** 2 * len(design.times)
        return _Survey(found, response, work > _MOST_WORK)

    def adapt(self, survey: _Survey) -> Adaptation:
        noise = survey.autocorrelations
        noise.record()
        if survey.response is None:
            record_choice("the model", "least squares with Glover's HRF, as neighbours could leak")
            return Adaptation([Shrunk(HRF.canonical(), noise)])
        posterior = survey.response.posterior()
        group = nearest_candidate(posterior)
        if survey.is_large:
            group[:] = nearest_candidate(posterior.mean(axis=1, keepdims=True))
        peak = SHAPES[:, 0] @ posterior
        record_choice(
            "the median voxel's time to the HRF's peak, in seconds,",
            round(float(np.median(peak)), 1),
        )
        return Adaptation([Shrunk(hrf, noise) for hrf in candidates()], group, peak)


@dataclass(frozen=True, eq=False)
class Shrunk:
    """Ridge regression of each trial's departure from the mean response, for one HRF."""

    hrf: HRF
    noise: Autocorrelations

    def _model(self, design: Design) -> tuple[Whitening, Floats]:
        """The whitening, and the cleaned regressors, (volumes, patterns)."""
        whitening = Whitening(design, self.noise.for_run(design))
        hrf = HRF.canonical() if design.reach else self.hrf
        return whitening, whitening.clean(design.regressors_for(hrf))

    def operator(self, design: Design) -> Floats:
        whitening, regressors = self._model(design)
        operator = separate_operator(regressors, design, design.reach > 0)
        # A whole condition's pattern is precise enough as it is.
        if not design.reach and design.active_counts.max() == 1:
            active = design.active_counts > 0
            shrunk = ridge_operator(regressors[:, active], _kinds(design), _PENALTY, rescale=True)
            operator[active] = np.where(design.observed[active, None], shrunk, np.nan)
        return whitening.on_series(operator)

    def residuals(self, design: Design, series: Series) -> Floats:
        whitening, regressors = self._model(design)
        regressors = regressors[:, design.active_counts > 0]
        operator = ridge_operator(regressors, _kinds(design), _PENALTY_FOR_RESIDUALS)
        mixing = operator @ regressors
        freedom = design.degrees_of_freedom - 2 * mixing.trace() + np.vdot(mixing, mixing.T)
        left = whitening.clean(series.values)
        left -= regressors.astype(left.dtype) @ (operator.astype(left.dtype) @ left)
        kept = left[~design.censored]
        kept *= np.sqrt(len(kept) / max(freedom, 1))
        return kept


def _kinds(design: Design) -> Floats:
    """(patterns that are not rest,), the kind of each one's first event."""
    first = np.unique(design.pattern, return_index=True)[1]
    return design.kind[first][design.active_counts > 0]


def ridge_operator(
    regressors: Floats, kinds: Floats, penalty: float, rescale: bool = False
) -> Floats:
    """(trials, volumes): least squares, with a penalty on each trial's departure from its kind's mean.

    regressors: (volumes, trials). kinds: (trials,). penalty: a multiple of the mean energy of those
    departures' regressors. rescale: undo the average shrinkage, so that trials that neither overlap
    nor lost volumes get their least-squares estimates.
    """
    if not len(kinds):
        return regressors.T
    same = kinds[:, None] == kinds
    centring = np.eye(len(kinds)) - same / same.sum(axis=1)
    gram = regressors.T @ regressors
    departures = max(centring.trace(), 1)
    matrix = gram + penalty * np.vdot(gram, centring) / departures * centring
    matrix[np.diag_indices_from(matrix)] += 1e-9 * gram.diagonal().mean() + 1e-300
    operator = cho_solve(cho_factor(matrix), regressors.T, check_finite=False)
    if rescale and centring.any():
        departure = centring @ operator
        gain = np.vdot(departure, regressors.T) / departures
        operator += departure * (1 / max(gain, 0.1) - 1)
    return operator
