"""What ``from bidsdecode import ...`` offers."""

from bidsdecode.api import decode, run
from bidsdecode.arrays import Floats, Ints, Texts, spread
from bidsdecode.errors import BidsdecodeError, DataError, UsageError
from bidsdecode.estimation.design import Design, Series
from bidsdecode.evaluation.batch import Batch, Others, Scorer, SetBatch
from bidsdecode.evaluation.evaluation import Evaluation
from bidsdecode.evaluation.folds import Fold, Splitter, group_means
from bidsdecode.evaluation.metrics import chance, has_every_class, rank_accuracy
from bidsdecode.evaluation.model import Model
from bidsdecode.evaluation.permutations import Permutations
from bidsdecode.evaluation.problem import Problem
from bidsdecode.evaluation.searchlight import compact
from bidsdecode.evaluation.size import Need, Size
from bidsdecode.evaluation.study import Study
from bidsdecode.geometry import Geometry, Points, Volume
from bidsdecode.grayordinates import Grayordinates, Mesh
from bidsdecode.group.gathered import Gathered
from bidsdecode.group.maps import map_inference, maps_across
from bidsdecode.group.signs import above_chance, sign_flip_p
from bidsdecode.inference import binomial_p, p_value
from bidsdecode.inputs.features import Features, read_features
from bidsdecode.inputs.lobes import LOBES
from bidsdecode.inputs.tables import read_table
from bidsdecode.outputs.formats import write_table
from bidsdecode.patterns import Patterns, Region
from bidsdecode.report.brains import outlines
from bidsdecode.report.canvas import COLOURS
from bidsdecode.results import Figure, Map, Results, Score, Table, mean_score
from bidsdecode.settings import Settings
from bidsdecode.trials import Trials, codes, members, numbers
from bidsdecode.workers import side_by_side

__all__ = [
    "COLOURS",
    "LOBES",
    "Batch",
    "BidsdecodeError",
    "DataError",
    "Design",
    "Evaluation",
    "Features",
    "Figure",
    "Floats",
    "Fold",
    "Gathered",
    "Geometry",
    "Grayordinates",
    "Ints",
    "Map",
    "Mesh",
    "Model",
    "Need",
    "Others",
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
    "Size",
    "Splitter",
    "Study",
    "Table",
    "Texts",
    "Trials",
    "UsageError",
    "Volume",
    "above_chance",
    "binomial_p",
    "chance",
    "codes",
    "compact",
    "decode",
    "group_means",
    "has_every_class",
    "map_inference",
    "maps_across",
    "mean_score",
    "members",
    "numbers",
    "outlines",
    "p_value",
    "rank_accuracy",
    "read_features",
    "read_table",
    "run",
    "side_by_side",
    "sign_flip_p",
    "spread",
    "write_table",
]
