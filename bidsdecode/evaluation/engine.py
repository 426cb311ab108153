"""The one cross-validation engine. It fits every step on training trials alone."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cached_property, reduce
from operator import add

import numpy as np

from bidsdecode.arrays import Floats, Ints
from bidsdecode.errors import DataError
from bidsdecode.evaluation.batch import Batch, Scorer, Support
from bidsdecode.evaluation.folds import Fold
from bidsdecode.evaluation.metrics import METRICS, Tally, chance
from bidsdecode.evaluation.model import UNSEEN, Model
from bidsdecode.evaluation.permutations import Permutations
from bidsdecode.evaluation.problem import Problem
from bidsdecode.geometry import Geometry
from bidsdecode.results import Score, mean_score
from bidsdecode.workers import Workers

# Task sizes are fixed, so that results do not depend on the number of workers.
_SELECTIONS_PER_TASK = 128
_FAST_FITS_PER_TASK = 1024
_PLAIN_FITS_PER_TASK = 32
_SCORES_PER_TASK = 2**23
_VALUES_WORTH_A_POOL = 10**7


@dataclass(frozen=True, eq=False)
class FoldFit:
    """One fold under the true labels.

    scores: (test trials, classes). features: the columns that reached the decoder, if known.
    weights: (classes, len(features)) for a linear decoder.
    """

    scores: Floats
    features: Ints | None
    weights: Floats | None


@dataclass(frozen=True, eq=False)
class Evaluation:
    """A cross-validation under the true labels and under each permutation."""

    problem: Problem
    fits: list[FoldFit]
    tally: Tally
    by_participant: dict[str, Tally]
    #: (labelings, predictions), the class predicted under each labeling.
    guesses: Ints

    @cached_property
    def rows(self) -> Ints:
        """The problem's row for each prediction, fold after fold."""
        return np.concatenate([fold.test for fold in self.problem.folds])

    @cached_property
    def scores(self) -> Floats:
        """(predictions, classes), higher is likelier."""
        return np.concatenate([fit.scores for fit in self.fits])

    @property
    def predicted(self) -> Ints:
        return self.guesses[0]

    @property
    def truth(self) -> Ints:
        return self.problem.y[self.rows]

    def summary(self, **where: str) -> list[Score]:
        """A score for each metric, balanced accuracy first. ``where`` gives target, model, roi.

        Where folds test different participants, these are the means of the participants' own
        scores, which follow.
        """
        if len(self.by_participant) < 2:
            return self._scores(self.tally, self.truth, where)
        tested, own = self.problem.trials.participant[self.rows], []
        for who, tally in self.by_participant.items():
            own += self._scores(
                tally, self.truth[tested == who], where, participant_id=f"sub-{who}"
            )
        return [mean_score(own[i :: len(METRICS)]) for i in range(len(METRICS))] + own

    def _scores(self, tally: Tally, truth: Ints, where: dict[str, str], **more: str) -> list[Score]:
        truth, n_classes = truth[truth >= 0], len(self.problem.classes)
        used = [len(fit.features) for fit in self.fits if fit.features is not None]
        extra = {"n_classes": n_classes, "n_features": float(np.mean(used)) if used else np.nan}
        return [
            Score.tested(
                name,
                tally.metric(name),
                chance=chance(name, truth, n_classes),
                n_trials=len(truth),
                extra=more | extra,
                **where,
            )
            for name in METRICS
        ]


