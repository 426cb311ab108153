"""Chooses each voxel's HRF from the mean response to all trials, which needs no label."""

from dataclasses import dataclass
from functools import cache
from itertools import product

import numpy as np
from scipy.special import softmax

from bidsdecode import HRF, Floats, Ints, Whitening

#: The shapes that are tried: seconds to the peak, and the size of the undershoot.
SHAPES = np.array(list(product((3.2, 3.8, 4.4, 5.1, 6.0, 7.0, 8.0), (0.0, 0.18, 0.48))))
#: The prior on the peak: its mean and SD, in seconds.
_USUAL_PEAK, _PEAK_SD = 5.1, 1.5
#: Noise is not quite white, nor is a voxel's response the same in all runs.
_TRUST = 0.5
#: The share that this prior keeps while it is adapted to the participant, and the rounds of that.
_USUAL_SHARE, _ROUNDS = 0.05, 20


@cache
def library() -> list[HRF]:
    """The HRF of each of ``SHAPES``."""
    return [HRF.of_two_gammas(peak, undershoot) for peak, undershoot in SHAPES]


@cache
def candidates() -> list[HRF]:
    """The HRFs that voxels are given: sharp ones, and broad ones for an uncertain peak."""
    peaks = 3.3, 3.9, 4.5, 5.1, 5.9, 6.8, 7.8
    sharp = [HRF.of_two_gammas(*shape) for shape in product(peaks, (0.08, 0.48))]
    around = (softmax(-0.5 * ((SHAPES[:, 0] - peak) / 1.1) ** 2) for peak in (4.2, 5.2, 6.4))
    return sharp + [HRF.mixture(library(), weights) for weights in around]


@dataclass(frozen=True)
class MeanResponse:
    """Sums from which the fit of one regressor for each kind of event follows. Those of runs add up.

    products: (shapes, kinds, features), with the standardised series. gram: (shapes, kinds, kinds).
    """

    products: Floats
    gram: Floats

    @classmethod
    def of(cls, whitening: Whitening, values: Floats) -> "MeanResponse":
        """values: (volumes, features), one run's series."""
        design = whitening.design
        # The trials, and the rows that accompany them, such as cues.
        kinds = np.column_stack([design.kind == 0, design.kind > 0]) & design.active[:, None]
        each = np.hstack([design.convolved(hrf) @ kinds for hrf in library()])
        regressors = whitening.clean(each).T
        products = np.empty((len(regressors), values.shape[1]), np.float32)
        for start in range(0, values.shape[1], 2048):
            block = whitening.clean(values[:, start : start + 2048])
            spread = np.sqrt(np.einsum("ij,ij->j", block, block) / design.degrees_of_freedom)
            products[:, start : start + 2048] = (
                regressors.astype(block.dtype) @ block / np.maximum(spread, 1e-30)
            )
        regressors = regressors.reshape(len(SHAPES), 2, -1)
        return cls(products.reshape(len(SHAPES), 2, -1), regressors @ regressors.swapaxes(1, 2))

    def __add__(self, other: "MeanResponse") -> "MeanResponse":
        return MeanResponse(self.products + other.products, self.gram + other.gram)

    def posterior(self) -> Floats:
        """(shapes, features), how likely each of ``SHAPES`` is for each feature."""
        sizes = (
            np.linalg.pinv(self.gram, hermitian=True, rtol=1e-8).astype(np.float32) @ self.products
        )
        explained = np.einsum("skf,skf->sf", sizes, self.products)
        likelihood = softmax(_TRUST * explained / 2, axis=0)
        usual = softmax(-0.5 * ((SHAPES[:, 0] - _USUAL_PEAK) / _PEAK_SD) ** 2).astype(np.float32)
        # The prior moves towards the shapes that this brain's voxels have (expectation maximisation).
        prior = usual
        for _ in range(_ROUNDS):
            counts = prior * (likelihood @ (1 / (prior @ likelihood)))
            prior = (1 - _USUAL_SHARE) * counts / counts.sum() + _USUAL_SHARE * usual
        posterior = likelihood * prior[:, None]
        return posterior / posterior.sum(axis=0)


def nearest_candidate(posterior: Floats) -> Ints:
    """(features,), the one of ``candidates`` that is expected to be most like the true HRF."""
    shapes, choices = (np.array([hrf.shape() for hrf in own]) for own in (library(), candidates()))
    return np.asarray((choices @ shapes.T @ posterior).argmax(axis=0))
