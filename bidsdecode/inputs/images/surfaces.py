"""Reads GIFTI and CIFTI. The two hemispheres' GIFTI files count as one image."""

import re
from collections.abc import Iterable, Sequence
from dataclasses import replace
from functools import reduce
from operator import add
from pathlib import Path
from typing import Any
from xml.etree.ElementTree import ParseError, iterparse

import nibabel as nib
import numpy as np

from bidsdecode.data.arrays import Floats
from bidsdecode.data.geometry import Geometry
from bidsdecode.data.grayordinates import CORTEX, Grayordinates, Mesh
from bidsdecode.errors import DataError
from bidsdecode.inputs.images.opening import open_image, readable
from bidsdecode.runtime.files import absence, require

#: How names mark the left and the right hemisphere.
_MARKS = (("hemi-L", "hemi-R"), ("lh.", "rh."), (".L.", ".R."), ("left", "right"))
#: Added to the right hemisphere's labels, which in GIFTI reuse the left's numbers.
_RIGHT_LABELS = 1_000_000


def is_surface(path: Path) -> bool:
    return bool(re.search(r"\.(gii|gii\.gz|(dtseries|dscalar|dlabel)\.nii)$", path.name.lower()))


def hemispheres(path: Path) -> dict[str, Path]:
    """A GIFTI file and its twin, if that exists, by hemisphere."""
    for marks in _MARKS:
        for own in (mark for mark in marks if mark in path.name):
            twins = (path.with_name(path.name.replace(own, mark)) for mark in marks)
            return {
                side: one
                for side, one in zip("LR", twins)
                if one == path or absence(one) != "is missing"
            }
    raise DataError(f"The name of {path} does not say its hemisphere. Put hemi-L or hemi-R in it.")


def surface_header(path: Path) -> tuple[Grayordinates, int, float]:
    """The space, the number of volumes, and the TR or 0."""
    if _is_cifti(path):
        image = open_image(path)
        axis = _brain_axis(path, image)
        return (
            Grayordinates(np.arange(0), axis, True),
            image.shape[0],
            getattr(image.header.get_axis(0), "step", 0.0),
        )
    shapes = {side: _gifti_shape(one) for side, one in hemispheres(path).items()}
    counts = [volumes for volumes, _ in shapes.values()]
    if len(set(counts)) > 1:
        raise DataError(
            f"{path} and its twin have {counts[0]} and {counts[1]} volumes. Fetch them again."
        )
    axes = (
        nib.cifti2.BrainModelAxis.from_surface(np.arange(n), n, CORTEX[side])
        for side, (_, n) in shapes.items()
    )
    return Grayordinates(np.arange(0), reduce(add, axes), False), counts[0], 0.0


def read_surface(path: Path) -> Floats:
    """(volumes, sites)."""
    if not _is_cifti(path):
        return np.hstack([_gifti_values(one) for one in hemispheres(path).values()])
    with readable(path):
        return np.asarray(open_image(path).dataobj, np.float32)


def sample_surface(path: Path, geometry: Grayordinates, both: bool) -> Floats:
    """A mask's or an atlas's value at each feature, matched by vertex and voxel; 0 if it has none."""
    values, by_side = np.zeros(len(geometry)), {}
    if _is_cifti(path):
        axis, own = _brain_axis(path, open_image(path)), _one_map(path, read_surface(path))
        source = Grayordinates(np.arange(len(axis)), axis, True)
        for side, size in source.sides.items():
            by_side[side] = np.zeros(size)
            by_side[side][source.vertices(side)] = own[source.parts[side]]
        if len(source.parts[""]) and len(geometry.parts[""]):
            values[geometry.parts[""]] = geometry.subcortex.sample(
                source.subcortex.image(own[source.parts[""]])
            )
    else:
        for side, one in hemispheres(path).items():
            if both or one == path:
                own = _one_map(one, _gifti_values(one)).astype(float)
                apart = both and side == "R" and ".label." in path.name
                # Unlabelled vertices are 0 or, from FreeSurfer, negative.
                by_side[side] = (
                    np.where(own > 0, own + _RIGHT_LABELS * apart, 0)
                    if ".label." in path.name
                    else own
                )
    for side, size in geometry.sides.items():
        if side in by_side and len(by_side[side]) != size:
            raise DataError(
                f"{path} has {len(by_side[side])} vertices in a hemisphere, and the data have {size}."
            )
        if side in by_side:
            values[geometry.parts[side]] = by_side[side][geometry.vertices(side)]
    return np.nan_to_num(values)


