"""What an analysis is given: the data of one step, and the core's services."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any, TypeVar

import numpy as np
from sklearn.utils.validation import has_fit_parameter

from bidsdecode.config.settings import Settings
from bidsdecode.data import journal
from bidsdecode.data.arrays import Floats, Ints, Texts
from bidsdecode.data.geometry import Geometry
from bidsdecode.data.patterns import Patterns, Region
from bidsdecode.data.record import Estimated
from bidsdecode.data.residuals import Residuals
from bidsdecode.data.trials import Trials
from bidsdecode.errors import DataError, UsageError, listing
from bidsdecode.evaluation.batch import Batch, Support
from bidsdecode.evaluation.columns import by_feature
from bidsdecode.evaluation.engine import Job, chunks, cross_validate, training_residuals
from bidsdecode.evaluation.evaluation import Evaluation
from bidsdecode.evaluation.folds import Fold, Splitter, group_means
from bidsdecode.evaluation.model import Model
from bidsdecode.evaluation.normalize import normalize
from bidsdecode.evaluation.permutations import Permutations, permute, shuffles
from bidsdecode.evaluation.problem import Problem, make_problem
from bidsdecode.evaluation.recording import describe, record_fit, record_normalization
from bidsdecode.evaluation.searchlight import Measure, Searchlight, measure_round, share_work
from bidsdecode.inputs.filters import select_trials
from bidsdecode.inputs.tables.features import Features
from bidsdecode.runtime.checkpoints import Checkpoints
from bidsdecode.runtime.workers import Workers

T = TypeVar("T")


@dataclass(frozen=True, eq=False)
class Study:
    """The data of one step, with the services that fit models without leaks.

    An analysis usually asks for a ``problem``, its ``values`` and its ``permutations``, and hands
    them to ``cross_validate`` or ``searchlight``.

    patterns: every trial, not yet normalised.
    trials: those that pass the filters, relabelled. included: (trials,), their rows of ``patterns``.
    regions: the masks and atlas regions, or the whole brain when none was given.
    settings, model, splitter: what the user chose for this step.
    workers: runs tasks in parallel. features: the table of ``--features``.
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
    #: The columns of ``patterns.values`` that the geometry describes, if not all of them.
    columns: Ints | None = None
    #: Estimates the same trials with each of several estimators; None without the time series.
    reestimate: Callable[[Sequence[Any]], Iterator[Patterns]] | None = None
    #: Whether the patterns came from ``with_estimators``.
    is_reestimated: bool = False

    def with_estimators(self, estimators: Sequence[Any]) -> Iterator["Study"]:
        """This study under each of ``estimators`` in turn, on the trials that all can estimate.

        They share the first one's ``scale``. The series stay in memory meanwhile.
        """
        if self.reestimate is None:
            raise UsageError("This analysis needs time series, at the participant level.")
        study = replace(self, is_reestimated=True)
        for patterns, estimator in zip(self.reestimate(estimators), estimators):
            journal.add(Estimated(describe(estimator)))
            yield study.with_patterns(replace(patterns, geometry=self.patterns.geometry))

    def with_patterns(self, patterns: Patterns) -> "Study":
        """This study on other patterns with the same features, such as some of its own."""
        included, trials = select_trials(patterns.trials, self.settings)
        return replace(self, patterns=patterns, trials=trials, included=included)

    def split_by(self, splitter: Splitter) -> "Study":
        """The same study with this ``splitter``, for an analysis that defines its own folds."""
        return replace(self, splitter=splitter)

    def problem(
        self, target: str, labels: Texts | None = None, complete: bool = True, numeric: bool = False
    ) -> Problem:
        """The trials, classes and folds for decoding one column, or else ``labels``.

        complete: require every class in every training fold.
        numeric: allow a continuous target.
        """
        return make_problem(
            self.trials, target, self.splitter, self.settings, labels, complete, numeric
        )

    def values(self, problem: Problem, source: Floats | None = None) -> Floats:
        """The problem's normalised patterns, (trials, features).

        source: other values with a row for each pattern, such as ``patterns.motion``.
        """
        record_normalization(problem)
        if not self.is_reestimated:
            journal.add(Estimated(None))
        rows = self.included[problem.rows]
        if source is None and self.columns is not None:
            X = self.patterns.values[np.ix_(rows, self.columns)]
        else:
            X = (self.patterns.values if source is None else source)[rows]
        how = problem.normalize
        if problem.merged is not None:
            # Each image is standardised before it is averaged; the rest applies to the means.
            X = normalize(X, how if how == "pattern" else "none", problem.strata, problem.y >= 0)
            X, how = group_means(X, problem.merged, len(problem.y)), how.replace("pattern", "none")
        return normalize(X, how, problem.strata, problem.y >= 0, problem.trend)

    def permutations(self, problem: Problem, default: int = 1000) -> Permutations:
        """Labelings of ``problem`` that respect the design. Use the same ones for every region.

        default: how many, unless ``--permutations`` says. Across participants, where each fit costs
            far more, it is at most 100.
        """
        return permute(problem, self._count(default), self.settings.random_seed)

    def shuffles(self, size: int, default: int = 1000, of: str = "the items") -> Ints:
        """(labelings, size): orders of things that are freely exchangeable, such as the rows of
        a table of items. The first is the true order. All participants get the same ones, so give
        their scores ``shared_null=True`` for the group level to keep them together.

        of: what is shuffled, in the words of the methods text.
        default: how many besides the true order, as for ``permutations``.
        """
        return shuffles(size, self._count(default), self.settings.random_seed, of)

    def _count(self, default: int) -> int:
        if self.settings.permutations is not None:
            return self.settings.permutations
        return min(default, 100) if self.splitter.across_participants else default

    def each_region(self, job: Callable[[Region], T], regions: list[Region], label: str) -> list[T]:
        """``job(region)`` for each, side by side when there are enough to keep workers busy.

        regions: those to go through. label: names the work in the progress display.
        """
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
        tests: Floats | None = None,
    ) -> Evaluation:
        """Fit and test in every fold of ``problem``, on the columns of X that lie in ``region``.

        X: (trials, features), as from ``values``. permutations: by default the true labels alone.
        model: by default the step's. label: names the work in the progress display.
        tests: other patterns of the same trials, shaped as X, on which to test instead.
        """
        is_of_the_brain = X.shape[1] == len(self.patterns.geometry)
        X, geometry = self._within(X, region)
        if permutations is None:
            permutations = Permutations.none(len(X))
        model = model or self.model
        record_fit(problem, model, permuted=len(permutations) > 0)
        return cross_validate(
            X,
            geometry,
            problem,
            model,
            permutations,
            self.workers,
            label,
            self._unmerged(problem, region, model),
            None if tests is None else self._within(tests, region)[0],
            self._residuals(problem, region) if is_of_the_brain else None,
        )

    def residuals(self, problem: Problem, region: Region | None = None) -> list[Residuals | None]:
        """For each fold of ``problem``, the residual series of the runs that only train, or None.

        region: the features to keep; by default all.
        """
        own = self._residuals(problem, region)
        return [training_residuals(own, problem, fold) for fold in problem.folds]

    def _residuals(self, problem: Problem, region: Region | None) -> Residuals | None:
        residuals = self.patterns.residuals
        # Any other normalisation changes the units of the patterns.
        if residuals is None or problem.normalize not in ("run", "none"):
            return None
        if self.columns is not None:
            return residuals.take(self.columns if region is None else self.columns[region.features])
        whole = region is None or len(region.features) == len(self.patterns.geometry)
        return residuals if region is None or whole else residuals.take(region.features)

    def each_fold(
        self,
        problem: Problem,
        X: Floats,
        region: Region,
        fit: Callable[[Batch, Callable[[], list[Support]]], T],
        size: int,
        label: str,
    ) -> list[T]:
        """For a model that is not a classifier: ``fit(batch, select)`` on ``size`` folds at a time.

        ``select()`` gives the features that the selectors keep in each of the batch's folds.
        problem: gives the folds. X: (trials, features), of which those in ``region`` are used.
        label: names the work in the progress display.
        """
        job = Job(
            *self._within(X, region),
            problem,
            self.model,
            Permutations.none(len(X)),
            self._unmerged(problem, region, self.model),
        )

        def select(folds: list[Fold]) -> list[Support]:
            record_fit(problem, Model(self.model.selectors, None))
            return job.select_only(folds)

        def task(part: range) -> T:
            folds: list[Fold] = problem.folds[part.start : part.stop]
            return fit(job.batch(range(1), folds), partial(select, folds))

        record_fit(problem)
        parts = chunks(len(problem.folds), size)
        if len(parts) > 1:
            # Forked workers then need not each compile or load the selectors' kernels.
            task(range(1))
        return list(self.workers.map(task, parts, label))

    def _unmerged(self, problem: Problem, region: Region | None, model: Model) -> Floats | None:
        trials, steps = problem.unmerged, (*model.selectors, model.decoder)
        if trials is None or not any(has_fit_parameter(one, "others") for one in steps):
            return None
        apart = replace(problem, merged=None, strata=trials.runs(), y=np.zeros(len(trials), int))
        return self._within(self.values(apart), region)[0]

    def _within(self, X: Floats, region: Region | None) -> tuple[Floats, Geometry]:
        if region is None or len(region.features) == X.shape[1]:
            return X, self.patterns.geometry
        if not len(region.features):
            raise DataError(f"The region '{region.name}' holds no voxel of the brain mask.")
        return X.take(region.features, axis=1), self.patterns.geometry.take(region.features)

    def each_sphere(
        self,
        measure: Measure,
        geometry: Geometry,
        radius: float,
        size: int,
        inputs: Iterable[Any],
        label: str,
    ) -> Floats:
        """Any measure within ``radius`` of each feature of ``geometry``, as (..., features).

        measure: given ``used``, some features, and ``sets``, a sparse (spheres, used) CSR array of
            up to ``size`` overlapping spheres, it returns (..., spheres).
        radius: in the units of the geometry, usually mm.
        inputs: the arrays and values on which the measure depends. Slow parts are saved under
            them, so that a rerun resumes.
        label: names the progress bar.
        """
        job = partial(measure_round, measure, geometry, radius)
        saved = self.checkpoints.around(job, (*inputs, geometry.coordinates, radius))
        patches, values = geometry.patches(size), np.empty(0)
        for centres, part in zip(patches, self.workers.map(saved, patches, label)):
            if not values.size:
                values = np.empty((*part.shape[:-1], len(geometry)), np.float32)
            values[..., centres] = part
        return values

    def searchlight(
        self,
        problems: Sequence[Problem],
        permutations: Sequence[Permutations],
        features: Ints,
        radius: float,
        metrics: Sequence[str],
        geometry: Geometry | None = None,
        apart: bool = False,
    ) -> list[Floats]:
        """For each problem, its metric round each of the ``features``: (labelings, features).

        Neighbourhoods hold those features only. ``geometry`` may measure distances otherwise than
        the patterns' own. Slow parts are saved as they finish, so that a rerun resumes.

        apart: give (labelings, participants, features), in the order in which folds test them.
        problems, permutations, metrics: one of each for every map. radius: in the units of the
            geometry, which are mm by default.
        """
        geometry = (geometry or self.patterns.geometry).take(features)
        maps: dict[int, Floats] = {}
        for number, first in enumerate(problems):
            if number in maps:
                continue
            alike = [i for i, one in enumerate(problems) if i == number or share_work(first, one)]
            X = self._by_feature(first, features)
            own = [permutations[i] for i in alike]
            shared, metric = [problems[i] for i in alike], metrics[number]
            model = self.model.for_target(continuous=not first.classes)
            for problem, labelings in zip(shared, own):
                record_fit(problem, self.model, permuted=len(labelings) > 0)
            job = Searchlight(X, geometry, shared, own, model, metric, apart)
            folds = (rows for fold in first.folds for rows in (fold.train, fold.test))
            inputs = X, job.labels, first.trials.item, metric, np.array(job.parts), *folds
            label = f"Searchlight of {listing((one.target for one in shared), 3)}"
            job.load_kernels(radius)
            values = self.each_sphere(job, geometry, radius, job.spheres_per_task, inputs, label)
            values = values if apart else values[:, 0]
            maps |= dict(zip(alike, np.split(values, np.cumsum([len(one) + 1 for one in own]))))
        return [maps[number] for number in range(len(problems))]

    def _by_feature(self, problem: Problem, features: Ints) -> Floats:
        """The transpose of those columns of ``values``."""
        if problem.normalize == "pattern":
            X = self.values(problem)
            return by_feature(lambda part: X.take(features[part], 1), len(features), self.workers)
        source = self.patterns.values
        columns = features if self.columns is None else self.columns[features]
        return by_feature(
            lambda part: self.values(problem, source.take(columns[part], axis=1)),
            len(features),
            self.workers,
        )
