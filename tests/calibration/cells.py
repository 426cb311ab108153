"""One cell of the calibration: an analysis with a splitter, on one design, at both levels."""

import shutil
from dataclasses import dataclass, field
from itertools import product

import nibabel as nib
import numpy as np
import pandas as pd

import bidsdecode
from tests.calibration.designs import DESIGNS, REGION, SPACE


@dataclass(frozen=True)
class Analysis:
    """settings: beyond the common ones. rows: the scores that are counted."""

    settings: dict
    rows: dict = field(default_factory=lambda: {"metric": "balanced_accuracy"})


ANALYSES = {
    "decode": Analysis({"target": "kind"}),
    "decode --per condition": Analysis({"target": "kind", "per": "condition"}),
    "decode, continuous": Analysis({"target": "rating"}, {"metric": "r"}),
    "searchlight": Analysis({"target": "kind", "analysis": "searchlight:radius=4.5"}),
    "timecourse": Analysis({"target": "kind", "analysis": "timecourse:start=6,stop=6"}),
    "rsa": Analysis({"target": "item", "analysis": "rsa:models={root}/kind.tsv"}, {"metric": "r"}),
    "compositional": Analysis(
        {"target": ["kind", "size"], "analysis": "compositional:zeroshot=false"},
        {"metric": "balanced_accuracy", "model": "joint"},
    ),
    "compositional, zero-shot": Analysis(
        {"target": ["kind", "size"], "analysis": "compositional:combined=false"},
        {"metric": "balanced_accuracy_of_kind"},
    ),
    "generative": Analysis(
        {"target": "item", "analysis": "generative:pairs=60", "features": "{root}/features.tsv"},
        {"metric": "pairwise_accuracy"},
    ),
}
SPLITTERS = {
    "run": {},
    "session": {"cv": "session"},
    "item": {"cv": "item:sets=2", "item": "item"},
    "presentations": {"cv": "presentations:test=1", "item": "item"},
    "cross": {"cv": "cross:column=form,train=picture,test=word"},
    "contiguous": {"cv": "contiguous"},
    "subject": {"cv": "subject"},
    "subject-run": {"cv": "subject-run"},
}
ACROSS = ("subject", "subject-run")


def has_no_effect(design, analysis, splitter):
    """Whether the empty regions truly hold nothing that this cell asks about."""
    if design == "unrelated":
        return splitter in ("cross", *ACROSS)
    if design == "cue" and splitter not in ACROSS:
        # A time course has no model, and rightly shows the cue's response.
        return analysis != "timecourse"
    if design in ("repeats", "one-back") and analysis not in ("rsa", "generative"):
        # The other splitters are asked to recognise stimuli, and the control says that they do.
        return splitter in ("run", "item", *ACROSS)
    return True


def is_offered(analysis, splitter):
    """The other pairs are refused."""
    if analysis == "timecourse":
        return splitter not in ACROSS
    if analysis == "decode --per condition":
        return splitter != "contiguous"
    return not (analysis.startswith("compositional") and splitter == "presentations")


def all_cells():
    cells = product(DESIGNS, ANALYSES, SPLITTERS)
    return [cell for cell in cells if has_no_effect(*cell) and is_offered(*cell[1:])]


def run_cell(root, size, design, analysis, splitter, permutations=19):
    """A row for each test, with ``level``, ``planted`` and ``p``. Raises if the cell is refused."""
    settings = ANALYSES[analysis].settings | SPLITTERS[splitter]
    settings = {k: v.format(root=root) if isinstance(v, str) else v for k, v in settings.items()}
    if design in ("repeats", "one-back") and settings["target"] != "item":
        settings["item"] = "item"
    settings |= {"include": "phase=trial", "atlas": root / "atlas.nii.gz"}
    settings |= {"use_raw": True, "space": SPACE, "permutations": permutations}
    running = {"nprocs": 1, "skip_reports": True, "work_dir": root / "work"}
    out = root / "out"
    shutil.rmtree(out, ignore_errors=True)
    bidsdecode.run(root / "bids", out, **settings, **running)
    scores = bidsdecode.run(root / "bids", out, "group", **running).frame()
    if analysis == "searchlight":
        tests = _voxel_tests(out, size)
    else:
        for column, value in ANALYSES[analysis].rows.items():
            scores = scores[scores[column] == value]
        level = np.where(scores["participant_id"] == "mean", "group", "participant")
        tests = pd.DataFrame({"level": level, "roi": scores["roi"], "p": scores["p"]})
    if design == "unrelated" or splitter in ACROSS:
        # One participant's code can resemble another by chance. Only the group's p denies that.
        tests = tests[tests["level"] == "group"]
    return tests.assign(planted=tests["roi"].str.startswith("planted")).drop(columns="roi")


def _voxel_tests(out, size):
    """The uncorrected p at one voxel of each region."""
    frames = [pd.DataFrame({"level": [], "roi": [], "p": []})]
    for path in out.glob("[sg]*/**/*stat-p_statmap.nii.gz"):
        p = nib.load(path).get_fdata()[:: 2 * REGION[0], 1, 0]
        level = "group" if "group" in path.parts else "participant"
        frames.append(pd.DataFrame({"level": level, "roi": size.regions, "p": p.round(6)}))
    return pd.concat(frames).astype({"roi": str})
