"""The program: ``bidsdecode``, or ``python -m bidsdecode``."""

import sys

from bidsdecode.cli.command import main
from bidsdecode.runtime.interruption import stopping_on_signals


def program() -> int:
    with stopping_on_signals():
        return main()


if __name__ == "__main__":
    sys.exit(program())
