"""Converging evidence for what factors mean: features of the items, and category contrasts."""

import numpy as np
import pandas as pd
from scipy.special import fdtrc, stdtr

from bidsdecode import Floats, Map, Results, Table
from bidsdecode_plugins.just2010.factor_model import FactorModel
from bidsdecode_plugins.just2010.principal_axis import correlations, zscored
from bidsdecode_plugins.just2010.two_level import Factorer


def with_features(
    model: FactorModel, features: pd.DataFrame, larger: pd.DataFrame, where: dict[str, str]
) -> list[Table]:
    """Each factor against each feature, and against the ``larger`` set as a whole."""
    r = pd.DataFrame(
        correlations(model.profiles, features.to_numpy()), model.names, features.columns
    )
    r = r.rename_axis(index="factor", columns="feature").stack().reset_index(name="r")
    tables = [
        Table(
            "convergence",
            r,
            "The correlation of each factor's scores with each feature.",
            dict(where),
        ),
    ]
    count, size = larger.shape
    if size < count - 1:
        explained, weights = regress(larger.to_numpy(), model.profiles)
        frame = pd.DataFrame({"factor": model.names, "n_features": size, "r2": explained})
        frame["r2_adjusted"] = 1 - (1 - explained) * (count - 1) / (count - 1 - size)
        frame["top_features"] = [
            ", ".join(larger.columns[np.argsort(-own)[:3]]) for own in weights.T
        ]
        tables.append(
            Table("regression", frame, "Each factor regressed on a set of features.", dict(where))
        )
    return tables


def regress(features: Floats, values: Floats) -> tuple[Floats, Floats]:
    """R² of each column of ``values``, and the standardised weights."""
    features, values = zscored(features), zscored(values)
    weights = np.linalg.lstsq(features, values)[0]
    return ((features @ weights) ** 2).mean(axis=0), weights


def increments(
    factorer: Factorer,
    model: FactorModel,
    ratings: pd.DataFrame,
    everyone: tuple[str, ...],
    where: dict[str, str],
) -> list[Table]:
    """At each location, the R² that each other feature adds to its factor's best one."""
    best = ratings.columns[np.abs(correlations(model.profiles, ratings.to_numpy())).argmax(axis=1)]
    rows, freedom = [], len(ratings) - 3
    for number, location in enumerate(model.locations, 1):
        means, first = _means(factorer, number - 1, model, everyone), best[location.factor]
        alone = regress(ratings[[first]].to_numpy(), means)[0]
        for second in ratings.columns.drop(first)[:20]:
            both = regress(ratings[[first, second]].to_numpy(), means)[0]
            p = fdtrc(
                1, freedom, np.maximum(both - alone, 0) * freedom / np.maximum(1 - both, 1e-12)
            )
            shared = {
                "location": number,
                "factor": model.names[location.factor],
                "first": first,
                "second": second,
            }
            rows += [
                shared | {"participant": who, "r2_first": a, "r2_added": b - a, "p": own}
                for who, a, b, own in zip(everyone, alone, both, p)
            ]
    text = "Stepwise regression of each location's mean, in the order of the clusters; p is uncorrected."
    return [Table("increments", pd.DataFrame(rows), text, dict(where))] if rows else []


def category_contrasts(
    factorer: Factorer,
    model: FactorModel,
    column: str,
    everyone: tuple[str, ...],
    where: dict[str, str],
) -> Results:
    """Each category against the other items, by a t test over participants."""
    category = factorer.trials[column][np.unique(factorer.trials.item, return_index=True)[1]]
    names = sorted(set(category.tolist()) - {""})
    member = np.array(names)[:, None] == category
    if len(names) < 2:
        return Results()
    contrasts = member / member.sum(axis=1, keepdims=True) - ~member / (~member).sum(
        axis=1, keepdims=True
    )
    voxels = np.arange(factorer.X.shape[1])
    maps = _t(np.array([contrasts @ factorer.profiles(who, (), voxels) for who in everyone]))
    peaks, rows = factorer.grid.coordinates[maps.argmax(axis=1)], []
    for number, location in enumerate(model.locations):
        t = _t((contrasts @ _means(factorer, number, model, everyone)).T)
        shared = {"location": number + 1, "factor": model.names[location.factor]}
        distances = np.linalg.norm(peaks - location.centre, axis=1)
        rows += [
            shared
            | {"category": name, "t": own, "p": stdtr(len(everyone) - 1, -own), "mm_from_peak": far}
            for name, own, far in zip(names, t, distances)
        ]
    text = "Each category against the other items at each location; p is one-sided and uncorrected."
    one = Map(
        "t", maps, "Each category against the other items, over participants.", dict(where), names
    )
    return Results(
        tables=[Table("contrasts", pd.DataFrame(rows), text, dict(where))] if rows else [],
        maps=[one],
    )


def _means(
    factorer: Factorer, number: int, model: FactorModel, everyone: tuple[str, ...]
) -> Floats:
    """(items, participants), the mean of a location's sphere."""
    sphere = factorer.grid.sphere(model.locations[number])
    return np.column_stack([factorer.profiles(who, (), sphere).mean(axis=1) for who in everyone])


def _t(values: Floats) -> Floats:
    error = values.std(axis=0, ddof=1) / np.sqrt(len(values))
    return values.mean(axis=0) / np.where(error > 0, error, np.inf)
