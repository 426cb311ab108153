"""What ``from bidsdecode import ...`` offers."""

from bidsdecode.api import decode, run
from bidsdecode.arrays import Floats, Ints, Texts
from bidsdecode.errors import BidsdecodeError, DataError, UsageError
from bidsdecode.estimation.design import Design, Series
from bidsdecode.evaluation.batch import Batch, Scorer, SetBatch
from bidsdecode.evaluation.engine import Evaluation
from bidsdecode.evaluation.folds import Fold, Splitter
from bidsdecode.evaluation.metrics import chance
from bidsdecode.evaluation.model import Model
from bidsdecode.evaluation.permutations import Permutations
from bidsdecode.evaluation.problem import Problem
from bidsdecode.evaluation.study import Study
from bidsdecode.geometry import Geometry, Points, Volume
from bidsdecode.group.gathered import Gathered
from bidsdecode.group.maps import map_inference
from bidsdecode.inference import binomial_p, p_value
from bidsdecode.patterns import Patterns, Region
from bidsdecode.results import Map, Results, Score, Table, mean_score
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
    "Gathered",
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
    "SetBatch",
    "Settings",
    "Splitter",
    "Study",
    "Table",
    "Texts",
    "Trials",
    "UsageError",
    "Volume",
    "binomial_p",
    "chance",
    "decode",
    "map_inference",
    "mean_score",
    "p_value",
    "run",
]
