"""What analyses work on."""

from dataclasses import dataclass, replace
from typing import Self

from bidsdecode.data.arrays import Flags, Floats, Ints
from bidsdecode.data.geometry import Geometry
from bidsdecode.data.trials import Trials


@dataclass(frozen=True, eq=False)
class Patterns:
    """values: (trials, features), float32.

    motion: (trials, parameters), the same estimates made from the motion parameters, if any.
    """

    values: Floats
    trials: Trials
    geometry: Geometry
    motion: Floats | None = None

    def take(self, rows: Ints | Flags) -> Self:
        motion = None if self.motion is None else self.motion[rows]
        return replace(self, values=self.values[rows], trials=self.trials.take(rows), motion=motion)


@dataclass(frozen=True, eq=False)
class Region:
    """A named set of features. ``source`` is ``brain``, ``mask`` or ``atlas``."""

    name: str
    features: Ints
    source: str = "mask"
    lobe: str = ""
