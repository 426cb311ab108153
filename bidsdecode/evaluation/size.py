"""The size of a step, from which its analysis predicts the memory that it needs."""

from collections.abc import Sequence
from dataclasses import dataclass

from bidsdecode.config.settings import Settings
from bidsdecode.evaluation.engine import SCORES_PER_TASK
from bidsdecode.evaluation.problem import Problem

#: Bytes for each cell of a table while it is read as text, as reports do.
CELL = 110
#: About how many features selectors keep.
_SELECTED = 1000


@dataclass(frozen=True)
class Need:
    """The memory that a step needs, in bytes.

    shared: what is held once. each: what each worker holds besides.
    """

    shared: float = 0
    each: float = 0

    def __add__(self, other: "Need") -> "Need":
        return Need(self.shared + other.shared, self.each + other.each)


@dataclass(frozen=True)
class Size:
    """The size of a step, from which its analysis predicts the memory that it needs.

    trials, features: the shape of the patterns. regions: the number of features in each.
    problems: what is to be decoded. settings: the step's. runs: each one's (volumes, events).
    item_features: the number of features in the table of ``--features``.
    """

    trials: int
    features: int
    regions: Sequence[int]
    problems: Sequence[Problem]
    settings: Settings
    runs: Sequence[tuple[int, int]] = ()
    item_features: int = 0

    @property
    def classes(self) -> int:
        """The most classes that any problem has; a continuous target counts as one."""
        return max((len(problem.classes) or 1 for problem in self.problems), default=1)

    @property
    def folds(self) -> int:
        """The most folds that any problem has."""
        return max((len(problem.folds) for problem in self.problems), default=1)

    def labelings(self, default: int) -> int:
        """The true labeling and the permutations, which are ``default`` unless the user says."""
        return 1 + (default if self.settings.permutations is None else self.settings.permutations)

    def fitting(self) -> Need:
        """A normalised copy of the patterns, and one fold's fit in the largest region."""
        width = max(self.regions)
        fit = 4 * self.trials * width + 32 * min(self.trials, width, 5000) ** 2
        return Need(4 * self.trials * self.features, fit)

    def decoding(self, permutations: int) -> Need:
        """A cross-validation and its tables. permutations: the analysis's default number."""
        tested = [[len(fold.tested) for fold in one.folds] or [0] for one in self.problems] or [[0]]
        labelings, classes = self.labelings(permutations), self.classes
        scores, in_fold = max(map(sum, tested)) * classes, max(map(max, tested)) * classes
        at_once = max(in_fold, min(in_fold * min(labelings, 1024), SCORES_PER_TASK))
        width = max(self.regions)
        kept = width if self.settings.selector == ("none",) else min(width, _SELECTED)
        tallies = 40 * labelings * classes * (self.folds + 2)
        fits = 8 * self.folds * classes * kept + 16 * scores
        tables = 8 * (scores + classes**2) * len(self.regions) * len(self.problems)
        maps = 8 * classes * self.features * (2 + 2 * len(self.problems))
        working = max(
            64 * at_once + 32 * classes**2 + tallies + fits, CELL * classes**2 + 24 * scores
        )
        return self.fitting() + Need(20 * labelings * self.trials + tables + maps, working)
