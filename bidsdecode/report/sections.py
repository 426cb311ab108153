"""What the report shows of one saved result."""

import base64
from collections import Counter
from dataclasses import dataclass, field
from functools import cached_property, partial
from typing import Any

import numpy as np
import pandas as pd

from bidsdecode.config.recipe import label
from bidsdecode.data.geometry import Volume
from bidsdecode.data.grayordinates import Grayordinates
from bidsdecode.data.results import Results
from bidsdecode.estimation.shift import LAGS, SHIFTS
from bidsdecode.inputs.images.opening import open_image
from bidsdecode.outputs.canvas import Drawing, svg
from bidsdecode.outputs.manifest import Entry
from bidsdecode.outputs.reader import Saved
from bidsdecode.outputs.verdicts import checks_sentence
from bidsdecode.report import charts
from bidsdecode.report.brains import Brain, Scale, template
from bidsdecode.report.cards import MOST_CARDS, cards
from bidsdecode.report.cortex import Cortex
from bidsdecode.report.methods import methods
from bidsdecode.report.rows import Row, leading_rows, metric_name, ranked
from bidsdecode.report.tables import shown_table

_ROWS, _DETAILS, _MAPS, _TABLES = 40, 3, 4, 12
#: Maps of these statistics come first, and those of the last are not drawn.
_FIRST = ("pfwe", "accuracy", "pattern")
_NEVER = ("null", "p", "pany", "panyfwe", "lobe", "region", "observed")


@dataclass
class Block:
    """A part of the page. pictures: each a caption and a data URI."""

    title: str
    pictures: list[tuple[str, str]] = field(default_factory=list)
    tables: list[dict[str, Any]] = field(default_factory=list)
    remark: str = ""


