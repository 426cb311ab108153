"""The program: ``bidsdecode``, or ``python -m bidsdecode``."""

import gc
import sys

from bidsdecode.cli import main


def program() -> int:
    # Looking for garbage among the libraries' own objects slows a short run.
    gc.set_threshold(50_000)
    code = main()
    gc.freeze()
    return code


if __name__ == "__main__":
    sys.exit(program())
