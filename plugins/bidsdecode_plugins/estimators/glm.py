"""Least-squares estimates of each trial's response (Mumford et al. 2012)."""

from dataclasses import dataclass

import numpy as np
from scipy.linalg import orth

from bidsdecode import DataError, Design, Floats, Series


@dataclass(frozen=True)
class _GLM:
    """standardize: divide each voxel's estimates by its residual SD in that run."""

    standardize: bool = True
    uses_hrf = True

    def scale(self, design: Design, series: Series) -> Floats:
        """The residual SD of the model with a regressor for each pattern; or, where that leaves
        under a third of the degrees of freedom, with one regressor for all."""
        if not self.standardize:
            return np.ones_like(series.mean)
        regressors = design.clean(design.regressors)
        if 3 * regressors.shape[1] > 2 * design.degrees_of_freedom:
            regressors = regressors @ (design.membership @ design.active > 0)[:, None]
        basis = np.column_stack([design.nuisance, orth(regressors, rcond=1e-7)])
        return series.residual_sd(basis, int((~design.censored).sum()))


class LSS(_GLM):
    """Least squares separate."""

    def operator(self, design: Design) -> Floats:
        own = design.clean(design.regressors)
        # Rest is the baseline. Among the others, it would make their regressor flat.
        active = own * (design.membership @ design.active > 0)
        others = active.sum(axis=1, keepdims=True) - active
        energy = (others**2).sum(axis=0)
        alone = energy <= 1e-12 * (own**2).sum(axis=0)
        unique = own - others * (own * others).sum(axis=0) / np.where(alone, np.inf, energy)
        strength = (unique**2).sum(axis=0)
        estimable = design.observed & (strength > 1e-8 * (own**2).sum(axis=0))
        return (unique / np.where(estimable, strength, np.nan)).T


class LSA(_GLM):
    """Least squares all."""

    def operator(self, design: Design) -> Floats:
        regressors = design.clean(design.regressors)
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
