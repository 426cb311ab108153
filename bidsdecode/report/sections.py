"""What the report shows of one saved result."""

import base64
from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import cached_property, partial
from typing import Any

import numpy as np
import pandas as pd

from bidsdecode.estimation.shift import LAGS, SHIFTS
from bidsdecode.geometry import Volume
from bidsdecode.grayordinates import Grayordinates
from bidsdecode.inputs.opening import open_image
from bidsdecode.outputs.reader import Entry, Saved
from bidsdecode.recipe import label
from bidsdecode.report import charts
from bidsdecode.report.brains import Brain, Scale, template
from bidsdecode.report.canvas import Drawing, svg
from bidsdecode.report.cortex import Cortex
from bidsdecode.report.methods import methods
from bidsdecode.report.rows import Row, leading_rows, metric_name, number, p_text

_CARDS, _ROWS, _DETAILS, _MAPS, _TABLES, _TABLE_ROWS, _TABLE_COLUMNS = 9, 40, 3, 4, 12, 30, 18
#: Maps of these statistics come first, and those of the last are not drawn.
_FIRST, _NEVER = ("pfwe", "accuracy", "pattern"), ("null", "p", "lobe", "region", "observed")


@dataclass
class Block:
    """A part of the page. pictures: each a caption and a data URI."""

    title: str
    pictures: list[tuple[str, str]] = field(default_factory=list)
    tables: list[dict[str, Any]] = field(default_factory=list)
    remark: str = ""


