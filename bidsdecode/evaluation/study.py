"""What an analysis is given: the data of one step, and the core's services."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any, TypeVar

import numpy as np

from bidsdecode import __version__
from bidsdecode.arrays import Floats, Ints, Texts
from bidsdecode.checkpoints import Checkpoints
from bidsdecode.errors import listing
from bidsdecode.evaluation.engine import Evaluation, cross_validate
from bidsdecode.evaluation.folds import Splitter
from bidsdecode.evaluation.model import Model
from bidsdecode.evaluation.normalize import normalize
from bidsdecode.evaluation.permutations import Permutations, permute
from bidsdecode.evaluation.problem import Problem, pose
from bidsdecode.evaluation.searchlight import Searchlight, share_work
from bidsdecode.geometry import Geometry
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
    included: Ints
    regions: list[Region]
    settings: Settings
    model: Model
    splitter: Splitter
    workers: Workers
    features: Features | None = None
    checkpoints: Checkpoints = field(default_factory=Checkpoints)

    def problem(self, target: str, labels: Texts | None = None, complete: bool = True) -> Problem:
        """The trials, classes and folds for decoding one column, or else ``labels``.

        complete: require every class in every training fold.
        """
        return pose(self.trials, target, self.splitter, self.settings, labels, complete)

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

    def searchlight(
        self,
        problems: Sequence[Problem],
        permutations: Sequence[Permutations],
        features: Ints,
        radius: float,
        metric: str,
        geometry: Geometry | None = None,
    ) -> list[Floats]:
        """For each problem, the metric round each of the ``features``: (labelings, features).

        Neighbourhoods hold those features only. ``geometry`` may measure distances otherwise than
        the patterns' own. Slow parts are saved as they finish, so that a rerun resumes.
        """
        geometry = (geometry or self.patterns.geometry).take(features)
        maps: dict[int, Floats] = {}
        for number, first in enumerate(problems):
            if number in maps:
                continue
            alike = [i for i, one in enumerate(problems) if i == number or share_work(first, one)]
            X = self.values(first)
            X = X if len(features) == X.shape[1] else X.take(features, axis=1)
            own = [permutations[i] for i in alike]
            job = Searchlight(
                X, geometry, [problems[i] for i in alike], own, self.model, radius, metric
            )
            folds = (rows for fold in first.folds for rows in (fold.train, fold.test))
            inputs = (
                X,
                job.labels,
                first.trials.item,
                geometry.coordinates,
                radius,
                metric,
                *folds,
            )
            tasks, values = job.tasks(), np.empty((len(job.labels), len(features)), np.float32)
            label = f"Searchlight of {listing((problems[i].target for i in alike), 3)}"
            done = self.workers.map(self.checkpoints.around(job, inputs), tasks, label)
            for centres, part in zip(tasks, done):
                values[:, centres] = part
            maps |= dict(zip(alike, np.split(values, np.cumsum([len(one) + 1 for one in own]))))
        return [maps[number] for number in range(len(problems))]


def make_study(
    step: Step,
    patterns: Patterns,
    regions: list[Region],
    workers: Workers,
    features: Features | None = None,
    work_dir: Path | None = None,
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
    identity = [
        __version__,
        settings.random_seed,
        *((str(c), c.plugin.version) for c in step.choices),
    ]
    saved = Checkpoints(work_dir and work_dir / "checkpoints", repr(identity))
    return Study(
        patterns, trials, included, regions, settings, model, splitter, workers, features, saved
    )


def run_step(step: Step, study: Study) -> Results:
    """Run one step's analysis, and complete its results."""
    results: Results = step.analysis.build().run(study)
    correct_over_regions(results.scores)
    return results.stamped(step.name, step.analysis.plugin.name)


def _seeded(estimator: Any, seed: int) -> Any:
    """Give the seed to every ``random_state`` that was left unset."""
    parameters = estimator.get_params()
    unset = [key for key in parameters if key.endswith("random_state") and parameters[key] is None]
    return estimator.set_params(**dict.fromkeys(unset, seed))
