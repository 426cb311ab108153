"""What analyses work on."""

from dataclasses import dataclass, replace
from typing import Self

from bidsdecode.data.arrays import Flags, Floats, Ints
from bidsdecode.data.geometry import Geometry
from bidsdecode.data.residuals import Residuals
from bidsdecode.data.trials import Trials


@dataclass(frozen=True, eq=False)
class Patterns:
    """The brain's response to each trial, with what the trials were and where the features lie.

    values: (trials, features), float32, in the estimator's units.
    trials: a row for each pattern. geometry: a site for each feature.
    motion: (trials, parameters), the same estimates made from the motion parameters, if any.
    residuals: what the estimator left of the series, if it tells.
    """

    values: Floats
    trials: Trials
    geometry: Geometry
    motion: Floats | None = None
    residuals: Residuals | None = None

    def take(self, rows: Ints | Flags) -> Self:
        """The patterns of some trials. rows: their numbers, or a flag for each trial."""
        motion = None if self.motion is None else self.motion[rows]
        return replace(self, values=self.values[rows], trials=self.trials.take(rows), motion=motion)


@dataclass(frozen=True, eq=False)
class Region:
    """A named set of features that is analysed by itself.

    name: what results call it, as ``roi``. features: (features in it,), columns of the patterns.
    source: "brain", "mask" or "atlas". lobe: that of an atlas's region; "" for none.
    """

    name: str
    features: Ints
    source: str = "mask"
    lobe: str = ""
