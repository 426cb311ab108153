"""An experiment in which one region tells a few classes apart."""

from dataclasses import dataclass
from typing import Literal

import numpy as np
import pandas as pd

from bidsdecode.data.arrays import Floats, Ints
from bidsdecode.data.geometry import Volume
from bidsdecode.simulate.scanner import Experiment, Rng, blob, mixed


@dataclass(frozen=True)
class Categories(Experiment):
    """An experiment in which one region tells a few ``classes`` apart.

    repeats: trials of each class in a run. block: trials in a row of one class.
    order: a new one in each run, the same in all, or two that alternate.
    duration, interval, jitter: seconds that a trial lasts, between onsets, and of random delay.
    effect: SD between classes of a voxel's response, in percent. informative: the share of
        voxels that have it. activation: the response to every trial, in a fifth of the brain.
    adaptation: the share of the activation that is lost by the end of a run.
    individuality: the share of the code's variance that is each participant's own.
    task: the label in the files' names.
    """

    classes: tuple[str, ...] = ("face", "house", "tool")
    repeats: int = 8
    block: int = 1
    order: Literal["random", "fixed", "alternating"] = "random"
    duration: float = 2.0
    interval: float = 6.0
    jitter: float = 1.0
    effect: float = 0.3
    informative: float = 0.04
    activation: float = 1.0
    adaptation: float = 0.0
    individuality: float = 0.5
    task: str = "objects"

    def events(self, run: int, rng: Rng) -> pd.DataFrame:
        seeds = {"fixed": 0, "alternating": run % 2}
        shuffler = np.random.default_rng(seeds[self.order]) if self.order in seeds else rng
        blocks = shuffler.permutation(np.repeat(self.classes, self.repeats // self.block))
        labels = np.repeat(blocks, self.block)
        onsets = 10 + self.interval * np.arange(len(labels)) + self.jitter * rng.random(len(labels))
        events = pd.DataFrame({"onset": onsets.round(2), "duration": self.duration})
        events["trial_type"] = labels
        exemplar = (events.groupby("trial_type").cumcount() + run) % 4 + 1
        events["exemplar"] = events["trial_type"] + exemplar.astype(str)
        events["response_time"] = rng.uniform(0.4, 1.2, len(labels)).round(3)
        return events

    def regions(self, brain: Volume) -> dict[str, Ints]:
        return {"informative": blob(brain, (0.3, -0.4, 0), round(self.informative * len(brain)))}

    def responses(self, events: pd.DataFrame, brain: Volume, shared: Rng, own: Rng) -> Floats:
        region = self.regions(brain)["informative"]
        active = blob(brain, (0, -0.4, 0), len(brain) // 5)
        code = mixed((len(self.classes), len(region)), shared, own, self.individuality)
        gain = self.activation * (1 - self.adaptation * np.linspace(0, 1, len(events)))
        values = np.zeros((len(events), len(brain)), np.float32)
        values[:, active] = np.outer(gain, own.uniform(0.5, 1.5, len(active)))
        values[:, region] += self.effect * code[events["trial_type"].map(self.classes.index)]
        return values
