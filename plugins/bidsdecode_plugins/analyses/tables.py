"""The predictions and the confusion counts of a cross-validation."""

import numpy as np
import pandas as pd

from bidsdecode import Evaluation, Table


def predictions(evaluation: Evaluation, entities: dict[str, str]) -> Table:
    problem = evaluation.problem
    names = np.array([*problem.classes, ""])
    sizes = [len(fold.tested) for fold in problem.folds]
    own = {"fold": np.repeat([fold.name for fold in problem.folds], sizes)}
    if problem.classes:
        own |= {"true": names[evaluation.truth], "predicted": names[evaluation.predicted]}
        own |= {
            f"score_{name}": column for name, column in zip(problem.classes, evaluation.scores.T)
        }
    else:
        own |= {"true": problem.truth[evaluation.rows], "predicted": evaluation.scores[:, 0]}
    columns = {
        f"trial_{name}" if name in own else name: values[evaluation.rows]
        for name, values in problem.trials.columns.items()
    }
    text = "Each test trial, its fold, and each class's score; higher is likelier."
    return Table("predictions", pd.DataFrame(columns | own), text, dict(entities))


def confusion(evaluation: Evaluation, entities: dict[str, str]) -> Table:
    classes, labelled = evaluation.problem.classes, evaluation.truth >= 0
    counts = np.zeros((len(classes), len(classes)), dtype=int)
    np.add.at(counts, (evaluation.truth[labelled], evaluation.predicted[labelled]), 1)
    frame = pd.DataFrame(counts, columns=classes)
    frame.insert(0, "true_label" if "true" in classes else "true", classes)
    text = "Test trials by true class (rows) and predicted class (columns)."
    return Table("confusion", frame, text, dict(entities), summed=True)
