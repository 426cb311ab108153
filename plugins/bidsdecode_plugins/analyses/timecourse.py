"""The score at each delay after onset."""

from dataclasses import dataclass
from functools import partial
from typing import Any, Literal

import numpy as np
import pandas as pd
from pydantic import PositiveFloat

from bidsdecode import (
    COLOURS,
    Figure,
    Gathered,
    Need,
    Permutations,
    Problem,
    Results,
    Score,
    Size,
    Study,
    UsageError,
    record_choice,
)
from bidsdecode_plugins.analyses.delays import against_patterns, at_delays

_MOST_DELAYS = 60


@dataclass(frozen=True)
class TimeCourse:
    """The score at each delay after onset, as the events give it.

    start, stop, step: the first delay, the last, and their spacing, in seconds.
    train: "same" trains anew at each delay. "patterns" tests one classifier, trained on the
        ordinary patterns, at every delay. "auto" is "patterns" across tasks or conditions, else
        "same".
    """

    start: float = -4.0
    stop: float = 16.0
    step: PositiveFloat = 2.0
    train: Literal["auto", "same", "patterns"] = "auto"

    def problems(self, study: Study) -> list[Problem]:
        if not 0 <= (self.stop - self.start) / self.step < _MOST_DELAYS:
            raise UsageError(
                f"timecourse needs from 1 to {_MOST_DELAYS} delays. Check start, stop and step."
            )
        return [study.problem(target, numeric=True) for target in study.settings.target]

    def memory(self, size: Size) -> Need:
        """Every run's series is held throughout, with an operator for each delay."""
        delays = (self.stop - self.start) / self.step + 2
        series = sum(4 * volumes * size.features for volumes, _ in size.runs)
        operators = [8 * delays * volumes * events for volumes, events in size.runs] or [0]
        held = series + sum(operators) + 16 * size.trials * size.features
        return size.decoding(200) + Need(held, 2 * max(operators))

    def run(self, study: Study) -> Results:
        delays = np.arange(self.start, self.stop + 1e-9, self.step).round(6).tolist()
        if self.train == "patterns" or (self.train == "auto" and study.splitter.conditions):
            record_choice("the decoder", "trained on the ordinary patterns, for all delays")
            studies = against_patterns(study, self.problems(study), delays)
        else:
            record_choice("the decoder", "trained anew at each delay")
            studies = ((own, own) for own in at_delays(study, delays))
        posed: list[tuple[Problem, Permutations, list[Score]]] = []
        for delay, (trained, tested) in zip(delays, studies):
            # The same permutations at every delay let the core correct over them.
            posed = posed or [
                (one, trained.permutations(one, 200), []) for one in self.problems(trained)
            ]
            for problem, permutations, found in posed:
                X, label, times = trained.values(problem), f"{delay:g} s", {"delay": delay}
                tests = None if tested is trained else tested.values(problem)
                for region in study.regions:
                    done = trained.cross_validate(
                        problem, X, permutations, region, label=label, tests=tests
                    )
                    found += done.summary(target=problem.target, roi=region.name, times=times)
        scores = [score for _, _, found in posed for score in found]
        return Results(scores, figures=_figures(scores))

    def summarise(self, gathered: Gathered) -> Results:
        return Results(
            figures=_figures([score for own in gathered.scores().values() for score in own])
        )


def _figures(scores: list[Score]) -> list[Figure]:
    figures = []
    for target, own in Results(scores).frame().groupby("target", sort=False):
        drawing = partial(_draw, own[own["metric"] == own["metric"].iloc[0]])
        figures.append(
            Figure("timecourse", drawing, "The score at each delay.", {"target": str(target)})
        )
    return figures


def _draw(frame: pd.DataFrame, figure: Any) -> None:
    figure.set_size_inches(7, 3)
    axes = figure.subplots()
    best = frame.groupby("roi", sort=False)["value"].max().nlargest(len(COLOURS)).index
    for colour, marker, roi in zip(COLOURS, "osD^vP*X", best):
        own = frame[frame["roi"] == roi].groupby("delay")
        mean, error = own["value"].mean(), own["value"].sem()
        axes.plot(
            mean,
            marker + "-",
            color=colour,
            markersize=4,
            label=f"{roi}, ± SEM" if error.notna().any() else roi,
        )
        axes.fill_between(
            mean.index, mean - error, mean + error, color=colour, alpha=0.2, linewidth=0
        )
        if own.size().max() == 1 and (found := own["p_fwe"].max() <= 0.05).any():
            axes.plot(
                mean[found],
                "o",
                color="black",
                markersize=9,
                fillstyle="none",
                label="corrected p ≤ 0.05" if roi == best[0] else "",
            )
    axes.axhline(frame["chance"].mean(), color="black", linestyle="--", linewidth=1, label="chance")
    axes.set(xlabel="time from onset, s", ylabel=frame["metric"].iloc[0].replace("_", " "))
    figure.legend(loc="outside right upper")
