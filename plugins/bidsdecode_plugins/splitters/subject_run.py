"""Across participants, controlling for an order of trials that they share."""

from collections.abc import Iterator

import numpy as np

from bidsdecode import Fold, Splitter, Trials, codes
from bidsdecode_plugins.splitters.leave_one_out import BySubject


class BySubjectAndRun(Splitter):
    """Tests on run r of participant s, and trains on neither s nor anyone's run r."""

    across_participants = True

    def split(self, trials: Trials) -> Iterator[Fold]:
        # Runs correspond by their numbers, even if one was redone under another name.
        runs = trials.run
        if "run" in trials.columns:
            numbered = np.char.add(np.char.add(trials.session, "_run-"), trials.columns["run"])
            if codes(trials.participant, numbered).max() == trials.runs().max():
                runs = np.char.lstrip(numbered, "_")
        for fold in BySubject().split(trials):
            for run in dict.fromkeys(runs[fold.test].tolist()):
                train, test = runs[fold.train] != run, runs[fold.test] == run
                yield Fold(f"{fold.name}_{run}", fold.train[train], fold.test[test])
