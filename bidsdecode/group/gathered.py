"""What an analysis's ``summarise`` is given: its participants' saved results."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import pandas as pd

from bidsdecode.config.settings import Settings
from bidsdecode.data.arrays import Flags, Floats
from bidsdecode.data.geometry import Geometry
from bidsdecode.data.scores import Score
from bidsdecode.group.combine import Holders, matching
from bidsdecode.group.extents import scored_by_all
from bidsdecode.outputs.reader import Saved
from bidsdecode.runtime.workers import Workers

Entities = dict[str, str]


@dataclass(frozen=True)
class Gathered:
    """The participants' saved results of one step, for an analysis to summarise.

    geometry: the features that all participants have; None when they do not correspond.
    settings: those of the group level's command.
    """

    saved: Sequence[Saved]
    step: str
    geometry: Geometry | None
    settings: Settings
    workers: Workers

    def scores(self) -> dict[str, list[Score]]:
        """The step's scores, by participant."""
        return {
            f"sub-{one.participant}": [score for score in one.scores() if score.step == self.step]
            for one in self.saved
        }

    def tables(self, suffix: str) -> Iterator[tuple[Entities, pd.DataFrame]]:
        """Each table of this suffix as text, the participants' stacked by ``participant_id``."""
        for entities, holders in self._matching("table", suffix):
            frames = {f"sub-{one.participant}": one.table(entry) for one, entry in holders}
            stacked = pd.concat(frames, names=["participant_id"]).reset_index(level=0)
            yield entities, stacked.reset_index(drop=True)

    def maps(self, stat: str, **where: str) -> Iterator[tuple[Entities, list[Floats]]]:
        """Each map of this statistic: for each participant, (volumes, common features).

        stat: its name. where: values that its entities must have, such as ``roi``.
        """
        for entities, holders in self._matching("map", stat):
            if self.geometry is not None and where.items() <= entities.items():
                yield entities, [one.values(entry, self.geometry) for one, entry in holders]

    def scored(self, stat: str, **where: str) -> Flags:
        """(common features,): where every participant has a score in this one map.

        stat: the name of its statistic. where: all its entities.
        """
        assert self.geometry is not None
        found = (own for entities, own in self._matching("map", stat) if entities == where)
        return scored_by_all(next(found), self.geometry)

    def _matching(self, kind: str, name: str) -> Iterator[tuple[Entities, Holders]]:
        for holders in matching(self.saved, kind):
            entry = holders[0][1]
            entities = dict(entry.entities)
            if name in (entry.suffix, entry.stat) and entities.pop("step", "") == self.step:
                yield entities, holders
