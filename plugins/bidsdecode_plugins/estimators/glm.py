"""Least-squares estimates of each trial's response (Mumford et al. 2012)."""

from dataclasses import dataclass

import numpy as np
from scipy.linalg import lapack, lstsq, solve_triangular

from bidsdecode import Adaptation, DataError, Design, Floats, Series, Whitening
from bidsdecode_plugins.estimators.prewhitening import Autocorrelations


@dataclass(frozen=True)
class _GLM:
    """standardize: divide each voxel's estimates by its residual SD in that run.

    prewhiten: allow for the correlation between successive volumes, as an AR(1) process.
    """

    standardize: bool = True
    prewhiten: bool = False
    uses_hrf = True

    def _solve(self, regressors: Floats, design: Design) -> Floats:
        """(patterns, volumes), from the cleaned regressors, (volumes, patterns)."""
        raise NotImplementedError

    def operator(self, design: Design) -> Floats:
        return self._solve(design.cleaned_regressors, design)

    @property
    def adapts(self) -> bool:
        return self.prewhiten

    def survey(self, design: Design, series: Series) -> Autocorrelations:
        return Autocorrelations.of(design, series)

    def adapt(self, survey: Autocorrelations) -> Adaptation:
        survey.record()
        return Adaptation([_Prewhitened(self, survey)])

    def scale(self, design: Design, series: Series) -> Floats:
        """The residual SD of the model with a regressor for each pattern; or, where that leaves
        under a third of the degrees of freedom, with one regressor for all."""
        if not self.standardize:
            return np.ones_like(series.mean)
        basis = np.column_stack([design.nuisance, _span(design.affordable_regressors)])
        return series.residual_sd(basis, int((~design.censored).sum()))


@dataclass(frozen=True)
class _Prewhitened:
    """The same model by generalised least squares."""

    model: _GLM
    noise: Autocorrelations

    def operator(self, design: Design) -> Floats:
        whitening = Whitening(design, self.noise.for_run(design))
        return whitening.on_series(self.model._solve(whitening.clean(design.regressors), design))

    def scale(self, design: Design, series: Series) -> Floats:
        return self.model.scale(design, series)


def _span(columns: Floats) -> Floats:
    """An orthonormal basis, by a pivoted Cholesky factor, which is far quicker than an SVD."""
    products = columns.T @ columns
    factor, order, rank, _ = lapack.dpstrf(products, tol=1e-11 * products.max(initial=0))
    chosen = columns[:, order[:rank] - 1]
    return solve_triangular(factor[:rank, :rank], chosen.T, trans="T", overwrite_b=True).T


@dataclass(frozen=True)
class LSS(_GLM):
    """Least squares separate: each trial against all the other events as one regressor.

    separate: neighbouring events get regressors of their own, where they predict the target.
    standardize: divide each voxel's estimates by its residual SD in that run.
    prewhiten: allow for the correlation between successive volumes, as an AR(1) process.
    """

    separate: bool = True

    def _solve(self, regressors: Floats, design: Design) -> Floats:
        return separate_operator(regressors, design, self.separate and design.reach > 0)


def separate_operator(own: Floats, design: Design, apart: bool) -> Floats:
    """(patterns, volumes), from the cleaned regressors ``own``, (volumes, patterns).

    apart: each trial's ``neighbours`` get regressors of their own.
    """
    # Rest is the baseline. Among the others, it would make their regressor flat.
    active = own * (design.active_counts > 0)
    others = active.sum(axis=1, keepdims=True) - active
    energy = (others**2).sum(axis=0)
    alone = energy <= 1e-12 * (own**2).sum(axis=0)
    unique = own - others * (own * others).sum(axis=0) / np.where(alone, np.inf, energy)
    if apart:
        unique = _apart_from_neighbours(unique, own, design)
    strength = (unique**2).sum(axis=0)
    estimable = design.observed & (strength > 1e-8 * (own**2).sum(axis=0))
    return (unique / np.where(estimable, strength, np.nan)).T


def _apart_from_neighbours(plain: Floats, own: Floats, design: Design) -> Floats:
    """The part of each regressor that neither its neighbours nor the sum of the others explain.

    plain: the part that the sum alone leaves. It and ``own`` are (volumes, patterns).
    """
    active, unique = design.active_counts > 0, plain.copy()
    everything = design.neighbours[active].sum() == active.sum() * (active.sum() - 1)
    if everything and np.linalg.matrix_rank(own[:, active]) == active.sum():
        # All patterns have the same model, which is that of LSA, so one inverse serves.
        inverse = np.linalg.pinv(own[:, active]).T
        unique[:, active] = inverse / (inverse**2).sum(axis=0)
    else:
        # A simultaneous event is left out, so that it stays part of this one's response.
        far = own @ (active & design.distinct & ~design.neighbours).T
        for pattern, near in enumerate(design.neighbours):
            rivals = np.column_stack([own[:, near], far[:, pattern]])
            fit = lstsq(rivals, own[:, pattern], cond=1e-7, lapack_driver="gelsy")[0]
            unique[:, pattern] = own[:, pattern] - rivals @ fit
    # Where the run's end or censoring leaves next to nothing, the estimate would be wild.
    return np.where((unique**2).sum(axis=0) > 0.005 * (plain**2).sum(axis=0), unique, plain)


class LSA(_GLM):
    """Least squares all: one model with a regressor for each pattern.

    standardize: divide each voxel's estimates by its residual SD in that run.
    prewhiten: allow for the correlation between successive volumes, as an AR(1) process.
    """

    def _solve(self, regressors: Floats, design: Design) -> Floats:
        operator = np.linalg.pinv(regressors, rtol=1e-9)
        tangled = design.observed & (np.einsum("ij,ji->i", operator, regressors) < 0.999)
        if 2 * tangled.sum() > design.observed.sum():
            raise DataError(
                f"lsa cannot tell {tangled.sum()} of {len(tangled)} events apart with "
                f"{design.degrees_of_freedom} degrees of freedom: they are too many, or "
                "simultaneous. Use --estimator lss or --per condition."
            )
        operator[tangled | ~design.observed] = np.nan
        return operator
