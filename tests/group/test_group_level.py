import shutil

import nibabel as nib
import numpy as np
import pytest

import bidsdecode
from tests.support import QUICK, edit_table, one, read_tsv, rename, value


@pytest.fixture(scope="module")
def finished(simulated, tmp_path_factory):
    root = tmp_path_factory.mktemp("finished")
    bidsdecode.run(simulated, root, permutations=19)
    return root


@pytest.fixture
def done(finished, out):
    return shutil.copytree(finished, out)


def test_tables_and_maps_are_the_participants_combined(cli, simulated, done):
    cli(simulated, done, "group").ok()

    def own_and_group(pattern, read):
        return [read(one(done / f"sub-0{i}", pattern)) for i in (1, 2, 3)], read(
            one(done / "group", pattern)
        )

    own, group = own_and_group("*_scores.tsv", read_tsv)
    assert value(group, participant_id="mean") == pytest.approx(
        np.mean([value(one) for one in own])
    )
    own, group = own_and_group("*_confusion.tsv", lambda path: read_tsv(path).set_index("true"))
    assert group.equals(sum(own))
    own, group = own_and_group(
        "*stat-pattern_statmap.nii.gz", lambda path: nib.load(path).get_fdata()
    )
    np.testing.assert_allclose(group, np.mean(own, axis=0), atol=1e-6)


def test_missing_and_unlike_participants_are_named(cli, simulated, done):
    cli(
        simulated,
        done,
        "participant",
        "--participant-label",
        "02",
        "--smoothing",
        "5",
        "--overwrite",
        *QUICK,
    ).ok()
    assert (
        "sub-02 was run with other settings, and is left out: --smoothing 5.0"
        in cli(simulated, done, "group").ok().err
    )
    assert set(read_tsv(one(done / "group", "*_scores.tsv"))["participant_id"]) == {
        "sub-01",
        "sub-03",
        "mean",
    }
    shutil.rmtree(done / "sub-03")
    assert "missing: sub-03" in cli(simulated, done, "group").refused(65, "different settings").err


def test_flags_that_the_participants_were_not_run_with_are_refused(cli, simulated, done):
    cli(simulated, done, "group", "--decoder", "stacked", "--target", "trial_type").ok()
    cli(simulated, done, "group", "--decoder", "svm").refused(64, "--decoder stacked against svm")
    cli(simulated, done, "group", "--cv", "subject", "--smoothing", "4").refused(64, "--smoothing")


def test_two_named_results_are_compared(cli, simulated, done):
    cli(simulated, done, "participant", "--decoder", "knn", "--name", "knn", *QUICK).ok()
    cli(simulated, done, "group", "--compare", "default", "knn").ok()
    row = read_tsv(one(done, "*_comparison.tsv")).set_index("metric").loc["accuracy"]
    first, second = (
        [value(read_tsv(p)) for p in done.glob(f"sub-*/func/*desc-{n}_scores.tsv")]
        for n in ("default", "knn")
    )
    assert (row["difference"], row["p"]) == pytest.approx((np.mean(first) - np.mean(second), 0.25))
    cli(simulated, done, "group", "--compare", "roi=brain", "roi=V1").refused(65, '"V1"')


def test_two_sessions_are_compared(cli, study, out):
    for path in sorted(study.rglob("sub-*_run-*")):
        session = "ses-pre" if "run-1" in path.name or "run-2" in path.name else "ses-post"
        target = path.parents[1] / session / "func" / path.name.replace("_task", f"_{session}_task")
        target.parent.mkdir(parents=True, exist_ok=True)
        path.rename(target)
    for session in ("pre", "post"):
        cli(study, out, "participant", "--session-label", session, *QUICK).ok()
    cli(study, out, "participant", *QUICK).refused(64, "same runs", "--overwrite")
    cli(study, out, "participant", "--cv", "session", "--name", "pooled", *QUICK).ok()
    cli(study, out, "group", "--compare", "session=post", "session=pre").ok()
    assert set(read_tsv(one(out, "ses-pre*_comparison.tsv"))["n_participants"]) == {3}


def test_decoding_across_participants_needs_only_their_outputs(simulated, done, tmp_path):
    settings = {"cv": "subject", "selector": "stability:k=30", "decoder": "gnb", "permutations": 19}
    results = bidsdecode.run(tmp_path / "no dataset", done, "group", **settings)
    own = [results.score(scope="across", participant_id=f"sub-0{i}").value for i in (1, 2, 3)]
    mean = results.score(scope="across", participant_id="mean")
    assert (mean.value, mean.p_any) == (pytest.approx(np.mean(own)), 0.05)
    assert mean.p == mean.p_min == 1 / 8
    assert mean.value > 0.6
    with pytest.raises(bidsdecode.UsageError, match="--overwrite"):
        bidsdecode.run(simulated, done, "group", cv="subject")
    assert bidsdecode.run(simulated, done, "group", cv="subject", name="b", permutations=0).scores


def test_a_held_out_participants_labels_change_nothing_fitted(simulated, done):
    def scores_of_first():
        results = bidsdecode.run(
            simulated, done, "group", cv="subject", selector="fisher:k=20", permutations=0
        )
        return (
            results.table("predictions", scope="across")
            .query("fold == 'sub-01'")
            .filter(like="score_")
        )

    before = scores_of_first()
    for path in (done / "sub-01").rglob("*_betaseries.tsv"):
        edit_table(path, lambda frame: frame.assign(trial_type=np.roll(frame["trial_type"], 1)))
    assert scores_of_first().equals(before)


@pytest.mark.parametrize("fault", ["T1w", "different grids"])
def test_unaligned_participants_get_tables_but_no_maps_or_pooling(cli, study, out, fault):
    if fault == "T1w":
        rename(study / "derivatives" / "fmriprep", "MNI152NLin2009cAsym", "T1w")
    else:
        for path in (study / "derivatives" / "fmriprep" / "sub-02").rglob("*.nii.gz"):
            nib.save(nib.load(path).slicer[1:], path)
    cli(study, out, "participant", *QUICK).ok()
    assert fault in cli(study, out, "group").ok().err
    assert one(out / "group", "*_scores.tsv")
    assert not list((out / "group").glob("*.nii.gz"))
    cli(study, out, "group", "--cv", "subject").refused(65, fault)


def test_nothing_of_the_group_is_replaced_silently(cli, simulated, done):
    for name in ("gnb", "knn"):
        cli(simulated, done, "participant", "--decoder", name, "--name", name, *QUICK).ok()
        cli(simulated, done, "group", "--compare", "default", name, "--skip-reports").ok()
    assert len(list(done.rglob("*_comparison.tsv"))) == 2
    cli(simulated, done, "group", "--participant-label", "01", "02").refused(64, "--overwrite")


def test_a_participant_with_other_classes_is_left_out_of_the_mean(cli, study, out):
    for path in (study / "sub-03").rglob("*_events.tsv"):
        edit_table(path, lambda frame: frame.replace("tool", "car"))
    cli(study, out, "participant", *QUICK).ok()
    assert "leaves out sub-03" in cli(study, out, "group", "--skip-reports").ok().err
