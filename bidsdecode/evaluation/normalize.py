"""Normalisation of patterns. It uses no label, beyond asking whether runs are alike in design."""

import numpy as np

from bidsdecode.arrays import Flags, Floats, Ints
from bidsdecode.trials import members

_MOST_IMBALANCE = 0.1


def obstacle_to_centring(y: Ints, runs: Ints, items_held_out: bool) -> str:
    """Why centring each run would distort the classes; "" when it is safe.

    y: (trials,), class numbers, with -1 for unlabelled trials. runs: (trials,), from 0.
    """
    if items_held_out:
        return "held-out items would enter the means"
    counts = np.zeros((runs.max() + 1, y.max() + 1))
    np.add.at(counts, (runs[y >= 0], y[y >= 0]), 1)
    if ((counts > 0).sum(axis=1) < 2).any():
        return "a run has fewer than two classes"
    shares = counts / counts.sum(axis=1, keepdims=True)
    overall = shares.mean(axis=0)
    tau = ((shares - overall) ** 2).sum(axis=1).mean() / (1 - (overall**2).sum())
    if tau > _MOST_IMBALANCE:
        return f"runs hold different mixes of classes (τ = {tau:.2f})"
    return ""


def obstacle_to_regression_centring(values: Floats, runs: Ints, items_held_out: bool) -> str:
    """As above, with τ the share of a continuous target's variance that lies between runs."""
    if items_held_out or np.isnan(values).any():
        return "held-out items or unlabelled trials would enter the means"
    tau = (np.bincount(runs, values) / np.bincount(runs))[runs].var() / values.var()
    return f"runs differ in the target's mean (τ = {tau:.2f})" if tau > _MOST_IMBALANCE else ""


def normalize(X: Floats, how: str, runs: Ints, labelled: Flags) -> Floats:
    """Apply ``run``, ``zscore``, ``pattern`` or ``none`` to (trials, features), in place."""
    if how == "pattern":
        X -= X.mean(axis=1, keepdims=True)
        X /= _nonzero(np.sqrt(np.einsum("ij,ij->i", X, X) / X.shape[1]))[:, None]
    elif how != "none":
        for rows in filter(len, members(runs)):
            if rows[-1] - rows[0] < len(rows):
                _centre(X[rows[0] : rows[-1] + 1], labelled[rows], how == "zscore")
            else:
                X[rows] = _centre(X[rows], labelled[rows], how == "zscore")
    return X


def _centre(run: Floats, labelled: Flags, scale: bool) -> Floats:
    """In place, by the labelled trials if there are any."""
    reference = run[labelled] if labelled.any() and not labelled.all() else run
    spread = reference.std(axis=0) if scale else None
    run -= reference.mean(axis=0, dtype=float).astype(run.dtype)
    if spread is not None:
        run /= _nonzero(spread)
    return run


def _nonzero(spread: Floats) -> Floats:
    return np.where(spread > 0, spread, 1)
