"""Saves the slow tasks of a long step as they finish, so that it can resume."""

import time
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import xxhash

from bidsdecode.data.arrays import Floats, Ints
from bidsdecode.runtime.atomic import atomic

SECONDS_WORTH_SAVING = 0.5


def digest(parts: Iterable[Any]) -> str:
    """One key for arrays and plain values."""
    state = xxhash.xxh3_128()
    for part in parts:
        if isinstance(part, np.ndarray):
            state.update(f"{part.dtype}{part.shape}".encode())
            state.update(np.ascontiguousarray(part).reshape(-1).view(np.uint8).data)
        else:
            state.update(repr(part).encode())
    return state.hexdigest()


def store_arrays(path: Path, arrays: dict[str, Any]) -> None:
    """Save work that can be done again, with a digest by which damage will show."""
    arrays = {name: np.asarray(array) for name, array in arrays.items()}
    with atomic(path) as partial, partial.open("wb") as stream:
        np.savez(stream, digest=_digest_of(path, arrays), **arrays)


def load_arrays(path: Path) -> dict[str, Any] | None:
    """What ``store_arrays`` saved; None if it is missing or damaged."""
    try:
        with path.open("rb") as stream, np.load(stream) as stored:
            arrays = dict(stored)
        return arrays if str(arrays.pop("digest")) == _digest_of(path, arrays) else None
    except Exception:
        # Damage to an archive or to an array's header can raise nearly anything.
        return None


def _digest_of(path: Path, arrays: dict[str, Any]) -> str:
    return digest([path.name, *sorted(arrays), *(arrays[name] for name in sorted(arrays))])


@dataclass(frozen=True)
class Checkpoints:
    """folder: None saves nothing. identity: the plugins and versions that do the work."""

    folder: Path | None = None
    identity: str = ""

    def around(
        self, job: Callable[[Ints], Floats], inputs: Iterable[Any]
    ) -> Callable[[Ints], Floats]:
        """``job``, reusing what it gave before for the same ``inputs`` and task."""
        if self.folder is None:
            return job
        return _Remembered(job, self.folder / digest([self.identity, *inputs]))


@dataclass(frozen=True)
class _Remembered:
    job: Callable[[Ints], Floats]
    folder: Path

    def __call__(self, task: Ints) -> Floats:
        path = self.folder / f"{digest([task])}.npz"
        if stored := load_arrays(path):
            return stored["values"]
        start = time.monotonic()
        values = self.job(task)
        if time.monotonic() - start >= SECONDS_WORTH_SAVING:
            store_arrays(path, {"values": values})
        return values
