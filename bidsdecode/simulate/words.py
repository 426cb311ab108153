"""The design of Just et al. (2010): 60 nouns, with four planted factors in known locations."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from bidsdecode.data.arrays import Floats, Ints
from bidsdecode.data.geometry import Volume
from bidsdecode.simulate.scanner import Experiment, Rng, blob

_NOUNS = {
    "body parts": "leg arm eye foot hand",
    "furniture": "chair table bed desk dresser",
    "vehicles": "car airplane train truck bicycle",
    "animals": "horse dog bear cow cat",
    "kitchen utensils": "glass knife bottle cup spoon",
    "tools": "chisel hammer screwdriver pliers saw",
    "buildings": "apartment barn house church igloo",
    "building parts": "window door chimney closet arch",
    "clothing": "coat dress shirt skirt pants",
    "insects": "fly ant bee butterfly beetle",
    "vegetables": "lettuce tomato carrot corn celery",
    "man-made objects": "refrigerator key telephone watch bell",
}
_CATEGORY = {noun: category for category, nouns in _NOUNS.items() for noun in nouns.split()}
_FAVOURED = {
    "shelter": ("buildings", "building parts", "vehicles"),
    "manipulation": ("tools", "kitchen utensils", "man-made objects"),
    "eating": ("vegetables", "kitchen utensils"),
}
_PARCELS = ("frontal", "parietal", "temporal", "occipital", "fusiform")
#: In halves of the brain's extent.
_LOCATIONS = {
    "shelter": [(-0.3, -0.1, -0.7), (0.3, -0.3, 0.65), (0.75, -0.2, -0.15)],
    "manipulation": [(-0.5, -0.1, 0.55), (-0.4, 0.6, 0.2), (-0.75, -0.2, -0.15)],
    "eating": [(0.4, 0.6, 0.2), (0.3, 0.1, -0.7), (0.0, 0.15, 0.85)],
    "length": [(-0.48, -0.72, 0.0), (0.48, -0.72, 0.0), (0.0, 0.7, -0.3)],
}


@dataclass(frozen=True)
class Words(Experiment):
    """Each noun is shown for 3 s in every 10, with two long fixations in each presentation.

    effect: the response to one SD of a factor, in percent. size: voxels in each location.
    presentations: how many each run holds. The truth folder gets ``atlas.nii.gz``, ``features.tsv``
    with noisy ratings, and the planted ``factors.tsv`` and ``clusters.tsv``.
    """

    effect: float = 0.6
    size: int = 14
    presentations: int = 1
    task: str = "words"

    def events(self, run: int, rng: Rng) -> pd.DataFrame:
        nouns = np.concatenate(
            [rng.permutation(list(_CATEGORY)) for _ in range(self.presentations)]
        )
        place = np.arange(len(nouns))
        events = pd.DataFrame(
            {"onset": 10.0 * place + 32 * (1 + place // 30), "duration": 3.0, "word": nouns}
        )
        return events.assign(category=events["word"].map(_CATEGORY))

    def regions(self, brain: Volume) -> dict[str, Ints]:
        return {name: np.concatenate(parts) for name, parts in self._blobs(brain).items()}

    def responses(self, events: pd.DataFrame, brain: Volume, shared: Rng, own: Rng) -> Floats:
        factors = _factors(shared).loc[events["word"]]
        values = np.zeros((len(events), len(brain)), np.float32)
        for name, voxels in self.regions(brain).items():
            values[:, voxels] = 1 + self.effect * np.outer(
                factors[name], own.uniform(0.7, 1.3, len(voxels))
            )
        return values

    def extras(self, brain: Volume, shared: Rng) -> dict[str, Any]:
        factors = _factors(shared)
        ratings = (4 + factors[list(_FAVOURED)] + shared.normal(0, 0.5, (60, 3))).round(2)
        ratings = ratings.assign(
            length=factors.index.str.len(), frequency=shared.normal(3, 1, 60).round(2)
        )
        x, y, z = (brain.coordinates / np.abs(brain.coordinates).max(axis=0)).T
        lobe = np.select([y > 0.35, y < -0.55, z > 0.2, np.abs(x) > 0.52], [0, 3, 1, 2], 4)
        names = [f"{name} {side}" for name in _PARCELS for side in ("left", "right")]
        centres = [
            (name, *brain.coordinates[one].mean(axis=0))
            for name, parts in self._blobs(brain).items()
            for one in parts
        ]
        return {
            "atlas.nii.gz": brain.image(1.0 + 2 * lobe + (x > 0)),
            "atlas.tsv": pd.DataFrame(
                {"index": range(1, 11), "name": names, "lobe": np.repeat(_PARCELS, 2)}
            ),
            "features.tsv": ratings.reset_index(),
            "factors.tsv": factors.reset_index(),
            "clusters.tsv": pd.DataFrame(centres, columns=["factor", "x", "y", "z"]).assign(
                voxels=self.size, radius=4.0
            ),
        }

    def _blobs(self, brain: Volume) -> dict[str, list[Ints]]:
        return {
            name: [blob(brain, centre, self.size) for centre in centres]
            for name, centres in _LOCATIONS.items()
        }


def _factors(shared: Rng) -> pd.DataFrame:
    """Uncorrelated scores of unit variance, as near as can be to the categories and word length."""
    nouns = pd.Series(_CATEGORY).rename_axis("word")
    frame = pd.DataFrame({name: 2.0 * nouns.isin(favoured) for name, favoured in _FAVOURED.items()})
    frame = (frame + shared.normal(0, 0.6, frame.shape)).assign(length=nouns.index.str.len())
    left, _, right = np.linalg.svd((frame - frame.mean()) / frame.std(), full_matrices=False)
    return pd.DataFrame(left @ right * np.sqrt(60), frame.index, frame.columns)
