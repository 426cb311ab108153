"""Where each constituent is coded, and how far those regions overlap (Barbu et al., Tables 3, 6, 7)."""

from dataclasses import dataclass
from functools import partial
from typing import Annotated

import numpy as np
import pandas as pd
from pydantic import Field, PositiveInt

from bidsdecode import (
    Evaluation,
    Figure,
    Floats,
    Gathered,
    Map,
    Problem,
    Region,
    Results,
    Study,
    Table,
    spread,
)
from bidsdecode_plugins.analyses.searchlight import Searchlight, search_regions
from bidsdecode_plugins.barbu2014 import figures
from bidsdecode_plugins.barbu2014.combinations import Columns, Factorial, name_of

_TEXT = (
    "Overlap is intersection over union of the constituents' regions; coverage, the share of the "
    "joint region that lies in their union. Chance is for regions of these sizes placed at random."
)


@dataclass(frozen=True)
class SearchlightOverlap(Searchlight):
    """A searchlight of each constituent and combination, and the overlap of their regions.

    radius, units, metric: as for ``Searchlight``.
    share: the fraction of the features, best first, that make a map's region.
    min_train: the training trials that each joint class needs within one participant.
    """

    share: Annotated[float, Field(gt=0, lt=1)] = 0.1
    min_train: PositiveInt = 2

    def problems(self, study: Study) -> list[Problem]:
        return list(self._problems(study).values())

    def run(self, study: Study) -> Results:
        problems = self._problems(study)
        results, observed = self.search(study, list(problems.values()))
        for region in search_regions(study):
            count = max(1, round(self.share * len(region.features)))
            maps = dict(zip(problems, observed[region.name]))
            results.extend(_compare(study, region, maps, count, "searchlight"))
        return results

    def summarise(self, gathered: Gathered) -> Results:
        results = super().summarise(gathered)
        results.tables += averaged(gathered)
        return results

    def _problems(self, study: Study) -> dict[Columns, Problem]:
        design = Factorial(study, self.min_train)
        joint = {
            one: study.problem(name_of(one), design.labels(one)) for one in design.combinations
        }
        return {(column,): problem for column, problem in design.singles.items()} | joint


def from_weights(
    study: Study, region: Region, evaluations: dict[Columns, Evaluation], count: int
) -> Results:
    """Regions of the highest squared weights, summed over classes and folds."""
    maps = {}
    for columns, evaluation in evaluations.items():
        maps[columns] = np.zeros(len(region.features))
        for fit in evaluation.fits:
            if fit.weights is None:
                return Results()
            maps[columns][fit.features] += (fit.weights**2).sum(axis=0)
    results = _compare(
        study, region, maps, max(1, min(count, len(region.features) // 10)), "weights"
    )
    for columns, values in maps.items():
        whole = spread(values, region.features, len(study.patterns.geometry))
        text = "Squared weights, summed over classes and folds."
        results.maps.append(Map("squaredweight", whole, text, _where(columns, region)))
    return results


def averaged(gathered: Gathered) -> list[Table]:
    """Each participant's rows, then their mean."""
    tables = []
    for where, frame in gathered.tables("overlap"):
        numbers = frame.columns.difference(["participant_id", "target", "method"], sort=False)
        frame[numbers] = frame[numbers].apply(pd.to_numeric, errors="coerce")
        means = frame.groupby(["target", "method"], sort=False)[numbers].mean().reset_index()
        tables.append(
            Table("overlap", pd.concat([frame, means.assign(participant_id="mean")]), _TEXT, where)
        )
    return tables


def overlap_row(parts: list[Floats], joint: Floats) -> dict[str, float]:
    """parts, joint: whether each feature is in the region."""
    union, shares = np.any(parts, axis=0), np.mean(parts, axis=1)
    expected_union = 1 - np.prod(1 - shares)
    return {
        "overlap": np.all(parts, axis=0).sum() / max(union.sum(), 1),
        "overlap_chance": np.prod(shares) / max(expected_union, 1e-300),
        "coverage": (union & joint).sum() / max(joint.sum(), 1),
        "coverage_chance": union.mean(),
        "n_union": union.sum(),
        "n_joint": joint.sum(),
    }


def _compare(
    study: Study, region: Region, maps: dict[Columns, Floats], count: int, method: str
) -> Results:
    results, inside = Results(), {}
    for number, (columns, values) in enumerate(maps.items()):
        # Accuracies often tie, and one order for all maps would make their regions overlap.
        lots = np.random.default_rng([study.settings.random_seed, number]).random(len(values))
        inside[columns] = np.isin(np.arange(len(values)), np.lexsort((lots, values))[-count:]) & (
            values > 0
        )
        whole = spread(inside[columns], region.features, len(study.patterns.geometry))
        text = f"The {count} best features by {method}."
        results.maps.append(Map("region", whole, text, _where(columns, region)))
    geometry = study.patterns.geometry.take(region.features)
    if geometry.is_placed:
        singles = {columns[0]: own for columns, own in inside.items() if len(columns) == 1}
        drawing = partial(figures.constituent_regions, singles, geometry)
        text = f"Each constituent's region by {method}."
        results.figures.append(Figure("regions", drawing, text, {"roi": region.name}))
    rows = [
        {"target": name_of(columns), "method": method}
        | overlap_row([inside[column,] for column in columns], inside[columns])
        for columns in maps
        if len(columns) > 1
    ]
    if rows:
        results.tables.append(Table("overlap", pd.DataFrame(rows), _TEXT, {"roi": region.name}))
    return results


def _where(columns: Columns, region: Region) -> dict[str, str]:
    model = "joint" if len(columns) > 1 else "single"
    return {"target": name_of(columns), "model": model, "roi": region.name}
