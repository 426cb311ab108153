"""How far joint and independent classifiers make the same predictions (Barbu et al., Table 5)."""

import numpy as np
import pandas as pd

from bidsdecode import Floats, Gathered, Table, Texts

_COLUMNS = ["target", "true", "joint", "independent"]
_TEXT = (
    "Agreement of joint with independent predictions. bit: on being right; all: on the label; "
    "good: on the label, where the joint one is right."
)


def tables(trials: pd.DataFrame, entities: dict[str, str]) -> list[Table]:
    """trials: a row for each test trial and combination, with the ``_COLUMNS``."""
    counts = trials.groupby(_COLUMNS, sort=False).size().reset_index(name="count")
    text = "Test trials by their true, joint and independent labels."
    return [_table(counts, entities), Table("contingency", counts, text, dict(entities))]


def pooled(gathered: Gathered) -> list[Table]:
    """Over all participants' trials together, as in the paper."""
    return [
        _table(counts.astype({"count": int}), where)
        for where, counts in gathered.tables("contingency")
    ]


def matthews(first: Texts, second: Texts, counts: Floats) -> float:
    """The multiclass correlation of Gorodkin (2004); 0 when either side never varies."""
    names, numbers = np.unique(np.concatenate([first, second]), return_inverse=True)
    a, b = (np.bincount(half, counts, len(names)) / counts.sum() for half in np.split(numbers, 2))
    scale = np.sqrt(max((1 - a @ a) * (1 - b @ b), 0))
    return (
        float((counts[first == second].sum() / counts.sum() - a @ b) / scale)
        if scale > 1e-7
        else 0.0
    )


def _table(counts: pd.DataFrame, entities: dict[str, str]) -> Table:
    rows = []
    for target, own in counts.groupby("target", sort=False):
        truth, joint, independent = (own[column].to_numpy(str) for column in _COLUMNS[1:])
        count, good = own["count"].to_numpy(), joint == truth
        variants = {
            "bit": (good, independent == truth, count),
            "all": (joint, independent, count),
            "good": (joint[good], independent[good], count[good]),
        }
        for variant, (first, second, weights) in variants.items():
            row = {"target": target, "variant": variant, "n_trials": weights.sum()}
            if weights.sum():
                row["accuracy"] = np.average(first == second, weights=weights)
                row["mcc"] = matthews(first, second, weights)
            rows.append(row)
    return Table("agreement", pd.DataFrame(rows), _TEXT, dict(entities))
