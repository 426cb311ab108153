"""Keeps estimated patterns between commands, under a key made of everything that shaped them."""

import hashlib
import json
from collections.abc import Sequence
from dataclasses import asdict, astuple
from functools import cache
from pathlib import Path
from typing import Any

import numpy as np
import xxhash

from bidsdecode import __version__
from bidsdecode.config.settings import Settings
from bidsdecode.estimation.estimate import Estimates
from bidsdecode.estimation.requests import Request
from bidsdecode.estimation.shift import Shift
from bidsdecode.inputs.images.opening import readable
from bidsdecode.plugin.registry import Choice
from bidsdecode.runtime.checkpoints import digest, load_arrays, store_arrays


def file_digest(path: Path) -> str:
    status = path.stat()
    return _file_digest(path, status.st_ino, status.st_ctime_ns, status.st_size)


@cache
def _file_digest(path: Path, *_version: int) -> str:
    # An Analyze pair keeps its geometry in one file and its values in the other.
    pair = [path.with_suffix(".hdr"), path.with_suffix(".img")]
    digests = []
    for part in pair if path in pair else [path]:
        with readable(part), part.open("rb") as stream:
            digests.append(hashlib.file_digest(stream, xxhash.xxh3_128).hexdigest())
    return "".join(digests)


def pattern_key(requests: Sequence[Request], estimator: Choice, settings: Settings) -> str:
    """Covers the content of the inputs, and never their paths."""
    parts: list[Any] = [__version__, str(estimator), estimator.plugin.version]
    parts += map(file_digest, estimator.files)
    parts += [settings.high_pass, settings.hrf_shift, settings.smoothing]
    for request in requests:
        run, confounds = request.run, request.run.confounds
        files = {path: file_digest(path) for path in run.source.images}
        content = digest((files[path], number) for path, number in run.volumes)
        parts += [content, run.source.mask and file_digest(run.source.mask), run.source.task]
        parts += [run.times, run.trials.onset, run.trials.columns.get("duration")]
        parts += [request.pattern, request.count, run.fixation, request.reach, request.kinds]
        parts += [request.trend]
        parts += astuple(request.levelling) if request.levelling else []
        parts += [confounds.values, confounds.censored, confounds.motion]
    return digest(parts)


def load(folder: Path, key: str) -> Estimates | None:
    stored = load_arrays(folder / f"{key}.npz")
    if stored is None:
        return None
    about = json.loads(str(stored["about"]))
    about["shifts"] = {task: Shift(**shift) for task, shift in about["shifts"].items()}
    return Estimates(**{name: stored[name] for name in stored if name != "about"}, **about)


def store(folder: Path, key: str, estimates: Estimates) -> None:
    shifts = {task: asdict(shift) for task, shift in estimates.shifts.items()}
    about = json.dumps(
        {"shifts": shifts, "unusable": estimates.unusable, "choices": estimates.choices}
    )
    arrays: dict[str, Any] = {k: v for k, v in vars(estimates).items() if isinstance(v, np.ndarray)}
    store_arrays(folder / f"{key}.npz", arrays | {"about": about})
