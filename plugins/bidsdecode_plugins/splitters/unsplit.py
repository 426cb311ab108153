"""For analyses that describe the data, and test nothing."""

from collections.abc import Iterator

import numpy as np

from bidsdecode import Fold, Splitter, Trials


class Unsplit(Splitter):
    """One fold that holds every trial and trains on none."""

    def split(self, trials: Trials) -> Iterator[Fold]:
        yield Fold("all", np.arange(0), np.arange(len(trials)))
