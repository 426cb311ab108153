"""``scores.json``: how one set of results was made, and which files it has."""

from dataclasses import dataclass, field
from functools import cache
from typing import Any

from pydantic import ConfigDict, TypeAdapter, with_config
from pydantic.alias_generators import to_pascal

from bidsdecode import __version__
from bidsdecode.data.notes import Note
from bidsdecode.data.record import Record
from bidsdecode.estimation.shift import Shift
from bidsdecode.outputs.dataset import FORMAT_VERSION


@dataclass
class Entry:
    """One saved file. Its ``path`` is relative to the output folder.

    kind: "patterns", "table", "map", "figure", "null", "mask", "mesh", "extent" or "background".
    Most other fields are those of the ``Table``, ``Map`` or ``Figure`` that was saved.
    extent: where a partial map has scores: "all", or the path of a mask; "" if that is unknown.
    run, session: of patterns. anatomical: a background is the participant's own anatomy.
    """

    path: str
    kind: str
    description: str = ""
    entities: dict[str, str] = field(default_factory=dict)
    suffix: str = ""
    summed: bool = False
    stat: str = ""
    volumes: list[str] = field(default_factory=list)
    averaged: bool = False
    partial: bool = False
    extent: str = ""
    name: str = ""
    run: str = ""
    session: str | None = None
    anatomical: bool = False


@dataclass
class TrialCounts:
    """How many trials one target has. counts: (classes, runs)."""

    counts: list[list[int]]
    classes: list[str]
    runs: list[str]


def _key(name: str) -> str:
    return to_pascal(name).replace("Hrf", "HRF")


@with_config(ConfigDict(alias_generator=_key, populate_by_name=True))
@dataclass
class Manifest:
    """In the file, keys are in BIDS's style: ``trial_counts`` is ``TrialCounts``.

    settings: what was asked for, as a settings file has it. record: what was done.
    plugins, libraries: their versions. inputs: what ``Fingerprints`` recorded.
    times: the columns of the scores that are ``Score.times``.
    index: the files that can be read back. files: all of them, sidecars too.

    A participant's alone: ``trial_counts`` by target, and ``hrf_shift`` by task.
    A group's alone: the name of the participants' results (``source``), their settings, records
    and warnings, the ``stamp`` of each of their manifests (``participant_results``), and the two
    sides of each of the ``comparisons``.
    """

    settings: dict[str, Any]
    format_version: int = FORMAT_VERSION
    version: str = __version__
    libraries: dict[str, str] = field(default_factory=dict)
    plugins: dict[str, str] = field(default_factory=dict)
    command: str = ""
    space: str = "native"
    inputs: list[dict[str, Any]] = field(default_factory=list)
    record: Record = field(default_factory=Record)
    trial_counts: dict[str, TrialCounts] = field(default_factory=dict)
    hrf_shift: dict[str, Shift] = field(default_factory=dict)
    source: str = ""
    participants: list[str] = field(default_factory=list)
    participant_settings: dict[str, Any] = field(default_factory=dict)
    participant_records: list[Record] = field(default_factory=list)
    participant_warnings: list[str] = field(default_factory=list)
    participant_results: dict[str, str] = field(default_factory=dict)
    comparisons: list[list[str]] = field(default_factory=list)
    times: list[str] = field(default_factory=list)
    notes: list[Note] = field(default_factory=list)
    index: list[Entry] = field(default_factory=list)
    files: list[str] = field(default_factory=list)

    @classmethod
    def from_json(cls, content: dict[str, Any]) -> "Manifest":
        """From the file's content. Raises pydantic's ``ValidationError`` if it does not fit."""
        return _adapter().validate_python(content)

    def to_json(self) -> dict[str, Any]:
        """The file's content. Each entry of the index has only the keys that it needs."""
        content: dict[str, Any] = _adapter().dump_python(self, mode="json", by_alias=True)
        return content | _adapter().dump_python(
            self, include={"index"}, by_alias=True, exclude_defaults=True
        )


@cache
def _adapter() -> TypeAdapter[Manifest]:
    return TypeAdapter(Manifest)
