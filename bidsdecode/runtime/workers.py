"""The one pool of workers. Tasks are the same whatever their number, and so are results."""

import gc
import multiprocessing
import os
import sys
import threading
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import BrokenExecutor, ProcessPoolExecutor, ThreadPoolExecutor
from contextlib import AbstractContextManager, contextmanager, nullcontext
from dataclasses import dataclass
from functools import partial
from typing import Any, TypeVar

import joblib
import scipy.linalg  # noqa: F401  (threadpoolctl can limit only a BLAS that is loaded)
from threadpoolctl import threadpool_limits

from bidsdecode.data.journal import receive, with_facts
from bidsdecode.errors import BidsdecodeError
from bidsdecode.runtime.cluster import connected, on_cluster
from bidsdecode.runtime.interruption import leave_signals_to_parent
from bidsdecode.runtime.progress import track

T = TypeVar("T")
R = TypeVar("R")

# Set in a worker only, where it also keeps tasks from starting pools of their own.
_job: Callable[[Any], Any] | None = None
# Set while a command uses a Dask cluster.
_client: Any = None
# In a thread of the pool, ``count`` is how many threads there are.
_thread = threading.local()


@contextmanager
def pool_of(address: str | None) -> Iterator[None]:
    """Within this context, BLAS has one thread, and tasks go to the Dask ``address`` if any."""
    global _client
    with one_blas_thread(), connected(address) if address else nullcontext() as _client:
        try:
            yield
        finally:
            _client = None


def worker_count(nprocs: int | None) -> int:
    """The cluster's workers, or else ``nprocs``, or else every core that may be used."""
    if _client:
        # Even a cluster of one is where the user asked for the work to go.
        return max(len(_client.nthreads()), 2)
    return nprocs or available_cores()


def available_cores() -> int:
    """Cores that this process may use, within a container's or a scheduler's limit."""
    granted = os.environ.get("SLURM_CPUS_PER_TASK", "")
    return min(joblib.cpu_count(), int(granted)) if granted.isdigit() else joblib.cpu_count()


def one_blas_thread() -> AbstractContextManager[Any]:
    """A context in which numerical libraries use one thread, as each worker does."""
    return threadpool_limits(1)


@dataclass(frozen=True)
class Workers:
    """Runs tasks in up to ``count`` processes, or in threads, which start at once."""

    count: int = 1
    threads: bool = False

    def map(self, job: Callable[[T], R], tasks: Sequence[T], label: str = "") -> Iterator[R]:
        """``job(task)`` for each task, in order. With a ``label``, progress is shown.

        Bind large arrays into ``job``, which forked workers share without a copy, and keep
        the tasks small.
        """
        count = 1 if _job else min(self.count, len(tasks))
        results: Iterator[R] = map(job, tasks)
        if count > 1 and _client:
            results = receive(on_cluster(_client, _run_sent, partial(with_facts, job), tasks))
        elif count > 1 and self.threads:
            results = _thread_map(job, tasks, count)
        elif count > 1:
            results = receive(_process_map(partial(with_facts, job), tasks, count))
        return track(results, len(tasks), label) if label and not _job else results

    def here(self, job: Callable[[T], R], tasks: Sequence[T]) -> list[R]:
        """In threads of this process, never on a cluster, so ``job`` may fill a shared array."""
        count = 1 if _job else min(self.count, len(tasks), os.cpu_count() or 1)
        return list(_thread_map(job, tasks, count) if count > 1 else map(job, tasks))

    def lend(self, job: Callable[[], object]) -> None:
        """Run ``job`` in this process, where ``in_threads`` has these workers' cores meanwhile."""
        list(_thread_map(lambda _: job(), [None], self.count))


def in_threads(job: Callable[[T], R], tasks: Sequence[T]) -> list[R]:
    """``job(task)`` for each of the ``tasks``, in order, for work that a pool's threads all wait for.

    It runs on the cores of those threads. Outside such a pool it is a plain loop.
    """
    return Workers(getattr(_thread, "count", 1)).here(job, tasks)


def _thread_map(job: Callable[[T], R], tasks: Sequence[T], count: int) -> Iterator[R]:
    with ThreadPoolExecutor(count, initializer=setattr, initargs=(_thread, "count", count)) as pool:
        yield from receive(pool.map(partial(with_facts, job), tasks))


def _process_map(job: Callable[[T], R], tasks: Sequence[T], count: int) -> Iterator[R]:
    try:
        if sys.platform == "linux":
            context = multiprocessing.get_context("fork")
            pool = ProcessPoolExecutor(count, context, _start_forked, (job,))
            others = set(multiprocessing.active_children())
            try:
                together = min(8, 1 + len(tasks) // (32 * count))
                starts = range(0, len(tasks), together)
                # Not pool.map, whose cancelled futures trip the pool up once its workers are killed.
                waiting = deque(pool.submit(_run_forked, tasks[i : i + together]) for i in starts)
                while waiting:
                    yield from waiting.popleft().result()
            except KeyboardInterrupt:
                for worker in set(multiprocessing.active_children()) - others:
                    worker.kill()
                pool.shutdown(wait=False)
                raise
            finally:
                pool.shutdown(cancel_futures=True)
        else:
            parallel = joblib.Parallel(count, return_as="generator")
            yield from parallel(joblib.delayed(_run_sent)(job, task) for task in tasks)
    except BrokenExecutor:
        raise BidsdecodeError(
            "A worker was killed, most often for lack of memory. Lower --nprocs or set --mem-mb."
        ) from None


def _start_forked(job: Callable[[Any], Any]) -> None:
    global _job
    _job = job
    leave_signals_to_parent()
    # Looking for garbage among the parent's objects would copy every page that holds one.
    gc.freeze()
    threading.Thread(target=_exit_with_parent, daemon=True).start()


def _exit_with_parent() -> None:
    parent = multiprocessing.parent_process()
    assert parent
    parent.join()
    os._exit(1)


def _run_forked(tasks: Sequence[Any]) -> list[Any]:
    assert _job
    return [_job(task) for task in tasks]


def _run_sent(job: Callable[[T], R], task: T) -> R:
    global _job
    if job is not _job:
        # The limit stays for this worker's life. A new job may have loaded another library.
        one_blas_thread()
    _job = job
    return job(task)
