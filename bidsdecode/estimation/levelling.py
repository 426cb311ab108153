"""Gives the patterns of all classes the same noise level, which could otherwise be decoded.

A pattern from more trials, or from a longer one, is less noisy. Rescaling it would rescale its
signal too, and turn a response that two classes share into a difference between them. So the
quieter patterns are topped up with noise from the same run, which leaves them unbiased.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from scipy.special import fdtrc

from bidsdecode.data.arrays import Flags, Floats, Texts
from bidsdecode.data.trials import codes, members
from bidsdecode.estimation.design import Design, orthonormal

#: The correlation of successive volumes that is assumed when patterns' noise is compared.
_AUTOCORRELATION = 0.3
#: Classes whose noise variances differ by a smaller factor are left alone.
_TOLERATED = 1.25


@dataclass(frozen=True, eq=False)
class Levelling:
    """How one run's patterns are topped up.

    rows: (patterns,), those that are decoded. centred: the run's mean pattern will be removed.
    level: the variance to reach, as a multiple of the noisiest pattern's. seed: the run's own.
    """

    rows: Flags
    centred: bool
    level: float
    seed: int


def noise_variances(operator: Floats, timed: bool, centred: bool) -> Floats:
    """(patterns,), each one's noise variance, for inputs of variance 1.

    timed: the operator's columns are volumes, and not ready-made patterns. When ``centred``, these
    are the variances of independent patterns that would be as noisy after centring.
    """
    count = len(operator)
    if not centred or count < 2:
        return _variances(operator, timed)
    left = _variances(operator - operator.mean(axis=0), timed)
    if count == 2:
        return 2 * left
    return (left - left.mean() / (count - 1)) * count / (count - 2)


def _variances(operator: Floats, timed: bool) -> Floats:
    variances = (operator**2).sum(axis=1)
    for lag in range(1, 6) if timed else ():
        products = (operator[:, lag:] * operator[:, :-lag]).sum(axis=1)
        variances += 2 * _AUTOCORRELATION**lag * products
    return variances


def common_level(variances: Floats, labels: Texts) -> float | None:
    """The noise variance of the noisiest class; None if the classes do not differ in it."""
    classes = codes(labels)
    groups = [variances[rows] for rows in members(classes)]
    between, within = len(groups) - 1, len(labels) - len(groups)
    if between < 1 or within < 1:
        return None
    typical = np.array([np.median(group) for group in groups])
    if typical.max() <= _TOLERATED * typical.min():
        return None
    # Logarithms keep a trial at the run's end, which is far noisier, from hiding the difference.
    logs = np.log(np.maximum(variances, 1e-3 * typical.max()))
    fitted = (np.bincount(classes, logs) / np.bincount(classes))[classes]
    ratio = fitted.var() / between / max((logs - fitted).var() / within, 1e-12)
    if fdtrc(between, within, ratio) > 0.001:
        return None
    return float(np.quantile(groups[typical.argmax()], 0.9, method="lower"))


def levelled(operator: Floats, levelling: Levelling | None, design: Design | None) -> Floats:
    """``operator`` (patterns, inputs), with noise added to its quieter rows.

    design: None when the inputs are ready-made patterns, which the operator averages.
    """
    if levelling is None:
        return operator
    rows = np.flatnonzero(levelling.rows & (np.nan_to_num(operator) != 0).any(axis=1))
    if not len(rows):
        return operator
    variances = noise_variances(operator[rows], design is not None, levelling.centred)
    level = levelling.level * variances.max()
    covariance = np.diag(np.minimum(variances, level))
    if levelling.centred:
        # Only the differences between patterns need to be alike, which takes less noise.
        centring = np.eye(len(rows)) - 1 / len(rows)
        covariance = centring @ covariance @ centring
        lacking = np.linalg.eigvalsh(covariance)[-1] * centring - covariance
    else:
        lacking = level * np.eye(len(rows)) - covariance
    amounts, directions = np.linalg.eigh(lacking)
    weights = directions * np.sqrt(np.where(amounts > 1e-9 * level, amounts, 0))
    white = np.random.default_rng(levelling.seed).normal(size=(len(rows), operator.shape[1]))
    if design is None:
        noise = _differences_within(white, operator[rows])
    else:
        noise = _residuals_like(white, operator[rows[variances.argmax()]], design)
    spread = np.sqrt(_variances(noise, design is not None))
    operator = operator.copy()
    operator[rows] += weights @ (noise / np.where(spread > 1e-9, spread, np.inf)[:, None])
    return operator


def _differences_within(white: Floats, averages: Floats) -> Floats:
    """Random contrasts among the ready-made patterns that are averaged together."""
    member = averages > 0
    return white * member.any(axis=0) - (white @ averages.T) @ member


def _residuals_like(white: Floats, noisiest: Floats, design: Design) -> Floats:
    """Random weights on the volumes, with the spectrum of ``noisiest`` and blind to the model."""
    spectrum = np.fft.rfft(white) * np.fft.rfft(noisiest / np.linalg.norm(noisiest))
    weights = design.clean(np.fft.irfft(spectrum, len(noisiest)).T)
    model = orthonormal(design.affordable_regressors)
    return (weights - model @ (model.T @ weights)).T


def plan_levelling(
    operators: Sequence[Floats],
    labels: Sequence[Texts],
    timed: bool,
    centred: bool,
    seeds: Sequence[int],
) -> list[Levelling] | None:
    """A levelling for each run, or None if no target's classes differ in noise level.

    operators: (patterns, inputs) for each run. labels: (targets, patterns) for each run, with ""
    where a pattern is not decoded.
    """
    chosen = [
        (own != "").any(axis=0) & ~np.isnan(operator).any(axis=1)
        for own, operator in zip(labels, operators)
    ]
    variances = [
        noise_variances(operator[rows], timed, centred) for operator, rows in zip(operators, chosen)
    ]
    pooled, levels = np.concatenate(variances), []
    for target in np.hstack([own[:, rows] for own, rows in zip(labels, chosen)]):
        if (target != "").any():
            levels.append(common_level(pooled[target != ""], target[target != ""]))
    if not any(levels):
        return None
    level = max(filter(None, levels))
    return [
        Levelling(rows, centred, level / own.max() if len(own) else 1.0, seed)
        for rows, own, seed in zip(chosen, variances, seeds)
    ]
