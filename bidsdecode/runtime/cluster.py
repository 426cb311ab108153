"""``--dask-scheduler``: runs the pool's tasks on a Dask cluster."""

import os
import warnings
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from functools import lru_cache
from typing import Any

import cloudpickle

from bidsdecode.errors import BidsdecodeError, UsageError

_SECONDS_TO_WAIT = 60


@contextmanager
def connected(address: str) -> Iterator[Any]:
    try:
        from distributed import Client
    except ImportError:
        raise UsageError('--dask-scheduler needs the extra: pip install ".[dask]".') from None
    try:
        client = Client(address, timeout=15, set_as_default=False)
    except (OSError, ValueError) as error:
        raise UsageError(f"No Dask scheduler answers at {address}: {error}") from None
    with client:
        try:
            client.wait_for_workers(1, timeout=_SECONDS_TO_WAIT)
        except TimeoutError:
            raise BidsdecodeError(f"The Dask scheduler at {address} has no worker.") from None
        if max(client.nthreads().values()) > 1:
            raise UsageError("Dask workers need one thread each. Start them with --nthreads 1.")
        yield client


def on_cluster(
    client: Any, run: Callable[..., Any], job: Callable[[Any], Any], tasks: Sequence[Any]
) -> Iterator[Any]:
    """``run(job, task)`` for each task, in order."""
    from dask import delayed
    from distributed import KilledWorker

    # As a task, and not as scattered data, the job outlives any worker that holds it.
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Sending large graph")
        shared = client.compute(delayed(cloudpickle.dumps(job), traverse=False, pure=False))
    futures = [client.submit(_call, run, shared, os.getcwd(), task, pure=False) for task in tasks]
    try:
        for number in range(len(futures)):
            yield futures[number].result()
            futures[number] = None
    except KilledWorker:
        raise BidsdecodeError(
            "A task killed every Dask worker that ran it. Give them more memory."
        ) from None
    finally:
        client.cancel([future for future in futures if future is not None])


def _call(run: Callable[..., Any], packed: bytes, folder: str, task: Any) -> Any:
    if os.path.isdir(folder):
        os.chdir(folder)  # Relative paths mean what they meant to the user.
    return run(_unpacked(packed), task)


@lru_cache(maxsize=1)
def _unpacked(packed: bytes) -> Callable[[Any], Any]:
    """Tasks of one job share what it has worked out, as they do in a forked worker."""
    return cloudpickle.loads(packed)
