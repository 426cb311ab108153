import nibabel as nib
import numpy as np
import pandas as pd
import pytest
from nilearn.glm.first_level import FirstLevelModel

import bidsdecode
from bidsdecode import Design, Series, testing
from bidsdecode.inputs.tables.confounds import MOTION
from bidsdecode_plugins.estimators.glm import LSA, LSS
from bidsdecode_plugins.estimators.sampling import NthVolume, Window
from tests.support import one, read_tsv

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning", "ignore::RuntimeWarning")


def design(onsets, durations=1.0, start=0.0, volumes=100, censored=(), high_pass=0.0):
    onsets = np.array(onsets, dtype=float)
    return Design(
        start + 2.0 * np.arange(volumes),
        onsets,
        np.broadcast_to(durations, onsets.shape),
        np.arange(len(onsets)),
        np.empty((volumes, 0)),
        np.isin(np.arange(volumes), censored),
        high_pass,
    )


@pytest.mark.parametrize(
    ("estimator", "per"), [("lss", "trial"), ("lsa", "trial"), ("lsa", "condition")]
)
def test_estimates_match_nilearn(simulated, out, estimator, per):
    settings = {"participant_label": "01", "hrf_shift": 0, "permutations": 0, "per": per}
    bidsdecode.run(simulated, out, estimator=f"{estimator}:standardize=false", **settings)
    ours = nib.load(one(out, "*run-1_*betaseries.nii.gz"))
    table = read_tsv(one(out, "*run-1_*betaseries.tsv"))
    folder = simulated / "derivatives" / "fmriprep" / "sub-01"
    events = read_tsv(one(simulated / "sub-01", "*run-1_events.tsv"))[
        ["onset", "duration", "trial_type"]
    ]
    mask = one(folder, "*run-1_*mask.nii.gz")
    confounds = read_tsv(one(folder, "*run-1_*timeseries.tsv"))
    inside = nib.load(mask).get_fdata() > 0
    for row in (0, 2):
        names = {
            "lss": np.where(events.index == row, f"t{row}", "others"),
            "lsa": "t" + events.index.astype(str),
        }
        model = FirstLevelModel(2.0, noise_model="ols", signal_scaling=False, mask_img=mask)
        modelled = events if per == "condition" else events.assign(trial_type=names[estimator])
        model.fit(one(folder, "*run-1_*bold.nii.gz"), modelled, confounds[list(MOTION)])
        name = table["trial_type"][row] if per == "condition" else f"t{row}"
        peer = model.compute_contrast(name, output_type="effect_size").get_fdata()[inside]
        # nilearn samples the response on a grid of TR / 50, which delays it slightly.
        assert np.abs(ours.get_fdata()[..., row][inside] - peer).mean() < 0.04 * peer.std()


def test_operators_are_least_squares_on_the_same_design():
    model = design(10 + 7.3 * np.arange(20), censored=[3, 40], high_pass=0.01)
    y, kept = np.random.default_rng(0).normal(size=100), ~model.censored
    X, nuisance = model.regressors, model.nuisance

    def fit(*columns):
        return np.linalg.lstsq(np.column_stack([*columns, nuisance])[kept], y[kept])

    np.testing.assert_allclose(LSA().operator(model) @ y, fit(X)[0][:20])
    separate = [fit(X[:, i], X.sum(axis=1) - X[:, i])[0][0] for i in range(20)]
    np.testing.assert_allclose(LSS().operator(model) @ y, separate)
    scale = LSS().scale(model, Series.of(y[:, None].copy(), model.censored))
    np.testing.assert_allclose(scale**2, fit(X)[1] / (98 - 20 - nuisance.shape[1]))


def test_onsets_between_volumes_and_before_the_run_are_exact():
    from scipy.stats import gamma

    model, step = design([-3.0, 20.37, 61.111], 1.5), 0.001
    clock = np.arange(0, 32, step) + step / 2
    hrf = gamma.pdf(clock, 6 / 0.9, scale=0.9) - 0.48 * gamma.pdf(clock, 12 / 0.9, scale=0.9)
    since = model.times[:, None, None] - model.onsets[:, None] - clock
    np.testing.assert_allclose(
        model.regressors, ((since > 0) & (since < 1.5)) @ hrf / hrf.sum(), atol=1e-3
    )


@pytest.mark.parametrize("duration", [0.0, np.nan])
def test_an_impulse_peaks_as_high_as_its_neighbours(duration):
    peaks = design([10, 60, 110], np.array([2.0, duration, 2.0])).regressors.max(axis=0)
    assert peaks[1] == pytest.approx(peaks[0], rel=0.12)


def test_a_response_outside_the_run_or_censored_is_not_estimated():
    model = design([10, 50, 100, 197], censored=range(25, 38))
    assert np.isnan(LSS().operator(model)).any(axis=1).tolist() == [False, True, False, True]


@pytest.mark.parametrize(
    ("estimator", "onset", "start", "volumes"),
    [
        (NthVolume(), 10.0, 0.0, [7]),
        (NthVolume(), 10.02, 0.0, [7]),
        (NthVolume(), 9.98, 0.0, [7]),
        (NthVolume(), 10.0, 0.98, [7]),
        (NthVolume(1), 11.5, 0.0, [6]),
        (Window(), 10.0, 0.0, [7, 8]),
        (Window(), 10.02, 0.0, [7, 8]),
        (Window(2, 6), 11.0, 0.0, [7, 8, 9]),
    ],
)
def test_which_volumes_are_sampled(estimator, onset, start, volumes):
    assert np.flatnonzero(estimator.chosen(design([onset], start=start))[0]).tolist() == volumes


def test_a_sampled_volume_is_detrended_and_z_scored():
    from scipy.signal import detrend

    model = design([10, 50])
    y = np.random.default_rng(0).normal(100, 3, (100, 2)) + np.arange(100)[:, None]
    expected = (
        pd.DataFrame(detrend(y, axis=0)).pipe(lambda frame: frame / frame.std(ddof=0)).loc[[7, 27]]
    )
    series = Series.of(y.copy(), model.censored)
    plain = NthVolume()
    ours = series.apply(plain.operator(model)) / plain.scale(model, series)
    np.testing.assert_allclose(ours, expected, atol=1e-8)


@pytest.mark.parametrize("spec", ["lss", "lsa", "window", "volume"])
def test_contract(spec):
    testing.check_estimator(spec)
