"""The design of Barbu et al. (2014): videos of 72 sentences, each once in every run."""

from dataclasses import dataclass
from itertools import combinations, product
from typing import Literal

import numpy as np
import pandas as pd

from bidsdecode.data.arrays import Floats, Ints
from bidsdecode.data.geometry import Volume
from bidsdecode.simulate.scanner import Experiment, Rng, blob, mixed

_CENTRES = {
    "actor": (0.55, -0.45, 0.0),
    "verb": (-0.55, -0.45, 0.0),
    "object": (0.55, 0.45, 0.0),
    "direction": (-0.55, 0.45, 0.0),
    "location": (0.0, 0.0, 0.7),
}


@dataclass(frozen=True)
class Sentences(Experiment):
    """code: "additive" gives each constituent a code in a region of its own. "conjunctive" gives
    each pair of constituents a code whose marginal means are zero, all in one region.

    effect: SD between classes of a voxel's response, in percent. informative: each region's share.
    """

    code: Literal["additive", "conjunctive"] = "additive"
    effect: float = 0.3
    informative: float = 0.04
    individuality: float = 0.3
    task: str = "sentences"

    def events(self, run: int, rng: Rng) -> pd.DataFrame:
        actors, things = ("A", "B", "C", "D"), ("chair", "shirt", "tortilla")
        rows = [
            (actor, verb, thing, *(("", side) if verb == "fold" else (f"{side}ward", "")))
            for actor, verb, thing, side in product(
                actors, ("carry", "fold", "leave"), things, ("left", "right")
            )
        ]
        events = pd.DataFrame(rows, columns=list(_CENTRES)).iloc[rng.permutation(72)]
        onsets = 10 + np.cumsum(rng.permutation(np.tile([4.0, 6.0, 8.0], 24)))
        return pd.concat(
            [pd.DataFrame({"onset": onsets, "duration": 2.0}), events.reset_index(drop=True)],
            axis=1,
        )

    def regions(self, brain: Volume) -> dict[str, Ints]:
        size = round(self.informative * len(brain))
        if self.code == "conjunctive":
            return {"conjunctions": blob(brain, (0, 0, 0), 3 * size)}
        return {name: blob(brain, centre, size) for name, centre in _CENTRES.items()}

    def responses(self, events: pd.DataFrame, brain: Volume, shared: Rng, own: Rng) -> Floats:
        regions, values = self.regions(brain), np.zeros((len(events), len(brain)), np.float32)
        additive = self.code == "additive"
        for columns in map(list, combinations(_CENTRES, 1 if additive else 2)):
            rows = np.flatnonzero((events[columns] != "").all(axis=1))
            levels = [
                np.unique(events[column].to_numpy(str)[rows], return_inverse=True)
                for column in columns
            ]
            region = regions[columns[0] if additive else "conjunctions"]
            code = mixed(
                (*(len(names) for names, _ in levels), len(region)), shared, own, self.individuality
            )
            for axis in range(len(columns) if len(rows) else 0):
                code -= code.mean(axis=axis, keepdims=True)
            values[np.ix_(rows, region)] += (
                self.effect * code[tuple(inverse for _, inverse in levels)]
            )
        return values
