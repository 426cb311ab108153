"""The report's charts. Each draws on the empty figure that it is given last."""

from typing import Any

import numpy as np
import pandas as pd

from bidsdecode.data.arrays import Floats
from bidsdecode.estimation.shift import Shift
from bidsdecode.outputs.canvas import COLOURS, short
from bidsdecode.report.rows import Row, metric_name

_MARKERS = "osD^vP"


def overview(rows: list[Row], labels: list[str], figure: Any) -> None:
    """A line for each result: its score, interval, chance and participants."""
    figure.set_size_inches(8.5, 1.1 + 0.23 * len(rows))
    axes, places = figure.subplots(), np.arange(len(rows))
    models = list(dict.fromkeys(row.score.model for row in rows))
    dots = np.array(
        [(value, place) for place, row in enumerate(rows) for value in row.people.values()]
    )
    if len(dots):
        axes.plot(*dots.T, ".", color="0.7", markersize=4, label="participant")
    for number, model in enumerate(models):
        own = [(place, row) for place, row in enumerate(rows) if row.score.model == model]
        colour, at = COLOURS[number % len(COLOURS)], [place for place, _ in own]
        axes.hlines(at, *np.transpose([row.interval for _, row in own]), color=colour)
        name = "score, with 95% interval" if np.isfinite(own[0][1].interval[0]) else "score"
        axes.plot(
            [row.score.value for _, row in own],
            at,
            _MARKERS[number % 6],
            color=colour,
            markersize=5,
            label=model if len(models) > 1 else name,
        )
    axes.plot(
        [row.score.chance for row in rows],
        places,
        "|",
        color="black",
        markersize=11,
        label="chance",
    )
    axes.set_yticks(places, [short(label, 60) for label in labels])
    axes.set(ylim=(len(rows) - 0.5, -0.5), xlabel=metric_name(rows[0].score.metric))
    axes.grid(axis="y", color="0.93")
    figure.legend(loc="outside upper right", ncols=6)


def by_participant(rows: list[Row], labels: list[str], figure: Any) -> None:
    figure.set_size_inches(8.5, 3.2)
    axes = figure.subplots()
    people = sorted(rows[0].people, key=rows[0].people.__getitem__, reverse=True)
    for number, (row, label) in enumerate(zip(rows, labels)):
        values = [row.people.get(who, np.nan) for who in people]
        axes.plot(
            values,
            _MARKERS[number % 6] + "-",
            color=COLOURS[number % 8],
            markersize=4,
            linewidth=0.8,
            label=short(label),
        )
    axes.axhline(rows[0].score.chance, color="black", linestyle="--", linewidth=1, label="chance")
    _name_ticks(axes.xaxis, people, 40)
    axes.set_ylabel(metric_name(rows[0].score.metric))
    figure.legend(loc="outside right upper")


def over_null(row: Row, parts: list[float], part: str, figure: Any) -> None:
    """The score, and that of each fold or participant, over the null distribution."""
    figure.set_size_inches(4.4, 3.1)
    axes, score = figure.subplots(), row.score
    top = 1.0
    if score.null is not None:
        steps = np.diff(np.unique(score.null.round(9)))
        step = max(np.median(steps), 1e-9) if len(steps) else 0.01
        # Bins of whole steps keep a discrete score from looking ragged.
        width = step * np.ceil(np.ptp(score.null) / 24 / step + 1e-9)
        counts, edges = np.histogram(
            score.null, np.arange(score.null.min() - step / 2, score.null.max() + width, width)
        )
        axes.stairs(
            counts,
            edges,
            fill=True,
            color="0.78",
            label="permutations" if row.people else f"{len(score.null):,} permutations",
        )
        axes.set_ylabel("permutations")
        top = counts.max()
    else:
        axes.set_yticks([])
    heights = top * (0.3 + 0.5 * np.random.default_rng(0).random(len(parts)))
    if parts:
        axes.plot(
            parts, heights, "o", color=COLOURS[1], markersize=4, alpha=0.8, label=f"each {part}"
        )
    axes.axvline(score.value, color=COLOURS[0], linewidth=2, label="observed")
    axes.axvline(score.chance, color="black", linestyle="--", linewidth=1, label="chance")
    axes.set(xlabel=metric_name(score.metric), ylim=(0, 1.05 * top))
    figure.legend(loc="outside upper center", ncols=2)


def confusion(counts: pd.DataFrame, figure: Any) -> None:
    shares = counts.div(counts.sum(axis=1).clip(lower=1), axis=0)
    axes = heatmap(shares * 100, "% of the true class's trials", figure)
    axes.set(xlabel="predicted", ylabel="true")


def heatmap(frame: pd.DataFrame, unit: str, figure: Any, top: float | None = None) -> Any:
    rows, columns = frame.shape
    figure.set_size_inches(min(8.5, 3.2 + 0.17 * columns), min(8, 1.9 + 0.16 * rows))
    axes, values = figure.subplots(), frame.to_numpy(float)
    image = axes.imshow(
        values,
        cmap="Blues",
        vmax=top,
        vmin=min(0, np.nanmin(values)),
        aspect="auto",
        interpolation="none",
    )
    figure.colorbar(image, label=unit, shrink=0.9)
    if max(rows, columns) <= 12:
        for (row, column), value in np.ndenumerate(values):
            colour = "white" if value > 0.6 * (top or np.nanmax(values)) else "black"
            text = f"{value:.0f}" if np.nanmax(values) >= 10 or not value % 1 else f"{value:.2f}"
            axes.text(column, row, text, ha="center", va="center", color=colour, fontsize=7)
    _name_ticks(axes.xaxis, list(frame.columns), 64)
    _name_ticks(axes.yaxis, list(frame.index), 64)
    return axes


def distances(frame: pd.DataFrame, figure: Any) -> None:
    heatmap(frame, "distance", figure)


def trial_counts(counts: pd.DataFrame, figure: Any) -> None:
    heatmap(counts, "trials", figure, 2 * counts.to_numpy().max())


def timing(shifts: Floats, lags: Floats, shift: Shift, figure: Any) -> None:
    figure.set_size_inches(8.5, 2.7)
    left, right = figure.subplots(1, 2)
    left.plot(shifts, shift.curve, color=COLOURS[0])
    left.axvline(shift.seconds, color=COLOURS[1], label=f"used: {shift.seconds:g} s")
    left.set(
        xlabel="shift of the response, s (negative is earlier)",
        ylabel="median |z|",
        title="Fit at each shift",
    )
    left.legend()
    right.plot(lags, shift.response, color=COLOURS[0])
    right.axvline(0, color="black", linestyle="--", linewidth=1)
    right.set(
        xlabel="time from onset, s", ylabel="signal, in SDs of the series", title="Mean response"
    )


def _name_ticks(axis: Any, names: list[Any], most: int) -> None:
    step = -(-len(names) // most)
    texts = [short(name, 22) for name in names[::step]]
    upright = axis.axis_name == "x" and sum(map(len, texts)) > 9 * axis.figure.get_figwidth() - 14
    axis.set_ticks(
        range(0, len(names), step),
        texts,
        rotation=90 * upright,
        fontsize=6.5 if len(texts) > 24 else 8,
    )
