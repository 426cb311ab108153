"""The default estimator, against generalised least squares and planted responses."""

import json
from dataclasses import replace

import nibabel as nib
import numpy as np
import pandas as pd
import pytest
from scipy.linalg import toeplitz
from scipy.signal import lfilter
from scipy.stats import gamma
from statsmodels.api import GLS

import bidsdecode
from bidsdecode import HRF, Design, Series, autocorrelation
from bidsdecode.estimation import estimate
from bidsdecode_plugins.estimators.adaptive import Shrunk
from bidsdecode_plugins.estimators.glm import LSA
from bidsdecode_plugins.estimators.prewhitening import Autocorrelations
from tests.support import one, write_tsv

NOISE = Autocorrelations(((2.0, 0.4),))
PEAKS = np.repeat([3.6, 5.2, 7.2], 40)


def design_of(onsets, censored=()):
    times, count = np.arange(0, onsets[-1] + 34, 2.0), len(onsets)
    left_out = np.isin(np.arange(len(times)), censored)
    return Design(
        times, onsets, np.ones(count), np.arange(count), np.empty((len(times), 0)), left_out, 0.002
    )


def test_prewhitened_lsa_is_generalised_least_squares():
    design = design_of(10 + 9.0 * np.arange(12))
    y = np.random.default_rng(0).normal(size=len(design.times))
    model = np.column_stack([design.regressors, design.nuisance])
    expected = GLS(y, model, toeplitz(0.4 ** np.arange(len(y)))).fit().params[:12]
    (estimator,) = LSA(prewhiten=True).adapt(NOISE).estimators
    np.testing.assert_allclose(estimator.operator(design) @ y, expected, atol=1e-8)


@pytest.mark.parametrize("rho", [0.0, 0.3, 0.6])
def test_the_autocorrelation_is_found_despite_the_filter(rho):
    design = replace(design_of(10 + 9.0 * np.arange(30), censored=[40, 41]), high_pass=0.01)
    white = np.random.default_rng(0).normal(size=(len(design.times), 500))
    series = Series.of(lfilter([1], [1, -rho], white, axis=0).astype("f4"), design.censored)
    assert autocorrelation(design, series.values) == pytest.approx(rho, abs=0.07)


def test_trials_far_apart_keep_their_size_and_one_that_lost_volumes_moves_to_the_mean():
    design = design_of(10 + 40.0 * np.arange(10), censored=[66, 67, 68])
    operator = Shrunk(HRF.canonical(), NOISE).operator(design)
    mixing = operator @ design.regressors
    own = mixing.diagonal()
    assert np.delete(own, 3) == pytest.approx(1, abs=0.12)
    assert own[3] < 0.75
    # A response that all trials share is not shrunk, and nothing of the nuisance comes through.
    np.testing.assert_allclose(mixing.sum(axis=1), 1, atol=1e-6)
    assert np.allclose(operator @ design.nuisance, 0) and not operator[:, design.censored].any()


def test_neighbours_that_could_leak_stay_out():
    onsets = np.sort(np.add.outer(10 + 13.0 * np.arange(10), [0, 3]).ravel())
    design = replace(design_of(onsets), reach=len(onsets))
    operator = Shrunk(HRF.of_two_gammas(7.0, 0.0), NOISE).operator(design)
    np.testing.assert_allclose(operator @ design.regressors, np.eye(20), atol=1e-6)


def write_study(root, size, spacing=(2.0, 4.0), seed=0):
    """Four classes in quick succession. Each third of the voxels has its own time to the peak."""
    rng, folder = np.random.default_rng(seed), root / "sub-01" / "func"
    folder.mkdir(parents=True)
    (root / "dataset_description.json").write_text(
        json.dumps({"Name": "x", "BIDSVersion": "1.9.0"})
    )
    (root / "task-a_bold.json").write_text(json.dumps({"RepetitionTime": 1.5}))
    code = 1 + size * rng.normal(size=(4, 120))
    for run in range(1, 5):
        y, onsets = (
            rng.permutation(64) % 4,
            14 + np.cumsum(rng.uniform(*spacing, 64) + 9 * (rng.random(64) < 0.15)),
        )
        lags = np.arange(0, onsets[-1] + 20, 1.5)[:, None, None] - onsets[:, None] - 0.5
        shapes = gamma.pdf(lags, 7, scale=PEAKS / 6) - gamma.pdf(lags, 16, scale=PEAKS / 6) / 6
        series = np.einsum("tev,ev->tv", shapes / shapes.max(axis=(0, 1)), code[y])
        series += 100 + lfilter([1], [1, -0.4], rng.normal(size=series.shape), axis=0)
        image = nib.Nifti1Image(series.T.reshape(6, 5, 4, -1).astype("f4"), np.eye(4))
        image.header["pixdim"][4] = 1.5
        image.to_filename(folder / f"sub-01_task-a_run-{run}_bold.nii")
        events = pd.DataFrame(
            {"onset": onsets, "duration": 1, "trial_type": np.array(list("abcd"))[y]}
        )
        write_tsv(folder / f"sub-01_task-a_run-{run}_events.tsv", events)
    return root


def run(root, out, **settings):
    return bidsdecode.run(root, out, use_raw=True, nprocs=1, **{"permutations": 0} | settings)


@pytest.mark.reports
def test_each_voxels_peak_is_mapped_and_the_errors_fall(tmp_path):
    root = write_study(tmp_path / "d", 0.3)
    default, plain = (
        run(root, tmp_path / "a"),
        run(root, tmp_path / "b", estimator="lss", skip_reports=True),
    )
    assert 1 - default.score().value < 0.6 * (1 - plain.score().value)
    peak = nib.load(one(tmp_path / "a", "*stat-hrfpeak*.nii.gz")).get_fdata().reshape(3, 40)
    np.testing.assert_allclose(peak.mean(axis=1), PEAKS[::40], atol=0.6)
    page = (tmp_path / "a" / "sub-01.html").read_text()
    assert "peak of each voxel" in page and "prewhitened" in page and "residuals" in page


def test_noise_stays_at_chance_and_no_pattern_depends_on_a_label(tmp_path):
    root = write_study(tmp_path / "d", 0.0)
    assert run(root, tmp_path / "a").score().value == pytest.approx(0.25, abs=0.08)
    rng = np.random.default_rng(1)
    for path in sorted(root.rglob("*_events.tsv")):
        events = pd.read_csv(path, sep="\t")
        write_tsv(path, events.assign(trial_type=rng.permutation(events["trial_type"])))
    run(root, tmp_path / "b")
    first, second = (
        nib.load(one(tmp_path / out, "*run-2*betaseries.nii.gz")).get_fdata() for out in "ab"
    )
    np.testing.assert_array_equal(first, second)


def test_series_that_are_read_again_or_cached_give_the_same(tmp_path, monkeypatch):
    root = write_study(tmp_path / "d", 0.2)
    held, cached = (run(root, tmp_path / "a").table("predictions") for _ in range(2))
    monkeypatch.setattr(estimate, "HELD_VALUES", 0)
    assert held.equals(cached) and held.equals(run(root, tmp_path / "b").table("predictions"))
