"""Across participants, controlling for an order of trials that they share."""

from collections.abc import Iterator

from bidsdecode import Fold, Splitter, Trials
from bidsdecode_plugins.splitters.leave_one_out import BySubject


class BySubjectAndRun(Splitter):
    """Tests on run r of participant s, and trains on neither s nor anyone's run r."""

    across_participants = True

    def split(self, trials: Trials) -> Iterator[Fold]:
        for fold in BySubject().split(trials):
            for run in dict.fromkeys(trials.run[fold.test].tolist()):
                train, test = trials.run[fold.train] != run, trials.run[fold.test] == run
                yield Fold(f"{fold.name}_{run}", fold.train[train], fold.test[test])
