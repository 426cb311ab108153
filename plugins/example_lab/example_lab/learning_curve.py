"""An analysis that changes the folds, and leaves the fitting to the core."""

from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from bidsdecode import Figure, Results, Study, Table


class LearningCurve:
    """If the score still rises at the last run, more runs would pay."""

    def run(self, study: Study) -> Results:
        results = Results()
        for problem in map(study.problem, study.settings.target):
            X, runs, rows = study.values(problem), problem.trials.runs(), []
            for count in range(1, runs.max() + 1):
                # Each fold keeps the runs that follow its own, so that all runs take turns.
                folds = [
                    replace(
                        fold,
                        train=fold.train[
                            (runs[fold.train] - runs[fold.test[0]]) % (runs.max() + 1) <= count
                        ],
                    )
                    for fold in problem.folds
                ]
                for region in study.regions:
                    score = study.cross_validate(
                        replace(problem, folds=folds), X, region=region
                    ).summary()[0]
                    rows.append(
                        {"roi": region.name, "runs": count, "balanced_accuracy": score.value}
                    )
            frame, where = pd.DataFrame(rows), {"target": problem.target}
            results.tables.append(Table("curve", frame, "The score by training runs.", where))
            results.figures.append(
                Figure("curve", partial(draw, frame), "The learning curve.", where)
            )
        return results


def draw(frame: pd.DataFrame, figure: Any) -> None:
    axes = figure.subplots()
    for name, own in frame.groupby("roi"):
        axes.plot(own["runs"], own["balanced_accuracy"], "o-", label=name)
    axes.set(xlabel="training runs", ylabel="balanced accuracy", xticks=np.unique(frame["runs"]))
    axes.legend()
