"""Patterns taken straight from the series, once drift and confounds are removed."""

from dataclasses import dataclass
from typing import Literal

import numpy as np
from pydantic import PositiveFloat, PositiveInt

from bidsdecode import Design, Floats, Series
from bidsdecode_plugins.estimators.baseline import without_nuisance

Scale = Literal["zscore", "percent", "none"]
Nuisance = Literal["auto", "joint", "plain"]
#: Seconds within which a volume counts as beginning at an onset, as logged onsets run late.
_SLACK = 0.05
#: Seconds after onset before which a volume holds next to nothing of the response.
_RESPONSE_BEGINS = 2.0


class _Sampler:
    """units: each voxel's SD within its run, percent change from its mean at rest, or the image's own.

    nuisance: "joint" fits drift and confounds together with the responses. "plain" regresses them
        out of the series, which is less noisy, but smears each response both ways in time. "auto"
        is "joint" for a sample that ends before the response, where that smear would be all there is.
    """

    units: Scale
    nuisance: Nuisance

    def clean(self, design: Design, samples: Floats) -> Floats:
        """(events, volumes): the same samples, of the series less its drift and confounds."""
        if self.nuisance == "plain" or (self.nuisance == "auto" and self.holds_response(design)):
            return design.clean(samples.T).T
        return without_nuisance(design, samples, self.response_lasts())

    def holds_response(self, design: Design) -> bool:
        """Whether the last volume of most events' samples comes after their response has begun."""
        delays = np.where(self.chosen(design) > 0, design.times - design.onsets[:, None], -np.inf)
        return bool(np.median(delays.max(axis=1)) > _RESPONSE_BEGINS)

    def response_lasts(self) -> float:
        """Seconds after onset for which a response may last, if that is unusually long."""
        return 0.0

    def chosen(self, design: Design) -> Floats:
        """(events, volumes), the weights of the volumes that make up each event's pattern."""
        raise NotImplementedError

    def operator(self, design: Design) -> Floats:
        chosen = self.chosen(design) * ~design.censored
        count = chosen.sum(axis=1, keepdims=True)
        samples = chosen / np.where(count > 0, count, 1)
        if self.units == "percent":
            samples -= (count > 0) * design.rest / design.rest.sum()
        events = design.membership @ (count > 0)
        return design.membership @ self.clean(design, samples) / np.where(events, events, np.nan)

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
    """The mean of the volumes from ``start`` to just before ``start + length`` s after onset.

    units, nuisance: the scale of the patterns, and how drift is removed; see ``_Sampler``.
    """

    start: float = 4.0
    length: PositiveFloat = 4.0
    units: Scale = "zscore"
    nuisance: Nuisance = "auto"

    def chosen(self, design: Design) -> Floats:
        delays = design.times - design.onsets[:, None] + _SLACK
        return ((delays >= self.start) & (delays < self.start + self.length)).astype(float)


@dataclass(frozen=True)
class NthVolume(_Sampler):
    """The ``n``-th volume after each onset; the first is the one that begins nearest to it.

    units, nuisance: the scale of the patterns, and how drift is removed; see ``_Sampler``.
    """

    n: PositiveInt = 3
    units: Scale = "zscore"
    nuisance: Nuisance = "auto"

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
    """The signal ``delay`` seconds after onset, interpolated between the two nearest volumes.

    reach: seconds after onset for which the response may last, whatever the event's duration.
    """

    delay: float
    units: Scale = "zscore"
    nuisance: Nuisance = "joint"
    reach: float = 0.0

    def response_lasts(self) -> float:
        return self.reach

    def chosen(self, design: Design) -> Floats:
        volumes = np.arange(len(design.times))
        place = np.interp(design.onsets + self.delay, design.times, volumes, left=-9, right=-9)
        return np.maximum(1 - np.abs(volumes - place[:, None]), 0)
