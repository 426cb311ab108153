"""Saves the slow tasks of a long step as they finish, so that it can resume."""

import time
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import xxhash

from bidsdecode.arrays import Floats, Ints
from bidsdecode.outputs.atomic import atomic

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
        path = self.folder / f"{digest([task])}.npy"
        try:
            return np.load(path)
        except (OSError, EOFError, ValueError):
            start = time.monotonic()
        values = self.job(task)
        if time.monotonic() - start >= SECONDS_WORTH_SAVING:
            with atomic(path) as partial, partial.open("wb") as stream:
                np.save(stream, values)
        return values
