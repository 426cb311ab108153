"""Writes files so that a kill or a full disk leaves none that passes for complete."""

import os
import uuid
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from bidsdecode.errors import CannotWriteError


@contextmanager
def writing(place: Path) -> Iterator[None]:
    """Turn a failure to write into one clear error."""
    try:
        yield
    except OSError as error:
        raise CannotWriteError(
            f"Cannot write to {place}: {error.strerror}. Free some space, or choose a folder that "
            "you may write to."
        ) from None


def partial_name(path: Path, owner: Path) -> Path:
    """A hidden name beside ``path`` that no other job uses, marked as ``owner``'s."""
    return path.with_name(f"{_mark(owner)}{uuid.uuid4().hex}.partial")


def remove_leftovers(folder: Path, owner: Path) -> None:
    """Remove the partial files that a killed job left."""
    for path in folder.glob(f"{_mark(owner)}*.partial"):
        path.unlink(missing_ok=True)


def _mark(owner: Path) -> str:
    return f".{zlib.crc32(owner.name.encode()):08x}-"


@contextmanager
def atomic(path: Path) -> Iterator[Path]:
    """Yield a path to write to, and move it to ``path`` once the block has succeeded."""
    partial = partial_name(path, path)
    with writing(path.parent):
        path.parent.mkdir(parents=True, exist_ok=True)
        try:
            yield partial
            os.replace(partial, path)
        finally:
            partial.unlink(missing_ok=True)
