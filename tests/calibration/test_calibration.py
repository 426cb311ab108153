"""A quick, seeded part of ``tests.benchmarks.calibration``: each design, analysis and splitter once."""

from dataclasses import replace

import pytest
from scipy.stats import binom

from tests.calibration.cells import ANALYSES, SPLITTERS, run_cell
from tests.calibration.designs import DESIGNS, Size, write_study

CELLS = [
    ("random", "compositional, zero-shot", "session"),
    ("cue", "decode", "contiguous"),
    ("unequal", "decode --per condition", "run"),
    ("cue", "decode --per condition", "session"),
    ("trend", "decode --per condition", "session"),
    ("blocks", "rsa", "session"),
    ("one order", "timecourse", "session"),
    ("trend", "decode, continuous", "run"),
    ("repeats", "decode", "item"),
    ("one-back", "generative", "run"),
    ("two tasks", "searchlight", "cross"),
    ("unrelated", "compositional", "subject"),
    ("one order", "decode", "subject-run"),
    ("random", "decode", "presentations"),
]


def test_every_design_analysis_and_splitter_has_a_cell():
    assert list(map(set, zip(*CELLS))) == [set(DESIGNS), set(ANALYSES), set(SPLITTERS)]


@pytest.mark.parametrize(("design", "analysis", "splitter"), CELLS)
def test_noise_is_seldom_significant_and_a_code_is(design, analysis, splitter, tmp_path):
    size = Size(participants=6, empty=3, planted=1, effect=0.5)
    size = replace(size, runs=1, empty=9) if splitter == "contiguous" else size
    write_study(tmp_path, design, size, seed=0)
    tests = run_cell(tmp_path, size, design, analysis, splitter)
    empty, planted = (tests[tests["planted"] == kind] for kind in (False, True))
    assert tests["p"].notna().all()
    assert (empty["p"] <= 0.05).sum() <= binom.ppf(0.995, len(empty), 0.05)
    assert planted["p"][planted["level"] == "group"].item() <= 0.05
