"""Bad masks, blank volumes and copies are named, and never change a result unnoticed."""

import nibabel as nib
import numpy as np
import pandas as pd
import pytest

import bidsdecode
from bidsdecode import BidsdecodeError
from tests.estimation.studies import analyse, save, saved_patterns, series, spaced, table
from tests.support import edit_image, edit_table, one, planted, write_tsv

VOXELS = 80


def make(folder, runs=3, change=None):
    """Runs of one design, with a strong code. change: edits the list of their series."""
    rng = np.random.default_rng(0)
    labels = rng.permutation(15) % 3
    events = table(spaced(rng, 15, 6, 9), trial_type=np.array(list("abc"))[labels])
    code = 2 * rng.normal(size=(3, VOXELS))[labels]
    values = [5 * series(rng, events, code) for _ in range(runs)]
    if change:
        change(values)
    save(folder, [(events, own) for own in values])


def write_masks(folder, *sizes):
    for number, size in enumerate(sizes, 1):
        image = one(folder, f"*run-{number}*_bold.nii")
        mask = (np.arange(VOXELS) < size).reshape(-1, 2, 2).astype("u1")
        path = image.with_name(image.name.replace("preproc_bold", "brain_mask"))
        nib.Nifti1Image(mask, np.eye(4)).to_filename(path)


def failure(folder, **settings):
    with pytest.raises(BidsdecodeError) as raised:
        analyse(folder, **settings)
    return str(raised.value)


def warnings(caplog):
    return " ".join(r.getMessage() for r in caplog.records if r.levelname == "WARNING")


@pytest.mark.parametrize(
    ("sizes", "brain", "named"),
    [
        ((70, 68, 72), 68, False),
        ((70, 40, 72), 70, True),
        ((70, 0), 70, True),
        ((70, 60, 70), 60, True),
    ],
)
def test_masks_intersect_unless_one_is_plainly_bad(tmp_path, caplog, sizes, brain, named):
    make(tmp_path, len(sizes))
    write_masks(tmp_path, *sizes)
    analyse(tmp_path)
    assert np.count_nonzero(nib.load(one(tmp_path / "out", "*_mask.nii.gz")).dataobj) == brain
    assert ("run-2" in warnings(caplog)) == named


@pytest.mark.parametrize(
    "copy",
    [lambda x: x, np.round, lambda x: 3 * x + 7, lambda x: x[4:]],
    ids=["same", "integers", "rescaled", "trimmed"],
)
def test_a_copy_of_a_run_is_refused_however_it_is_stored(tmp_path, copy):
    make(tmp_path, change=lambda values: values.__setitem__(2, copy(values[0])))
    message = failure(tmp_path)
    assert "same data" in message and "run-1" in message and "run-3" in message


@pytest.mark.parametrize(
    ("where", "value"), [(np.s_[..., 2], np.nan), (np.s_[..., 30], 0), (np.s_[:], 0)]
)
@pytest.mark.parametrize("masked", [False, True])
def test_blank_volumes_and_runs_are_named(tmp_path, where, value, masked):
    def blank(data):
        data = data.copy()
        data[where] = value
        return data

    make(tmp_path)
    if masked:
        write_masks(tmp_path, 70, 70, 70)
    edit_image(one(tmp_path, "*run-2*_bold.nii"), blank)
    message = failure(tmp_path)
    assert "run-2" in message and "run-1" not in message


def test_a_run_that_costs_many_voxels_is_named_from_the_cache_too(tmp_path, caplog):
    make(tmp_path, change=lambda values: values[1].__setitem__(np.s_[9, :20], np.nan))
    for _ in range(2):
        caplog.clear()
        analyse(tmp_path)
        assert "run-2 is NaN, infinite or constant in 20 of 80" in warnings(caplog)


def test_repeated_rows_count_once(tmp_path):
    make(tmp_path)
    analyse(tmp_path)
    before = saved_patterns(tmp_path)[0]
    edit_table(one(tmp_path / "bids", "*run-2_events.tsv"), lambda f: pd.concat([f, f[3:7]]))
    analyse(tmp_path)
    np.testing.assert_array_equal(saved_patterns(tmp_path)[0], before)


@pytest.mark.parametrize("repeated", [False, True])
def test_one_ready_made_pattern_in_two_runs_is_refused(tmp_path, repeated):
    rng = np.random.default_rng(0)
    values = 900 + 100 * rng.normal(size=(5, 4, 3, 1)) + rng.normal(size=(5, 4, 3, 24))
    if repeated:
        values[..., 19] = values[..., 2]
    (tmp_path / "bids").mkdir()
    nib.Nifti1Image(values.astype("f4"), np.eye(4)).to_filename(tmp_path / "bids" / "b.nii")
    listed = {"file": "b.nii", "volume": range(24), "participant": "1", "run": np.arange(24) // 8}
    betas = tmp_path / "bids" / "betas.tsv"
    write_tsv(betas, pd.DataFrame(listed | {"trial_type": list("ab") * 12}))
    if repeated:
        assert "volume 19" in failure(tmp_path, betas=betas)
    else:
        assert analyse(tmp_path, betas=betas).scores[0].n_trials == 24


@pytest.mark.parametrize("decoder", ["lda", "gnb", "svm", "logistic", "correlation"])
def test_the_unit_of_patterns_does_not_matter(decoder):
    X, y, runs = planted(effect=0.25)
    found = [
        bidsdecode.decode(X * unit, y, runs, decoder=decoder, permutations=0).frame()["value"][0]
        for unit in (1, 1e-20, 1e12, 1e30)
    ]
    assert found[0] > 0.45
    assert found == pytest.approx([found[0]] * 4)
