"""Collects what is logged during a piece of work, so that it can be saved with the results."""

import logging
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import ClassVar

log = logging.getLogger("bidsdecode")


@dataclass(frozen=True)
class Note:
    """A decision that was taken (``info``), or a reason to doubt the result (``warning``)."""

    level: str
    text: str
    # In a manifest, its keys keep the lower case that they were released with.
    __pydantic_config__: ClassVar[dict[str, None]] = {"alias_generator": None}


class _Collector(logging.Handler):
    def __init__(self) -> None:
        super().__init__(logging.INFO)
        self.notes: list[Note] = []

    def emit(self, record: logging.LogRecord) -> None:
        note = Note("warning" if record.levelno > logging.INFO else "info", record.getMessage())
        if not hasattr(record, "progress") and note not in self.notes:
            self.notes.append(note)


@contextmanager
def collect(quiet: bool = False) -> Iterator[list[Note]]:
    """Gather the notes logged inside the block. ``quiet`` keeps them from other handlers."""
    collector = _Collector()
    before = log.handlers, log.propagate, log.level
    log.handlers = [collector] if quiet else [*log.handlers, collector]
    log.propagate = log.propagate and not quiet
    log.setLevel(min(log.getEffectiveLevel(), logging.INFO))
    try:
        yield collector.notes
    finally:
        log.handlers, log.propagate = before[:2]
        log.setLevel(before[2])


def replay(notes: Iterable[Note]) -> None:
    """Log notes that were collected quietly."""
    for note in notes:
        log.log(logging.WARNING if note.level == "warning" else logging.INFO, "%s", note.text)


class Titles(logging.Filter):
    """Gives each record the ``title`` of the work under way, and drops repeats within it."""

    title = ""
    seen: ClassVar[set[str]] = set()

    def filter(self, record: logging.LogRecord) -> bool:
        record.title = f"{Titles.title}: " if Titles.title else ""
        record.mark = "warning: " if record.levelno == logging.WARNING else ""
        message = record.getMessage()
        fresh = not Titles.title or message not in Titles.seen
        Titles.seen.add(message)
        return fresh


@contextmanager
def titled(title: str) -> Iterator[None]:
    """Say whose messages these are, since participants may run side by side."""
    Titles.title = title
    Titles.seen.clear()
    try:
        yield
    finally:
        Titles.title = ""
