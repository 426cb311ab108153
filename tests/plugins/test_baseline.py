"""Sampled volumes lose drift and confounds, and no response moves in time."""

import numpy as np
import pytest
from scipy.stats import gamma

from bidsdecode import Design
from bidsdecode_plugins.estimators.sampling import AtDelay, NthVolume, Window

DESIGNS = {"blocks": (8, 50, 20), "slow": (14, 30, 1), "fast": (50, 5, 1)}


def design(count, spacing, duration, confounds=4):
    rng = np.random.default_rng(0)
    onsets = 12 + spacing * np.arange(count) + rng.uniform(0, 2, count)
    times = np.arange(0, onsets[-1] + duration + 24, 1.5)
    motion = rng.normal(size=(len(times), confounds)).cumsum(axis=0)
    censored = np.isin(np.arange(len(times)), [0, 1])
    return Design(times, onsets, np.full(count, duration), np.arange(count), motion, censored, 0.01)


def responses(model, extra=0.0):
    """(volumes, events), with SPM's shape less its undershoot: not the one that is modelled."""
    since = model.times[:, None] - model.onsets
    shape = gamma.cdf(since, 6) - gamma.cdf(since - model.durations - extra, 6)
    return shape / shape.max()


@pytest.mark.parametrize("name", DESIGNS)
@pytest.mark.parametrize("extra", [0, 8])
def test_a_response_does_not_reach_back_before_its_onset(name, extra):
    model = design(*DESIGNS[name])

    def leak(estimator):
        return np.abs(np.diag(estimator.operator(model) @ responses(model, extra))).mean()

    assert leak(AtDelay(-2)) < 0.002
    assert leak(Window(-6, 4)) < 0.002
    assert leak(AtDelay(-2, nuisance="plain")) > 0.05
    assert leak(Window(start=-4)) < 0.2 * leak(Window(start=-4, nuisance="plain"))


@pytest.mark.parametrize(("spacing", "most"), [(24, 0.03), (36, 0.01)])
def test_a_cue_hardly_reaches_the_window_of_a_later_probe(spacing, most):
    model = design(16, spacing, 2)

    def leak(estimator):
        return abs(np.diag(estimator.operator(model) @ responses(model), -1).mean())

    assert leak(Window(nuisance="joint")) < most < leak(Window(nuisance="plain")) / 2


@pytest.mark.parametrize("name", DESIGNS)
@pytest.mark.parametrize("estimator", [AtDelay(-2), AtDelay(8, reach=32), Window(), NthVolume()])
def test_drift_and_confounds_go_and_noise_hardly_grows(name, estimator):
    model, rng = design(*DESIGNS[name]), np.random.default_rng(1)
    drift = np.cos(2 * np.pi * model.times[:, None] / rng.uniform(300, 900, 50) + np.arange(50))
    moved = model.confounds @ rng.normal(size=(4, 50))
    operator = estimator.operator(model)
    assert (operator @ (1000 + drift)).std() < 0.1 * drift.std()
    assert (operator @ moved).std() < 0.1 * moved.std()
    assert np.abs(operator.sum(axis=1)).max() < 1e-9
    assert np.linalg.norm(operator, axis=1).mean() < 1.4


def test_an_event_that_fills_its_run_can_still_be_sampled():
    times = 2.0 * np.arange(100)
    model = Design(
        times, np.array([-1.0, 50]), np.array([400.0, 1]), np.arange(2),
        np.empty((100, 0)), np.zeros(100, bool), 0.01,
    )  # fmt: skip
    assert np.isfinite(Window().operator(model)).all()
