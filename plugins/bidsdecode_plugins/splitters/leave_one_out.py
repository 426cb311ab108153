"""Leave one run, session or participant out."""

from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np

from bidsdecode import DataError, Fold, Ints, Splitter, Texts, Trials, codes


class ByRun(Splitter):
    """Tests each run in turn, after training on all the others."""

    def split(self, trials: Trials) -> Iterator[Fold]:
        advice = "For a task of a single run, pass --cv contiguous."
        return leave_one_out(run_names(trials), "run", advice)


class BySession(Splitter):
    """Tests each session in turn, after training on all the others."""

    def split(self, trials: Trials) -> Iterator[Fold]:
        return leave_one_out(np.char.add("ses-", trials.session), "session", "Use --cv run.")


@dataclass(frozen=True)
class BySubject(Splitter):
    """Tests each participant in turn, after training on all the others.

    average: use each participant's mean pattern of each item, and z-score each feature over the
        training set and over the test set separately, as Just et al. (2010) do.
    """

    average: bool = False
    across_participants = True

    def merged(self, trials: Trials) -> Ints | None:
        return codes(trials.participant, trials.item) if self.average else None

    def split(self, trials: Trials) -> Iterator[Fold]:
        names = np.char.add("sub-", trials.participant)
        for fold in leave_one_out(names, "participant", "Run more participants first."):
            yield replace(fold, standardize=self.average)


def run_names(trials: Trials) -> Texts:
    """Names that tell the runs apart, between participants too."""
    if len(set(trials.participant)) == 1:
        return trials.run
    return np.char.add(np.char.add(np.char.add("sub-", trials.participant), "_"), trials.run)


def leave_one_out(groups: Texts, unit: str, advice: str) -> Iterator[Fold]:
    names = list(dict.fromkeys(groups.tolist()))
    if len(names) < 2:
        raise DataError(f"There is only one {unit}, so none can be left out. {advice}")
    for name in names:
        yield Fold(name, np.flatnonzero(groups != name), np.flatnonzero(groups == name))