class Section:
    """``files`` collects the figures, by the name under which each is also saved."""

    def __init__(self, saved: Saved, files: dict[str, bytes]) -> None:
        self.saved, self.files = saved, files
        self.stem = saved.path.name.removesuffix("_scores.json")
        self.scores = saved.scores()
        self.rows = leading_rows(self.scores)
        self.has_large_matrix = False
        self.viewer: dict[str, Any] | None = None

    def content(self) -> dict[str, Any]:
        saved, entities = self.saved, self.saved.entities
        blocks = [self._overview(), *map(self._step, self._steps()), self._data()]
        paragraph, references = methods(saved)
        return {
            "id": label(self.stem),
            "title": ", ".join(
                f"{word} {entities[key]}"
                for word, key in (("Result", "desc"), ("task", "task"), ("session", "session"))
                if key in entities
            ),
            "cards": self._cards(),
            "more": max(len(self.rows) - _CARDS, 0),
            "warnings": [note.text for note in saved.notes if note.level == "warning"]
            + saved.about.get("ParticipantWarnings", []),
            "decisions": [note.text for note in saved.notes if note.level != "warning"],
            "blocks": [block for block in blocks if block.pictures or block.tables],
            "viewer": self.viewer,
            "methods": paragraph,
            "references": references,
            "command": saved.about["Command"],
        }

    def _cards(self) -> list[dict[str, Any]]:
        rows = self.rows
        if len(rows) > _CARDS:
            # A map's peak is above chance even in noise, so an untested one is no headline.
            rows = [
                r for r in rows if not (r.score.metric.startswith("peak") and np.isnan(r.score.p))
            ] or rows
            best = [
                _ranked([row for row in rows if row.score.step == step])[0]
                for step in dict.fromkeys(row.score.step for row in rows)
            ]
            rows = [
                *(row for row in best if not np.isnan(row.score.chance)),
                *(row for row in _ranked(rows) if row not in best),
            ][:_CARDS]
        cards = []
        for row in rows:
            score, (low, high) = row.score, row.interval
            corrected = (
                sum(
                    r.score.step == score.step
                    and r.score.target == score.target
                    and r.score.place != score.place
                    for r in self.rows
                )
                > 0
            )
            p = score.p_fwe if corrected else score.p
            verdict = (
                "not tested"
                if np.isnan(p)
                else "above chance"
                if p <= 0.05
                else "not shown to be above chance"
            )
            cards.append(
                {
                    "label": row.label(self.rows),
                    "metric": metric_name(score.metric),
                    "value": number(score.value),
                    "chance": number(score.chance),
                    "interval": "" if np.isnan(low) else f"{number(low)} to {number(high)}",
                    "p": f"{'corrected p' if corrected else 'p'} = {p_text(p)}",
                    "verdict": verdict,
                    "basis": f"{len(row.people)} participants"
                    if row.people
                    else f"{score.n_trials:,} tests"
                    if score.n_trials
                    else "",
                }
            )
        return cards

    def _steps(self) -> list[str]:
        named = [entry.get("Entities", {}).get("step", "") for entry in self.saved.about["Index"]]
        return list(
            dict.fromkeys([*(row.score.step for row in self.rows), *filter(None, named), ""])
        )

    def _overview(self) -> Block:
        """Steps that report one metric of one target, side by side for each participant."""
        block, alone = (
            Block("Participants"),
            [r for r in self.rows if r.people and r.score.model == "single"],
        )
        alone = [
            r
            for r in alone
            if sum(
                o.score.step == r.score.step
                and o.score.target == r.score.target
                and o.part("scope") == r.part("scope")
                for o in alone
            )
            == 1
        ]
        for key in dict.fromkeys((row.score.metric, row.score.target) for row in alone):
            rows = [row for row in alone if (row.score.metric, row.score.target) == key][:8]
            if (
                len(rows) > 1
                and len(block.pictures) < _DETAILS
                and not np.isnan(rows[0].score.chance)
            ):
                chart = partial(charts.by_participant, rows, [row.label(self.rows) for row in rows])
                self._picture(
                    block,
                    "participants",
                    f"Each participant's {metric_name(key[0])} for {key[1]}.",
                    chart,
                )
        return block

    def _step(self, step: str) -> Block:
        block, rows = (
            Block(f"Step {step}" if step else "Over participants"),
            [r for r in self.rows if r.score.step == step],
        )
        for metric in dict.fromkeys(row.score.metric for row in rows):
            own = [row for row in rows if row.score.metric == metric]
            shown = _ranked(own)[:_ROWS] if len({row.score.roi for row in own}) > 1 else own[:_ROWS]
            if len(own) > 1 and own[0].score.place[1] is None:
                caption = (
                    f"The best {_ROWS} of {len(own)} results."
                    if len(own) > _ROWS
                    else "Each result against its chance."
                )
                self._picture(
                    block,
                    "overview",
                    caption,
                    partial(charts.overview, shown, [r.label(own) for r in shown]),
                )
        # With many steps, a few details of each keep the page quick.
        details = _DETAILS if len(self._steps()) <= 3 else 1
        for row in rows if len(rows) <= details else _ranked(rows)[:details]:
            self._detail(block, row, row.label(rows))
        for entry in [one for one in self._entries("table", step) if one["Suffix"] == "rdm"][
            :_DETAILS
        ]:
            distances = self.saved.table(entry)
            distances = distances.set_index(distances.columns[0]).astype(float)
            self._picture(block, "rdm", _captioned(entry), partial(charts.distances, distances))
        for entry in self._entries("figure", step):
            self._add(block, entry["Name"], _captioned(entry), self.saved.file(entry).read_bytes())
        self._maps(block, step, _MAPS if details > 1 else 1)
        if rows:
            means = [
                s
                for s in self.scores
                if s.step == step and s.extra.get("participant_id", "mean") == "mean"
            ]
            frame = pd.DataFrame([score.row() for score in means]).drop(
                columns=["step", "analysis", "participant_id"], errors="ignore"
            )
            block.tables.append(_table("scores", "Every metric.", frame.dropna(axis=1, how="all")))
        tables = [
            e
            for e in self._entries("table", step)
            if e["Suffix"] not in ("predictions", "confusion", "rdm")
        ]
        block.tables += [
            _table(e["Suffix"], _captioned(e), self.saved.table(e)) for e in tables[:_TABLES]
        ]
        return block

    def _detail(self, block: Block, row: Row, name: str) -> None:
        score, parts, part = row.score, list(row.people.values()), "participant"
        where = {"target": score.target, "model": score.model, "roi": score.roi}
        across = row.part("scope") == "across"
        tables = {
            entry["Suffix"]: entry
            for entry in self._entries("table", score.step)
            if where.items() <= entry["Entities"].items()
            and (entry["Entities"].get("scope") == "across") == across
        }
        if not parts and "predictions" in tables and score.metric == "balanced_accuracy":
            frame = self.saved.table(tables["predictions"])
            frame = frame[frame["true"] != ""].assign(right=frame["true"] == frame["predicted"])
            parts, part = (
                frame.groupby(["fold", "true"])["right"].mean().groupby("fold").mean().tolist(),
                "fold",
            )
        if score.null is not None or (parts and not np.isnan(score.chance)):
            self._picture(
                block,
                "null",
                f"{name}: the score against what chance gives.",
                partial(charts.over_null, row, parts, part),
            )
        # Each step's large matrix would be a wall, so only the first is drawn.
        large = score.extra.get("n_classes", 0) > 20
        if "confusion" in tables and not (large and self.has_large_matrix):
            self.has_large_matrix |= large
            counts = self.saved.table(tables["confusion"])
            counts = counts.set_index(counts.columns[0]).astype(float)
            self._picture(
                block,
                "confusion",
                f"{name}: what each class was taken for.",
                partial(charts.confusion, counts),
            )

    def _maps(self, block: Block, step: str, most: int) -> None:
        entries = [entry for entry in self._entries("map", step) if entry["Stat"] not in _NEVER]
        entries.sort(
            key=lambda entry: _FIRST.index(entry["Stat"]) if entry["Stat"] in _FIRST else 9
        )
        drawn = 0
        for entry in entries[: 4 * most]:
            values, scale, caption = self._map_values(entry)
            if drawn < most and np.nan_to_num(values).any():
                drawn += 1
                self._picture(
                    block, entry["Stat"], caption, partial(self.brain.slices, values, scale)
                )
                if self.viewer is None and isinstance(self.brain, Brain):
                    self.viewer = self.brain.viewer(values, scale) | {
                        "caption": caption,
                        "label": scale.label,
                    }
        if len(entries) > drawn:
            block.remark = f"{len(entries) - drawn} more maps are in the output folder."

    def _map_values(self, entry: Entry) -> tuple[np.ndarray, Scale, str]:
        values, stat, caption = (
            self.saved.values(entry, self.brain.geometry),
            entry["Stat"],
            _captioned(entry),
        )
        if stat in ("pfwe", "pmajority"):
            shown = np.where(values[0] <= 0.05, -np.log10(np.maximum(values[0], 1e-30)), 0)
            return (
                shown,
                Scale(1.3, max(shown.max(), 2), (0, 0), "viridis", "−log10 p, where p ≤ 0.05"),
                caption,
            )
        if len(values) > 2:
            shown = np.sqrt((values**2).mean(axis=0))
            return (
                shown,
                Scale.of(shown, f"{stat} (RMS)"),
                f"{caption} Root mean square of its {len(values)} volumes.",
            )
        named = f" Shown for {entry['Volumes'][-1]}." if entry.get("Volumes") else ""
        return values[-1], Scale.of(values[-1], stat), caption + named

    @cached_property
    def brain(self) -> Any:
        geometry = self.saved.geometry()
        if isinstance(geometry, Grayordinates):
            return Cortex(geometry)
        assert isinstance(geometry, Volume)
        own = [open_image(self.saved.file(entry)) for entry in self.saved.entries("background")]
        standard = self.saved.about["Space"].startswith("MNI152")
        anatomical = any(entry["Anatomical"] for entry in self.saved.entries("background"))
        return Brain(geometry, template() if standard and not anatomical else next(iter(own), None))

    def _data(self) -> Block:
        block = Block("The data")
        for task, shift in self.saved.about.get("HRFShift", {}).items():
            if shift["curve"]:
                caption = (
                    f"Task {task}: the tenth of voxels that respond most, with all events as one."
                )
                self._picture(block, "timing", caption, partial(charts.timing, SHIFTS, LAGS, shift))
        for target, counts in list(self.saved.about.get("TrialCounts", {}).items())[:_DETAILS]:
            chart = partial(charts.trial_counts, pd.DataFrame(**counts))
            self._picture(block, "trials", f"Trials of {target}, by class and run.", chart)
        return block

    def _entries(self, kind: str, step: str) -> list[Entry]:
        return [
            entry for entry in self.saved.entries(kind) if entry["Entities"].get("step", "") == step
        ]

    def _picture(self, block: Block, kind: str, caption: str, drawing: Drawing) -> None:
        self._add(block, kind, caption, svg(drawing))

    def _add(self, block: Block, kind: str, caption: str, content: bytes) -> None:
        self.files[f"{self.stem}_figure-{len(self.files) + 1:02d}_{label(kind)}.svg"] = content
        block.pictures.append(
            (caption, "data:image/svg+xml;base64," + base64.b64encode(content).decode())
        )


