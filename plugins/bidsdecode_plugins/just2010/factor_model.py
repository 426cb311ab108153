"""A factor model: profiles over items, and locations in the brain. It can be saved and read."""

import json
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd

from bidsdecode import DataError, Floats, Table, Trials, numbers, read_features, read_table
from bidsdecode_plugins.just2010.locations import Location

MODEL_VERSION = 1
#: The |r| from which a factor is named after a feature.
LEAST_TO_NAME = 0.4
#: Table 3 of Just et al. (2010): x, y, z in MNI space, voxels, and radius in mm.
_PUBLISHED = {
    "shelter": [
        (-32, -42, -18, 26, 6),
        (26, -38, -20, 6, 4),
        (-12, -60, 16, 40, 8),
        (16, -54, 14, 36, 8),
        (-56, -56, -8, 12, 4),
    ],
    "manipulation": [
        (-60, -30, 34, 51, 10),
        (-38, -40, 48, 21, 12),
        (-54, 4, 10, 18, 6),
        (-46, -70, -4, 34, 8),
    ],
    "eating": [(-54, 10, 18, 26, 8), (-48, 28, 18, 10, 6), (-52, -62, -14, 7, 4)],
    "length": [
        (-18, -98, -6, 24, 6),
        (16, -94, 0, 47, 10),
        (-28, -68, -12, 20, 8),
        (30, -76, -14, 14, 6),
    ],
}


@dataclass(frozen=True, eq=False)
class FactorModel:
    """profiles: (items, factors). participants: those whose data it was made from."""

    items: list[str]
    names: list[str]
    profiles: Floats
    locations: list[Location]
    participants: tuple[str, ...] = ()
    space: str = ""

    def profiles_of(self, items: list[str]) -> Floats:
        if items == self.items:
            return self.profiles
        if lacking := sorted(set(items) - set(self.items)):
            raise DataError(
                f"The factor model has no score for {', '.join(lacking[:20])}. --exclude them."
            )
        return self.profiles[[self.items.index(item) for item in items]]

    def tables(self, entities: dict[str, str]) -> list[Table]:
        scores = pd.DataFrame(self.profiles, columns=self.names)
        scores.insert(0, "item", self.items)
        rows = [
            (self.names[one.factor], *one.centre, one.voxels, one.radius) for one in self.locations
        ]
        clusters = pd.DataFrame(rows, columns=["factor", "x", "y", "z", "voxels", "radius"])
        about = {
            "ModelVersion": MODEL_VERSION,
            "Participants": list(self.participants),
            "Space": self.space,
        }
        text = "Each cluster's centroid in mm, and its mean radial dispersion in mm."
        return [
            Table(
                "factors",
                scores,
                "Each item's score on each factor.",
                dict(entities),
                metadata=about,
            ),
            Table("clusters", clusters, text, dict(entities)),
        ]


def files_beside(path: Path) -> tuple[Path, Path]:
    """The table of clusters and the sidecar that belong to a ``*_factors.tsv``."""
    clusters = path.with_name(path.name.removesuffix("factors.tsv") + "clusters.tsv")
    return clusters, path.with_suffix(".json")


def read_model(path: Path) -> FactorModel:
    """From ``*_factors.tsv``, and the ``*_clusters.tsv`` beside it."""
    if not path.name.endswith("factors.tsv"):
        raise DataError(f'{path} is not a factor model. Name a *_factors.tsv file, or "published".')
    profiles = read_features(path).numeric()
    clusters, sidecar = files_beside(path)
    sheet = read_table(clusters)
    about = json.loads(sidecar.read_text(encoding="utf-8-sig")) if sidecar.exists() else {}
    if about.get("ModelVersion", 1) > MODEL_VERSION:
        raise DataError(f"{path} is from a later bidsdecode. Upgrade it.")
    names, factors = list(profiles.columns), sheet.texts("factor").tolist()
    places = np.column_stack([sheet.numbers(name) for name in ("x", "y", "z", "voxels", "radius")])
    if set(factors) - set(names) or np.isnan(places).any() or profiles.isna().any(axis=None):
        raise DataError(
            f"{path} and {sheet.path.name} must be complete, and name the same factors."
        )
    locations = [
        Location(names.index(name), tuple(row[:3]), int(row[3]), row[4])
        for name, row in zip(factors, places)
    ]
    return FactorModel(
        list(profiles.index),
        names,
        profiles.to_numpy(),
        locations,
        tuple(about.get("Participants", ())),
        about.get("Space", ""),
    )


def published_model(trials: Trials, names: list[str]) -> FactorModel:
    """The paper's 16 locations, with the trials' ratings as profiles."""
    items, first = np.unique(trials.item, return_index=True)
    names = [name for name in _PUBLISHED if not names or name in names]
    profiles = [
        np.char.str_len(items)
        if name == "length" and not trials.find(name)
        else rating(trials, name)[first]
        for name in names
    ]
    locations = [
        Location(k, row[:3], *row[3:]) for k, name in enumerate(names) for row in _PUBLISHED[name]
    ]
    return FactorModel(
        items.tolist(),
        names,
        np.array(profiles, dtype=float).reshape(-1, len(items)).T,
        locations,
        (),
        "MNI152",
    )


def rating(trials: Trials, name: str) -> Floats:
    values = numbers(trials[name])
    if np.isnan(values).any():
        raise DataError(
            f'"{name}" is not a number for {trials.item[np.isnan(values)][0]}. Check --features.'
        )
    return values
