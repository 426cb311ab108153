"""Where each result goes, and under which name."""

import zlib
from collections import defaultdict
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from pathlib import Path

from bidsdecode.config.recipe import label

_ORDER = ("hemi", "space", "scope", "step", "target", "model", "roi")
_LONGEST_LABEL = 40


@dataclass(frozen=True)
class Destination:
    """The results of one name for one task, of a participant or else of the group."""

    root: Path
    name: str
    participant: str | None = None
    session: str | None = None
    task: str | None = None

    @property
    def owner(self) -> str:
        return f"sub-{self.participant}" if self.participant else "group"

    @property
    def folder(self) -> Path:
        return self.folder_of(self.session)

    def folder_of(self, session: str | None) -> Path:
        if self.participant is None:
            return self.root / "group"
        return (
            self.root / f"sub-{self.participant}" / (f"ses-{session}" if session else "") / "func"
        )

    @property
    def title(self) -> str:
        return " ".join(self._parts()) if self.participant else " ".join(["group", *self._parts()])

    def path(self, suffix: str, entities: Mapping[str, str] | None = None) -> Path:
        """``suffix`` includes the extension. The ``entities`` must be labels already."""
        entities = entities or {}
        keys = dict.fromkeys([*_ORDER, *entities])
        parts = [f"{key}-{entities[key]}" for key in keys if key in entities and key != "stat"]
        stat = [f"stat-{entities['stat']}"] if "stat" in entities else []
        return self.folder / "_".join([*self._parts(), *parts, f"desc-{self.name}", *stat, suffix])

    @property
    def manifest(self) -> Path:
        """The sidecar of the scores. It lists every other file, and is written last."""
        return self.path("scores.json")

    def _parts(self) -> list[str]:
        named = {"sub": self.participant, "ses": self.session, "task": self.task}
        return [f"{key}-{value}" for key, value in named.items() if value]


def labels_for(texts: Iterable[str]) -> dict[str, str]:
    """An alphanumeric label for each text. Texts that would share one get a checksum each."""
    sharing = defaultdict(list)
    for text in set(texts):
        sharing[label(text)[:_LONGEST_LABEL].lower()].append(text)
    return {
        text: label(text)[:_LONGEST_LABEL]
        + ("" if short and len(alike) == 1 else f"{zlib.crc32(text.encode()):08x}")
        for short, alike in sharing.items()
        for text in alike
    }
