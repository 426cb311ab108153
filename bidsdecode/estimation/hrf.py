"""The haemodynamic response to events, evaluated at any time without rounding their onsets."""

from functools import cache

import numpy as np
from scipy.sparse import csc_array
from scipy.special import gammainc

from bidsdecode.data.arrays import Floats

#: Seconds after an impulse at which its response is over.
LENGTH = 32.0
_IMPULSE = 0.01


@cache
def _step_response() -> tuple[Floats, Floats]:
    """The integral of Glover's (1999) difference of gammas, scaled to end at 1."""
    time = np.linspace(0, LENGTH, 16_001)
    rise = gammainc(6 / 0.9, time / 0.9) - 0.48 * gammainc(12 / 0.9, time / 0.9)
    return time, rise / rise[-1]


def _boxcar(delays: Floats, durations: Floats | float) -> Floats:
    return np.interp(delays, *_step_response()) - np.interp(delays - durations, *_step_response())


def responses(delays: Floats, durations: Floats) -> Floats:
    """The response at ``delays`` (..., events) seconds after each event's onset.

    An event of duration 0 or NaN is an impulse, scaled to peak as high as an event of the median
    duration does (1 s if all are impulses), so that its estimate is in the same units.
    """
    lengths, scales = _boxes(durations)
    return _boxcar(delays, lengths) * scales


def sparse_responses(times: Floats, onsets: Floats, durations: Floats) -> csc_array:
    """(volumes, events): ``responses`` at ascending ``times``, worked out only while each lasts."""
    lengths, scales = _boxes(durations)
    first = np.searchsorted(times, onsets)
    counts = np.searchsorted(times, onsets + lengths + LENGTH) - first
    starts = np.r_[0, np.cumsum(counts)]
    event = np.repeat(np.arange(len(onsets)), counts)
    volume = np.arange(starts[-1]) - starts[event] + first[event]
    values = _boxcar(times[volume] - onsets[event], lengths[event]) * scales[event]
    return csc_array((values, volume, starts), shape=(len(times), len(onsets)))


def _boxes(durations: Floats) -> tuple[Floats, Floats]:
    """Each event's length in seconds, and its height."""
    lasting, height = durations > 0, 1.0
    if not lasting.all():
        typical = float(np.median(durations[lasting])) if lasting.any() else 1.0
        time = _step_response()[0]
        height = _boxcar(time, typical).max() / _boxcar(time, _IMPULSE).max()
    return np.where(lasting, durations, _IMPULSE), np.where(lasting, 1.0, height)
