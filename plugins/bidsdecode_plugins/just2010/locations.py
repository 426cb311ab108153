"""A factor's locations: spheres round its clusters of voxels, and the cuboids that are searched."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy.sparse import csr_array
from scipy.sparse.csgraph import connected_components

from bidsdecode import Floats, Geometry, Ints, UsageError, Volume, members


@dataclass(frozen=True)
class Location:
    """factor: its column among the model's profiles. centre, radius: in mm."""

    factor: int
    centre: tuple[float, ...]
    voxels: int
    radius: float


class Grid:
    """The voxels of a study, for finding clusters and cuboids many times over."""

    def __init__(self, geometry: Geometry | None) -> None:
        if not isinstance(geometry, Volume):
            raise UsageError("Factor locations need volumes. Choose a volume --space.")
        self.geometry, self.coordinates = geometry, geometry.coordinates
        self.inverse = np.linalg.inv(geometry.affine)
        self.sizes = np.linalg.norm(geometry.affine[:3, :3], axis=0)

    @cached_property
    def _features(self) -> Ints:
        features = np.full(self.geometry.shape, -1)
        features[tuple(self.geometry.voxels.T)] = np.arange(len(self.geometry))
        return features

    def clusters(self, features: Ints, factors: Ints) -> list[Location]:
        """Voxels of one factor that touch at a face, an edge or a corner; the largest first."""
        if not len(features):
            return []
        factors, features = np.divmod(
            np.unique(factors * len(self.geometry) + features), len(self.geometry)
        )
        touching = factors[:, None] == factors
        for axis in self.geometry.voxels[features].T.astype(np.int16):
            touching &= np.abs(axis[:, None] - axis) <= 1
        cluster = connected_components(csr_array(touching), directed=False)[1]
        points, sizes = self.coordinates[features], np.bincount(cluster)
        centres = np.column_stack([np.bincount(cluster, axis) / sizes for axis in points.T])
        radii = np.bincount(cluster, np.linalg.norm(points - centres[cluster], axis=1)) / sizes
        found = [
            Location(int(factors[rows[0]]), tuple(centre), len(rows), radius)
            for rows, centre, radius in zip(members(cluster), centres.tolist(), radii.tolist())
        ]
        return sorted(found, key=lambda one: (one.factor, -one.voxels))

    def cuboid(self, location: Location) -> Ints:
        """The features in the box that is one voxel larger than the sphere on every side."""
        centre = self.inverse[:3, :3] @ location.centre + self.inverse[:3, 3]
        reach = location.radius / self.sizes + 1 + 1e-6
        low, high = (
            np.maximum(np.ceil(edge), 0).astype(int) for edge in (centre - reach, centre + reach)
        )
        box = self._features[tuple(map(slice, low, high))]
        return box[box >= 0]

    def sphere(self, location: Location) -> Ints:
        """The features within the sphere, or else the nearest one."""
        distances: Floats = np.linalg.norm(self.coordinates - location.centre, axis=1)
        return np.flatnonzero(distances <= max(location.radius, distances.min()))