def _ranked(rows: list[Row]) -> list[Row]:
    return sorted(rows, key=lambda row: np.nan_to_num(row.score.chance) - row.score.value)


def _captioned(entry: Entry) -> str:
    parts = (
        text
        for key, text in entry["Entities"].items()
        if key != "step" and text not in ("single", "brain", "within")
    )
    return ": ".join(filter(None, [" · ".join(parts), entry["Description"]]))


def _table(title: str, caption: str, frame: pd.DataFrame) -> dict[str, Any]:
    if (
        "participant_id" in frame
        and len(frame) > _TABLE_ROWS
        and (frame["participant_id"] == "mean").any()
    ):
        frame = frame[frame["participant_id"] == "mean"]
    same = [
        name
        for name in ("step", "model", "roi", "scope")
        if name in frame and frame[name].nunique() == 1
    ]
    frame = frame.drop(columns=same)
    shown = frame.iloc[:_TABLE_ROWS, :_TABLE_COLUMNS]
    cut = f" Part of {len(frame)} rows and {frame.shape[1]} columns." * (shown.shape != frame.shape)
    cells = [list(_cells(shown.iloc[:, column])) for column in range(shown.shape[1])]
    return {
        "title": title,
        "caption": caption + cut,
        "header": list(shown.columns),
        "rows": list(zip(*cells)),
    }


def _cells(column: pd.Series) -> Iterator[str]:
    """Measurements get three digits. Labels that look like numbers stay as they are."""
    for cell in column:
        text = "" if pd.isna(cell) else str(cell)
        value = pd.to_numeric(text, errors="coerce") if "." in text and len(text) > 5 else np.nan
        yield text.removesuffix(".0") or "n/a" if np.isnan(value) else f"{value:.3g}"
