"""Folds within a single run."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Annotated

import numpy as np
import pandas as pd
from pydantic import Field

from bidsdecode import DataError, Fold, Splitter, Trials


@dataclass(frozen=True)
class Contiguous(Splitter):
    """Tests one stretch of time after another.

    gap: seconds that must pass between the end of a trial and the onset of the next, when one
        trains and the other is tested. The modelled haemodynamic response lasts 32 s.
    folds: how many stretches.
    """

    folds: Annotated[int, Field(ge=2)] = 5
    gap: Annotated[float, Field(ge=20)] = 33.0

    def split(self, trials: Trials) -> Iterator[Fold]:
        if np.isnan(trials.onset).any():
            raise DataError("--cv contiguous needs each trial's onset. Add an onset column.")
        if trials.runs().max() > 0:
            raise DataError("--cv contiguous is for a task of a single run. Use --cv run.")
        durations = trials.columns.get("duration", np.zeros(len(trials))).astype(object)
        end = trials.onset + np.nan_to_num(pd.to_numeric(durations, errors="coerce"))
        stretches = np.array_split(np.argsort(trials.onset), min(self.folds, len(trials)))
        for number, test in enumerate(stretches, 1):
            before = end + self.gap <= trials.onset[test].min()
            after = trials.onset >= end[test].max() + self.gap
            yield Fold(f"part-{number}", np.flatnonzero(before | after), np.sort(test))
