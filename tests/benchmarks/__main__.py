"""``python -m tests.benchmarks [WORD ...]``: every case, or those whose names hold a word."""

import sys

# Each module registers its cases.
from tests.benchmarks import barbu, commands, decoding, groups, just, others, searchlights  # noqa: F401
from tests.benchmarks.harness import CASES, table_row

if __name__ == "__main__":
    print(
        "| Feature | Input | Peer | Ours, s | Peer, s | Ratio | Goal | Peak MB, ours / peer | Agree |"
    )
    print("|---|---|---|--:|--:|--:|--:|--:|---|")
    for name in CASES:
        if any(word in name for word in sys.argv[1:] or [""]):
            print(table_row(name), flush=True)
