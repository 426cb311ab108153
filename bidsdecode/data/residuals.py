"""What is left of the series once the responses are fitted: many samples of the patterns' noise."""

from collections.abc import Collection
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np

from bidsdecode.data.arrays import Floats, Ints, Texts

#: Beyond this many features, their covariance costs more time than it is worth.
MOST_FEATURES = 2000
_LEAST_SHRINKAGE, _MOST_SHRINKAGE = 0.1, 0.6


@dataclass(frozen=True, eq=False)
class Residuals:
    """The residual series of some runs, in units of the noise of one pattern.

    by_feature: (features, volumes), float16. run: (volumes,), the name of each one's run.
    left_out: the runs whose volumes must not be used.
    """

    by_feature: Floats
    run: Texts
    left_out: tuple[str, ...] = ()

    def take(self, features: Ints) -> Self:
        """Those of some features."""
        return replace(self, by_feature=self.by_feature[features])

    def only(self, runs: Collection[str]) -> Self | None:
        """Those of these runs; None if there are none."""
        others = set(self.run.tolist()) - set(runs) | set(self.left_out)
        return replace(self, left_out=tuple(others)) if set(self.run.tolist()) - others else None

    @property
    def are_affordable(self) -> bool:
        """Whether the features are few enough for their covariance to be worked out."""
        return len(self.by_feature) <= MOST_FEATURES

    def values(self) -> Floats:
        """(volumes, features), float32."""
        usable = ~np.isin(self.run, self.left_out)
        return self.by_feature.compress(usable, axis=1).astype(np.float32).T

    @cached_property
    def cholesky(self) -> Floats:
        """(features, features): the lower factor of their covariance, shrunk towards its diagonal.

        The shrinkage is features / (features + volumes), kept from 0.1 to 0.6.
        """
        values = self.values()
        volumes, features = values.shape
        shrinkage = np.clip(features / (features + volumes), _LEAST_SHRINKAGE, _MOST_SHRINKAGE)
        covariance = (values.T @ values).astype(float) / volumes
        variances = covariance.diagonal().copy()
        covariance *= 1 - shrinkage
        np.fill_diagonal(covariance, np.where(variances > 0, variances, 1))
        return np.linalg.cholesky(covariance)
