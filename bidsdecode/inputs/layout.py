"""Lists a BIDS folder one participant at a time, and applies the inheritance principle.

Names are parsed by pybids. Its ``BIDSLayout`` is not used: it visits every participant, stops at
an unfetched sidecar, and does not follow inheritance for events.
"""

import os
import re
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from functools import cache, cached_property
from pathlib import Path
from typing import Any

from bids.layout import parse_file_entities
from bids.layout.models import Config

from bidsdecode.errors import InvalidBIDSError, listing
from bidsdecode.inputs.files import absence, read_json, read_text

_PAIR = re.compile(r"([a-zA-Z]+)-([^_]+)")
_NAMED_IN_SIDECARS = ("subject", "session", "task", "acquisition", "run", "space")


@dataclass(frozen=True, eq=False)
class BidsFile:
    """entities: by their pybids names, as text; ``run`` has no leading zeros."""

    path: Path
    entities: dict[str, str]
    suffix: str
    extension: str

    def without(self, names: Iterable[str]) -> dict[str, str]:
        return {key: value for key, value in self.entities.items() if key not in names}


def parse_name(path: Path) -> BidsFile:
    stem, dot, extension = path.name.partition(".")
    *parts, suffix = stem.split("_")
    pairs = (_PAIR.fullmatch(part) for part in parts)
    entities = dict(entity(pair[1], pair[2]) for pair in pairs if pair)
    return BidsFile(path, entities, suffix, dot + extension)


@cache
def entity(key: str, value: str) -> tuple[str, str]:
    """One ``key-value`` under pybids' name; as written if pybids drops it, as it does cohort."""
    if key == "sub":
        return "subject", value
    known = [one for one in _known_entities() if f"{key}-" in one.pattern]
    parsed = parse_file_entities(f"/{key}-{value}", entities=known) if known else {}
    name = next(iter(parsed), key)
    return name, str(int(value)) if name == "run" and value.isdigit() else value


@cache
def _known_entities() -> list[Any]:
    entities = Config.load("bids").entities.values()
    return [one for one in entities if one.name != "subject"]


class Layout:
    """A raw or derivative dataset."""

    def __init__(self, root: Path) -> None:
        self.root = root
        self._listings: dict[Path, list[BidsFile]] = {}

    @cached_property
    def description(self) -> dict[str, Any]:
        path = self.root / "dataset_description.json"
        try:
            return {} if absence(path) else read_json(path)
        except InvalidBIDSError:
            return {}

    @property
    def pipeline(self) -> str:
        """The program that wrote this dataset, in lower case; "" if it does not say."""
        made = self.description.get("GeneratedBy") or [self.description.get("PipelineDescription")]
        first = made[0] if isinstance(made, list) else made
        return str(first.get("Name", "")).lower() if isinstance(first, dict) else ""

    def participants(self) -> list[str]:
        return [name[4:] for name in subfolders(self.root) if name.startswith("sub-")]

    def files(self, participant: str, datatype: str = "func") -> list[BidsFile]:
        """The participant's files of one datatype, in all sessions."""
        top = self.root / f"sub-{participant}"
        sessions = [top / name for name in subfolders(top) if name.startswith("ses-")]
        return [file for folder in (top, *sessions) for file in self._list(folder / datatype)]

    def inherited(
        self, entities: Mapping[str, str], suffix: str, extension: str, ignore: Iterable[str] = ()
    ) -> list[list[BidsFile]]:
        """The files that apply to ``entities``: for each folder from the top down that has any,
        those files from the least specific to the most."""
        folders = [self.root, self.root / f"sub-{entities['subject']}"]
        folders += [folders[-1] / f"ses-{entities['session']}"] if "session" in entities else []
        levels = [
            [
                file
                for file in self._list(folder)
                if (file.suffix, file.extension) == (suffix, extension)
                and file.without(ignore).items() <= entities.items()
            ]
            for folder in (*folders, folders[-1] / "func")
        ]
        return [sorted(level, key=lambda f: len(f.without(ignore))) for level in levels if level]

    def nearest(
        self, entities: Mapping[str, str], suffix: str, extension: str, ignore: Iterable[str] = ()
    ) -> Path | None:
        """The one file that applies: the lowest, and there the most specific."""
        levels = self.inherited(entities, suffix, extension, ignore)
        if not levels:
            return None
        size = len(levels[-1][-1].without(ignore))
        best = [file.path for file in levels[-1] if len(file.without(ignore)) == size]
        if len(best) > 1 and len({read_text(path) for path in best}) > 1:
            raise InvalidBIDSError(
                f"Different files apply equally to one run: {listing(best)}. Keep one."
            )
        return best[0]

    def metadata(self, file: BidsFile, ignore: Iterable[str] = ()) -> dict[str, Any]:
        """The sidecars that apply to ``file``, merged downwards."""
        merged: dict[str, Any] = {}
        for level in self.inherited(file.entities, file.suffix, ".json", ignore):
            for sidecar in level:
                content = read_json(sidecar.path)
                _refuse_contradiction(sidecar.path, content, file)
                merged |= content
        return merged

    def _list(self, folder: Path) -> list[BidsFile]:
        if folder not in self._listings:
            names = sorted(os.listdir(folder)) if folder.is_dir() else []
            self._listings[folder] = [
                parse_name(folder / name) for name in names if name.find(".") > 0
            ]
        return self._listings[folder]


def subfolders(folder: Path) -> list[str]:
    if not folder.is_dir():
        return []
    with os.scandir(folder) as entries:
        return sorted(entry.name for entry in entries if entry.is_dir() and entry.name[0] != ".")


def natural_order(text: str) -> list[Any]:
    """A sort key that puts run 2 before run 10."""
    return [int(part) if part.isdecimal() else part for part in re.split(r"(\d+)", text)]


def _refuse_contradiction(sidecar: Path, content: dict[str, Any], file: BidsFile) -> None:
    for name in _NAMED_IN_SIDECARS:
        said, named = content.get(name), file.entities.get(name)
        if said is not None and named and str(said).lstrip("0") != named.lstrip("0"):
            raise InvalidBIDSError(
                f'{sidecar} says "{name}": "{said}", which contradicts the name of '
                f"{file.path.name}. Correct or remove that key."
            )
