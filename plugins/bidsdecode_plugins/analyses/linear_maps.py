"""Maps of what a decoder used: weights, activation patterns, and the features selected and why."""

from collections.abc import Iterator
from itertools import repeat

import numpy as np

from bidsdecode import (
    Evaluation,
    Floats,
    Ints,
    Map,
    Model,
    Problem,
    Region,
    Results,
    Study,
    traits_of,
)
from bidsdecode_plugins.just2010.stability import mean_stability

_FOLDS_AT_ONCE = 8
_DESCRIPTIONS = {
    "weight": "The decoder's weights for each class, less their mean over classes; mean of folds.",
    "pattern": "The activation pattern of each class's weights (Haufe et al. 2014): each "
    "feature's covariance with the standardised class score; mean of folds.",
    "selection": "The share of folds in which each feature was selected.",
    "stability": "The mean correlation between training presentations of each feature's profile "
    "over items; mean of folds.",
    "accuracy": "Each region's balanced accuracy, or r for a continuous target.",
}


def fold_maps(evaluation: Evaluation, model: Model, X: Floats, features: Ints) -> dict[str, Floats]:
    """Means over folds, on the region's ``features``; X has the columns of the whole brain."""
    X = X if len(features) == X.shape[1] else X.take(features, axis=1)
    fits, folds, maps = evaluation.fits, evaluation.problem.folds, {}
    if all(fit.weights is not None for fit in fits):
        weights = np.zeros((len(evaluation.problem.classes) or 1, X.shape[1]))
        mix = np.zeros((len(weights), len(X)))
        for fold, (kept, own, every) in zip(folds, _outputs(evaluation, X)):
            weights[:, kept] += own
            outputs = every[:, fold.train].astype(float)
            outputs -= outputs.mean(axis=1, keepdims=True)
            spread = np.maximum(outputs.std(axis=1, keepdims=True), 1e-30)
            mix[:, fold.train] += outputs / (spread * len(fold.train))
        maps = {"weight": weights / len(fits), "pattern": (mix / len(fits)).astype(X.dtype) @ X}
        maps = {stat: values[0] if len(values) == 1 else values for stat, values in maps.items()}
    chosen = [fit.features for fit in fits if fit.features is not None]
    if len(chosen) == len(fits) and min(map(len, chosen)) < X.shape[1]:
        maps["selection"] = np.bincount(np.concatenate(chosen), minlength=X.shape[1]) / len(fits)
        if any(traits_of(one).uses_stability for one in model.selectors):
            maps["stability"] = mean_stability(X, evaluation.problem.trials, folds)
    return maps


def _outputs(evaluation: Evaluation, X: Floats) -> Iterator[tuple[Ints | slice, Floats, Floats]]:
    """Each fold's features, its weights less their mean, and their outputs for every trial."""
    for start in range(0, len(evaluation.fits), _FOLDS_AT_ONCE):
        fits = evaluation.fits[start : start + _FOLDS_AT_ONCE]
        weights = [np.asarray(fit.weights) for fit in fits]
        weights = [own - own.mean(axis=0) * (len(own) > 1) for own in weights]
        if all(own.shape[1] == X.shape[1] for own in weights):
            # One pass over the patterns serves all these folds.
            outputs = np.concatenate(weights, dtype=X.dtype) @ X.T
            yield from zip(repeat(slice(None)), weights, np.split(outputs, len(fits)))
        else:
            for fit, own in zip(fits, weights):
                kept = np.asarray(fit.features)
                yield kept, own, own.astype(X.dtype) @ X.take(kept, axis=1).T


def combine_maps(
    study: Study,
    problem: Problem,
    regions: list[Region],
    done: list[tuple[Results, dict[str, Floats]]],
) -> list[Map]:
    """A map for each mask and statistic. An atlas's regions do not overlap, and share theirs."""
    maps: dict[tuple[str, str], Map] = {}
    for region, (results, own) in zip(regions, done):
        roi = region.name
        if region.source == "atlas":
            roi, own = "atlas", own | {"accuracy": np.array([results.scores[0].value])}
        for stat, values in own.items():
            if (roi, stat) not in maps:
                blank = np.zeros((*values.shape[:-1], len(study.patterns.geometry)), np.float32)
                where = {"target": problem.target, "model": "single", "roi": roi}
                volumes = problem.classes if values.ndim == 2 else []
                maps[roi, stat] = Map(stat, blank, _DESCRIPTIONS[stat], where, volumes)
            maps[roi, stat].values[..., region.features] = values
    if accuracy := maps.get(("atlas", "accuracy")):
        parcels = np.concatenate([one.features for one in regions if one.source == "atlas"])
        accuracy.partial, accuracy.scored = True, np.isin(np.arange(accuracy.values.size), parcels)
    return list(maps.values())
