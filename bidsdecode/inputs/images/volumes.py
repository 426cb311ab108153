"""Reads images: headers alone, or a volume at a time with the mask applied at once."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import groupby
from pathlib import Path
from typing import Any

import nibabel as nib
import numpy as np
from isal import igzip

from bidsdecode import limits
from bidsdecode.data.arrays import Flags, Floats, Ints
from bidsdecode.data.geometry import Geometry, Volume
from bidsdecode.errors import DataError
from bidsdecode.inputs.images.opening import open_image, readable
from bidsdecode.inputs.images.surfaces import is_surface, read_surface, surface_header

_SECONDS = {"msec": 1e-3, "usec": 1e-6}


@dataclass(frozen=True, eq=False)
class Header:
    """geometry: the image's space, with no site chosen. tr: seconds; 0 if the header does not say."""

    path: Path
    geometry: Geometry
    volumes: int
    tr: float

    def space(self) -> Geometry:
        return self.geometry.whole_space()

    def require_same_grid(self, other: "Header") -> None:
        if how := self.geometry.contrast(other.geometry):
            raise DataError(
                f"{self.path} and {other.path} are on different grids: {how}. Resample them to "
                "one grid, or choose a common --space."
            )


def read_header(path: Path) -> Header:
    if is_surface(path):
        return Header(path, *surface_header(path))
    image = open_image(path)
    if not isinstance(image, nib.analyze.AnalyzeImage) or np.prod(image.shape[4:]) > 1:
        raise DataError(f"{path} is not a 3D or 4D NIfTI image. Convert it to one.")
    if image.get_data_dtype().kind not in "iuf":
        raise DataError(f"{path} holds {image.get_data_dtype()} values. Save its magnitude.")
    shape = tuple(int(size) for size in (*image.shape, 1, 1, 1)[:4])
    limits.check(int(np.prod(shape[:3])), limits.FEATURES_PER_VOLUME, "voxels", path)
    limits.check(shape[3], limits.VOLUMES_PER_RUN, "volumes", path)
    unit = image.header.get_xyzt_units()[1] if isinstance(image, nib.Nifti1Pair) else ""
    tr = float(image.header["pixdim"][4]) * _SECONDS.get(unit, 1.0)
    grid = Volume(np.arange(0), shape[:3], image.affine)
    if isinstance(image, nib.Nifti1Pair):
        grid = replace(
            grid, codes=(int(image.header["sform_code"]), int(image.header["qform_code"]))
        )
    return Header(path, grid, shape[3], tr)


def read_volumes(
    volumes: Sequence[tuple[Path, int]], sites: Ints, smoothing: float = 0.0
) -> Floats:
    """The values at ``sites`` of each (file, volume), as (volumes, sites) float32."""
    values = np.empty((len(volumes), len(sites)), dtype=np.float32)
    order = sorted(range(len(volumes)), key=volumes.__getitem__)
    for path, group in groupby(order, key=lambda row: volumes[row][0]):
        rows = list(group)
        if is_surface(path):
            if smoothing:
                raise DataError(
                    f"--smoothing applies to volumes, and {path.name} is not one. Leave it out."
                )
            values[rows] = read_surface(path).take(sites, axis=1)[[volumes[row][1] for row in rows]]
            continue
        image = open_image(path)
        with readable(path):
            for row, volume in zip(rows, _stream(image, [volumes[row][1] for row in rows])):
                if smoothing:
                    volume = _smooth(volume, image, smoothing)
                values[row] = volume.take(sites)
        slope, intercept = image.dataobj.slope, image.dataobj.inter
        if (slope, intercept) != (1, 0):
            values[rows] = values[rows] * np.float32(slope) + np.float32(intercept)
    return values


def _stream(image: Any, wanted: list[int]) -> Iterator[Any]:
    """The ``wanted`` volumes, unscaled, in one buffer that is overwritten each time."""
    proxy, total = image.dataobj, (*image.shape, 1, 1, 1)[3]
    volume = np.empty(int(np.prod(image.shape[:3])), proxy.dtype)
    # isal reads gzip faster than nibabel does.
    opener: Any = igzip.open if proxy.file_like.lower().endswith(".gz") else nib.openers.ImageOpener
    with opener(proxy.file_like, "rb") as stream:
        for number in wanted:
            try:
                stream.seek(proxy.offset + number * volume.nbytes)
                whole = stream.readinto(volume.view(np.uint8)) == volume.nbytes
            except EOFError:
                whole = False
            if not whole:
                raise DataError(
                    f"{proxy.file_like} is truncated: it ends after {number} of its {total} "
                    "volumes. Copy or fetch it again."
                )
            if number == total - 1:
                stream.read(1)  # Reaching the end is what verifies the checksum.
            yield volume


def _smooth(volume: Any, image: Any, fwhm: float) -> Floats:
    from scipy.ndimage import gaussian_filter

    sigma = fwhm / np.sqrt(8 * np.log(2)) / nib.affines.voxel_sizes(image.affine)
    grid = volume.reshape((*image.shape, 1, 1)[:3][::-1]).astype(np.float32)
    unknown = ~np.isfinite(grid)
    grid[unknown] = 0
    gaussian_filter(grid, sigma[::-1], output=grid)
    grid[unknown] = np.nan
    return grid.ravel()


def bright_sites(volumes: Floats) -> Flags:
    """A brain mask from a few whole volumes: above a tenth of the robust maximum.

    Series that were demeaned or scaled have no such contrast, and keep every site that varies.
    """
    mean = np.nan_to_num(volumes.mean(axis=0), nan=0.0, posinf=0.0, neginf=0.0)
    used = mean[mean != 0]
    if not len(used) or np.percentile(used, 2) < -0.1 * np.percentile(used, 98):
        return np.asarray(np.ptp(volumes, axis=0) > 0)
    bright = np.asarray(mean > 0.1 * np.percentile(used, 98))
    # With hardly any dim background left, the image was masked already.
    return bright if bright.sum() < 0.9 * len(used) else np.asarray(mean != 0)
