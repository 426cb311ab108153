"""The paper's figures. Each draws on the empty matplotlib figure that it is given."""

from typing import Any

import numpy as np

from bidsdecode import COLOURS, Floats, Geometry, outlines

_MARKERS = "osD^vP"


def constituent_regions(regions: dict[str, Floats], geometry: Geometry, figure: Any) -> None:
    """regions: whether each feature is in each constituent's region."""
    figure.set_size_inches(8.5, 3)
    points, handles = geometry.coordinates, list[Any]()
    nudge = np.ptp(points, axis=0).max() / max(len(points), 1) ** (1 / 3) / 6
    for axes, first, second in outlines(geometry, figure.subplots(1, 3)):
        handles = []
        for number, inside in enumerate(regions.values()):
            # Each colour sits a little apart within its voxel, so that none hides another.
            angle = 2 * np.pi * number / len(regions)
            x, y = np.unique(points[inside][:, [first, second]], axis=0).T
            style = {
                "color": COLOURS[number % 8],
                "markersize": min(5, 60 / len(points) ** (1 / 3)),
                "markeredgewidth": 0,
            }
            handles += axes.plot(
                x + nudge * np.cos(angle),
                y + nudge * np.sin(angle),
                _MARKERS[number % 6],
                rasterized=True,
                **style,
            )
    figure.legend(
        handles,
        list(regions),
        loc="outside lower center",
        ncols=6,
        markerscale=7 / handles[0].get_markersize(),
    )