def cross_validate(
    X: Floats,
    geometry: Geometry,
    problem: Problem,
    model: Model,
    permutations: Permutations,
    workers: Workers,
    label: str = "",
) -> Evaluation:
    """Fit and test ``model`` on X, (the problem's trials, features), in each fold and labeling."""
    job = _Job(X, geometry, problem, model, permutations)
    n_labelings = len(job.labels)
    if X.size * n_labelings < _VALUES_WORTH_A_POOL and job.has_fast_decoder:
        workers = Workers(1)
    if model.selectors and hasattr(model.selectors[0], "select_batch"):
        parts = chunks(n_labelings, _SELECTIONS_PER_TASK)
        done = workers.map(job.select, parts, label and f"{label}, selecting")
        job.supports = [supports for part in done for supports in part]
        job.model = Model(model.selectors[1:], model.decoder)
        if sum(kept is not None for supports in job.supports for kept in supports) > 500:
            # Scattered columns are slow to gather, so many selections repay a transposed copy.
            job.by_feature = np.ascontiguousarray(X.T)

    largest = max(len(fold.test) for fold in problem.folds) * len(problem.classes)
    size = _FAST_FITS_PER_TASK if job.has_fast_decoder else _PLAIN_FITS_PER_TASK
    size = size if not job.model.selectors else _PLAIN_FITS_PER_TASK
    parts = chunks(n_labelings, max(1, min(size, _SCORES_PER_TASK // largest)))
    tasks = [(fold, part) for fold in range(len(problem.folds)) for part in parts]
    fitted, tallies, guessed = zip(*workers.map(job.test, tasks, label))
    fits, guesses = [fit for fit in fitted if fit], []
    by_participant: dict[str, Tally] = {}
    for number, fold in enumerate(problem.folds):
        own = slice(number * len(parts), (number + 1) * len(parts))
        tally = Tally.concatenate(list(tallies[own]))
        guesses.append(np.concatenate(guessed[own]))
        who = "+".join(np.unique(problem.trials.participant[fold.test]))
        by_participant[who] = by_participant[who] + tally if who in by_participant else tally
    total = reduce(add, by_participant.values())
    return Evaluation(problem, fits, total, by_participant, np.concatenate(guesses, axis=1))


def chunks(count: int, size: int) -> list[range]:
    return [range(start, min(start + size, count)) for start in range(0, count, size)]


@dataclass
class _Job:
    """What every task of one cross-validation shares."""

    X: Floats
    geometry: Geometry
    problem: Problem
    model: Model
    permutations: Permutations
    supports: Sequence[Sequence[Support]] = field(default_factory=list)
    by_feature: Floats | None = None

    @cached_property
    def labels(self) -> Ints:
        return self.permutations.apply(self.problem.y)

    @property
    def has_fast_decoder(self) -> bool:
        return hasattr(self.model.decoder, "batch")

    @cached_property
    def scorer(self) -> Scorer:
        return self.model.decoder.batch(self.X)

    def select(self, part: range) -> Sequence[Sequence[Support]]:
        tables = [self.permutations.table(self.problem.trials, index) for index in part]
        n_classes, folds = len(self.problem.classes), self.problem.folds
        batch = Batch(self.X, self.labels[part], n_classes, folds, tables, self.geometry)
        return self.model.selectors[0].select_batch(batch)

    def test(self, task: tuple[int, range]) -> tuple[FoldFit | None, Tally, Ints]:
        number, part = task
        fold, n_classes = self.problem.folds[number], len(self.problem.classes)
        labels = self.labels[part]
        training = labels[:, fold.train]
        supports = [self.supports[index][number] if self.supports else None for index in part]
        fast = np.full(len(part), self.has_fast_decoder and not self.model.selectors)
        fast &= [np.bincount(row, minlength=n_classes).all() for row in training]
        together = fast & [support is None for support in supports]

        scores = np.empty((len(part), len(fold.test), n_classes))
        first = None
        if together.any():
            scores[together], weights = self.scorer(
                fold.train, fold.test, training[together], n_classes, part.start == 0
            )
            first = FoldFit(scores[0].copy(), np.arange(self.X.shape[1]), weights)
        for row in np.flatnonzero(~together):
            fit = self._fit_alone(fold, part[row], supports[row], fast[row])
            scores[row] = fit.scores
            first = fit if row == 0 else first
        if np.isnan(scores).any():
            raise DataError(f"{self.model.decoder!r} gave NaN scores in fold {fold.name}.")
        labelled = self.problem.y[fold.test] >= 0
        np.clip(scores, UNSEEN, -UNSEEN, out=scores)
        tally = Tally.of(scores[:, labelled], labels[:, fold.test[labelled]])
        return first if part.start == 0 else None, tally, scores.argmax(axis=2).astype(np.int16)

    def _columns(self, support: Ints) -> Floats:
        if self.by_feature is None:
            return self.X.take(support, axis=1)
        return np.ascontiguousarray(self.by_feature[support].T)

    def _fit_alone(self, fold: Fold, index: int, support: Support, fast: bool) -> FoldFit:
        X = self.X if support is None else self._columns(support)
        y, n_classes = self.labels[index, fold.train], len(self.problem.classes)
        if fast:
            scorer = self.model.decoder.batch(X)
            scores, weights = scorer(fold.train, fold.test, y[None], n_classes, index == 0)
            return FoldFit(scores[0], support, weights)
        fitted = self.model.fit(
            X[fold.train],
            y,
            lambda: self.permutations.table(self.problem.trials, index).take(fold.train),
            self.geometry if support is None else self.geometry.take(support),
        )
        features = fitted.features
        if features is not None and support is not None:
            features = support[features]
        return FoldFit(fitted.scores(X[fold.test], n_classes), features, fitted.weights(n_classes))
