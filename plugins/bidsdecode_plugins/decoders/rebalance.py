"""Intercepts for unequal classes, for linear decoders whose optimism has no formula.

Weighing classes equally puts a boundary midway between their training means. Test trials lie closer
to the mean of all trials, by the share of the classes' separation that is noise. A shrunk
discriminant on the same patterns estimates that share, and the boundary moves by as much.
"""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from bidsdecode import Floats, Ints
from bidsdecode_plugins.decoders.base import Solver, class_means
from bidsdecode_plugins.decoders.discriminant import Discriminant


@dataclass
class Rebalancer:
    """Corrects the intercepts of models that were fitted to the patterns A, (trials, dimensions).

    sides: (outputs, classes), 1 and -1 for the two classes that each output tells apart. By
        default each output is one class against the rest.
    """

    A: Floats
    n_classes: int
    n_features: int
    sides: Floats | None = None

    def wrap(self, solve: Callable[[Ints], tuple[Floats, Floats]]) -> Solver:
        def corrected(labels: Ints, factors: Floats) -> tuple[Floats, Floats]:
            weights, intercepts = solve(labels)
            if len(rows := np.flatnonzero(factors)):
                fitted = weights[rows], intercepts[rows]
                intercepts[rows] += self.shifts(labels[rows], factors[rows], *fitted)
            return weights, intercepts

        return corrected

    def shifts(self, labels: Ints, factors: Floats, weights: Floats, intercepts: Floats) -> Floats:
        """(labelings, outputs): what to add to the intercepts, for labelings of unequal classes."""
        means, counts = class_means(self._discriminant.A, labels, self.n_classes)
        shifts = np.vecdot(weights, self._displacements(labels, factors, means, counts))
        if self.sides is None:
            # A penalty on the intercepts keeps the boundaries from lying midway to begin with.
            # Outputs at the midpoint may differ for good reasons, but not by the size of the class.
            midpoint = self.A.mean(axis=0) + means.mean(axis=1, keepdims=True)
            outputs = np.vecdot(weights, midpoint) + intercepts
            surplus = counts - counts.mean(axis=1, keepdims=True)
            shifts -= surplus * (np.vecdot(outputs, surplus) / np.vecdot(surplus, surplus))[:, None]
        return shifts

    @cached_property
    def _discriminant(self) -> Discriminant:
        return Discriminant(self.A - self.A.mean(axis=0), self.n_classes, self.n_features, "auto")

    def _displacements(
        self, labels: Ints, factors: Floats, means: Floats, counts: Floats
    ) -> Floats:
        """(labelings, outputs, dimensions): how far noise has moved each output's boundary."""
        directions, _, noise = self._discriminant.fit(labels, factors)
        involved = np.ones((self.n_classes,) * 2) if self.sides is None else np.abs(self.sides)
        by_classes = involved / involved.sum(axis=1, keepdims=True)
        by_trials = involved * counts[:, None]
        by_trials /= by_trials.sum(axis=2, keepdims=True)
        contrasts = np.eye(self.n_classes) - by_trials if self.sides is None else self.sides
        separation = np.vecdot(contrasts @ directions, contrasts @ means)
        from_noise = noise[:, None] * (contrasts**2 / counts[:, None]).sum(axis=2)
        share = np.minimum(from_noise / np.maximum(separation, 1e-300), 1)
        return share[..., None] * ((by_classes - by_trials) @ means)
