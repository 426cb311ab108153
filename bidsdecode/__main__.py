"""``python -m bidsdecode``."""

import sys

from bidsdecode.cli import main

if __name__ == "__main__":
    sys.exit(main())
