"""From planted responses to BOLD: haemodynamics, drift, motion, and noise in time and space."""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from functools import cached_property
from itertools import pairwise
from typing import Any

import numpy as np
import pandas as pd
from scipy.ndimage import gaussian_filter
from scipy.stats import gamma

from bidsdecode.data.arrays import Floats, Ints
from bidsdecode.data.geometry import Volume
from bidsdecode.inputs.tables.confounds import MOTION

Rng = np.random.Generator
_BASELINE = 1000.0


class Experiment(ABC):
    """A task: its events, and how the brain responds to them."""

    task: str

    @abstractmethod
    def events(self, run: int, rng: Rng) -> pd.DataFrame:
        """One run's events, with ``onset`` and ``duration``."""

    @abstractmethod
    def regions(self, brain: Volume) -> dict[str, Ints]:
        """The voxels that carry each planted code."""

    @abstractmethod
    def responses(self, events: pd.DataFrame, brain: Volume, shared: Rng, own: Rng) -> Floats:
        """(events, voxels), peak responses in percent of the baseline.

        shared, own: give the same numbers in every run, for all participants and for this one.
        """

    def extras(self, brain: Volume, shared: Rng) -> dict[str, Any]:
        """Tables and images to save with the truth, by file name."""
        return {}


@dataclass(frozen=True)
class Scanner:
    """The grid, the timing and the noise of a simulated study.

    shape: the grid, in voxels that are ``voxel_mm`` wide. voxels: how many are in the brain, an
        ellipsoid. tr: seconds between volumes.
    noise, drift: the SD of the noise and the size of slow changes, in percent of the baseline.
    autocorrelation: of the noise in successive volumes. smoothness: the SD of its kernel, in voxels.
    shift: seconds by which responses come later than the events say.
    """

    shape: tuple[int, int, int] = (16, 18, 14)
    voxels: int = 1800
    voxel_mm: float = 3.0
    tr: float = 2.0
    noise: float = 1.0
    autocorrelation: float = 0.3
    smoothness: float = 0.6
    drift: float = 1.5
    shift: float = 0.0

    @cached_property
    def brain(self) -> Volume:
        """The voxels that make up the simulated brain."""
        affine = np.diag([self.voxel_mm] * 3 + [1.0])
        affine[:3, 3] = -self.voxel_mm * (np.array(self.shape) - 1) / 2
        space = Volume.whole(self.shape, affine)
        depth = ((space.coordinates / self.shape) ** 2).sum(axis=1)
        return space.take(np.sort(np.argsort(depth, kind="stable")[: self.voxels]))

    def scan(
        self, events: pd.DataFrame, responses: Floats, lag: float, rng: Rng
    ) -> tuple[Floats, pd.DataFrame]:
        """The series, (volumes, sites of the whole grid), and its confounds.

        lag: seconds by which this participant's haemodynamics are late.
        """
        end = (events["onset"] + events["duration"]).max() + 16
        times = np.arange(0, end, self.tr)
        motion = np.cumsum(rng.normal(size=(len(times), 6)), axis=0) * np.repeat([0.02, 4e-4], 3)
        phase = times / end
        slow = np.column_stack([phase - 0.5, np.cos(2 * np.pi * phase) / 2]) * self.drift
        moving = (motion - motion.mean(axis=0)) / motion.std(axis=0) * 0.3 * self.noise
        nuisance = np.column_stack([slow, moving]).astype(np.float32)
        design = _convolve(events, times - self.shift - lag).astype(np.float32)

        series, sites = self._noise(len(times), rng), self.brain.sites
        change = series[:, sites] + design @ responses.astype(np.float32)
        change += nuisance @ rng.standard_normal((nuisance.shape[1], len(sites)), np.float32)
        series *= 3
        series += 20
        series[:, sites] = _BASELINE * (1 + change / 100)
        return series, _confounds(motion, series[:, sites].mean(axis=1), rng)

    def _noise(self, volumes: int, rng: Rng) -> Floats:
        noise = rng.standard_normal((volumes, *self.shape[::-1]), np.float32)
        if self.smoothness:
            gaussian_filter(noise, self.smoothness, axes=(1, 2, 3), mode="wrap", output=noise)
        noise *= self.noise / noise.std()
        for earlier, later in pairwise(noise):
            later *= np.sqrt(1 - self.autocorrelation**2)
            later += self.autocorrelation * earlier
        return noise.reshape(volumes, -1)


def blob(brain: Volume, centre: tuple[float, float, float], voxels: int) -> Ints:
    """The voxels nearest to ``centre``, which is given in halves of the brain's extent."""
    points = brain.coordinates
    distances = ((points - np.array(centre) * np.abs(points).max(axis=0)) ** 2).sum(axis=1)
    return np.sort(np.argsort(distances, kind="stable")[:voxels])


def mixed(shape: tuple[int, ...], shared: Rng, own: Rng, individuality: float) -> Floats:
    """Unit-variance values, of which the share ``individuality`` is one participant's own."""
    common, personal = shared.normal(size=shape), own.normal(size=shape)
    return np.sqrt(1 - individuality) * common + np.sqrt(individuality) * personal


def _convolve(events: pd.DataFrame, times: Floats) -> Floats:
    """(volumes, events), each peaking at 1. It is written apart from the estimators' model, so
    that tests which recover a planted truth check that model too."""
    step = 0.05
    clock = np.arange(0, 32, step)
    response = gamma.pdf(clock, 6.67, scale=0.9) - 0.48 * gamma.pdf(clock, 13.33, scale=0.9)
    columns = []
    for onset, duration in zip(events["onset"], events["duration"]):
        curve = np.convolve(response, np.ones(max(1, round(duration / step))))
        delays = np.arange(len(curve)) * step + step / 2
        columns.append(np.interp(times - onset, delays, curve / curve.max(), left=0, right=0))
    return np.column_stack(columns)


def _confounds(motion: Floats, mean: Floats, rng: Rng) -> pd.DataFrame:
    frame = pd.DataFrame(motion, columns=MOTION)
    steps = frame.diff().abs() * np.repeat([1, 50], 3)
    frame["framewise_displacement"] = steps.sum(axis=1, skipna=False)
    frame["global_signal"] = mean
    frame[["white_matter", "csf"]] = mean[:, None] + rng.normal(size=(len(mean), 2))
    frame["std_dvars"] = np.append(np.nan, rng.normal(1, 0.05, len(mean) - 1))
    return frame
