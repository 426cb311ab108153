"""The folds of the generative model."""

from collections.abc import Iterator
from itertools import combinations

import numpy as np

from bidsdecode import DataError, Fold, Ints, Splitter, Trials, codes, members


class LeaveTwoOut(Splitter):
    """Each pair of items, for each participant in turn, trained on them or on all the others."""

    def __init__(self, across: bool, most: int, seed: int) -> None:
        self.across_participants, self.most, self.seed = across, most, seed

    def merged(self, trials: Trials) -> Ints | None:
        return codes(trials.participant, trials.item) if self.across_participants else None

    def split(self, trials: Trials) -> Iterator[Fold]:
        names, item = np.unique(trials.item, return_inverse=True)
        who, pairs = codes(trials.participant), list(combinations(range(len(names)), 2))
        if len(names) < 5:
            raise DataError(
                f"The generative model needs five items or more, and there are {len(names)}. Check --item."
            )
        if self.across_participants and not who.max():
            raise DataError("There is only one participant, so none can be left out.")
        if len(pairs) > self.most:
            drawn = np.random.default_rng(self.seed).choice(len(pairs), self.most, replace=False)
            pairs = [pairs[number] for number in np.sort(drawn)]
        people = [
            (rows, np.flatnonzero(who != who[rows[0]]) if self.across_participants else rows)
            for rows in members(who)
        ]
        for first, second in pairs:
            held = (item == first) | (item == second)
            words = str(names[first]), str(names[second])
            for own, trained in people:
                test = own[held[own]]
                if len(set(item[test].tolist())) == 2:
                    yield Fold(
                        "+".join(words), trained[~held[trained]].astype(np.int32), test, words
                    )
