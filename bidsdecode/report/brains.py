"""Maps on the brain: slices over the anatomy, the viewer's data, and outlines for plugins."""

import base64
from dataclasses import dataclass
from functools import cache, cached_property
from typing import Any

import nibabel as nib
import numpy as np

from bidsdecode.data.arrays import Floats
from bidsdecode.data.geometry import Geometry, Volume

_VIEWS = (
    (1, 2, "from the side", "P", "A"),
    (0, 2, "from behind", "L", "R"),
    (0, 1, "from above", "L", "R"),
)
_MOST_CELLS = 700_000


@dataclass(frozen=True)
class Scale:
    """How a map's values become colours. Values from ``hidden[0]`` to ``hidden[1]`` are clear."""

    low: float
    high: float
    hidden: tuple[float, float]
    colours: str
    label: str

    def shown(self, values: Floats) -> Floats:
        return np.where((values >= self.hidden[0]) & (values <= self.hidden[1]), np.nan, values)

    @classmethod
    def of(cls, values: Floats, label: str) -> "Scale":
        finite = values[np.isfinite(values) & (values != 0)]
        if not len(finite):
            return cls(0, 1, (0, 0), "viridis", label)
        if finite.min() < 0:
            most = float(np.quantile(np.abs(finite), 0.999))
            least = float(np.quantile(np.abs(finite), 0.9)) if len(finite) > 1000 else 0.0
            if least:
                label += ", strongest tenth"
            return cls(-most, most, (-least, least), "RdBu_r", label)
        least = float(np.quantile(finite, 0.75)) if len(finite) > 1000 and np.ptp(finite) else 0.0
        low = least or (
            0 if len(finite) < len(values) / 2 else float(finite.min()) * (np.ptp(finite) > 0)
        )
        if least:
            label += ", highest quarter"
        return cls(low, float(finite.max()), (0, least * 0.9999), "viridis", label)


