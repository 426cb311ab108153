"""How strongly a participant's noise is correlated from one volume to the next."""

from dataclasses import dataclass

import numpy as np

from bidsdecode import Design, Series, autocorrelation, record_choice


@dataclass(frozen=True)
class Autocorrelations:
    """runs: each one's seconds between volumes, and its autocorrelation. Those of runs add up."""

    runs: tuple[tuple[float, float], ...]

    @classmethod
    def of(cls, design: Design, series: Series) -> "Autocorrelations":
        return cls(((_step(design), autocorrelation(design, series.values)),))

    def __add__(self, other: "Autocorrelations") -> "Autocorrelations":
        return Autocorrelations(self.runs + other.runs)

    def for_run(self, design: Design) -> float:
        """The median of the runs that were sampled at the same rate."""
        return float(np.median([rho for step, rho in self.runs if step == _step(design)]))

    def record(self) -> None:
        """Put the median of all runs in the methods text."""
        rho = float(np.median([rho for _, rho in self.runs]))
        record_choice(
            "the noise's autocorrelation, by which the series were prewhitened,", round(rho, 2)
        )


def _step(design: Design) -> float:
    return round(float(np.median(np.diff(design.times))), 2)
