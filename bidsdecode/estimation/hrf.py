"""The haemodynamic response to events, evaluated at any time without rounding their onsets."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from scipy.sparse import csc_array
from scipy.special import gammainc

from bidsdecode.data.arrays import Floats

#: Seconds after an impulse at which its response is over.
LENGTH = 32.0
_IMPULSE = 0.01
_TIME = np.linspace(0, LENGTH, 16_001)
#: Seconds to the peak of Glover's (1999) response, and the size of its undershoot.
_GLOVER = 5.1, 0.48


@dataclass(frozen=True, eq=False)
class HRF:
    """A haemodynamic response function.

    step: the response to an event that never ends, at equal steps from 0 to 32 s.
    """

    step: Floats

    @classmethod
    def canonical(cls) -> "HRF":
        """Glover's (1999) difference of gammas, scaled so that a lasting event's response ends at 1."""
        return _CANONICAL

    @classmethod
    def of_two_gammas(cls, peak: float, undershoot: float) -> "HRF":
        """Glover's shape, stretched to peak at about ``peak`` seconds, and as high as the canonical one.

        undershoot: the area of the second gamma, as a share of the first's.
        """
        step = _two_gammas(peak, undershoot)
        return cls(step * np.diff(_CANONICAL.step).max() / np.diff(step).max())

    @classmethod
    def mixture(cls, parts: Sequence["HRF"], weights: Floats) -> "HRF":
        """The sum of ``parts``, each times one of ``weights``, (parts,)."""
        return cls(weights @ np.array([part.step for part in parts]))

    def boxcar(self, delays: Floats, durations: Floats | float) -> Floats:
        """The response ``delays`` seconds after the onsets of events that last ``durations`` seconds."""
        return np.interp(delays, _TIME, self.step) - np.interp(delays - durations, _TIME, self.step)

    def shape(self) -> Floats:
        """(64,): the response to an event of 1 s at every half second, scaled to length 1."""
        response = self.boxcar(np.arange(0, LENGTH, 0.5), 1.0)
        return response / np.linalg.norm(response)


def _two_gammas(peak: float, undershoot: float) -> Floats:
    time = _TIME / (0.9 * peak / _GLOVER[0])
    return gammainc(6 / 0.9, time) - undershoot * gammainc(12 / 0.9, time)


_CANONICAL = HRF(_two_gammas(*_GLOVER) / _two_gammas(*_GLOVER)[-1])


def responses(delays: Floats, durations: Floats) -> Floats:
    """The response at ``delays`` (..., events) seconds after each event's onset.

    An event of duration 0 or NaN is an impulse, scaled to peak as high as an event of the median
    duration does (1 s if all are impulses), so that its estimate is in the same units.
    """
    lengths, scales = _boxes(durations)
    return _CANONICAL.boxcar(delays, lengths) * scales


def sparse_responses(
    times: Floats, onsets: Floats, durations: Floats, hrf: HRF = _CANONICAL
) -> csc_array:
    """(volumes, events): ``responses`` at ascending ``times``, worked out only while each lasts."""
    lengths, scales = _boxes(durations)
    first = np.searchsorted(times, onsets)
    counts = np.searchsorted(times, onsets + lengths + LENGTH) - first
    starts = np.r_[0, np.cumsum(counts)]
    event = np.repeat(np.arange(len(onsets)), counts)
    volume = np.arange(starts[-1]) - starts[event] + first[event]
    values = hrf.boxcar(times[volume] - onsets[event], lengths[event]) * scales[event]
    return csc_array((values, volume, starts), shape=(len(times), len(onsets)))


def _boxes(durations: Floats) -> tuple[Floats, Floats]:
    """Each event's length in seconds, and its height."""
    lasting, height = durations > 0, 1.0
    if not lasting.all():
        typical = float(np.median(durations[lasting])) if lasting.any() else 1.0
        peaks = [_CANONICAL.boxcar(_TIME, length).max() for length in (typical, _IMPULSE)]
        height = peaks[0] / peaks[1]
    return np.where(lasting, durations, _IMPULSE), np.where(lasting, 1.0, height)
