"""Patterns of the design of Just et al. (2010), without the detour through BOLD."""

from dataclasses import replace

import numpy as np
import pandas as pd

import bidsdecode
from bidsdecode.simulate import Scanner, Words

SCANNER = Scanner(shape=(12, 14, 12), voxels=1000)


class WordStudy:
    def __init__(
        self, folder, participants=5, effect=0.8, items=60, presentations=6, seed=0, scanner=SCANNER
    ):
        experiment, brain = Words(effect, size=12), scanner.brain
        self.truth = experiment.extras(brain, np.random.default_rng(0))
        lobes = self.truth["atlas.tsv"]["lobe"].to_numpy(str)[
            brain.sample(self.truth["atlas.nii.gz"]).astype(int) - 1
        ]
        self.geometry, self.features = replace(brain, lobes=lobes), folder / "features.tsv"
        self.truth["features.tsv"].to_csv(self.features, sep="\t", index=False)
        rng = np.random.default_rng(seed)
        kept = self.truth["factors.tsv"]["word"][np.linspace(0, 59, items).astype(int)]
        tables, values = [], []
        for who in range(1, participants + 1):
            runs = [
                experiment.events(run, rng).assign(run=run, participant=f"{who:02d}")
                for run in range(presentations)
            ]
            tables.append(pd.concat(runs).query("word in @kept", local_dict={"kept": kept}))
            signal = experiment.responses(tables[-1], brain, np.random.default_rng(0), rng)
            values.append(signal + rng.standard_normal(signal.shape, np.float32))
        self.X, self.trials = np.concatenate(values), pd.concat(tables, ignore_index=True)

    def run(self, X=None, **settings):
        given = {
            "target": "word",
            "features": self.features,
            "normalize": "none",
            "permutations": 0,
        }
        if not settings.get("analysis", "").startswith(("factors", "generative")):
            given["decoder"] = "gnb"
        return bidsdecode.decode(
            self.X if X is None else X, self.trials, geometry=self.geometry, **given | settings
        )
