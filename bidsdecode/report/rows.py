"""Picks the scores worth showing, and names them."""

from dataclasses import dataclass

import numpy as np

from bidsdecode.data.p_values import wilson
from bidsdecode.data.scores import Score

_LEADING = ("balanced_accuracy", "rank_accuracy")
_SHARES = ("accuracy", "balanced_accuracy")
_METRICS = {"auc": "AUC", "r": "correlation (r)", "r2": "R²"}
_PARTS = ("step", "target", "model", "roi", "scope", "times")


@dataclass(frozen=True, eq=False)
class Row:
    """One result's leading score. people: the participants' own values, at the group level."""

    score: Score
    people: dict[str, float]

    def part(self, name: str) -> str:
        """As text, its step, target, model, roi, scope or times."""
        return _part(self.score, name)

    def label(self, among: list["Row"]) -> str:
        """The parts that tell it from the others."""
        names = [name for name in _PARTS if len({row.part(name) for row in among}) > 1]
        if (
            "step" in names
            and "scope" in names
            and len({(r.part("step"), r.part("scope")) for r in among})
            == len({r.part("step") for r in among})
        ):
            names.remove("scope")
        parts = (self.part(name) for name in names or ["target"])
        return (
            " · ".join(part for part in parts if part and part not in ("single", "brain"))
            or self.part("target")
            or self.part("step")
        )

    @property
    def interval(self) -> tuple[float, float]:
        """The 95% interval: over participants at the group level, else over repeats of the runs."""
        score = self.score
        if not np.isnan(score.ci_low):
            least, most = (0, 1) if "accuracy" in score.metric else (-np.inf, np.inf)
            return max(score.ci_low, least), min(score.ci_high, most)
        if self.people or score.metric not in _SHARES or score.null is None or not score.null.std():
            return np.nan, np.nan
        # The null distribution shows how many independent trials the design is worth.
        level = score.null.mean()
        return wilson(score.value, level * (1 - level) / score.null.var())


def _part(score: Score, name: str) -> str:
    if name != "times":
        return getattr(score, name) or ""
    if len(score.times) == 1:
        return f"{next(iter(score.times.values())):g} s"
    return ", ".join(f"{column} {seconds:g} s" for column, seconds in score.times.items())


def leading_rows(scores: list[Score]) -> list[Row]:
    """For each result its first metric; with many classes, the rank accuracy, which says more."""
    results: dict[tuple[str, ...], list[Score]] = {}
    for score in scores:
        results.setdefault(tuple(_part(score, name) for name in _PARTS), []).append(score)
    rows = []
    for own in results.values():
        many = (own[0].n_classes or 0) > 20 and any(s.metric == _LEADING[1] for s in own)
        own = [score for score in own if score.metric == (_LEADING[1] if many else own[0].metric)]
        people = {s.participant_id or "mean": s for s in own}
        if "mean" in people and not np.isnan(people["mean"].value):
            rows.append(
                Row(people.pop("mean"), {who: score.value for who, score in people.items()})
            )
    return rows


def ranked(rows: list[Row]) -> list[Row]:
    """Those furthest above chance first."""
    return sorted(rows, key=lambda row: np.nan_to_num(row.score.chance) - row.score.value)


def metric_name(metric: str) -> str:
    """The metric's name in a sentence."""
    return _METRICS.get(metric, metric.replace("_", " "))


def number(value: float) -> str:
    """A score to three decimals."""
    return "n/a" if np.isnan(value) else f"{value:.3f}"


def p_text(p: float) -> str:
    """A p-value, with two significant digits at least."""
    return f"{p:.2g}" if p < 0.01 else number(p)
