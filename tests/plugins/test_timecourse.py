import json

import nibabel as nib
import numpy as np
import pandas as pd
import pytest
from scipy.stats import gamma

import bidsdecode
from bidsdecode_plugins.analyses.timecourse import TimeCourse
from bidsdecode_plugins.estimators.glm import LSS
from tests.support import edit_table, one, read_tsv, write_tsv

CROSS = "cross:column=task,train=see,test=hold"
QUICK = {"nprocs": 1, "skip_reports": True, "permutations": 0}


def add_runs(root, rng, task, code, runs, count, spacing, lasts, listed=None, tail=30):
    """Three classes in a fresh order. Activity ``lasts`` longer than the events may list."""
    folder = root / "sub-01" / "func"
    folder.mkdir(parents=True, exist_ok=True)
    about = {"Name": "x", "BIDSVersion": "1.9.0", "DatasetType": "derivative"}
    (root / "dataset_description.json").write_text(
        json.dumps(about | {"GeneratedBy": [{"Name": "x"}]})
    )
    for run in range(1, runs + 1):
        y, onsets = rng.permutation(count) % 3, 14 + spacing * np.arange(count) + rng.random(count)
        times = np.arange(0, onsets[-1] + tail, 2.0)
        since = times[:, None] - onsets
        shapes = gamma.cdf(since, 6) - gamma.cdf(since - lasts, 6)
        drift = 2 * np.cos(times[:, None] / rng.uniform(60, 200, 32) + np.arange(32))
        series = 500 + drift + rng.normal(size=drift.shape) + shapes / shapes.max() @ code[y]
        image = nib.Nifti1Image(series.T.reshape(4, 4, 2, -1).astype("f4"), np.diag([3.0, 3, 3, 1]))
        image.header["pixdim"][4] = 2
        stem = f"{folder}/sub-01_task-{task}_run-{run}"
        image.to_filename(f"{stem}_desc-preproc_bold.nii")
        with open(f"{stem}_desc-preproc_bold.json", "w") as sidecar:
            json.dump({"RepetitionTime": 2}, sidecar)
        kinds = np.array(list("abc"))[y]
        events = pd.DataFrame({"onset": onsets, "duration": listed or lasts, "trial_type": kinds})
        write_tsv(f"{stem}_events.tsv", events)


def course(root, out, options, **settings):
    results = bidsdecode.run(root, out, analysis=f"timecourse:{options}", **QUICK | settings)
    return results.frame().query("metric == 'balanced_accuracy'").set_index("delay")


@pytest.mark.parametrize(("spacing", "lasts", "listed"), [(54, 20, 20), (40, 12, 1), (26, 1, 1)])
def test_nothing_is_decoded_before_onset(tmp_path, out, spacing, lasts, listed):
    rng = np.random.default_rng(0)
    add_runs(tmp_path / "d", rng, "see", rng.normal(size=(3, 32)), 10, 12, spacing, lasts, listed)
    found = course(tmp_path / "d", out, "start=-4,stop=8,step=2")["value"]
    assert found[[-4, -2, 0]].mean() == pytest.approx(1 / 3, abs=0.08)
    assert found[6] > 0.9


@pytest.mark.parametrize("settings", [{}, {"selector": "fisher:k=20"}, {"decoder": "knn"}])
def test_one_classifier_follows_a_code_that_is_held_in_another_task(tmp_path, out, settings):
    """The classes differ in strength, so that thresholds in the wrong units would show."""
    rng, root = np.random.default_rng(1), tmp_path / "d"
    code = rng.normal(size=(3, 32)) * [[0.2], [0.8], [1.2]]
    add_runs(root, rng, "see", code, 3, 24, 9, 1, tail=10)
    add_runs(root, rng, "hold", code, 3, 12, 40, 14, 1)
    found = course(root, out, "start=-2,stop=16,step=6", cv=CROSS, permutations=19, **settings)
    assert found["value"][[10, 16]].min() > 0.85
    assert found["p_fwe"][16] == 0.05 < found["p_fwe"][-2]
    assert set(found["n_trials"]) == {36}


def test_ordinary_patterns_can_train_within_a_task(tmp_path):
    """The classes trade their codes 12 s after onset, which only a fixed classifier can see."""
    root, code = tmp_path / "d", np.random.default_rng(2).normal(size=(3, 32))
    add_runs(root, np.random.default_rng(2), "see", code, 4, 12, 36, 1)
    for path in root.rglob("*bold.nii"):
        image = nib.load(path)
        data = np.asarray(image.dataobj).copy()
        events = read_tsv(str(path).replace("desc-preproc_bold.nii", "events.tsv"))
        for onset, kind in zip(events["onset"], events["trial_type"]):
            late = round(onset / 2) + 8
            data[..., late : late + 3] += code["bca".index(kind)].reshape(4, 4, 2, 1)
        nib.Nifti1Image(data, image.affine, image.header).to_filename(path)
    options = "start=6,stop=18,step=12"
    anew = course(root, tmp_path / "a", options, hrf_shift=0)["value"]
    fixed = course(root, tmp_path / "b", f"{options},train=patterns", hrf_shift=0)["value"]
    assert min(anew[6], anew[18], fixed[6]) > 0.9
    assert fixed[18] < 0.1


def test_estimating_again_keeps_the_shift_that_was_found(study, out, monkeypatch):
    for path in (study / "sub-01").rglob("*events.tsv"):
        edit_table(path, lambda frame: frame.assign(onset=frame["onset"].astype(float) - 5))
    studies = []

    def run(self, study):
        studies.extend([study, *study.with_estimators([LSS()])])
        return bidsdecode.Results()

    monkeypatch.setattr(TimeCourse, "run", run)
    bidsdecode.run(
        study, out, analysis="timecourse", estimator="lss", participant_label="01", **QUICK
    )
    assert json.loads(one(out, "*run-1_*betaseries.json").read_text())["HRFShift"] > 3
    first, again = (own.patterns.values.ravel() for own in studies)
    assert np.corrcoef(first, again)[0, 1] > 0.99


@pytest.mark.reports
def test_the_score_follows_the_haemodynamic_response(cli, simulated, out):
    cli(
        simulated,
        out,
        "participant",
        "--analysis",
        "decode",
        "timecourse:start=-2,stop=10,step=4",
        "--permutations",
        "39",
    ).ok()
    cli(simulated, out, "group").ok()
    scores = read_tsv(one(out / "group", "*_scores.tsv"))
    course = scores.query(
        "step == 'timecourse' and metric == 'accuracy' and participant_id == 'mean'"
    ).set_index("delay")
    assert list(course.index) == [-2, 2, 6, 10]
    assert course["value"].idxmax() == 6
    assert course["value"][-2] < 0.45 < 0.75 < course["value"][6]
    assert course["p_any_fwe"][6] < 0.01 < course["p_any_fwe"][-2]
    for folder in ("sub-01", "group"):
        assert one(out / folder, "*kind-timecourse*_figure.svg")


def test_ready_made_patterns_have_no_time_course(cli, data, out):
    cli(
        data / "fingers", out, "participant", "--analysis", "timecourse", "--target", "finger"
    ).refused(64, "time series")
