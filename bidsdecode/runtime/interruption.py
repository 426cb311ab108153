"""Stops the program and all its workers on Ctrl-C, or on the SIGTERM of SLURM or Docker."""

import os
import signal
import socket
import sys
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress

#: Seconds that the main thread gets to remove its partial files.
_GRACE = 0.3


@contextmanager
def stopping_on_signals() -> Iterator[None]:
    """Within this context, either signal ends the process, with 128 plus its number as the code.

    Python runs a handler only once the main thread is back from NumPy, and cannot stop other
    threads at all. So a thread of its own hears of the signal, and ends the process.
    """
    heard, told = socket.socketpair()
    told.setblocking(False)
    signal.set_wakeup_fd(told.fileno())
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    watcher = threading.Thread(target=_watch, args=(heard,), daemon=True)
    watcher.start()
    try:
        yield
    except KeyboardInterrupt:
        for number in (signal.SIGINT, signal.SIGTERM):
            signal.signal(number, signal.SIG_IGN)
        watcher.join(5)
        raise
    finally:
        signal.set_wakeup_fd(-1)


def leave_signals_to_parent() -> None:
    """For a forked worker, which its parent stops."""
    signal.set_wakeup_fd(-1)
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    signal.signal(signal.SIGTERM, signal.SIG_DFL)


def _watch(heard: socket.socket) -> None:
    number = 0
    while number not in (signal.SIGINT, signal.SIGTERM):
        if not (byte := heard.recv(1)):
            return
        number = byte[0]
    try:
        import psutil

        for child in psutil.Process().children(recursive=True):
            with suppress(psutil.Error):
                child.kill()
        print("Interrupted. The same command picks up from the cached work.", file=sys.stderr)
        time.sleep(_GRACE)
    finally:
        os._exit(128 + number)
