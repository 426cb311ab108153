"""What analyses return: plain values, with no paths."""

from collections import Counter, defaultdict
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import pandas as pd

from bidsdecode.data.arrays import Flags, Floats, spread
from bidsdecode.data.notes import Note
from bidsdecode.data.p_values import TIE, binomial_p, interval, p_value
from bidsdecode.errors import BidsdecodeError, listing

SCORE_COLUMNS = (
    *("step", "analysis", "target", "model", "roi", "metric"),
    *("value", "chance", "p", "p_fwe", "n_trials"),
)
Place = tuple[str, float | None]


@dataclass
class Score:
    """One row of ``scores.tsv``.

    null: the metric under each permutation. From it the core derives ``p_fwe``, over the regions
        that share the target, model and metric.
    extra: further columns.
    """

    metric: str
    value: float
    target: str = ""
    roi: str = ""
    model: str = "single"
    chance: float = np.nan
    n_trials: int | None = None
    null: Floats | None = None
    p: float = np.nan
    p_fwe: float = np.nan
    step: str = ""
    analysis: str = ""
    extra: dict[str, Any] = field(default_factory=dict)

    @classmethod
    def tested(cls, metric: str, values: Floats, **fields: Any) -> "Score":
        """From the metric under each labeling, the true one first."""
        if len(values) == 1 or np.isnan(values[0]):
            return cls(metric, float(values[0]), **fields)
        p = float(p_value(values[0], values[1:]))
        return cls(metric, float(values[0]), null=values[1:], p=p, **fields)

    @property
    def place(self) -> Place:
        """Where and when: the region, and the ``delay`` of a time course."""
        delay = self.extra.get("delay", np.nan)
        return self.roi, None if np.isnan(delay) else delay

    @property
    def shares_null(self) -> bool:
        """Whether every participant underwent the same permutations, of items that they share."""
        return bool(self.extra.get("shared_null") == 1)

    @property
    def is_peak(self) -> bool:
        """The highest value of a map. It is above the map's chance level even in noise."""
        return self.metric.startswith("peak_")

    def row(self) -> dict[str, Any]:
        return {column: getattr(self, column) for column in SCORE_COLUMNS} | self.extra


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
    """Values on the study's geometry: (features,), or (volumes, features) with ``volumes`` named.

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
    """drawing: a matplotlib figure, or a function that draws on the empty one that it is given.

    A function costs nothing unless the figure is saved. It must be picklable, as a ``partial`` is.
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

    def extend(self, other: "Results") -> None:
        self.scores += other.scores
        self.tables += other.tables
        self.maps += other.maps
        self.figures += other.figures
        self.notes += [note for note in other.notes if note not in self.notes]

    def stamped(self, step: str, analysis: str) -> "Results":
        """Mark everything as coming from one step."""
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
        return [*self.tables, *self.maps, *self.figures]

    def frame(self) -> pd.DataFrame:
        """The scores, a row for each."""
        rows = [score.row() for score in self.scores]
        frame = pd.DataFrame(rows, columns=None if rows else SCORE_COLUMNS)
        return frame.astype({"n_trials": "Int64"})

    def score(self, metric: str = "accuracy", **where: str) -> Score:
        """The one score of this metric whose columns have the values given."""
        wanted = (where | {"metric": metric}).items()
        return _only([score for score in self.scores if wanted <= score.row().items()], where)

    def table(self, suffix: str, **where: str) -> pd.DataFrame:
        """The one table of this suffix whose entities have the values given."""
        found = [
            t for t in self.tables if t.suffix == suffix and where.items() <= t.entities.items()
        ]
        return _only(found, where).frame

    def map(self, stat: str, **where: str) -> Map:
        """The one map of this statistic whose entities have the values given."""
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


def mean_score(scores: list[Score], **extra: Any) -> Score:
    """The mean of participants' scores, with its interval.

    Their nulls are averaged too, so they must come from the same permutations or be absent.
    """
    first = scores[0]
    scores = [score for score in scores if not np.isnan(score.value)] or scores
    values = np.array([score.value for score in scores])
    nulls = [score.null for score in scores if score.null is not None]
    null = np.mean(nulls, axis=0) if len(nulls) == len(scores) else []
    extra = {"participant_id": "mean", **extra, "n_participants": len(scores)}
    if not (first.is_peak and np.isnan(first.chance)):
        extra |= interval(values)
    if any("confounded" in score.extra for score in scores):
        extra["confounded"] = _common_confounds(scores)
    if any("controls" in score.extra for score in scores):
        extra["controls"] = "+".join(_names(scores, "controls"))
    extra |= {key: first.extra[key] for key in ("n_classes", "delay") if key in first.extra}
    chance = float(np.mean([score.chance for score in scores]))
    trials = [score.n_trials or 0 for score in scores]
    if not np.isnan(first.extra.get("p_binomial", np.nan)):
        extra["p_binomial"] = binomial_p(values @ trials, sum(trials), chance)
    return Score.tested(
        first.metric,
        np.append(values.mean(), null),
        chance=chance,
        n_trials=sum(trials) or None,
        extra=extra,
        **{key: getattr(first, key) for key in ("step", "analysis", "target", "model", "roi")},
    )


def _common_confounds(scores: list[Score]) -> str:
    """The controls that flag more participants than their false alarms of 5% explain."""
    flags = _names(scores, "confounded").items()
    # One flag in one participant has p = 0.05 exactly, which rounding must not lose.
    return "+".join(name for name, n in flags if binomial_p(n, len(scores), 0.05) <= 0.05 + TIE)


def _names(scores: list[Score], column: str) -> Counter[str]:
    """How many scores have each name in a column of names joined by "+"."""
    texts = (score.extra.get(column) or "" for score in scores)
    return Counter(name for text in texts for name in text.split("+") if name)


def correct_over_regions(scores: list[Score]) -> None:
    """Fill in ``p_fwe`` by the maximum statistic. Regions must share their permutations."""
    families = defaultdict(list)
    for score in scores:
        if score.null is not None:
            who = score.extra.get("participant_id")
            families[score.target, score.model, score.metric, len(score.null), who].append(score)
    for family in families.values():
        highest = np.fmax.reduce(np.array([score.null for score in family]))
        for score in family:
            score.p_fwe = float(np.fmax(p_value(score.value, highest), score.p))


def _only(found: list[Any], where: dict[str, str]) -> Any:
    if len(found) != 1:
        raise LookupError(f"{len(found)} results match {where}, not one.")
    return found[0]
