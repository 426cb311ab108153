"""Linear discriminant analysis with one pooled, shrunk covariance."""

from collections.abc import Iterator
from typing import Annotated, Literal

import numpy as np
from pydantic import Field

from bidsdecode import Floats, Ints, SetBatch
from bidsdecode_plugins.decoders.base import LinearDecoder, Solver, class_means, portions
from bidsdecode_plugins.decoders.basis import Basis, Gram, Scaled
from bidsdecode_plugins.decoders.discriminant import (
    LEAST_WITHIN,
    Discriminant,
    beyond_spheres,
    clear_share,
)
from bidsdecode_plugins.decoders.regression import RidgeRegression


class LDA(LinearDecoder):
    """Features are standardised, and their covariance within classes is shrunk towards a sphere.

    They are divided by their SD within classes when any of them clearly differs between classes.
    Otherwise that is nearly their total SD, which is used instead because permutations share it.

    shrinkage: from 0 to 1; "ledoit-wolf" (Ledoit and Wolf 2004); or "auto", which raises that to
        ``likeliest_shrinkage`` when there are many features.
    """

    fast_paths = ("batch", "batch_sets", "shared_folds")
    _uses_products = False

    def __init__(
        self,
        shrinkage: Literal["auto", "ledoit-wolf"] | Annotated[float, Field(ge=0, le=1)] = "auto",
    ) -> None:
        self.shrinkage = shrinkage

    def _bases(
        self, gram: Gram, train: Ints, test: Ints, labels: Ints, n_classes: int
    ) -> Iterator[tuple[Ints, Basis]]:
        scaled = Scaled.zscored(gram.X, train, test)
        Z, shared = scaled.train, np.ones(len(labels), bool)
        clear = clear_share(len(Z), n_classes, Z.shape[1])
        for part in portions(np.arange(len(labels)), n_classes * max(Z.shape)) if clear < 1 else ():
            means, counts = class_means(Z, labels[part], n_classes)
            shares = (counts[:, None] / len(Z) @ means**2)[:, 0]
            for row in np.flatnonzero(shares.max(axis=1) > clear):
                shared[part[row]] = False
                within = np.sqrt(np.maximum(1 - shares[row], LEAST_WITHIN))
                yield part[row : row + 1], scaled.divided(within).rotated()
        if shared.any():
            yield np.flatnonzero(shared), scaled.rotated()

    def _solver(self, A: Floats, n_classes: int, n_features: int) -> Solver:
        return Discriminant(A, n_classes, n_features, self.shrinkage)

    def regressor(self) -> RidgeRegression:
        """A shrunk discriminant is a ridge regression on class indicators."""
        return RidgeRegression()

    def batch_sets(self, batch: SetBatch) -> Floats | None:
        from bidsdecode_plugins.decoders.spheres.lda import sphere_scores

        if np.diff(batch.sets.indptr).max() >= beyond_spheres(self.shrinkage):
            return None
        return sphere_scores(batch, self.shrinkage)
