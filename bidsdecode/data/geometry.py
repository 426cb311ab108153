"""Where features lie. Nothing but the geometries and the image readers knows about voxels."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, Self

import nibabel as nib
import numpy as np

from bidsdecode.data.arrays import Floats, Ints, Texts, spread

#: Keeps a feature at exactly the radius, whatever the rounding of its position.
_MARGIN = 1 + 1e-6


def as_sets(members: Ints, sizes: Any, n_features: int) -> Any:
    """A CSR array from each set's ``members`` in turn."""
    from scipy.sparse import csr_array

    starts = np.concatenate([[0], np.cumsum(sizes)])
    return csr_array((np.ones(len(members), bool), members, starts), (len(sizes), n_features))


@dataclass(frozen=True, eq=False)
class Geometry(ABC):
    """Where the features of patterns lie: some of the sites of a space, such as a grid or a mesh.

    sites: (features,), the number of the site at which each feature lies.
    lobes: (features,), each one's lobe and "" for none; None unless an atlas gives them.
    space: the name of the space, such as "T1w"; "" if it is unknown.
    """

    sites: Ints
    lobes: Texts | None = field(default=None, kw_only=True)
    space: str = field(default="", kw_only=True)

    def __len__(self) -> int:
        return len(self.sites)

    def at(self, sites: Ints) -> Self:
        """Other sites of the same space."""
        return replace(self, sites=sites, lobes=None)

    def take(self, features: Ints) -> Self:
        """The geometry of some of the features."""
        lobes = None if self.lobes is None else self.lobes[features]
        return replace(self, sites=self.sites[features], lobes=lobes)

    @property
    @abstractmethod
    def coordinates(self) -> Floats:
        """(features, dimensions), in mm."""

    @property
    def is_placed(self) -> bool:
        """Whether the features have known positions in three dimensions."""
        return self.coordinates.shape[1] == 3

    @property
    def size(self) -> int:
        """How many sites the whole space has."""
        return int(self.sites.max()) + 1

    def whole_space(self) -> Self:
        """The geometry of every site of this space."""
        return self.at(np.arange(self.size))

    def contrast(self, other: "Geometry") -> str:
        """How this space differs from ``other``, in words; "" when their sites correspond."""
        return "" if type(self) is type(other) else "volumes against surfaces"

    def neighbours(self, radius: float, centres: Ints) -> Any:
        """A sparse (centres, features) CSR array: the features within ``radius`` mm of each."""
        found = self._tree.query_ball_point(
            self._tree.data[centres], radius * _MARGIN, return_sorted=True
        )
        return as_sets(np.concatenate(found), [len(one) for one in found], len(self))

    def patches(self, size: int) -> list[Ints]:
        """All the features, in compact groups of at most ``size``."""
        order = self._tree.indices
        return np.array_split(order, -(-len(order) // size))

    @cached_property
    def _tree(self) -> Any:
        from scipy.spatial import KDTree

        return KDTree(self.coordinates, leafsize=4, balanced_tree=False)

    def endings(self) -> list[tuple[str, str]]:
        """For each file that holds a map of this space, its hemisphere if any, and its extension."""
        return []

    def images(self, values: Floats, fill: float = 0.0, names: Sequence[str] = ()) -> list[Any]:
        """A nibabel image for each of the ``endings``.

        values: (features,) or (volumes, features). fill: the value of sites that have no feature.
        names: one for each volume, in the formats that can hold them.
        """
        return []


@dataclass(frozen=True, eq=False)
class Points(Geometry):
    """Features at arbitrary positions, such as the columns of a plain array.

    sites: (features,), the row of ``positions`` for each. positions: (sites, dimensions), in mm.
    """

    positions: Floats

    @property
    def coordinates(self) -> Floats:
        return self.positions[self.sites]


@dataclass(frozen=True, eq=False)
class Volume(Geometry):
    """Voxels of a grid.

    sites: (features,), each voxel's number, counted in Fortran order as NIfTI files store them.
    shape: the grid's three sizes. affine: (4, 4), from voxel indices to mm.
    codes: NIfTI's sform and qform codes, which tell viewers what kind of space this is.

    >>> import numpy as np
    >>> grid = Volume.whole((4, 5, 6), np.diag([2.0, 2, 2, 1]))
    >>> grid.take(np.array([1, 4])).coordinates.tolist()
    [[2.0, 0.0, 0.0], [0.0, 2.0, 0.0]]
    """

    shape: tuple[int, ...]
    affine: Floats
    codes: tuple[int, int] = (2, 0)

    @classmethod
    def whole(cls, shape: tuple[int, ...], affine: Floats) -> Self:
        """Every voxel of a grid of this ``shape``. affine: (4, 4), from voxel indices to mm."""
        return cls(np.arange(np.prod(shape)), tuple(shape), affine)

    @property
    def coordinates(self) -> Floats:
        return nib.affines.apply_affine(self.affine, self.voxels)

    @cached_property
    def voxels(self) -> Ints:
        """(features, 3), the place of each in the grid."""
        return np.column_stack(np.unravel_index(self.sites, self.shape, order="F"))

    @cached_property
    def _grids(self) -> dict[float, tuple[Ints, Ints]]:
        """For each radius, the features' places in a padded grid, and the feature at each place."""
        return {}

    def neighbours(self, radius: float, centres: Ints) -> Any:
        reach = np.linalg.norm(np.linalg.inv(self.affine[:3, :3]), axis=1) * radius * _MARGIN
        reach = np.minimum(reach.astype(int), np.array(self.shape) - 1)
        steps = np.indices(2 * reach[::-1] + 1).reshape(3, -1).T[:, ::-1] - reach
        steps = steps[np.linalg.norm(steps @ self.affine[:3, :3].T, axis=1) <= radius * _MARGIN]
        # A grid with room on every side makes each step one fixed offset.
        strides = np.cumprod([1, *(self.shape + 2 * reach)])
        if radius not in self._grids:
            places, grid = (self.voxels + reach) @ strides[:3], np.full(strides[3], -1, np.int32)
            grid[places] = np.arange(len(self))
            self._grids[radius] = places, grid
        places, grid = self._grids[radius]
        found = grid[places[centres, None] + steps @ strides[:3]]
        return as_sets(found[found >= 0], (found >= 0).sum(axis=1), len(self))

    def patches(self, size: int) -> list[Ints]:
        """Compact groups of at most ``size`` features.

        Within a patch, voxels follow the rows of the grid, so that each adjoins the last.
        """
        return [np.sort(part) for part in super().patches(size)]

    @property
    def size(self) -> int:
        return int(np.prod(self.shape))

    def contrast(self, other: Geometry) -> str:
        if not isinstance(other, Volume):
            return super().contrast(other)
        if self.shape != other.shape:
            return (
                " against ".join("×".join(map(str, one.shape)) for one in (self, other)) + " voxels"
            )
        if not np.allclose(self.affine, other.affine, atol=1e-3):
            return " against ".join(str(one.affine[:3].round(3).tolist()) for one in (self, other))
        return ""

    def endings(self) -> list[tuple[str, str]]:
        return [("", ".nii.gz")]

    def images(self, values: Floats, fill: float = 0.0, names: Sequence[str] = ()) -> list[Any]:
        return [self.image(values, fill)]

    def in_voxels(self) -> Self:
        """The same features, with distances counted in voxels."""
        return replace(self, affine=np.eye(4))

    def image(self, values: Floats, fill: float = 0.0) -> Any:
        """A NIfTI image of ``values``, (features,) or (volumes, features); ``fill`` is elsewhere."""
        dtype = np.uint8 if values.dtype == bool else np.float32
        full = spread(values, self.sites, self.size, fill, dtype)
        image = nib.Nifti1Image(
            full.T.reshape(self.shape + values.shape[:-1], order="F"), self.affine
        )
        image.header.set_sform(self.affine, self.codes[0])
        image.header.set_qform(self.affine, self.codes[1])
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
