"""False positives and power of every analysis, splitter and design, at both levels.

``python -m tests.benchmarks.calibration FILE [WORD ...]`` prints the table of docs/statistics.md.
FILE keeps each finished cell, so that a second call resumes. WORDs choose cells by name.
"""

import json
import logging
import random
import sys
import tempfile
from dataclasses import replace
from pathlib import Path

import pandas as pd
from scipy.stats import binom

import bidsdecode
from bidsdecode.runtime.workers import one_blas_thread
from tests.calibration.cells import ANALYSES, SPLITTERS, all_cells, run_cell
from tests.calibration.designs import DESIGNS, Size, write_study

FACTORS = {"design": DESIGNS, "analysis": ANALYSES, "splitter": SPLITTERS}
#: These refit for every permutation, which takes many times as long.
SMALLER = {
    "compositional": Size(participants=6, empty=5, planted=1),
    "compositional, zero-shot": Size(participants=6, empty=2, planted=1),
}
LEVELS = ("participant", "group")


def measure(cell):
    """Each cell has a study of its own, so that pooled cells are independent."""
    size = SMALLER.get(cell[1], Size())
    size = replace(size, runs=1) if cell[2] == "contiguous" else size
    record = dict(zip(FACTORS, cell))
    with tempfile.TemporaryDirectory() as folder:
        write_study(Path(folder), cell[0], size, seed=all_cells().index(cell))
        try:
            tests = run_cell(Path(folder), size, *cell)
        except bidsdecode.BidsdecodeError as error:
            return record | {"refused": str(error)[:300]}
    for (level, planted), own in tests.dropna().groupby(["level", "planted"]):
        name = f"{level} {'planted' if planted else 'empty'}"
        record |= {f"{name} tests": len(own), f"{name} hits": int((own["p"] <= 0.05).sum())}
    return record


def table(cells):
    def share(sums, name):
        tests = sums.get(f"{name} tests", 0)
        return f"{100 * sums[f'{name} hits'] / tests:.{int('empty' in name)}f}" if tests else "–"

    lines = ["| | Cells | False, participant | False, group | Power, participant | Power, group |"]
    lines.append("|---|--:|--:|--:|--:|--:|")
    cells = cells.dropna(subset=[name for name in cells if name.endswith("tests")], how="all")
    rows = [("All", cells)]
    for factor, known in FACTORS.items():
        for name in known:
            title = {"design": DESIGNS.get(name), "splitter": f"`--cv {name}`"}.get(factor, name)
            rows.append((title, cells[cells[factor] == name]))
    for title, own in rows:
        sums = own.sum(numeric_only=True)
        shares = [
            share(sums, f"{level} {kind}") for kind in ("empty", "planted") for level in LEVELS
        ]
        lines.append(f"| {title} | {len(own)} | {' | '.join(shares)} |")
    return "\n".join(lines)


def suspects(cells):
    """The cells with more false positives than 5% gives in one of 1,000."""
    for level in LEVELS:
        hits, tests = cells[f"{level} empty hits"], cells[f"{level} empty tests"]
        for row in cells.index[binom.sf(hits - 1, tests, 0.05) < 0.001]:
            yield f"{', '.join(cells.loc[row, list(FACTORS)])}: {level}, {hits[row]:g} of {tests[row]:g}"


def main(path, words):
    logging.disable(logging.WARNING)
    path.touch()

    def records():
        return [json.loads(line) for line in path.read_text().splitlines()]

    # In a mixed order, a part of the work is a fair sample of the whole.
    for cell in random.Random(0).sample(all_cells(), len(all_cells())):
        done = {tuple(record[factor] for factor in FACTORS) for record in records()}
        if cell not in done and all(word in ", ".join(cell) for word in words):
            record = measure(cell)
            with path.open("a") as stream:
                stream.write(json.dumps(record) + "\n")
    cells = pd.DataFrame(records())
    print(table(cells), *suspects(cells), sep="\n")


if __name__ == "__main__":
    with one_blas_thread():
        main(Path(sys.argv[1]), sys.argv[2:])
