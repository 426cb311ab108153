"""Prewhitening: removes the correlation between successive volumes' noise, as an AR(1) process."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from bidsdecode.data.arrays import Floats
from bidsdecode.estimation.design import Design, orthonormal

_HIGHEST = 0.9


@dataclass(frozen=True, eq=False)
class Whitening:
    """A run's model, after each volume has lost ``rho`` times the one before it.

    A volume that follows a censored one starts afresh.
    """

    design: Design
    rho: float

    @cached_property
    def _weights(self) -> tuple[Floats, Floats]:
        """(volumes, 1) each: the weight of a volume itself, and of the one before it."""
        kept = ~self.design.censored
        follows = np.concatenate([[False], kept[1:] & kept[:-1]])
        own = np.where(follows, 1, kept * np.sqrt(1 - self.rho**2))
        return own[:, None], -self.rho * follows[:, None]

    @cached_property
    def nuisance(self) -> Floats:
        """(volumes, terms), an orthonormal basis of the whitened drift and confounds."""
        return orthonormal(self._whitened(self.design.nuisance))

    def _whitened(self, columns: Floats) -> Floats:
        own, before = (weights.astype(columns.dtype) for weights in self._weights)
        whitened = columns * own
        whitened[1:] += before[1:] * columns[:-1]
        return whitened

    def clean(self, columns: Floats) -> Floats:
        """``columns``, (volumes, k), whitened, and without what drift and confounds explain."""
        whitened, nuisance = self._whitened(columns), self.nuisance.astype(columns.dtype)
        whitened -= nuisance @ (nuisance.T @ whitened)
        return whitened

    def on_series(self, operator: Floats) -> Floats:
        """``operator``, (rows, volumes) for the cleaned series, for the series as it is."""
        own, before = self._weights
        original = operator * own.T
        original[:, :-1] += operator[:, 1:] * before[1:].T
        return original


def autocorrelation(design: Design, values: Floats) -> float:
    """The median feature's correlation between successive volumes, beside the mean response.

    values: (volumes, features). Fitting a model makes even white noise anticorrelated, and that
    is allowed for.
    design: of the same run.
    """
    mean_response = design.clean(design.sparse_regressors @ (design.active_counts > 0)[:, None])
    basis = np.column_stack([design.nuisance, orthonormal(mean_response)])
    each = []
    for start in range(0, values.shape[1], 2048):
        block = values[:, start : start + 2048] * ~design.censored[:, None]
        block -= basis.astype(block.dtype) @ (basis.T.astype(block.dtype) @ block)
        energy = np.einsum("ij,ij->j", block, block)
        each.append(np.einsum("ij,ij->j", block[1:], block[:-1])[energy > 0] / energy[energy > 0])
    found = np.concatenate(each)
    bias = -(basis[1:] * basis[:-1]).sum() / max(design.degrees_of_freedom - 1, 1)
    return float(np.clip(np.median(found) - bias, 0, _HIGHEST)) if len(found) else 0.0
