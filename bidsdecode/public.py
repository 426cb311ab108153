"""What ``from bidsdecode import ...`` offers."""

from bidsdecode.api import decode, run
from bidsdecode.arrays import Floats, Ints, Texts
from bidsdecode.errors import BidsdecodeError, DataError, UsageError
from bidsdecode.estimation.design import Design, Series
from bidsdecode.evaluation.batch import Batch, Scorer
from bidsdecode.evaluation.engine import Evaluation
from bidsdecode.evaluation.folds import Fold, Splitter
from bidsdecode.evaluation.model import Model
from bidsdecode.evaluation.permutations import Permutations
from bidsdecode.evaluation.problem import Problem
from bidsdecode.evaluation.study import Study
from bidsdecode.geometry import Geometry, Points, Volume
from bidsdecode.patterns import Patterns, Region
from bidsdecode.results import Map, Results, Score, Table
from bidsdecode.settings import Settings
from bidsdecode.trials import Trials

__all__ = [
    "Batch",
    "BidsdecodeError",
    "DataError",
    "Design",
    "Evaluation",
    "Floats",
    "Fold",
    "Geometry",
    "Ints",
    "Map",
    "Model",
    "Patterns",
    "Permutations",
    "Points",
    "Problem",
    "Region",
    "Results",
    "Score",
    "Scorer",
    "Series",
    "Settings",
    "Splitter",
    "Study",
    "Table",
    "Texts",
    "Trials",
    "UsageError",
    "Volume",
    "decode",
    "run",
]
