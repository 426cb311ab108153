import nibabel as nib
import numpy as np
import pandas as pd
import pytest

from tests.estimation.studies import analyse, save, saved_patterns, series, spaced, table
from tests.support import value, write_tsv

NAMES = np.array(list("abc"))


def study(folder, counts, code, durations=(1.0, 1.0, 1.0), noise=1.0):
    rng, runs = np.random.default_rng(0), []
    for _ in range(8):
        labels = rng.permutation(np.repeat(range(len(counts)), counts))
        onsets = spaced(rng, len(labels), 10, 14)
        events = table(onsets, np.array(durations)[labels], trial_type=NAMES[labels])
        runs.append((events, series(rng, events, code[labels], noise)))
    save(folder, runs)


def spread_of_variances(folder, centred):
    values, rows, _ = saved_patterns(folder)
    if centred:
        values = values - pd.DataFrame(values).groupby(rows["run"]).transform("mean").to_numpy()
    variances = pd.Series(values.var(axis=1)).groupby(rows["trial_type"]).mean()
    return variances.max() / variances.min()


@pytest.mark.parametrize("normalize", ["run", "none"])
@pytest.mark.parametrize(
    ("counts", "durations", "per"),
    [
        ((14, 4, 2), (1.0, 1.0, 1.0), "condition"),
        ((6, 6, 6), (0.5, 2.0, 4.0), "condition"),
        ((6, 6, 6), (0.5, 2.0, 4.0), "trial"),
    ],
)
def test_classes_are_equally_noisy(tmp_path, counts, durations, per, normalize):
    study(tmp_path, counts, np.zeros((3, 400)), durations)
    analyse(tmp_path, per=per, normalize=normalize)
    assert spread_of_variances(tmp_path, normalize == "run") < 1.3


def test_a_response_that_two_classes_share_stays_shared(tmp_path):
    study(tmp_path, (14, 4, 2), np.eye(8)[[0, 1, 1]], noise=1e-3)
    analyse(tmp_path, per="condition", estimator="lsa:standardize=false", hrf_shift=0)
    values, rows, sidecar = saved_patterns(tmp_path)
    assert sidecar["NoiseLevelled"]
    expected = np.eye(8)[(rows["trial_type"] != "a").astype(int)]
    np.testing.assert_allclose(values / values.max(), expected, atol=0.01)


def test_a_planted_code_is_decoded(tmp_path):
    study(tmp_path, (14, 4, 2), 0.35 * np.random.default_rng(1).normal(size=(3, 60)))
    assert value(analyse(tmp_path, per="condition").frame()) > 0.85


@pytest.mark.parametrize("counts", [(6, 6, 6), (16, 4)])
def test_no_noise_is_added_where_the_classes_are_alike_once_centred(tmp_path, counts):
    study(tmp_path, counts, np.zeros((3, 8)))
    analyse(tmp_path, per="condition")
    assert not saved_patterns(tmp_path)[2]["NoiseLevelled"]


def test_means_of_ready_made_patterns_are_equally_noisy(tmp_path):
    labels = np.tile(np.repeat(NAMES, (12, 3, 1)), 8)
    noise = np.random.default_rng(0).normal(size=(10, 10, 4, len(labels))).astype("f4")
    (tmp_path / "bids").mkdir()
    nib.Nifti1Image(noise, np.eye(4)).to_filename(tmp_path / "bids" / "betas.nii")
    place = {"file": "betas.nii", "volume": range(len(labels)), "participant": "1"}
    rows = pd.DataFrame(place | {"run": np.repeat(range(1, 9), 16), "trial_type": labels})
    write_tsv(tmp_path / "bids" / "betas.tsv", rows)
    analyse(tmp_path, betas=tmp_path / "bids" / "betas.tsv", per="condition")
    assert spread_of_variances(tmp_path, centred=True) < 1.3
