"""What analyses return: plain values, with no paths."""

from dataclasses import dataclass, field
from typing import Any

import pandas as pd

from bidsdecode.data.arrays import Flags, Floats, spread
from bidsdecode.data.notes import Note
from bidsdecode.data.record import StepRecord
from bidsdecode.data.scores import SCORE_COLUMNS, Score
from bidsdecode.errors import BidsdecodeError, listing


@dataclass
class Table:
    """A table to be saved as ``<entities>_<suffix>.tsv``.

    entities: any of ``target``, ``model`` and ``roi``; the core adds ``step``.
    summed: the group level adds up the participants' tables, matching their first column.
    metadata: more for the sidecar.
    """

    suffix: str
    frame: pd.DataFrame
    description: str = ""
    entities: dict[str, str] = field(default_factory=dict)
    summed: bool = False
    metadata: dict[str, Any] = field(default_factory=dict)


@dataclass
class Map:
    """Values on the study's geometry, to be saved as ``<entities>_stat-<stat>_statmap``.

    values: (features,), or (volumes, features) with a name for each in ``volumes``.
    fill: the value outside the features. averaged: the group level takes the participants' mean.
    """

    stat: str
    values: Floats
    description: str = ""
    entities: dict[str, str] = field(default_factory=dict)
    volumes: list[str] = field(default_factory=list)
    fill: float = 0.0
    averaged: bool = True
    #: Some features have no score, so the mean is only where everyone has one.
    partial: bool = False
    #: (features,): which have a score, in a partial map. Without it, those whose value is not 0.
    scored: Flags | None = None

    def spread(self, features: Any, size: int) -> Floats:
        """The values, which are those of some ``features``, among ``size`` of them."""
        return spread(self.values, features, size, self.fill)


@dataclass
class Figure:
    """A picture for the report, to be saved as SVG. Its ``description`` is the caption.

    drawing: a matplotlib figure, or a function that draws on the empty one that it is given.
        A function costs nothing unless the figure is saved. It must be picklable, as a
        ``partial`` is.
    """

    name: str
    drawing: Any
    description: str = ""
    entities: dict[str, str] = field(default_factory=dict)


@dataclass
class Results:
    """Scores, tables, maps and figures, with the notes that were logged while they were made."""

    scores: list[Score] = field(default_factory=list)
    tables: list[Table] = field(default_factory=list)
    maps: list[Map] = field(default_factory=list)
    figures: list[Figure] = field(default_factory=list)
    notes: list[Note] = field(default_factory=list)
    #: What each step did. The core fills this in.
    steps: list[StepRecord] = field(default_factory=list)

    def extend(self, other: "Results") -> None:
        """Add everything that ``other`` holds."""
        self.steps += other.steps
        self.scores += other.scores
        self.tables += other.tables
        self.maps += other.maps
        self.figures += other.figures
        self.notes += [note for note in other.notes if note not in self.notes]

    def stamped(self, step: str, analysis: str) -> "Results":
        """Mark everything as coming from the ``step`` of this name, which ran ``analysis``."""
        for score in self.scores:
            score.step, score.analysis = step, analysis
        return self.tagged(step=step)

    def tagged(self, **entities: str) -> "Results":
        """Give every table, map and figure these entities."""
        for product in self.products:
            product.entities = entities | product.entities
        return self

    @property
    def products(self) -> list[Table | Map | Figure]:
        """The tables, maps and figures, each of which is saved as a file."""
        return [*self.tables, *self.maps, *self.figures]

    def frame(self) -> pd.DataFrame:
        """The scores, a row for each."""
        rows = [score.row() for score in self.scores]
        frame = pd.DataFrame(rows, columns=None if rows else SCORE_COLUMNS)
        return frame.astype({"n_trials": "Int64"})

    def score(self, metric: str = "accuracy", **where: str) -> Score:
        """The one score of this ``metric``. where: values of its columns, such as ``roi="V1"``."""
        wanted = (where | {"metric": metric}).items()
        return _only([score for score in self.scores if wanted <= score.row().items()], where)

    def table(self, suffix: str, **where: str) -> pd.DataFrame:
        """The one table of this ``suffix``. where: values of its entities, such as ``target``."""
        found = [
            t for t in self.tables if t.suffix == suffix and where.items() <= t.entities.items()
        ]
        return _only(found, where).frame

    def map(self, stat: str, **where: str) -> Map:
        """The one map of the statistic ``stat``. where: values of its entities, such as ``roi``."""
        found = [m for m in self.maps if m.stat == stat and where.items() <= m.entities.items()]
        return _only(found, where)


@dataclass
class Outcome:
    """The results of those who finished, and why each of the others did not."""

    results: Results = field(default_factory=Results)
    failures: dict[str, BidsdecodeError] = field(default_factory=dict)
    #: Whose results were saved: ``sub-<label>`` or ``group``.
    owners: list[str] = field(default_factory=list)

    def raise_failures(self) -> None:
        """Raise one error that names every failure, with the first one's exit code."""
        if not self.failures:
            return
        titles: dict[str, list[str]] = {}
        for title, error in self.failures.items():
            titles.setdefault(str(error), []).append(title)
        message = "\n".join(f"{listing(who)} failed: {why}" for why, who in titles.items())
        raise type(next(iter(self.failures.values())))(message)


def _only(found: list[Any], where: dict[str, str]) -> Any:
    if len(found) != 1:
        raise LookupError(f"{len(found)} results match {where}, not one.")
    return found[0]
