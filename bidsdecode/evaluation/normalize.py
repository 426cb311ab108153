"""Normalisation of patterns. It uses no label, beyond asking whether runs are alike in design."""

import numpy as np

from bidsdecode.data.arrays import Flags, Floats, Ints
from bidsdecode.data.trials import members

_MOST_IMBALANCE = 0.1
#: The evidence that centring may invent for a class, as a share of the true class's lead.
_MOST_FALSE_LEAD, _MOST_FOR_AN_ABSENT_CLASS = 0.25, 0.05


def obstacle_to_centring(
    y: Ints, runs: Ints, items_held_out: bool, conditions: Ints | None = None
) -> str:
    """Why centring each run would distort the classes; "" when it is safe.

    y: (trials,), class numbers, with -1 for unlabelled trials. runs: (trials,), from 0.
    conditions: (trials,), from 0, if the decoder is carried from one condition to another.
    """
    if items_held_out:
        return "held-out items would enter the means"
    counts = _counts(y, runs)
    if ((counts > 0).sum(axis=1) < 2).any():
        return "a run has fewer than two classes"
    shares = counts / counts.sum(axis=1, keepdims=True)
    overall = shares.mean(axis=0)
    tau = ((shares - overall) ** 2).sum(axis=1).mean() / (1 - (overall**2).sum())
    if tau > _MOST_IMBALANCE:
        return f"runs hold different mixes of classes (τ = {tau:.2f})"
    if conditions is not None and _mixes_differ(_counts(y, conditions)):
        return "the conditions hold different mixes of classes"
    return ""


def _counts(y: Ints, groups: Ints) -> Floats:
    """(groups, classes), the number of labelled trials."""
    counts = np.zeros((groups.max() + 1, y.max() + 1))
    np.add.at(counts, (groups[y >= 0], y[y >= 0]), 1)
    return counts


def _mixes_differ(counts: Floats) -> bool:
    """Centring subtracts each class's pattern in proportion to its share. Between runs the
    differences average out; between conditions they move every test trial the same way."""
    shares = counts / counts.sum(axis=1, keepdims=True)
    false_lead = np.ptp(shares[:, None] - shares, axis=2).max()
    return bool(false_lead > (_MOST_FALSE_LEAD if counts.all() else _MOST_FOR_AN_ABSENT_CLASS))


def obstacle_to_regression_centring(values: Floats, runs: Ints, items_held_out: bool) -> str:
    """As above, with τ the share of a continuous target's variance that lies between runs."""
    if items_held_out or np.isnan(values).any():
        return "held-out items or unlabelled trials would enter the means"
    tau = (np.bincount(runs, values) / np.bincount(runs))[runs].var() / values.var()
    return f"runs differ in the target's mean (τ = {tau:.2f})" if tau > _MOST_IMBALANCE else ""


def normalize(
    X: Floats, how: str, runs: Ints, labelled: Flags, trend: Floats | None = None
) -> Floats:
    """Apply ``run``, ``zscore``, ``pattern`` or ``none`` to (trials, features), in place.

    trend: (trials, terms), orthonormal within each run, to be regressed out of it first.
    """
    if trend is not None:
        for rows in filter(len, members(runs)):
            terms = trend[rows].astype(X.dtype)
            X[rows] -= terms @ (terms.T @ X[rows])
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