def surface_labels(path: Path) -> dict[int, str]:
    """The names that an atlas file holds."""
    if _is_cifti(path):
        labels = getattr(open_image(path).header.get_axis(0), "label", [{}])[0]
        return {int(key): name for key, (name, _) in labels.items()}
    return {
        key + _RIGHT_LABELS * (side == "R"): f"{side} {name}"
        for side, one in hemispheres(path).items()
        for key, name in open_image(one).labeltable.get_labels_as_dict().items()
        if key > 0
    }


def with_meshes(
    geometry: Geometry, given: Sequence[str], found: Iterable[Path], participant: str | None
) -> Geometry:
    """Attach the meshes that the user gave, or else those ``found`` that fit, or else fsaverage5's."""
    if not isinstance(geometry, Grayordinates):
        return geometry
    paths = [Path(text.replace("{subject}", participant or "")) for text in given]
    require(*paths)
    meshes = {}
    for path in paths or (one for one in found if not absence(one)):
        for side, one in hemispheres(path).items():
            if side in geometry.sides and side not in meshes:
                points, faces = (
                    open_image(one).agg_data(kind) for kind in ("pointset", "triangle")
                )
                if len(points) == geometry.sides[side]:
                    meshes[side] = Mesh(points, faces, side)
                elif given:
                    raise DataError(
                        f"{one} has {len(points)} vertices, and the data have {geometry.sides[side]}."
                    )
    if not meshes and geometry.space == "fsaverage5" and set(geometry.sides.values()) == {10_242}:
        from nilearn.datasets import load_fsaverage

        average = load_fsaverage("fsaverage5")
        for side, name in zip("LR", ("left", "right")):
            pial, white = (average[kind].parts[name] for kind in ("pial", "white_matter"))
            meshes[side] = Mesh((pial.coordinates + white.coordinates) / 2, pial.faces, side)
    return replace(geometry, meshes=meshes)


def _is_cifti(path: Path) -> bool:
    return path.suffix.lower() == ".nii"


def _brain_axis(path: Path, image: Any) -> Any:
    axis = image.header.get_axis(1) if isinstance(image, nib.Cifti2Image) else None
    if not isinstance(axis, nib.cifti2.BrainModelAxis):
        raise DataError(f"{path} is not a dense CIFTI file.")
    return axis


def _gifti_shape(path: Path) -> tuple[int, int]:
    """Volumes and vertices, from the opening tags alone."""
    require(path)
    try:
        with path.open("rb") as stream:
            tags = iterparse(stream, ("start",))
            count = int(next(tags)[1].attrib["NumberOfDataArrays"])
            first = next(tag for _, tag in tags if tag.tag == "DataArray").attrib
    except (ParseError, KeyError, StopIteration):
        raise DataError(
            f"{path} is damaged, truncated or not GIFTI. Copy or fetch it again."
        ) from None
    return count * int(first.get("Dim1", 1)), int(first["Dim0"])


def _gifti_values(path: Path) -> Floats:
    return np.vstack([array.data.T for array in open_image(path).darrays]).astype(
        np.float32, copy=False
    )


def _one_map(path: Path, values: Floats) -> Floats:
    if len(values) > 1:
        raise DataError(f"{path} has {len(values)} maps, and should have 1.")
    return values[0]
