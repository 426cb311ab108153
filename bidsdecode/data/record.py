"""What was really done, as typed values. The manifest stores them, and texts are written from them."""

from collections.abc import Iterable
from dataclasses import dataclass, field
from enum import StrEnum
from typing import Literal

#: The value of an option, or one that was chosen from the data.
Value = bool | int | float | str


@dataclass(frozen=True)
class Method:
    """An estimator, selector, decoder, splitter or analysis, with all its options.

    name: the plugin's; or its class's, where it is not the one that the settings name.
    """

    name: str
    options: dict[str, Value] = field(hash=False)
    summary: str = ""
    reference: str = ""


@dataclass(frozen=True)
class Chosen:
    """One value that was chosen while the work ran."""

    name: str
    value: Value


@dataclass(frozen=True)
class Estimated:
    """Patterns that a step used. estimator: what made them anew; None for the ordinary ones."""

    estimator: Method | None


@dataclass(frozen=True)
class Normalized:
    """How one target's patterns were prepared.

    how: "run", "zscore", "pattern" or "none". conditions: the columns that divide each run.
    trend: the degree of the trend over each run that was removed; 0 for none.
    averaged: trials were merged into mean patterns.
    """

    target: str
    how: str
    conditions: tuple[str, ...]
    trend: int
    averaged: bool


@dataclass(frozen=True)
class Folds:
    """One target's folds, as measured on the folds themselves.

    apart: the largest unit that no fold both trains and tests on; None if not even runs.
    leaves_one_out: each such unit is tested once, after training on all the others.
    items_held_out: the fewest and the most items that a fold keeps from training.
    """

    target: str
    splitter: Method | None
    count: int
    apart: Literal["participant", "session", "run"] | None
    leaves_one_out: bool
    items_held_out: tuple[int, int]
    tests_averaged: bool
    standardized: bool


@dataclass(frozen=True)
class Fit:
    """What was fitted in each training fold of one target.

    regression: the target was continuous. permuted: it was fitted again under each permutation.
    """

    target: str
    selectors: tuple[Method, ...]
    decoder: Method | None
    regression: bool
    permuted: bool


@dataclass(frozen=True)
class Permuted:
    """A permutation test. of: what was shuffled, in words. exact: these are all that exist."""

    target: str
    count: int
    of: str
    exact: bool


class GroupTest(StrEnum):
    """A test over participants, or an adjustment of one."""

    SIGN_FLIPS = "sign flips"
    SHARED_TRAINING = "shared training"
    NO_SMALLER_THAN_P_ANY = "no smaller than p_any"
    SOMEBODY = "somebody"
    PREVALENCE = "prevalence"
    MAP_MAXIMUM = "map maximum"
    MAP_TFCE = "map TFCE"
    PAIRED = "paired"


Fact = Chosen | Estimated | Normalized | Folds | Fit | Permuted | GroupTest
#: For each name the values that were chosen; of numbers, only the lowest and the highest.
Choices = dict[str, list[Value]]


@dataclass
class PatternRecord:
    """How one participant's patterns were made.

    per: "trial", "block" or "condition". smoothing: FWHM in mm.
    high_pass: in Hz; 0 for a linear trend alone, and None for ready-made patterns.
    censored: a number of volumes. hrf_shifts: in seconds, for each task.
    neighbours: the most events on each side of a trial that had regressors of their own.
    trend: the degree of a change of the response over each run that was fitted; 0 for none.
    levelled: noise was added, so that the classes have the same level of it.
    """

    estimator: Method
    per: str
    smoothing: float
    high_pass: float | None
    confounds: list[str]
    censored: int
    hrf_shifts: list[float]
    shift_was_estimated: bool
    neighbours: int = 0
    trend: int = 0
    levelled: bool = False
    choices: Choices = field(default_factory=dict)


@dataclass
class StepRecord:
    """What one step did. filters: the texts of its ``include``, ``exclude`` and ``relabel``."""

    name: str
    analysis: Method
    targets: list[str]
    filters: dict[str, list[str]]
    estimates: list[Estimated] = field(default_factory=list)
    normalizations: list[Normalized] = field(default_factory=list)
    folds: list[Folds] = field(default_factory=list)
    fits: list[Fit] = field(default_factory=list)
    permutations: list[Permuted] = field(default_factory=list)
    tests: list[GroupTest] = field(default_factory=list)
    choices: Choices = field(default_factory=dict)

    @property
    def uses_ordinary_patterns(self) -> bool:
        """False if all its patterns were estimated anew from the time series."""
        return not self.estimates or Estimated(None) in self.estimates


@dataclass
class Record:
    """What was done for one participant, or at the group level.

    complete: False if it was rebuilt from results of format version 1, which recorded less.
    """

    patterns: PatternRecord | None = None
    steps: list[StepRecord] = field(default_factory=list)
    tests: list[GroupTest] = field(default_factory=list)
    complete: bool = True


def choices_among(facts: Iterable[Fact]) -> Choices:
    """The values that were chosen, by name."""
    values: Choices = {}
    for fact in facts:
        if isinstance(fact, Chosen):
            values.setdefault(fact.name, []).append(fact.value)
    return {name: distinct(own) for name, own in values.items()}


def distinct(values: list[Value]) -> list[Value]:
    """Each value once; of numbers, only the lowest and the highest."""
    if are_numbers(values):
        values = [min(values), max(values)]
    return list(dict.fromkeys(values))


def are_numbers(values: list[Value]) -> bool:
    """Whether none is a text or a truth value."""
    return not any(isinstance(value, str | bool) for value in values)
