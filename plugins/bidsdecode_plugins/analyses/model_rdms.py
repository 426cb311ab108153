"""Model RDMs, from files or from the items' features, and their agreement with measured ones."""

from pathlib import Path
from typing import Literal

import numpy as np
from scipy.spatial.distance import pdist, squareform
from scipy.stats import rankdata

from bidsdecode import DataError, Floats, Problem, Study, numbers, read_features

Comparison = Literal["spearman", "pearson", "cosine"]


def model_rdms(study: Study, problem: Problem, files: tuple[Path, ...]) -> dict[str, Floats]:
    """Square matrices over the problem's classes, by name."""
    models = {}
    for path in files:
        name = path.name.partition(".")[0]
        if name in models:
            raise DataError(f'Two model RDMs are named "{name}". Rename one of the files.')
        models[name] = _read(path, problem.classes)
    first, numeric = [np.flatnonzero(problem.y == k)[0] for k in range(len(problem.classes))], []
    if files or study.features is None:
        return _varying(models)
    for name in list(study.features.sheet.cells)[1:]:
        column = problem.trials[name]
        values = column[first]
        # A feature that varies within a condition says nothing about it.
        if (values[problem.y] == column).all() and (values != "").all() and len(set(values)) > 1:
            study.features.require_numbers(name, values)
            measured = numbers(values)
            if np.isnan(measured).any():
                models[name] = (values[:, None] != values).astype(float)
            else:
                models[name] = np.abs(measured[:, None] - measured)
                numeric.append(measured / measured.std())
    if len(numeric) > 1:
        # The dimensions of an embedding mean little one by one.
        models = {} if len(numeric) > 30 else models
        models["all features"] = squareform(pdist(np.transpose(numeric)))
    return _varying(models)


def _varying(models: dict[str, Floats]) -> dict[str, Floats]:
    return {name: rdm for name, rdm in models.items() if np.ptp(rdm[np.triu_indices(len(rdm), 1)])}


def agreement(first: Floats, second: Floats, how: Comparison) -> Floats:
    """(len(first), len(second)), for distances in rows."""
    return prepared(first, how) @ prepared(second, how).T


def prepared(distances: Floats, how: Comparison) -> Floats:
    """Rows whose inner products are the comparison."""
    values = rankdata(distances, axis=1) if how == "spearman" else distances
    values = values if how == "cosine" else values - values.mean(axis=1, keepdims=True)
    return values / np.maximum(np.linalg.norm(values, axis=1, keepdims=True), 1e-300)


def _read(path: Path, classes: list[str]) -> Floats:
    table = read_features(path)
    if -1 in table.rows_of(classes) or table.key in classes:
        # The conditions' names need not come first.
        others = (name for name in table.whole.cells if name not in classes)
        keys = (name for name in others if set(classes) <= set(table.whole.labels(name)))
        table = table.by(next(keys, table.key))
    rows, columns = table.rows_of(classes), table.columns_of(classes)
    if lacking := [
        name for name, row, column in zip(classes, rows, columns) if row < 0 or not column
    ]:
        raise DataError(
            f"{path} needs a row and a column for each condition, and lacks {', '.join(lacking[:20])}."
        )
    matrix = np.column_stack([table.sheet.numbers(name)[rows] for name in columns])
    # One triangle is enough.
    matrix = np.where(np.isnan(matrix), matrix.T, matrix)
    diagonal = np.nan_to_num(matrix.diagonal())
    np.fill_diagonal(matrix, 0)
    if not np.allclose(matrix, matrix.T) or not np.ptp(matrix[np.triu_indices(len(matrix), 1)]):
        raise DataError(f"{path} must be complete and symmetric, and its distances must differ.")
    if diagonal.any() and diagonal.min() >= matrix.max():
        raise DataError(
            f"{path} is highest on its diagonal, so it holds similarities. Convert them to distances."
        )
    return matrix
