"""Times bidsdecode and a peer on one input, each in a fresh process that may use every core."""

import importlib
import logging
import multiprocessing
import os
import tempfile
import threading
import time
import warnings
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import psutil
from joblib import Parallel, delayed
from joblib.externals.loky import get_reusable_executor

#: Simulated inputs are kept here between runs.
INPUTS = Path(
    os.environ.get(
        "BIDSDECODE_BENCHMARK_DIR", Path(tempfile.gettempdir()) / "bidsdecode-benchmarks"
    )
)
CORES = len(psutil.Process().cpu_affinity())
CASES = {}


@dataclass
class Race:
    """ours, peer: return their answers. agree: compares the two.

    peer_share, own_share: the part of the whole job that each side is timed on.
    pooled: the peer uses joblib's workers. They are started first, so that a sample of its work
        does not multiply their start-up.
    """

    ours: Callable
    peer: Callable
    agree: Callable = np.allclose
    peer_share: float = 1.0
    own_share: float = 1.0
    pooled: bool = False


@dataclass
class Sampled:
    """The answer of a side that ran part of one stage, and the seconds that the rest would take."""

    answer: object
    skipped: float


def case(feature, given, peer, goal=2, arguments=()):
    """Register a function that prepares its input and returns a ``Race``."""

    def register(prepare):
        name = "-".join([prepare.__name__, *map(str, arguments)])
        CASES[name] = (
            (prepare.__module__, prepare.__name__, arguments),
            (feature, given, peer, goal),
        )
        return prepare

    return register


def scratch():
    INPUTS.mkdir(parents=True, exist_ok=True)
    return tempfile.TemporaryDirectory(dir=INPUTS)


def timed(job, *arguments):
    start = time.perf_counter()
    job(*arguments)
    return time.perf_counter() - start


def _prepare(module, function, arguments):
    return getattr(importlib.import_module(module), function)(*arguments)


def _load(module):
    for name in (module, "nilearn.glm.first_level", "nilearn.maskers"):
        importlib.import_module(name)


def _side(recipe, side, pipe, watched):
    warnings.simplefilter("ignore")
    os.environ["PYTHONWARNINGS"] = "ignore"
    logging.disable(logging.WARNING)
    race, times = _prepare(*recipe), []
    run = getattr(race, side)
    if side == "peer" and race.pooled:
        Parallel(CORES)(delayed(_load)(recipe[0]) for _ in range(CORES))
    # Short jobs are repeated, so that first-call imports do not pass for their cost.
    while sum(times) < 4 and len(times) < 4:
        start = time.perf_counter()
        answer = run()
        times.append(time.perf_counter() - start)
        watched.set()
    sampled = isinstance(answer, Sampled)
    pipe.send((times[-1] + answer.skipped, answer) if sampled else (min(times), answer))
    get_reusable_executor().shutdown(kill_workers=True)


def _measure(recipe, side):
    """Seconds, the answer, and the peak MB of the process with its workers."""
    context = multiprocessing.get_context("spawn")
    receiving, sending = context.Pipe(duplex=False)
    watched, peak = context.Event(), [0]
    process = context.Process(target=_side, args=(recipe, side, sending, watched))
    process.start()
    sending.close()

    def watch():
        # Watching slows a short job, so only its first call is watched.
        while process.is_alive() and not watched.is_set():
            start = time.perf_counter()
            with suppress(psutil.Error):
                top = psutil.Process(process.pid)
                peak.append(sum(p.memory_full_info().pss for p in (top, *top.children(True))))
            time.sleep(max(0.1, 30 * (time.perf_counter() - start)))

    threading.Thread(target=watch, daemon=True).start()
    seconds, answer = receiving.recv()
    process.join()
    return seconds, answer, max(peak) / 2**20


def table_row(name):
    recipe, (feature, given, peer, goal) = CASES[name]
    race = _prepare(*recipe)
    (ours, answer, memory), (theirs, reference, peer_memory) = (
        _measure(recipe, s) for s in ("ours", "peer")
    )
    ours, theirs = ours / race.own_share, theirs / race.peer_share
    ratio = float(theirs / ours)
    if isinstance(reference, Sampled):
        reference, race.peer_share = reference.answer, 0
    cells = [
        feature,
        given,
        peer,
        _seconds(ours, race.own_share),
        _seconds(theirs, race.peer_share),
    ]
    cells += [f"{ratio:,.{1 if ratio < 20 else 0}f}×", f"{goal}×" + " (missed)" * (ratio < goal)]
    cells += [
        f"{memory:,.0f} / {peer_memory:,.0f}",
        "yes" if race.agree(answer, reference) else "NO",
    ]
    return f"| {' | '.join(cells)} |"


def _seconds(value, share):
    return (f"{value:,.0f}" if value >= 100 else f"{value:.3g}") + "*" * (share < 1)
