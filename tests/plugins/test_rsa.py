import nibabel as nib
import numpy as np
import pandas as pd
import pytest
import rsatoolbox
from rsatoolbox.data.noise import prec_from_unbalanced
from scipy.spatial.distance import squareform
from scipy.stats import spearmanr

import bidsdecode
from bidsdecode import Volume, testing
from bidsdecode_plugins.analyses.rsa import noise_ceiling
from tests.support import one, planted, read_tsv, write_tsv

pytestmark = pytest.mark.filterwarnings("ignore")


def dataset(X, y, runs):
    return rsatoolbox.data.Dataset(X, obs_descriptors={"y": np.asarray(y), "run": np.asarray(runs)})


def distances(results, **where):
    return squareform(results.table("rdm", **where).iloc[:, 1:].to_numpy())


@pytest.fixture(scope="module")
def fingers(data):
    paths = sorted((data / "fingers").rglob("sub-01*.nii.gz"))
    X = np.concatenate([nib.load(path).get_fdata().reshape(-1, 20).T for path in paths])
    table = pd.concat(read_tsv(str(path).replace(".nii.gz", ".tsv")) for path in paths)
    return (
        X[:, np.isfinite(X).all(axis=0)],
        (table["finger"] + "+" + table["presses"].astype(str)).to_numpy(str),
        np.repeat(range(8), 20),
    )


@pytest.mark.parametrize(
    "option", ["noise=pooled", "noise=none", "distance=euclidean", "distance=correlation"]
)
def test_distances_match_rsatoolbox_on_fingers(data, fingers, out, option):
    how = {"target": ["finger", "presses"], "normalize": "none", "participant_label": "01"}
    ours = distances(
        bidsdecode.run(data / "fingers", out, analysis=f"rsa:joint=true,{option}", **how)
    )
    own = dataset(*fingers)
    noise = prec_from_unbalanced(own, "y") if "pooled" in option else None
    method = option.split("=")[1] if "distance" in option else "crossnobis"
    peer = rsatoolbox.rdm.calc_rdm(own, method, "y", noise, "run" if "noise" in option else None)
    np.testing.assert_allclose(ours, peer.dissimilarities[0], rtol=1e-4, atol=1e-7)


@pytest.mark.parametrize("features", [30, 248])
def test_the_default_takes_each_folds_noise_from_its_training_runs(fingers, features):
    X, y, runs = fingers[0][:, :features], *fingers[1:]
    expected = []
    for run in range(8):
        noise = prec_from_unbalanced(
            dataset(X[runs != run], y[runs != run], runs[runs != run]), "y"
        )
        expected.append(
            rsatoolbox.rdm.calc_rdm(
                dataset(X, y, runs == run), "crossnobis", "y", noise, "run"
            ).dissimilarities[0]
        )
    ours = distances(bidsdecode.decode(X, y, runs, analysis="rsa", normalize="none"))
    np.testing.assert_allclose(ours, np.mean(expected, axis=0), rtol=1e-5, atol=1e-9)


def test_crossnobis_averages_zero_on_correlated_noise():
    means = []
    for seed in range(60):
        X, y, runs = planted(seed, classes=5, repeats=1, features=60, effect=0)
        means.append(
            distances(bidsdecode.decode(X + np.roll(X, 1, axis=1), y, runs, analysis="rsa")).mean()
        )
    assert abs(np.mean(means)) < 3 * np.std(means) / np.sqrt(60)


@pytest.fixture
def line(tmp_path):
    """Six conditions that lie on a line, in the first 20 voxels."""
    X, y, runs = planted(classes=6, repeats=2, features=60, effect=0)
    X[:, :20] += np.outer(y**1.3, np.random.default_rng(0).normal(0, 0.5, 20))
    write_tsv(
        tmp_path / "f.tsv",
        pd.DataFrame({"item": range(6), "size": np.arange(6) ** 1.3, "odd": list("ab") * 3}),
    )
    return X, y, runs


def test_models_from_features_and_from_files_in_any_order(line, tmp_path):
    results = bidsdecode.decode(*line, analysis="rsa", features=tmp_path / "f.tsv")
    model = np.abs(np.subtract.outer(*[np.arange(6) ** 1.3] * 2))
    score = results.score("r", model="size")
    assert score.value == pytest.approx(spearmanr(distances(results), squareform(model))[0])
    assert score.p < 0.01 < results.score("r", model="odd").p
    write_tsv(
        tmp_path / "line.tsv", pd.DataFrame(model).iloc[::-1, [2, 0, 1, 5, 4, 3]].reset_index()
    )
    assert (
        bidsdecode.decode(*line, analysis=f"rsa:models={tmp_path / 'line.tsv'}").score("r").value
        == score.value
    )
    write_tsv(tmp_path / "line.tsv", pd.DataFrame(10 - model).reset_index())
    with pytest.raises(bidsdecode.DataError, match="similarities"):
        bidsdecode.decode(*line, analysis=f"rsa:models={tmp_path / 'line.tsv'}")


@pytest.mark.parametrize(
    "option", ["noise=shrunk", "noise=none", "distance=euclidean", "distance=correlation"]
)
def test_a_sphere_gives_what_its_voxels_do_as_a_region(line, tmp_path, option):
    (X, y, runs), grid = line, Volume.whole((5, 4, 3), np.diag([3.0, 3, 3, 1]))
    light = bidsdecode.decode(
        *line, geometry=grid, analysis=f"rsa:radius=5,{option}", features=tmp_path / "f.tsv"
    )
    for centre in (0, 27):
        near = grid.neighbours(5, np.array([centre])).indices
        region = bidsdecode.decode(
            X[:, near], y, runs, analysis=f"rsa:{option}", features=tmp_path / "f.tsv"
        )
        assert light.map("r", model="size").values[centre] == pytest.approx(
            region.score("r", model="size").value, abs=1e-5
        )
        assert light.map("distance").values[centre] == pytest.approx(
            region.score("distance").value, rel=1e-4
        )


def test_the_noise_ceiling_matches_rsatoolbox():
    vectors = np.random.default_rng(0).random((6, 15)) + np.linspace(0, 1, 15)
    peer = rsatoolbox.inference.boot_noise_ceiling(rsatoolbox.rdm.RDMs(vectors), method="corr")
    assert tuple(noise_ceiling(vectors, "pearson").values()) == pytest.approx(peer)


@pytest.mark.reports
def test_the_group_level(cli, data, out, tmp_path):
    write_tsv(tmp_path / "f.tsv", pd.DataFrame({"presses": [2, 4, 8, 16], "log": [1, 2, 3, 4]}))
    cli(
        data / "fingers",
        out,
        "participant",
        "--analysis",
        "rsa",
        "--target",
        "presses",
        "--features",
        tmp_path / "f.tsv",
    ).ok()
    cli(data / "fingers", out, "group").ok()
    row = read_tsv(one(out / "group", "*_models.tsv")).set_index("model").loc["log"]
    assert 0.7 < row["mean"] < row["ceiling_upper"] <= 1
    assert row["p_two_sided"] == 2 / 16
    assert one(out / "group" / "figures", "*_rdm.svg")


def test_contract():
    testing.check_analysis("rsa:radius=4")
