import re
import shlex
import shutil
from xml.etree import ElementTree

import nibabel as nib
import numpy as np
import pytest

import bidsdecode
from tests.report.browser import opened
from tests.support import edit_table, one, read_tsv, value, writable_copy

pytestmark = pytest.mark.reports

HOSTILE = {"face": "<script>alert(1)</script>", "house": "$x$ & \\frac{", "tool": "</svg>工具"}
LAB = """
import numpy as np, pandas as pd
from matplotlib.figure import Figure as Canvas
from bidsdecode import Figure, Map, Plugin, Results, Table, hookimpl

class Spread:
    def run(self, study):
        spread, canvas = study.patterns.values.std(axis=0), Canvas()
        canvas.subplots().hist(spread)
        table = Table("extremes", pd.DataFrame({"what": ["<b>widest</b>"], "sd": [spread.max()]}))
        return Results(tables=[table], maps=[Map("sd", spread, "Each voxel's SD.")],
                       figures=[Figure("histogram", canvas, "A histogram of SDs.")])

@hookimpl
def bidsdecode_analyses():
    return [Plugin("spread", "the spread of patterns", Spread)]
"""


@pytest.fixture(scope="module")
def reported(simulated, tmp_path_factory):
    root = tmp_path_factory.mktemp("reported")
    bids = writable_copy(simulated, root / "my study")
    for path in bids.rglob("*_events.tsv"):
        edit_table(path, lambda f: f.replace(HOSTILE).assign(onset=f["onset"].astype(float) + 4))
    mask = nib.load(one(bids, "sub-01*run-1*mask.nii.gz"))
    (bids / "derivatives" / "fmriprep" / "sub-01" / "anat").mkdir()
    anatomy = nib.Nifti1Image(np.random.default_rng(0).uniform(1, 2, mask.shape), mask.affine)
    nib.save(
        anatomy,
        bids
        / "derivatives/fmriprep/sub-01/anat/sub-01_space-MNI152NLin2009cAsym_desc-preproc_T1w.nii",
    )
    (root / "lab.py").write_text(LAB)
    bidsdecode.run(bids, root / "out", permutations=39)
    bidsdecode.run(
        bids, root / "out", analysis="spread", plugin_dir=root, name="lab", participant_label="01"
    )
    bidsdecode.run(bids, root / "out", "group")
    return root / "out"


@pytest.mark.parametrize("owner", ["sub-01", "group"])
def test_it_opens_offline_with_the_answer_and_the_warning_first(reported, owner):
    scores = read_tsv(one(reported / owner, "*desc-default_scores.tsv"))
    expected = value(
        scores, "balanced_accuracy", **{"participant_id": "mean"} if owner == "group" else {}
    )
    with opened(reported / f"{owner}.html") as (page, faults):
        assert page.locator(".card .value").first.inner_text() == f"{expected:.3f}"
        assert "mistimed" in page.locator(".warnings").first.inner_text()
        assert page.evaluate("[...document.images].every(image => image.naturalWidth > 0)")
        before = page.locator("output").first.inner_text()
        page.locator("canvas").first.click(position={"x": 30, "y": 30})
        assert page.locator("output").first.inner_text() != before
    assert faults == []


def test_labels_stay_text_in_figures(reported):
    figure = ElementTree.parse(one(reported / "sub-01" / "figures", "*confusion.svg"))
    texts = {element.text for element in figure.iter("{http://www.w3.org/2000/svg}text")}
    assert {"<script>alert(1)</scr…", "$x$ & \\frac{", "</svg>工具"} <= texts


def test_a_labs_results_appear_with_no_code_for_that(reported):
    page = (reported / "sub-01.html").read_text()
    for text in (
        "A histogram of SDs.",
        "Each voxel&#39;s SD.",
        "&lt;b&gt;widest&lt;/b&gt;",
        "the spread of patterns",
    ):
        assert text in page


def test_the_methods_say_what_was_done_and_the_command_repeats_it(cli, reported, tmp_path):
    with opened(reported / "sub-02.html") as (page, _):
        methods, command = page.locator(".paste").all_inner_texts()
    for text in (
        bidsdecode.__version__,
        "adaptive",
        "6 confounds",
        "centred",
        "39 permutations of trials",
    ):
        assert text in methods
    assert -5 <= float(re.search(r"\((-[\d.]+) s\)", methods)[1]) <= -3
    words = [str(tmp_path) if word == str(reported) else word for word in shlex.split(command)]
    cli(*words[1:]).ok()
    assert (
        one(tmp_path, "*_scores.tsv").read_text()
        == one(reported / "sub-02", "*_scores.tsv").read_text()
    )


def test_reports_are_rebuilt_from_the_derivatives_alone(cli, reported, out):
    shutil.copytree(reported, out, ignore=shutil.ignore_patterns("*.html", "figures", ".work"))
    cli("no dataset", out, "participant", "--reports-only", "--participant-label", "01").ok()
    cli("no dataset", out, "group", "--reports-only").ok()
    for name in ("sub-01.html", "group.html"):
        assert (out / name).read_bytes() == (reported / name).read_bytes()
        assert (out / name).stat().st_size < 5e6
