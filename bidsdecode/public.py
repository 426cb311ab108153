"""What ``from bidsdecode import ...`` offers: every name that is imported here."""

# ruff: noqa: F401

from bidsdecode.api import decode, run
from bidsdecode.config.settings import Settings
from bidsdecode.data.arrays import Flags, Floats, Ints, Texts, spread
from bidsdecode.data.geometry import Geometry, Points, Volume
from bidsdecode.data.grayordinates import Grayordinates, Mesh
from bidsdecode.data.journal import record_choice
from bidsdecode.data.lobes import Lobes
from bidsdecode.data.p_values import binomial_p, p_value
from bidsdecode.data.patterns import Patterns, Region
from bidsdecode.data.residuals import Residuals
from bidsdecode.data.results import Figure, Map, Results, Table
from bidsdecode.data.scores import Score, mean_score
from bidsdecode.data.trials import Trials, codes, members, numbers
from bidsdecode.errors import BidsdecodeError, DataError, UsageError
from bidsdecode.estimation.design import Design, Series
from bidsdecode.estimation.hrf import HRF
from bidsdecode.estimation.whitening import Whitening, autocorrelation
from bidsdecode.evaluation.batch import Batch, SetBatch, TrainingParticipants
from bidsdecode.evaluation.evaluation import Evaluation
from bidsdecode.evaluation.folds import Fold, Splitter, group_means
from bidsdecode.evaluation.metrics import chance, class_counts, has_every_class, rank_accuracy
from bidsdecode.evaluation.model import Model
from bidsdecode.evaluation.permutations import Permutations
from bidsdecode.evaluation.problem import Problem
from bidsdecode.evaluation.recording import record_fit
from bidsdecode.evaluation.size import Need, Size
from bidsdecode.evaluation.study import Study
from bidsdecode.group.gathered import Gathered
from bidsdecode.group.maps import map_inference, maps_across
from bidsdecode.inputs.tables.features import Features, read_features
from bidsdecode.inputs.tables.sheet import read_table
from bidsdecode.outputs.canvas import COLOURS
from bidsdecode.outputs.formats import write_table
from bidsdecode.plugin.contract import (
    Adaptation,
    Analysis,
    Decoder,
    Estimator,
    FastDecoder,
    FastSearchlight,
    FastSelector,
    Scorer,
    Selector,
    Traits,
    traits_of,
)
from bidsdecode.report.brains import outlines
from bidsdecode.runtime.workers import in_threads
from bidsdecode.stats.signs import above_chance, sign_flip_p
