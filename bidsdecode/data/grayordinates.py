"""Features on the cortical surface and in subcortical voxels, as GIFTI and CIFTI hold them."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import nibabel as nib
import numpy as np

from bidsdecode.data.arrays import Floats, Ints, spread
from bidsdecode.data.geometry import Geometry, Volume, as_sets
from bidsdecode.errors import UsageError

CORTEX = {"L": "CIFTI_STRUCTURE_CORTEX_LEFT", "R": "CIFTI_STRUCTURE_CORTEX_RIGHT"}
_GIFTI_NAMES = {"L": "CortexLeft", "R": "CortexRight"}


@dataclass(frozen=True, eq=False)
class Mesh:
    """The cortical surface of one hemisphere, along which distances are measured.

    points: (vertices, 3), in mm. faces: (triangles, 3), numbers of vertices. side: "L" or "R".
    """

    points: Floats
    faces: Ints
    side: str = ""

    @cached_property
    def _edges(self) -> tuple[Ints, Ints, Floats]:
        from scipy.sparse import csr_array

        first, second = self.faces.ravel(), np.roll(self.faces, 1, axis=1).ravel()
        graph = csr_array((np.ones(len(first)), (first, second)), (len(self.points),) * 2)
        graph = graph + graph.T
        starts = np.repeat(np.arange(len(self.points)), np.diff(graph.indptr))
        lengths = np.linalg.norm(self.points[starts] - self.points[graph.indices], axis=1)
        return (
            graph.indptr.astype(np.int64),
            graph.indices.astype(np.int64),
            lengths.astype(np.float64),
        )

    def within(self, radius: float, centres: Ints) -> tuple[Ints, Ints]:
        """The vertices near each centre in turn, end to end, and how many each centre has.

        radius: in mm, along the mesh's edges. centres: (centres,), the numbers of vertices.
        """
        from bidsdecode.data.geodesics import reachable

        return reachable(*self._edges, centres.astype(np.int64), radius * (1 + 1e-6))

    def image(self) -> Any:
        """The mesh as a GIFTI surface."""
        # Workbench reads a surface's hemisphere from its points, and other viewers from the file.
        named = {"AnatomicalStructurePrimary": _GIFTI_NAMES[self.side]} if self.side else {}
        about = named | {"GeometricType": "Anatomical"}
        points = nib.gifti.GiftiDataArray(self.points.astype("float32"), "pointset", meta=about)
        faces = nib.gifti.GiftiDataArray(self.faces.astype("int32"), "triangle")
        return nib.GiftiImage(meta=nib.gifti.GiftiMetaData(named), darrays=[points, faces])


@dataclass(frozen=True, eq=False)
class Grayordinates(Geometry):
    """Vertices of the cortex and subcortical voxels, as GIFTI and CIFTI files hold them.

    sites: (features,), each one's place on ``axis``, nibabel's ``BrainModelAxis`` of the space.
    cifti: maps are one CIFTI file, and otherwise a GIFTI file for each hemisphere.
    meshes: by hemisphere, "L" or "R". Searchlights need them.
    """

    axis: Any
    cifti: bool
    meshes: Mapping[str, Mesh] = field(default_factory=dict)

    @property
    def size(self) -> int:
        return len(self.axis)

    @property
    def sides(self) -> dict[str, int]:
        """Each hemisphere that the space has, with the vertices of its whole mesh."""
        return {
            side: self.axis.nvertices[name]
            for side, name in CORTEX.items()
            if name in self.axis.nvertices
        }

    @cached_property
    def parts(self) -> dict[str, Ints]:
        """The features of each hemisphere, and under "" those in voxels."""
        names, voxels = self.axis.name[self.sites], self.axis.voxel[self.sites, 0] >= 0
        parts = {side: np.flatnonzero(names == CORTEX[side]) for side in self.sides}
        return parts | {"": np.flatnonzero(voxels)}

    def vertices(self, side: str) -> Ints:
        """The number on its mesh of each feature of one ``side``, "L" or "R"."""
        return self.axis.vertex[self.sites[self.parts[side]]]

    @cached_property
    def subcortex(self) -> Volume:
        """The features that are voxels, as a geometry of their own."""
        voxels = self.axis.voxel[self.sites[self.parts[""]]].T
        shape = tuple(self.axis.volume_shape)
        return Volume(np.ravel_multi_index(voxels, shape, order="F"), shape, self.axis.affine)

    @property
    def is_placed(self) -> bool:
        return self.meshes.keys() >= self.sides.keys()

    @property
    def coordinates(self) -> Floats:
        if not self.is_placed:
            raise UsageError(
                f"This needs the cortical meshes, with {' and '.join(map(str, self.sides.values()))}"
                " vertices, and the derivatives have none. Pass --mesh LEFT.surf.gii RIGHT.surf.gii."
            )
        points = np.zeros((len(self), 3))
        for side in self.sides:
            points[self.parts[side]] = self.meshes[side].points[self.vertices(side)]
        if len(self.parts[""]):
            points[self.parts[""]] = self.subcortex.coordinates
        return points

    def neighbours(self, radius: float, centres: Ints) -> Any:
        """A sparse (centres, features) CSR array: the features within ``radius`` mm of each.

        centres: (centres,), the numbers of features. Distances run along the mesh in cortex, so
            that no sulcus is jumped, and straight below it.
        """
        owners, members = [np.arange(0)], [np.arange(0)]
        for side, (place, features) in self._places.items():
            own = np.flatnonzero(place[centres] >= 0)
            if not len(own):
                continue
            if side:
                found, sizes = self.meshes[side].within(radius, place[centres[own]])
            else:
                sets = self.subcortex.neighbours(radius, place[centres[own]])
                found, sizes = sets.indices, np.diff(sets.indptr)
            found = features[found]
            owners.append(np.repeat(own, sizes)[found >= 0])
            members.append(found[found >= 0])
        owner, member = np.concatenate(owners), np.concatenate(members)
        return as_sets(
            member[np.argsort(owner, kind="stable")],
            np.bincount(owner, minlength=len(centres)),
            len(self),
        )

    @cached_property
    def _places(self) -> dict[str, tuple[Ints, Ints]]:
        """For each part, every feature's vertex or voxel in it, and the way back; -1 for none."""
        self.coordinates  # noqa: B018  (refuses when there is no mesh)
        places = {}
        for side, own in self.parts.items():
            spots = self.vertices(side) if side else np.arange(len(own))
            place, features = np.full(len(self), -1), np.full(self.sides.get(side, len(own)), -1)
            place[own], features[spots] = spots, own
            places[side] = place, features
        return places

    def contrast(self, other: Geometry) -> str:
        if not isinstance(other, Grayordinates):
            return super().contrast(other)
        return "" if self.axis == other.axis else f"{self.size} against {other.size} grayordinates"

    def endings(self) -> list[tuple[str, str]]:
        return (
            [("", ".dscalar.nii")] if self.cifti else [(side, ".func.gii") for side in self.sides]
        )

    def images(self, values: Floats, fill: float = 0.0, names: Sequence[str] = ()) -> list[Any]:
        full = np.atleast_2d(spread(values, self.sites, self.size, fill))
        names = names or [str(number + 1) for number in range(len(full))]
        if self.cifti:
            image = nib.Cifti2Image(full, (nib.cifti2.ScalarAxis(list(names)), self.axis))
            image.nifti_header.set_intent("ConnDenseScalar")
            return [image]
        return [
            nib.GiftiImage(
                meta=nib.gifti.GiftiMetaData(AnatomicalStructurePrimary=_GIFTI_NAMES[side]),
                darrays=[
                    nib.gifti.GiftiDataArray(row, encoding="B64BIN", meta={"Name": name})
                    for row, name in zip(full[:, self.axis.name == CORTEX[side]], names)
                ],
            )
            for side in self.sides
        ]
