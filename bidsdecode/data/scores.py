"""A score, which is one row of ``scores.tsv``, and what is derived from several."""

from collections import Counter, defaultdict
from collections.abc import Collection, Mapping
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from bidsdecode.data.arrays import Floats
from bidsdecode.data.p_values import TIE, binomial_p, interval, p_value

#: The columns of every row.
SCORE_COLUMNS = (
    *("step", "analysis", "target", "model", "roi", "metric", "value", "chance", "p", "p_fwe"),
    *("n_trials", "n_classes", "n_features", "ci_low", "ci_high", "controls", "confounded"),
)
#: The columns that do not hold numbers.
TEXT_COLUMNS = (
    *("step", "analysis", "target", "model", "roi", "metric", "controls", "confounded"),
    *("participant_id", "scope", "task", "session"),
)
_GROUP_COLUMNS = ("n_participants", "sd", "p_any", "p_any_fwe")
_RARE_COLUMNS = ("participant_id", "scope", "task", "session", "p_min", "p_binomial", "map_chance")
#: A region, and the ``times`` of a score as pairs.
Place = tuple[str, tuple[tuple[str, float], ...]]


@dataclass
class Score:
    """One number that an analysis found, and its test: a row of ``scores.tsv``.

    NaN stands for what does not apply. An analysis gives these:

    metric, value: what was measured, such as "accuracy", and its size. Higher is better.
    target, roi, model: the column that was analysed, the region, and which model of it.
    chance: the value that is expected without an effect.
    n_trials, n_classes: how many predictions were scored, and among how many classes.
    n_features: the mean number of features that reached the decoder.
    null: (permutations,), the metric under each permutation. ``Score.tested`` derives ``p``.
    shared_null: all participants underwent the same permutations, of items that they share.
    times: further columns that say when, in seconds, such as ``{"delay": 4.0}``. Scores are
        averaged over participants, and corrected, over times as over regions.
    ci_low, ci_high: the 95% interval.
    p_binomial: the p that takes trials to be independent.
    map_chance: for the peak of a map, the chance level of one feature.
    participant_id: "sub-<label>" or "mean", where the scores are of several participants.
    extra: further columns of the analysis's own. They are saved, and the core does not use them.

    The core fills in the rest:

    step, analysis, task, session: where the score comes from.
    p_fwe: p, corrected over the regions and times that share the target, model and metric.
    controls, confounded: the checks for confounds that ran, and those that found one.
    scope: "within" participants or "across" them.
    n_participants, sd: how many a mean is of, and their standard deviation.
    p_any, p_any_fwe: a mean's permutation test, that somebody has the effect.
    p_min: the smallest p that a mean could have had, if that is large.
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
    times: dict[str, float] = field(default_factory=dict)
    n_classes: int | None = None
    n_features: float = np.nan
    shared_null: bool = False
    ci_low: float = np.nan
    ci_high: float = np.nan
    p_binomial: float = np.nan
    map_chance: float = np.nan
    controls: tuple[str, ...] = ()
    confounded: tuple[str, ...] = ()
    participant_id: str | None = None
    scope: str | None = None
    task: str | None = None
    session: str | None = None
    n_participants: int | None = None
    sd: float = np.nan
    p_any: float = np.nan
    p_any_fwe: float = np.nan
    p_min: float = np.nan

    @classmethod
    def tested(cls, metric: str, values: Floats, **fields: Any) -> "Score":
        """A score with its p. values: (labelings,), the metric under the true labels first.

        fields: any others of the score, such as ``chance``.
        """
        if len(values) == 1 or np.isnan(values[0]):
            return cls(metric, float(values[0]), **fields)
        p = float(p_value(values[0], values[1:]))
        return cls(metric, float(values[0]), null=values[1:], p=p, **fields)

    @classmethod
    def from_row(cls, row: Mapping[str, Any], times: Collection[str] = ()) -> "Score":
        """The inverse of ``row``. times: the names of the columns that are ``times``."""
        score = cls(row["metric"], row["value"])
        for name, value in row.items():
            if _is_missing(value):
                continue
            if name in times:
                score.times[name] = value
            elif name in ("controls", "confounded"):
                setattr(score, name, tuple(filter(None, value.split("+"))))
            elif name in ("n_trials", "n_classes", "n_participants"):
                setattr(score, name, int(value))
            elif name == "shared_null":
                score.shared_null = bool(value)
            elif name in (*SCORE_COLUMNS, *_GROUP_COLUMNS, *_RARE_COLUMNS):
                setattr(score, name, value)
            else:
                score.extra[name] = value
        return score

    @property
    def place(self) -> Place:
        """Where and when: the region and the times."""
        return self.roi, tuple(self.times.items())

    @property
    def is_peak(self) -> bool:
        """The highest value of a map. It is above the map's chance level even in noise."""
        return self.metric.startswith("peak_")

    def row(self) -> dict[str, Any]:
        """The value of each column. Columns that few scores need are there only if they are set."""
        names = [*SCORE_COLUMNS]
        names += [name for name in _RARE_COLUMNS if not _is_missing(getattr(self, name))]
        if self.scope or self.n_participants:
            names += _GROUP_COLUMNS
        row = {name: getattr(self, name) for name in names}
        row = {name: np.nan if value is None else value for name, value in row.items()}
        row |= {"controls": "+".join(self.controls), "confounded": "+".join(self.confounded)}
        if self.shared_null:
            row["shared_null"] = 1
        return row | self.times | self.extra