@dataclass(frozen=True, eq=False)
class Brain:
    """A grid in RAS order round the features. anatomy: an image to lay beneath, or None."""

    geometry: Volume
    anatomy: Any

    @cached_property
    def grid(self) -> Volume:
        sizes = nib.affines.voxel_sizes(self.geometry.affine)
        points = self.geometry.coordinates
        sizes = sizes[np.argsort(nib.orientations.io_orientation(self.geometry.affine)[:, 0])]
        margin = np.where(np.ptp(points, axis=0) > 0, 12, 0) + sizes / 2
        low, extent = points.min(axis=0) - margin, np.ptp(points, axis=0) + 2 * margin
        step = max(sizes.min() / 3, (extent.prod() / _MOST_CELLS) ** (1 / 3))
        shape = tuple(np.maximum(extent // step, 1).astype(int).tolist())
        return Volume.whole(shape, nib.affines.from_matvec(np.eye(3) * step, low + step / 2))

    @cached_property
    def background(self) -> Floats:
        values = self.grid.sample(self.anatomy) if self.anatomy else 0.35 * (self._feature >= 0)
        top = np.quantile(values[values > 0], 0.99) if self.anatomy and (values > 0).any() else 1
        return self._shaped(0.8 * np.clip(values / top, 0, 1))

    @cached_property
    def _feature(self) -> np.ndarray:
        numbers = self.geometry.image(np.arange(1.0, len(self.geometry) + 1))
        return self.grid.sample(numbers).astype(int) - 1

    def overlay(self, values: Floats, scale: Scale) -> Floats:
        return self._shaped(np.append(scale.shown(values), np.nan)[self._feature])

    def peak(self, values: Floats) -> list[int]:
        point = self.geometry.coordinates[np.nanargmax(np.abs(values))]
        cell = nib.affines.apply_affine(np.linalg.inv(self.grid.affine), point).round()
        return np.clip(cell, 0, np.array(self.grid.shape) - 1).astype(int).tolist()

    def slices(self, values: Floats, scale: Scale, figure: Any) -> None:
        """Three slices through the peak; one, for data of a single slice."""
        overlay, peak = self.overlay(values, scale), self.peak(values)
        flat = np.flatnonzero(np.ptp(self.geometry.coordinates, axis=0) == 0)
        cuts = flat[:1].tolist() or [0, 1, 2]
        figure.set_size_inches(1.6 + 2.3 * max(len(cuts), 1.3), 2.5)
        panels = figure.subplots(1, len(cuts), squeeze=False)[0]
        for axes, cut in zip(panels, cuts):
            how = {"origin": "lower", "interpolation": "none"}
            axes.imshow(self.background.take(peak[cut], cut).T, "gray", vmin=0, vmax=1, **how)
            image = axes.imshow(
                overlay.take(peak[cut], cut).T,
                scale.colours,
                vmin=scale.low,
                vmax=scale.high,
                **how,
            )
            position = nib.affines.apply_affine(self.grid.affine, peak)[cut]
            axes.set_title(f"{'xyz'[cut]} = {round(position)} mm", fontsize=8)
            _mark_sides(axes, *_VIEWS[cut][3:], "white")
        figure.colorbar(image, ax=panels, shrink=0.85).set_label(scale.label.replace(", ", ",\n"))

    def viewer(self, values: Floats, scale: Scale) -> dict[str, Any]:
        """What the page's script needs: a byte for each cell, with 0 for nothing shown."""
        from matplotlib import colormaps

        share = np.clip(
            (self.overlay(values, scale) - scale.low) / max(scale.high - scale.low, 1e-30), 0, 1
        )
        return {
            "shape": self.grid.shape,
            "origin": self.grid.affine[:3, 3].tolist(),
            "step": float(self.grid.affine[0, 0]),
            "start": self.peak(values),
            "range": [float(scale.low), float(scale.high)],
            "palette": _packed(colormaps[scale.colours](np.linspace(0, 1, 255))[:, :3].T * 255),
            "background": _packed(self.background * 255),
            "overlay": _packed(np.nan_to_num(1 + share * 254)),
        }

    def _shaped(self, values: Floats) -> Floats:
        return values.reshape(self.grid.shape, order="F")


@cache
def template() -> Any:
    from nilearn.datasets import load_mni152_template

    return load_mni152_template(resolution=1)


def outlines(geometry: Geometry, panels: Any) -> list[tuple[Any, int, int]]:
    """Draw the silhouette of the ``geometry`` from three sides, on three matplotlib ``panels``.

    Returns each panel with the columns of the coordinates, in mm, that it shows across and up.
    """
    points = geometry.coordinates
    for axes, (first, second, title, left, right) in zip(panels, _VIEWS):
        bins = [min(48, len(np.unique(points[:, axis].round(1)))) for axis in (first, second)]
        depth, across, up = np.histogram2d(points[:, first], points[:, second], bins)
        shade = np.where(depth > 0, depth, np.nan).T
        extent = (across[0], across[-1], up[0], up[-1])
        axes.imshow(
            shade,
            "Greys",
            origin="lower",
            extent=extent,
            vmin=-depth.max(),
            vmax=6 * depth.max(),
            interpolation="none",
        )
        axes.set_title(title, fontsize=8)
        axes.use_sticky_edges = False
        _mark_sides(axes, left, right, "black")
    return [(axes, *view[:2]) for axes, view in zip(panels, _VIEWS)]


def _mark_sides(axes: Any, left: str, right: str, colour: str) -> None:
    axes.axis("off")
    for place, text, align in ((0.02, left, "left"), (0.98, right, "right")):
        axes.text(
            place,
            0.98,
            text,
            color=colour,
            ha=align,
            va="top",
            transform=axes.transAxes,
            fontsize=8,
        )


def _packed(values: Floats) -> str:
    return base64.b64encode(values.round().astype(np.uint8).tobytes("F")).decode()
