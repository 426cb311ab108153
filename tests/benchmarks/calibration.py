"""How often null participants get p ≤ 0.05: ``python -m tests.benchmarks.calibration``."""

import logging
from functools import partial

import numpy as np

from bidsdecode.workers import Workers, available_cores, one_blas_thread
from tests.null_designs import SCHEMES, null_p_values


def main(participants=2000, permutations=19):
    logging.disable(logging.WARNING)
    print("| Design | Selection | Tested | p ≤ 0.05, % | With ties broken at random, % |")
    print("|---|---|--:|--:|--:|")
    for design in SCHEMES:
        for selector in ("none", "fisher:k=8"):
            job = partial(null_p_values, design, selector, permutations=permutations)
            seeds = np.array_split(np.arange(participants), 20)
            p = np.concatenate(list(Workers(available_cores()).map(job, seeds)))
            reported, broken = 100 * (p <= 0.05 + 1e-12).mean(axis=0)
            print(
                f"| {design} | `{selector}` | {len(p):,} | {reported:.1f} | {broken:.1f} |",
                flush=True,
            )


if __name__ == "__main__":
    with one_blas_thread():
        main()
