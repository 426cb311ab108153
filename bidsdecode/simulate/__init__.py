"""Simulated studies with a planted truth, written as BIDS with fMRIPrep-style derivatives."""

from bidsdecode.simulate.categories import Categories
from bidsdecode.simulate.scanner import Experiment, Scanner
from bidsdecode.simulate.sentences import Sentences
from bidsdecode.simulate.study import simulate
from bidsdecode.simulate.words import Words

__all__ = ["Categories", "Experiment", "Scanner", "Sentences", "Words", "simulate"]
