"""Covariates that predict the labels change the verdict, in every analysis that decodes."""

import numpy as np
import pytest
from sklearn.model_selection import LeaveOneGroupOut

import bidsdecode
from bidsdecode.cli.console import score_table
from tests.support import edit_table, one, planted, read_tsv


def study_with(confound, seed=0):
    rng = np.random.default_rng(seed)
    X, y, run = planted(seed, classes=3, repeats=8, runs=4, features=12, effect=1)
    place = np.arange(len(y)) % 24
    trials = {"trial_type": y, "run": run, "onset": 6.0 * place}
    trials["duration"] = rng.uniform(0.5, 1, len(y))
    trials["stim_file"] = [f"{number}.png" for number in range(len(y))]
    if confound == "duration":
        # The middle class is the slow one, which no straight line through the classes shows.
        trials["duration"] += 0.4 * (y == 1)
    elif confound == "stim_file":
        trials["stim_file"] = [f"{label}-{rng.integers(5)}.png" for label in y]
    elif confound == "time":
        for number in range(4):
            rows = run == number
            trials["onset"][rows] = 6.0 * np.argsort(np.argsort(y[rows] + rng.normal(size=24)))
    return X, trials


@pytest.mark.parametrize("analysis", ["decode", "searchlight:radius=1"])
@pytest.mark.parametrize("confound", ["duration", "stim_file", "time", ""])
def test_only_the_confounded_covariate_is_flagged(confound, analysis):
    results = bidsdecode.decode(*study_with(confound), analysis=analysis, permutations=19)
    table = results.table("control")
    assert table["control"][table["flagged"]].tolist() == [confound] * bool(confound)
    assert ("stim_file" in set(table["control"])) == (confound == "stim_file")
    console = score_table(results.scores)
    assert ("confounded with" in console) == bool(confound)
    assert "Checked for confounds with duration" in console


def test_nothing_is_claimed_when_no_control_can_run():
    results = bidsdecode.decode(*planted(), permutations=19)
    assert "No check for confounds ran." in score_table(results.scores)


def test_a_control_is_the_stated_rule():
    X, trials = study_with("stim_file")
    y, shown = trials["trial_type"], np.unique(trials["stim_file"], return_inverse=True)[1]
    right = np.empty(len(y))
    for train, test in LeaveOneGroupOut().split(X, groups=trials["run"]):
        shares = [
            [np.mean(shown[train][y[train] == k] == s) for k in range(3)] for s in shown[test]
        ]
        right[test] = np.argmax(shares, axis=1) == y[test]
    table = bidsdecode.decode(X, trials, permutations=0).table("control").set_index("control")
    assert table["value"]["stim_file"] == pytest.approx(right.mean())


def test_one_stimulus_for_each_class_is_no_confound():
    X, trials = study_with("")
    trials["stim_file"] = [f"{label}.png" for label in trials["trial_type"]]
    assert "stim_file" not in set(bidsdecode.decode(X, trials).table("control")["control"])


def test_a_continuous_target_that_follows_duration_is_flagged():
    X, trials = study_with("")
    trials["trial_type"] = trials["duration"] + np.random.default_rng(1).normal(0, 0.2, len(X))
    assert bidsdecode.decode(X, trials, permutations=0).score("r").row()["confounded"] == "duration"


def test_false_alarms_are_rare_over_all_controls_together():
    alarms = [
        bidsdecode.decode(*study_with("", seed), permutations=0).score().row()["confounded"]
        for seed in range(40)
    ]
    assert sum(map(bool, alarms)) <= 5


def test_a_class_that_is_the_time_has_no_chance_level():
    X, _, run = planted(classes=2, repeats=10, effect=0)
    place = np.arange(len(run)) % 20
    trials = {"trial_type": place // 10, "run": run, "onset": 4.0 * place}
    score = bidsdecode.decode(X + 0.1 * place[:, None], trials).score()
    assert np.isnan(score.chance) and np.isnan(score.p)
    assert score.row()["confounded"] == "time"


@pytest.mark.reports
def test_a_time_course_of_motion_is_confounded_in_the_report(cli, study, out):
    for run in range(1, 5):
        events = read_tsv(one(study / "sub-01", f"*run-{run}_events.tsv"))
        jerks = (events["onset"][events["trial_type"] == "face"].to_numpy() // 2).astype(int)

        def nod(frame, jerks=jerks):
            moved = np.isin(frame.index, [*(jerks + 2), *(jerks + 3)])
            frame["trans_z"] = frame["trans_z"].astype(float) + 0.2 * moved

        edit_table(one(study / "derivatives", f"sub-01*run-{run}_*timeseries.tsv"), nod)
    flags = "--analysis", "timecourse:start=6,stop=6", "--permutations", "0"
    done = cli(study, out, "participant", *flags, "--participant-label", "01", "02").ok()
    assert done.err.count("head motion alone") == done.out.count("confounded with motion") == 1
    pages = [(out / f"sub-{who}.html").read_text() for who in ("01", "02")]
    assert ["confounded with motion" in page for page in pages] == [True, False]
    assert all("Checked for confounds with motion" in page for page in pages)
