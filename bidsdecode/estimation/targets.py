"""What is to be decoded, laid over all the events of a task's runs."""

from dataclasses import dataclass

import numpy as np

from bidsdecode.data.arrays import Flags, Floats, Ints, Texts
from bidsdecode.data.trials import members


@dataclass(frozen=True, eq=False)
class Target:
    """A column whose values the patterns are to tell apart.

    labels: (events,), over all runs in order; "" for an event that is not decoded.
    continuous: the labels are measurements, and not classes.
    """

    name: str
    labels: Texts
    continuous: bool = False

    @property
    def decoded(self) -> Flags:
        return self.labels != ""


def attached_trials(onsets: Floats, runs: Ints, decoded: Flags) -> tuple[Ints, Ints]:
    """The decoded trial that each other event follows, and the one that it precedes; or -1.

    An event belongs with a trial if it comes closer to it than trials come to each other, as a
    cue, a response or a rating does. A trial that was merely filtered out does not.
    All arrays are (events,), with onsets in seconds.
    """
    before, after = np.full((2, len(onsets)), -1)
    gaps: list[float] = []
    for rows in members(runs):
        trials = rows[decoded[rows]]
        trials = trials[np.argsort(onsets[trials], kind="stable")]
        place = np.searchsorted(onsets[trials], onsets[rows], side="right")
        padded = np.r_[-1, trials, -1]
        before[rows], after[rows] = padded[place], padded[place + 1]
        gaps.extend(np.diff(np.unique(onsets[trials])))
    limit = 0.9 * np.quantile(gaps, 0.05) if gaps else np.inf
    for trial in (before, after):
        trial[decoded | (np.abs(onsets[trial] - onsets) >= limit)] = -1
    return before, after
