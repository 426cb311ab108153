"""Where features lie. Nothing outside this module and the image readers knows about voxels."""

from abc import ABC, abstractmethod
from dataclasses import dataclass, replace
from typing import Any, Self

import nibabel as nib
import numpy as np

from bidsdecode.arrays import Floats, Ints


@dataclass(frozen=True, eq=False)
class Geometry(ABC):
    """Some of the sites of a space: ``sites[j]`` is where feature j lies."""

    sites: Ints

    def __len__(self) -> int:
        return len(self.sites)

    def at(self, sites: Ints) -> Self:
        """Other sites of the same space."""
        return replace(self, sites=sites)

    def take(self, features: Ints) -> Self:
        """The geometry of some of the features."""
        return self.at(self.sites[features])

    @property
    @abstractmethod
    def coordinates(self) -> Floats:
        """(features, dimensions), in mm."""

    def neighbours(self, radius: float, centres: Ints) -> list[Ints]:
        """For each centre, the features within ``radius`` mm of it, itself included."""
        from scipy.spatial import KDTree

        points = self.coordinates
        # The margin keeps a feature at exactly the radius, whatever the rounding of the affine.
        found = KDTree(points).query_ball_point(points[centres], radius * (1 + 1e-6))
        return [np.array(features, dtype=np.intp) for features in found]

    def image(self, values: Floats, fill: float = 0.0) -> Any:
        """A nibabel image of ``values``, (features,) or (volumes, features), or None."""
        return None


@dataclass(frozen=True, eq=False)
class Points(Geometry):
    """Features at arbitrary positions, such as the columns of a plain array."""

    positions: Floats

    @property
    def coordinates(self) -> Floats:
        return self.positions[self.sites]


@dataclass(frozen=True, eq=False)
class Volume(Geometry):
    """Voxels of a grid. Sites count in Fortran order, as NIfTI files store them."""

    shape: tuple[int, ...]
    affine: Floats

    @classmethod
    def whole(cls, shape: tuple[int, ...], affine: Floats) -> Self:
        return cls(np.arange(np.prod(shape)), tuple(shape), affine)

    @property
    def coordinates(self) -> Floats:
        voxels = np.column_stack(np.unravel_index(self.sites, self.shape, order="F"))
        return nib.affines.apply_affine(self.affine, voxels)

    def image(self, values: Floats, fill: float = 0.0) -> Any:
        dtype = np.uint8 if values.dtype == bool else np.float32
        full = np.full((*values.shape[:-1], np.prod(self.shape)), fill, dtype)
        full[..., self.sites] = values
        image = nib.Nifti1Image(
            full.T.reshape(self.shape + values.shape[:-1], order="F"), self.affine
        )
        image.header.set_xyzt_units("mm", "sec")
        return image

    def sample(self, image: Any) -> Floats:
        """The value of a 3D image at each feature, by nearest neighbour; 0 outside the image."""
        data = np.asanyarray(image.dataobj).reshape((*image.shape, 1, 1)[:3])
        voxels = nib.affines.apply_affine(np.linalg.inv(image.affine), self.coordinates)
        voxels = np.floor(voxels + 0.5).astype(np.intp)
        inside = ((voxels >= 0) & (voxels < data.shape)).all(axis=1)
        values = np.zeros(len(self))
        values[inside] = data[tuple(voxels[inside].T)]
        return np.nan_to_num(values)
