"""Maps on the cortical surface."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from bidsdecode.data.arrays import Floats
from bidsdecode.data.grayordinates import Grayordinates
from bidsdecode.report.brains import Scale


@dataclass(frozen=True)
class Cortex:
    geometry: Grayordinates

    def slices(self, values: Floats, scale: Scale, figure: Any) -> None:
        """Each hemisphere from both sides, and the subcortex from above. Without meshes, a strip."""
        from matplotlib.cm import ScalarMappable
        from matplotlib.colors import Normalize

        geometry, shown = self.geometry, scale.shown(values)
        colours = ScalarMappable(Normalize(scale.low, scale.high), scale.colours)
        figure.set_size_inches(9, 2)
        if not geometry.is_placed:
            axes = figure.subplots()
            axes.scatter(geometry.sites, values, 2, colours.to_rgba(values), rasterized=True)
            axes.set(xlabel="grayordinate (pass --mesh to draw the surface)", ylabel=scale.label)
            return
        views = [(side, way) for side in geometry.sides for way in (-1, 1)]
        deep = geometry.parts[""]
        panels = figure.subplots(1, len(views) + bool(len(deep)))
        for axes, (side, way) in zip(panels, views):
            own = np.full(geometry.sides[side], np.nan)
            own[geometry.vertices(side)] = shown[geometry.parts[side]]
            self._hemisphere(axes, side, way, own, colours)
        if len(deep):
            order = np.argsort(np.nan_to_num(np.abs(shown[deep])))
            paint = np.where(
                np.isnan(shown[deep])[:, None], 0.85, colours.to_rgba(shown[deep])[:, :3]
            )
            panels[-1].scatter(
                *geometry.subcortex.coordinates[order, :2].T,
                3,
                paint[order],
                marker="s",
                rasterized=True,
            )
            panels[-1].set_title("subcortex", fontsize=8)
        for axes in panels:
            axes.set_aspect("equal")
            axes.axis("off")
        figure.colorbar(colours, ax=panels, shrink=0.7).set_label(scale.label.replace(", ", ",\n"))

    def _hemisphere(self, axes: Any, side: str, way: int, values: Floats, colours: Any) -> None:
        """way: -1 looks from the left, and 1 from the right."""
        from matplotlib.collections import PolyCollection

        mesh = self.geometry.meshes[side]
        corners = mesh.points[mesh.faces]
        normals = np.cross(corners[:, 1] - corners[:, 0], corners[:, 2] - corners[:, 0])
        facing = way * normals[:, 0] / np.maximum(np.linalg.norm(normals, axis=1), 1e-12)
        front = np.flatnonzero(facing >= 0)
        front = front[np.argsort(way * corners[front, :, 0].sum(axis=1))]
        own = values[mesh.faces[front, 0]]
        paint = np.where(np.isnan(own)[:, None], 0.85, colours.to_rgba(own)[:, :3])
        paint *= 0.55 + 0.45 * facing[front, None]
        flat: Any = corners[front, :, 1:] * [way, 1]
        axes.add_collection(
            PolyCollection(flat, facecolors=paint, linewidths=0, antialiased=False, rasterized=True)
        )
        axes.autoscale_view()
        axes.set_title(
            f"{side}, {'lateral' if (side == 'L') == (way < 0) else 'medial'}",
            fontsize=8,
        )
