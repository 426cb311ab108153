"""The program: ``bidsdecode``, or ``python -m bidsdecode``."""

import gc
import sys

from bidsdecode.cli.command import main
from bidsdecode.runtime.interruption import stopping_on_signals


def program() -> int:
    # Looking for garbage among the libraries' own objects slows a short run.
    gc.set_threshold(50_000)
    with stopping_on_signals():
        code = main()
    gc.freeze()
    return code


if __name__ == "__main__":
    sys.exit(program())
