"""A progress bar on a terminal, and plain lines in a log."""

import logging
import sys
import time
from collections.abc import Iterable, Iterator
from typing import TypeVar

from tqdm import tqdm

log = logging.getLogger(__name__)
T = TypeVar("T")
_SECONDS_BETWEEN_LINES = 15

# Its monitor thread would be alive when workers are forked.
tqdm.monitor_interval = 0


def announce(text: str) -> None:
    """Log what is happening, without saving it among the notes."""
    log.info("%s", text, extra={"progress": True})


def track(items: Iterable[T], total: int, label: str) -> Iterator[T]:
    """Yield the items, and show how much time remains."""
    if sys.stderr.isatty():
        yield from tqdm(items, desc=label, total=total, leave=False, delay=0.5)
        return
    start = shown = time.monotonic()
    for done, item in enumerate(items, 1):
        now = time.monotonic()
        if now - shown > _SECONDS_BETWEEN_LINES and done < total:
            left = tqdm.format_interval((now - start) / done * (total - done))
            announce(f"{label}: {done} of {total} done, about {left} left")
            shown = now
        yield item