class Section:
    """One saved result's part of a page.

    files: collects the figures, by the name under which each is also saved.
    """

    def __init__(self, saved: Saved, files: dict[str, bytes]) -> None:
        self.saved, self.files = saved, files
        self.stem = saved.path.name.removesuffix("_scores.json")
        self.scores = saved.scores()
        self.rows = leading_rows(self.scores)
        self.has_large_matrix = False
        self.viewer: dict[str, Any] | None = None

    def content(self) -> dict[str, Any]:
        """What ``page.html`` shows of this result."""
        saved, manifest, entities = self.saved, self.saved.manifest, self.saved.entities
        blocks = [self._overview(), *map(self._step, self._steps()), self._data()]
        paragraph, references = methods(saved)
        return {
            "id": label(self.stem),
            "title": ", ".join(
                f"{word} {entities[key]}"
                for word, key in (("Result", "desc"), ("task", "task"), ("session", "session"))
                if key in entities
            ),
            "cards": cards(self.rows),
            "more": max(len(self.rows) - MOST_CARDS, 0),
            "checks": checks_sentence([row.score for row in self.rows]),
            "is_centred": any(
                one.how in ("run", "zscore")
                for record in (*manifest.participant_records, manifest.record)
                for step in record.steps
                for one in step.normalizations
            ),
            "warnings": [note.text for note in manifest.notes if note.level == "warning"]
            + manifest.participant_warnings,
            "decisions": [note.text for note in manifest.notes if note.level != "warning"],
            "blocks": [block for block in blocks if block.pictures or block.tables],
            "viewer": self.viewer,
            "methods": paragraph,
            "references": references,
            "command": saved.manifest.command,
        }

    def _steps(self) -> list[str]:
        named = [entry.entities.get("step", "") for entry in self.saved.manifest.index]
        return list(
            dict.fromkeys([*(row.score.step for row in self.rows), *filter(None, named), ""])
        )

    def _overview(self) -> Block:
        """Steps that report one metric of one target, side by side for each participant."""
        block = Block("Participants")
        singles = [row for row in self.rows if row.people and row.score.model == "single"]
        keys = [(row.score.step, row.score.target, row.part("scope")) for row in singles]
        counts = Counter(keys)
        alone = [row for row, key in zip(singles, keys) if counts[key] == 1]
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
        block = Block(f"Step {step}" if step else "Over participants")
        rows = [row for row in self.rows if row.score.step == step]
        for metric in dict.fromkeys(row.score.metric for row in rows):
            own = [row for row in rows if row.score.metric == metric]
            shown = ranked(own)[:_ROWS] if len({row.score.roi for row in own}) > 1 else own[:_ROWS]
            if len(own) > 1 and not own[0].score.times:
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
        for row in rows if len(rows) <= details else ranked(rows)[:details]:
            self._detail(block, row, row.label(rows))
        rdms = [entry for entry in self._entries("table", step) if entry.suffix == "rdm"]
        for entry in rdms[:_DETAILS]:
            chart = partial(charts.distances, self._matrix(entry))
            self._picture(block, "rdm", _captioned(entry), chart)
        for entry in self._entries("figure", step):
            self._add(block, entry.name, _captioned(entry), self.saved.file(entry).read_bytes())
        self._maps(block, step, _MAPS if details > 1 else 1)
        self._tables(block, step, bool(rows))
        return block

    def _tables(self, block: Block, step: str, has_scores: bool) -> None:
        if has_scores:
            means = [
                s for s in self.scores if s.step == step and s.participant_id in (None, "mean")
            ]
            frame = Results(means).frame()
            frame = frame.drop(columns=["step", "analysis", "participant_id"], errors="ignore")
            filled = (frame.notna() & frame.ne("")).any()
            block.tables.append(shown_table("scores", "Every metric.", frame.loc[:, filled]))
        tables = [
            e
            for e in self._entries("table", step)
            if e.suffix not in ("predictions", "confusion", "rdm")
        ]
        block.tables += [
            shown_table(e.suffix, _captioned(e), self.saved.table(e)) for e in tables[:_TABLES]
        ]

    def _detail(self, block: Block, row: Row, name: str) -> None:
        score, parts, part = row.score, list(row.people.values()), "participant"
        where = {"target": score.target, "model": score.model, "roi": score.roi}
        across = row.part("scope") == "across"
        tables = {
            entry.suffix: entry
            for entry in self._entries("table", score.step)
            if where.items() <= entry.entities.items()
            and (entry.entities.get("scope") == "across") == across
        }
        if not parts and "predictions" in tables and score.metric == "balanced_accuracy":
            frame = self.saved.table(tables["predictions"])
            frame = frame[frame["true"] != ""].assign(right=frame["true"] == frame["predicted"])
            parts = frame.groupby(["fold", "true"])["right"].mean().groupby("fold").mean().tolist()
            part = "fold"
        if score.null is not None or (parts and not np.isnan(score.chance)):
            self._picture(
                block,
                "null",
                f"{name}: the score against what chance gives.",
                partial(charts.over_null, row, parts, part),
            )
        # Each step's large matrix would be a wall, so only the first is drawn.
        large = (score.n_classes or 0) > 20
        if "confusion" in tables and not (large and self.has_large_matrix):
            self.has_large_matrix |= large
            chart = partial(charts.confusion, self._matrix(tables["confusion"]))
            self._picture(block, "confusion", f"{name}: what each class was taken for.", chart)

    def _matrix(self, entry: Entry) -> pd.DataFrame:
        frame = self.saved.table(entry)
        return frame.set_index(frame.columns[0]).astype(float)

    def _maps(self, block: Block, step: str, most: int) -> None:
        entries = [entry for entry in self._entries("map", step) if entry.stat not in _NEVER]
        entries.sort(key=lambda entry: _FIRST.index(entry.stat) if entry.stat in _FIRST else 9)
        drawn = 0
        for entry in entries[: 4 * most]:
            values, scale, caption = self._map_values(entry)
            if drawn < most and np.nan_to_num(values).any():
                drawn += 1
                self._picture(block, entry.stat, caption, partial(self.brain.slices, values, scale))
                if self.viewer is None and isinstance(self.brain, Brain):
                    self.viewer = self.brain.viewer(values, scale) | {
                        "caption": caption,
                        "label": scale.label,
                    }
        if len(entries) > drawn:
            block.remark = f"{len(entries) - drawn} more maps are in the output folder."

    def _map_values(self, entry: Entry) -> tuple[np.ndarray, Scale, str]:
        values = self.saved.values(entry, self.brain.geometry)
        stat = entry.stat
        caption = _captioned(entry)
        if stat in ("pfwe", "pmajority"):
            shown = np.where(values[0] <= 0.05, -np.log10(np.maximum(values[0], 1e-30)), 0)
            return (
                shown,
                Scale(1.3, max(shown.max(), 2), (0, 0), "viridis", "−log10 p, where p ≤ 0.05"),
                caption,
            )
        if stat == "hrfpeak":
            low, high = np.quantile(values[0], [0.01, 0.99])
            return (
                values[0],
                Scale(low - 0.1, high + 0.1, (0, 0), "viridis", "seconds to the peak"),
                caption,
            )
        if len(values) > 2:
            shown = np.sqrt((values**2).mean(axis=0))
            return (
                shown,
                Scale.of(shown, f"{stat} (RMS)"),
                f"{caption} Root mean square of its {len(values)} volumes.",
            )
        named = f" Shown for {entry.volumes[-1]}." if entry.volumes else ""
        return values[-1], Scale.of(values[-1], stat), caption + named

    @cached_property
    def brain(self) -> Any:
        geometry = self.saved.geometry()
        if isinstance(geometry, Grayordinates):
            return Cortex(geometry)
        assert isinstance(geometry, Volume)
        own = [open_image(self.saved.file(entry)) for entry in self.saved.entries("background")]
        standard = self.saved.manifest.space.startswith("MNI152")
        anatomical = any(entry.anatomical for entry in self.saved.entries("background"))
        return Brain(geometry, template() if standard and not anatomical else next(iter(own), None))

    def _data(self) -> Block:
        block = Block("The data")
        for task, shift in self.saved.manifest.hrf_shift.items():
            if shift.curve:
                caption = (
                    f"Task {task}: the tenth of voxels that respond most, with all events as one."
                )
                self._picture(block, "timing", caption, partial(charts.timing, SHIFTS, LAGS, shift))
        for target, counts in list(self.saved.manifest.trial_counts.items())[:_DETAILS]:
            chart = partial(
                charts.trial_counts, pd.DataFrame(counts.counts, counts.classes, counts.runs)
            )
            self._picture(block, "trials", f"Trials of {target}, by class and run.", chart)
        return block

    def _entries(self, kind: str, step: str) -> list[Entry]:
        return [
            entry for entry in self.saved.entries(kind) if entry.entities.get("step", "") == step
        ]

    def _picture(self, block: Block, kind: str, caption: str, drawing: Drawing) -> None:
        self._add(block, kind, caption, svg(drawing))

    def _add(self, block: Block, kind: str, caption: str, content: bytes) -> None:
        self.files[f"{self.stem}_figure-{len(self.files) + 1:02d}_{label(kind)}.svg"] = content
        block.pictures.append(
            (caption, "data:image/svg+xml;base64," + base64.b64encode(content).decode())
        )


def _captioned(entry: Entry) -> str:
    parts = (
        text
        for key, text in entry.entities.items()
        if key != "step" and text not in ("single", "brain", "within")
    )
    return ": ".join(filter(None, [" · ".join(parts), entry.description]))
