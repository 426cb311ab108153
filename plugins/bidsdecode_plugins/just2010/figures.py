"""The paper's figures. Each draws on the empty matplotlib figure that it is given last."""

from typing import Any

import numpy as np
import pandas as pd

from bidsdecode import COLOURS, Floats, Geometry, outlines
from bidsdecode_plugins.just2010.factor_model import FactorModel


def top_items(model: FactorModel, figure: Any) -> None:
    for number, axes in enumerate(_panels(figure, len(model.names), 2.3)):
        scores = model.profiles[:, number]
        best = np.argsort(scores, kind="stable")[-10:]
        axes.barh(
            range(len(best)),
            scores[best],
            color=COLOURS[number % 8],
            tick_label=np.array(model.items)[best],
        )
        axes.set(title=model.names[number], xlabel="factor score")


def spheres(model: FactorModel, geometry: Geometry, figure: Any) -> None:
    from matplotlib.patches import Circle, Patch

    figure.set_size_inches(8.5, 3)
    styles: list[dict[str, Any]] = [
        {
            "facecolor": COLOURS[k % 8],
            "hatch": ("", "///", "...", "xxx")[k % 4],
            "edgecolor": "white",
        }
        for k in range(len(model.names))
    ]
    for axes, first, second in outlines(geometry, figure.subplots(1, 3)):
        for one in model.locations:
            axes.add_patch(
                Circle(
                    (one.centre[first], one.centre[second]),
                    max(one.radius, 1),
                    alpha=0.9,
                    **styles[one.factor],
                )
            )
    figure.legend(
        [Patch(**style) for style in styles], model.names, loc="outside lower center", ncols=5
    )


def against_ratings(model: FactorModel, ratings: pd.DataFrame, figure: Any) -> None:
    for number, axes in enumerate(_panels(figure, len(model.names), 2.2)):
        scores = pd.Series(model.profiles[:, number], ratings.index)
        r = ratings.corrwith(scores)
        best = r.abs().idxmax()
        axes.plot(ratings[best], scores, "o", color=COLOURS[number % 8], markersize=3)
        axes.set(
            title=f"{model.names[number]}, r = {r[best]:.2f}",
            xlabel=f"feature: {best}",
            ylabel="factor score",
        )


def observed_and_predicted(
    items: list[str], observed: Floats, predicted: Floats, geometry: Geometry, figure: Any
) -> None:
    """Two items whose predictions differ most, in the slab where they do."""
    first = int(np.argmax((predicted**2).sum(axis=1)))
    second = int(np.argmin(predicted @ predicted[first]))
    points, difference = geometry.coordinates, np.abs(predicted[first] - predicted[second])
    height = points[np.argmax(difference), -1]
    slab = np.abs(points[:, -1] - height) < 1.5
    most = np.abs(predicted[[first, second]][:, slab]).max()
    figure.set_size_inches(8.5, 2.7)
    panels = figure.subplots(1, 4)
    bins = [min(80, len(np.unique(points[slab, axis].round(1)))) for axis in (0, 1)]
    count, across, up = np.histogram2d(points[slab, 0], points[slab, 1], bins)
    shown = (
        (item, *kind)
        for item in (first, second)
        for kind in (("observed", observed), ("predicted", predicted))
    )
    for axes, (item, kind, values) in zip(panels, shown):
        total = np.histogram2d(
            points[slab, 0], points[slab, 1], (across, up), weights=values[item, slab]
        )[0]
        mean, extent = total / np.where(count > 0, count, np.nan), (*across[[0, -1]], *up[[0, -1]])
        image = axes.imshow(
            mean.T,
            "RdBu_r",
            vmin=-most,
            vmax=most,
            origin="lower",
            extent=extent,
            interpolation="none",
        )
        axes.set(
            title=f"{items[item]}\n{kind}",
            xticks=[],
            yticks=[],
            xlabel=f"L     z = {height:.0f} mm     R",
        )
    figure.colorbar(image, ax=panels, label="difference from\nthe mean item", shrink=0.7)


def _panels(figure: Any, count: int, height: float) -> list[Any]:
    rows = -(-count // 4)
    figure.set_size_inches(2.15 * min(count, 4), height * rows)
    return [figure.add_subplot(rows, min(count, 4), number + 1) for number in range(count)]
