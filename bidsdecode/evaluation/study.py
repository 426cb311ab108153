"""What an analysis is given: the data of one step, and the core's services."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any, TypeVar

import numpy as np

from bidsdecode.arrays import Floats
from bidsdecode.evaluation.engine import Evaluation, cross_validate
from bidsdecode.evaluation.folds import Splitter
from bidsdecode.evaluation.model import Model
from bidsdecode.evaluation.normalize import normalize
from bidsdecode.evaluation.permutations import Permutations, permute
from bidsdecode.evaluation.problem import Problem, pose
from bidsdecode.inputs.features import Features
from bidsdecode.inputs.filters import select_trials
from bidsdecode.patterns import Patterns, Region
from bidsdecode.recipe import Step
from bidsdecode.results import Results, correct_over_regions
from bidsdecode.settings import Settings
from bidsdecode.trials import Trials
from bidsdecode.workers import Workers

T = TypeVar("T")


@dataclass(frozen=True, eq=False)
class Study:
    """patterns: every trial, not yet normalised. trials: those that pass the filters, relabelled.

    regions: the masks and atlas regions, or the whole brain when none was given.
    """

    patterns: Patterns
    trials: Trials
    included: np.ndarray
    regions: list[Region]
    settings: Settings
    model: Model
    splitter: Splitter
    workers: Workers
    features: Features | None = None

    def problem(self, target: str) -> Problem:
        """The trials, classes and folds for decoding one column."""
        return pose(self.trials, target, self.splitter, self.settings)

    def values(self, problem: Problem, source: Floats | None = None) -> Floats:
        """The problem's normalised patterns, (trials, features).

        source: other values with a row for each pattern, such as ``patterns.motion``.
        """
        source = self.patterns.values if source is None else source
        X = source[self.included[problem.rows]]
        return normalize(X, problem.normalize, problem.strata, problem.y >= 0)

    def permutations(self, problem: Problem, default: int = 1000) -> Permutations:
        """Labelings that respect the design. Use the same ones for every region.

        default: how many, unless ``--permutations`` says. Across participants, where each fit
            costs far more, it is at most 100.
        """
        count = self.settings.permutations
        if count is None:
            count = min(default, 100) if self.splitter.across_participants else default
        return permute(problem, count, self.settings.random_seed)

    def each_region(self, job: Callable[[Region], T], regions: list[Region], label: str) -> list[T]:
        """``job(region)`` for each, side by side when there are enough to keep workers busy."""
        if len(regions) < 2 * self.workers.count:
            return [job(region) for region in regions]
        return list(self.workers.map(job, regions, label))

    def cross_validate(
        self,
        problem: Problem,
        X: Floats,
        permutations: Permutations | None = None,
        region: Region | None = None,
        model: Model | None = None,
        label: str = "",
    ) -> Evaluation:
        """Fit and test in every fold, on the columns of X that lie in ``region``."""
        geometry = self.patterns.geometry
        if region and len(region.features) < X.shape[1]:
            X, geometry = X.take(region.features, axis=1), geometry.take(region.features)
        if permutations is None:
            permutations = Permutations.none(len(X))
        model = model or self.model
        return cross_validate(X, geometry, problem, model, permutations, self.workers, label)


def make_study(
    step: Step,
    patterns: Patterns,
    regions: list[Region],
    workers: Workers,
    features: Features | None = None,
) -> Study:
    settings = step.settings
    if settings.per == "condition":
        # These patterns were made from trials that were filtered and relabelled already.
        settings = replace(settings, include=(), exclude=(), relabel=())
    included, trials = select_trials(patterns.trials, settings)
    selectors = tuple(_seeded(choice.build(), settings.random_seed) for choice in step.selectors)
    model = Model(selectors, _seeded(step.decoder.build(), settings.random_seed))
    regions = regions or [Region("brain", np.arange(len(patterns.geometry)), "brain")]
    splitter = step.splitter.build()
    return Study(patterns, trials, included, regions, settings, model, splitter, workers, features)


def run_step(step: Step, study: Study) -> Results:
    """Run one step's analysis, and complete its results."""
    results: Results = step.analysis.build().run(study)
    name = step.analysis.plugin.name
    results.scores = [replace(score, step=step.name, analysis=name) for score in results.scores]
    correct_over_regions(results.scores)
    for product in (*results.tables, *results.maps):
        product.entities = {"step": step.name} | product.entities  # type: ignore[attr-defined]
    return results


def _seeded(estimator: Any, seed: int) -> Any:
    """Give the seed to every ``random_state`` that was left unset."""
    parameters = estimator.get_params()
    unset = [key for key in parameters if key.endswith("random_state") and parameters[key] is None]
    return estimator.set_params(**dict.fromkeys(unset, seed))
