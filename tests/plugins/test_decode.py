import nibabel as nib
import numpy as np
import pytest
from sklearn.metrics import confusion_matrix

import bidsdecode
from bidsdecode import testing
from tests.support import QUICK, edit_table, one, planted, read_tsv, value


def test_contract():
    testing.check_analysis("decode")


def test_tables_agree_with_the_score():
    results = bidsdecode.decode(*planted(effect=0.25), permutations=0)
    table = results.table("predictions")
    assert results.score().value == pytest.approx((table["true"] == table["predicted"]).mean())
    expected = confusion_matrix(table["true"], table["predicted"])
    assert (results.table("confusion").set_index("true").to_numpy() == expected).all()


def test_a_suppressor_has_a_weight_but_no_pattern():
    X, y, runs = planted(classes=2, repeats=60, features=3, effect=0)
    X *= 0.3
    X[:, :2] += np.random.default_rng(1).normal(size=(len(y), 1))
    X[:, 0] += 2 * y
    results = bidsdecode.decode(X, y, runs, permutations=0)
    weight, pattern = (results.map(stat).values[1] for stat in ("weight", "pattern"))
    assert weight[1] < -0.7 * weight[0] < 0
    assert abs(pattern[1]) < 0.3 * pattern[0]


def test_each_mask_and_atlas_region_is_decoded(cli, simulated, out, tmp_path):
    truth = one(simulated / "derivatives" / "truth", "*mask.nii.gz")
    image = nib.load(truth)
    nib.save(
        nib.Nifti1Image(np.where(image.get_fdata(), 7, 3).astype("i2"), image.affine),
        tmp_path / "a.nii",
    )
    (tmp_path / "a.tsv").write_text("index\tname\n3\tall else\n7\tcode/region\n")
    regions = ("--mask", truth, "--atlas", tmp_path / "a.nii", "--participant-label", "01")
    cli(simulated, out, "participant", *regions, "--permutations", "99").ok()
    scores = read_tsv(one(out, "*_scores.tsv"))
    assert value(scores, roi="informative") == value(scores, roi="code/region") > 0.8
    assert value(scores, roi="all else") < 0.45
    assert (scores["p_fwe"] >= scores["p"]).all()
    assert one(out, "*_roi-coderegion_desc-default_predictions.tsv")
    weights = nib.load(one(out, "*roi-informative*stat-weight_statmap.nii.gz")).get_fdata()
    assert ((weights != 0).all(axis=3) == (image.get_fdata() > 0)).all()


def test_accuracy_below_chance_is_reported_as_it_is(cli, study, out):
    for run in (1, 2):
        swap = {"face": "house", "house": "face"}
        edit_table(
            one(study / "sub-01", f"*run-{run}_events.tsv"), lambda f, swap=swap: f.replace(swap)
        )
    cli(
        study,
        out,
        "participant",
        "--participant-label",
        "01",
        "--exclude",
        "trial_type=tool",
        *QUICK,
    ).ok()
    assert value(read_tsv(one(out, "*_scores.tsv"))) < 0.3