def _is_missing(value: Any) -> bool:
    return value is None or (isinstance(value, float) and np.isnan(value))


def time_columns(scores: Collection[Score]) -> list[str]:
    """The names of the ``times`` that any of these scores has."""
    return list(dict.fromkeys(name for score in scores for name in score.times))


def mean_score(scores: list[Score]) -> Score:
    """The mean of ``scores``, one of each participant, with its 95% t interval.

    Their nulls are averaged too, so they must come from the same permutations or be absent.
    """
    first = scores[0]
    scores = [score for score in scores if not np.isnan(score.value)] or scores
    values = np.array([score.value for score in scores])
    nulls = [score.null for score in scores if score.null is not None]
    null = np.mean(nulls, axis=0) if len(nulls) == len(scores) else []
    trials = [score.n_trials or 0 for score in scores]
    shared = ("step", "analysis", "target", "model", "roi", "times", "n_classes", "scope")
    mean = Score.tested(
        first.metric,
        np.append(values.mean(), null),
        chance=float(np.mean([score.chance for score in scores])),
        n_trials=sum(trials) or None,
        participant_id="mean",
        n_participants=len(scores),
        controls=tuple(dict.fromkeys(name for score in scores for name in score.controls)),
        confounded=_common_confounds(scores),
        **{name: getattr(first, name) for name in shared},
    )
    if not (first.is_peak and np.isnan(first.chance)):
        mean.ci_low, mean.ci_high, mean.sd = interval(values)
    if not np.isnan(first.p_binomial):
        mean.p_binomial = binomial_p(values @ trials, sum(trials), mean.chance)
    return mean


def _common_confounds(scores: list[Score]) -> tuple[str, ...]:
    """The controls that flag more participants than their false alarms of 5% explain."""
    flags = Counter(name for score in scores for name in score.confounded).items()
    # One flag in one participant has p = 0.05 exactly, which rounding must not lose.
    return tuple(name for name, n in flags if binomial_p(n, len(scores), 0.05) <= 0.05 + TIE)


def correct_over_regions(scores: list[Score]) -> None:
    """Fill in ``p_fwe`` by the maximum statistic. Regions must share their permutations."""
    families = defaultdict(list)
    for score in scores:
        if score.null is not None:
            key = score.target, score.model, score.metric, len(score.null), score.participant_id
            families[key].append(score)
    for family in families.values():
        highest = np.fmax.reduce(np.array([score.null for score in family]))
        for score in family:
            score.p_fwe = float(np.fmax(p_value(score.value, highest), score.p))
