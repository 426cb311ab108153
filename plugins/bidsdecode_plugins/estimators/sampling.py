"""Patterns taken straight from the series, once drift and confounds are removed."""

from dataclasses import dataclass
from typing import Literal

import numpy as np
from pydantic import PositiveFloat, PositiveInt

from bidsdecode import Design, Floats, Series

Scale = Literal["zscore", "percent", "none"]
#: Seconds within which a volume counts as beginning at an onset, as logged onsets run late.
_SLACK = 0.05


class _Sampler:
    """units: each voxel's SD within its run, percent change from its mean at rest, or the image's own."""

    units: Scale

    def chosen(self, design: Design) -> Floats:
        """(events, volumes), the weights of the volumes that make up each event's pattern."""
        raise NotImplementedError

    def operator(self, design: Design) -> Floats:
        chosen = self.chosen(design) * ~design.censored
        count = chosen.sum(axis=1, keepdims=True)
        means = design.membership @ (chosen / np.where(count > 0, count, 1))
        events = design.membership @ (count > 0)
        means /= np.where(events > 0, events, 1)
        if self.units == "percent":
            means -= design.rest / design.rest.sum()
        return np.where(events > 0, design.clean(means.T).T, np.nan)

    def scale(self, design: Design, series: Series) -> Floats:
        if self.units == "zscore":
            volumes = int((~design.censored).sum())
            spread = series.residual_sd(design.nuisance, volumes)
            return spread * np.sqrt(design.degrees_of_freedom / volumes)
        if self.units == "percent":
            at_rest = series.apply(design.clean((design.rest / design.rest.sum())[:, None]).T)[0]
            return (series.mean + at_rest) / 100
        return np.ones_like(series.mean)


@dataclass(frozen=True)
class Window(_Sampler):
    """The mean of the volumes from ``start`` to just before ``start + length`` s after onset."""

    start: float = 4.0
    length: PositiveFloat = 4.0
    units: Scale = "zscore"

    def chosen(self, design: Design) -> Floats:
        delays = design.times - design.onsets[:, None] + _SLACK
        return ((delays >= self.start) & (delays < self.start + self.length)).astype(float)


@dataclass(frozen=True)
class NthVolume(_Sampler):
    """The first volume is the one that begins nearest to the onset."""

    n: PositiveInt = 3
    units: Scale = "zscore"

    def chosen(self, design: Design) -> Floats:
        step = np.median(np.diff(design.times))
        # Slice-timing correction moves the time of a volume, and not when it began.
        begins = design.times - design.times[0] % step
        edges = np.concatenate([[begins[0] - step], begins, [begins[-1] + step]])
        place = np.interp(design.onsets, edges, np.arange(-1, len(begins) + 1))
        place += np.minimum(design.onsets - edges[0], 0) / step
        first = np.ceil(place - 0.5)
        return (np.arange(len(begins)) == first[:, None] + self.n - 1).astype(float)


@dataclass(frozen=True)
class AtDelay(_Sampler):
    """The signal ``delay`` seconds after onset, interpolated between the two nearest volumes."""

    delay: float
    units: Scale = "zscore"

    def chosen(self, design: Design) -> Floats:
        volumes = np.arange(len(design.times))
        place = np.interp(design.onsets + self.delay, design.times, volumes, left=-9, right=-9)
        return np.maximum(1 - np.abs(volumes - place[:, None]), 0)
