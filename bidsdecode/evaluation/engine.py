"""The one cross-validation engine. It fits every step on training trials alone."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property, reduce
from operator import add

import numpy as np

from bidsdecode.data.arrays import Floats, Ints
from bidsdecode.data.geometry import Geometry
from bidsdecode.data.residuals import Residuals
from bidsdecode.data.trials import Trials, codes, members
from bidsdecode.errors import DataError, UsageError
from bidsdecode.evaluation.batch import (
    Batch,
    Support,
    TrainingParticipants,
    training_labels,
    training_table,
)
from bidsdecode.evaluation.columns import by_feature, take_rows
from bidsdecode.evaluation.evaluation import Evaluation, FoldFit
from bidsdecode.evaluation.folds import Fold
from bidsdecode.evaluation.metrics import Errors, Sums, Tally, has_every_class
from bidsdecode.evaluation.model import UNSEEN, Fitted, Model, Offers, asked_for
from bidsdecode.evaluation.permutations import Permutations
from bidsdecode.evaluation.problem import Problem
from bidsdecode.plugin.contract import Scorer, traits_of
from bidsdecode.runtime.workers import Workers

# Task sizes are fixed, so that results do not depend on the number of workers.
_SELECTIONS_PER_TASK = 1024
_FAST_FITS_PER_TASK = 1024
_PLAIN_FITS_PER_TASK = 32
SCORES_PER_TASK = 2**23
_VALUES_WORTH_A_POOL = 10**7


def cross_validate(
    X: Floats,
    geometry: Geometry,
    problem: Problem,
    model: Model,
    permutations: Permutations,
    workers: Workers,
    label: str = "",
    unmerged: Floats | None = None,
    tests: Floats | None = None,
    residuals: Residuals | None = None,
) -> Evaluation:
    """Fit and test ``model`` on X, (the problem's trials, features), in each fold and labeling.

    tests: other patterns of the same trials, shaped as X, on which to test instead.
    residuals: of all runs, with the columns of X.
    """
    model = model.for_target(continuous=problem.values is not None)
    job = Job(X, geometry, problem, model, permutations, unmerged, tests, residuals)
    n_labelings = len(job.labels)
    # Factorising a fold costs about as much as one labeling for every eight dimensions.
    if job.has_fast_decoder and X.size * (n_labelings + min(X.shape) // 8) < _VALUES_WORTH_A_POOL:
        workers = Workers(1)
    if job.has_fast_selector:
        parts = chunks(n_labelings, max(1, min(128, _SELECTIONS_PER_TASK // len(problem.folds))))
        done = workers.map(job.select, parts, label and f"{label}, selecting")
        job.supports = [supports for part in done for supports in part]
        job.model = Model(model.selectors[1:], model.decoder)
    selections = [len(kept) for supports in job.supports for kept in supports if kept is not None]
    # A scattered column costs as much to gather as 16 adjacent ones, so many repay a transposed copy.
    if np.minimum(16 * np.array(selections), X.shape[1]).sum() > 12 * X.shape[1]:
        job.by_feature = by_feature(lambda columns: X[:, columns], X.shape[1], workers)

    largest = max(len(fold.tested) for fold in problem.folds) * max(len(problem.classes), 1)
    together = job.has_fast_decoder and not job.model.selectors and not selections
    if together and any(fold.is_plain for fold in problem.folds):
        # Made before the workers are forked, it is shared by them all.
        workers.lend(lambda: job.scorer)
    size = _FAST_FITS_PER_TASK if together else _PLAIN_FITS_PER_TASK
    parts = chunks(n_labelings, max(1, min(size, SCORES_PER_TASK // largest)))
    tasks = [(fold, part) for fold in range(len(problem.folds)) for part in parts]
    fitted, tallies, guessed = zip(*workers.map(job.test, tasks, label))
    fits, guesses = [fit for fit in fitted if fit], []
    by_participant: dict[str, Sums] = {}
    for number, fold in enumerate(problem.folds):
        own = slice(number * len(parts), (number + 1) * len(parts))
        tally = type(tallies[0]).concatenate(list(tallies[own]))
        guesses.append(np.concatenate(guessed[own]))
        who = "+".join(np.unique(problem.trials.participant[fold.test]))
        by_participant[who] = by_participant[who] + tally if who in by_participant else tally
    total = reduce(add, by_participant.values())
    return Evaluation(
        problem, fits, total, by_participant, np.concatenate(guesses, axis=1), permutations.scheme
    )


def chunks(count: int, size: int) -> list[range]:
    """The numbers below ``count``, in ranges of at most ``size``."""
    return [range(start, min(start + size, count)) for start in range(0, count, size)]


@dataclass
class Job:
    """What every task of one cross-validation shares."""

    X: Floats
    geometry: Geometry
    problem: Problem
    model: Model
    permutations: Permutations
    #: The patterns before they were merged, if a selector asks for other participants' trials.
    unmerged: Floats | None = None
    #: The patterns to test on, if not those of X.
    tests: Floats | None = None
    residuals: Residuals | None = None
    supports: Sequence[Sequence[Support]] = field(default_factory=list)
    by_feature: Floats | None = None

    @cached_property
    def everyone(self) -> TrainingParticipants:
        X, trials = self.X, self.problem.trials
        if self.unmerged is not None and self.problem.unmerged is not None:
            X, trials = self.unmerged, self.problem.unmerged
        rows = {str(trials.participant[own[0]]): own for own in members(codes(trials.participant))}
        return TrainingParticipants(X, trials, rows, (), {})

    @cached_property
    def labels(self) -> Ints:
        return self.permutations.apply(self.problem.truth)

    @cached_property
    def has_fast_decoder(self) -> bool:
        return "batch" in traits_of(self.model.decoder).fast_paths

    @property
    def has_fast_selector(self) -> bool:
        return any("select_batch" in traits_of(one).fast_paths for one in self.model.selectors[:1])

    @cached_property
    def scorer(self) -> tuple[Scorer, Ints, Ints]:
        """The scorer that folds share, and each trial's row in it when it trains and is tested."""
        rows = np.arange(len(self.X))
        if self.tests is None:
            return self.model.decoder.batch(self.X), rows, rows
        trained = np.unique(np.concatenate([fold.train for fold in self.problem.folds]))
        tested = np.unique(np.concatenate([fold.test for fold in self.problem.folds]))
        scorer = self.model.decoder.batch(np.concatenate([self.X[trained], self.tests[tested]]))
        return scorer, trained.searchsorted(rows), len(trained) + tested.searchsorted(rows)

    def others(self, fold: Fold) -> TrainingParticipants:
        tested = set(self.problem.trials.participant[fold.test].tolist())
        rows = {who: own for who, own in self.everyone.rows.items() if who not in tested}
        return replace(self.everyone, rows=rows, held_out=fold.held_out)

    def others_alone(self, fold: Fold, support: Support = None) -> TrainingParticipants:
        """As ``others``, on these features, and without what the tested participants were shown."""
        own = self.others(fold)
        known = np.flatnonzero(np.isin(own.trials.participant, list(own.rows)))
        X = own.X if support is None else own.X.take(support, axis=1)
        return replace(own, X=X, trials=training_table(own.trials, known), memo={})

    def batch(self, part: range, folds: Sequence[Fold]) -> Batch:
        tables = [self.permutations.table(self.problem.trials, index) for index in part]
        n_classes = len(self.problem.classes)
        return Batch(
            self.X, self.labels[part], n_classes, folds, tables, self.geometry, self.others
        )

    def select(self, part: range, folds: Sequence[Fold] = ()) -> Sequence[Sequence[Support]]:
        """By labeling and fold, what the first selector keeps; by default in all folds."""
        selector, batch = self.model.selectors[0], self.batch(part, folds or self.problem.folds)
        if "shared_folds" in traits_of(selector).fast_paths:
            return selector.select_batch(batch)
        by_fold = []
        for fold in batch.folds:
            labels = training_labels(batch.labels, fold.train)
            tables = [training_table(trials, fold.train) for trials in batch.trials]
            own = replace(
                batch, labels=labels, folds=[fold], trials=tables, others=self.others_alone
            )
            by_fold.append([kept for (kept,) in selector.select_batch(own)])
        return list(zip(*by_fold))

    def select_only(self, folds: Sequence[Fold]) -> list[Support]:
        """The features that the selectors keep in each fold, under the true labels."""
        selectors, supports = self.model.selectors, list[Support]([None] * len(folds))
        if self.has_fast_selector:
            supports, selectors = list(self.select(range(1), folds)[0]), selectors[1:]
        for number, fold in enumerate(folds if selectors else ()):
            X = take_rows(self._columns(supports[number]), fold.train)
            supports[number] = self._fit(Model(selectors, None), X, fold, 0, supports[number])[1]
            if supports[number] is None:
                raise UsageError("This analysis needs selectors that keep features, not mix them.")
        return supports

    def test(self, task: tuple[int, range]) -> tuple[FoldFit | None, Sums, Ints]:
        number, part = task
        fold, n_classes = self.problem.folds[number], len(self.problem.classes)
        labels = self.labels[part]
        training = labels.take(fold.train, axis=1)
        supports = [self.supports[index][number] if self.supports else None for index in part]
        fast = np.full(len(part), self.has_fast_decoder and not self.model.selectors)
        if n_classes:
            fast &= has_every_class(training, n_classes)
        together = fast & [support is None and fold.is_plain for support in supports]

        scores = np.empty((len(part), len(fold.tested), max(n_classes, 1)))
        first = None
        if together.any():
            scorer, as_training, as_test = self.scorer
            rows = as_training[fold.train], as_test[fold.test]
            asked = asked_for(scorer, self._offers(fold, np.array(part)[together], None))
            scores[together], weights = scorer(
                *rows, training[together], n_classes, part.start == 0, **asked
            )
            first = FoldFit(scores[0].copy(), np.arange(self.X.shape[1]), weights)
        for row in np.flatnonzero(~together):
            fit = self._fit_alone(fold, part[row], supports[row], fast[row])
            scores[row] = fit.scores
            first = fit if row == 0 else first
        if np.isnan(scores).any():
            raise DataError(f"{self.model.decoder!r} gave NaN scores in fold {fold.name}.")
        labelled = self.problem.y[fold.tested] >= 0
        # Each average gathers the trials that were given its label, so it keeps that label.
        labels = (
            labels if fold.average is None else np.broadcast_to(self.problem.truth, labels.shape)
        )
        np.clip(scores, UNSEEN, -UNSEEN, out=scores)
        scored = scores.compress(labelled, axis=1)
        truth = labels.take(fold.tested[labelled], axis=1)
        tally = (
            Tally.of(scored, truth)
            if n_classes
            else Errors.of(scored[..., 0], truth, training.mean(axis=1))
        )
        return first if part.start == 0 else None, tally, scores.argmax(axis=2).astype(np.int16)

    def _columns(self, support: Support) -> Floats:
        if support is None:
            return self.X
        return self.X.take(support, 1) if self.by_feature is None else self.by_feature[support].T

    def _laid_out(
        self, support: Support, fold: Fold, index: int, fast: bool
    ) -> tuple[Floats, Ints, Ints]:
        """The patterns for one fit, with its training and test rows among them."""
        X, donors = self._columns(support), self.permutations.donors[index]
        if self.tests is not None:
            tests = self.tests if support is None else self.tests.take(support, axis=1)
            X = np.concatenate([fold.arrange(X, donors)[0], fold.arrange(tests, donors)[1]])
        elif not fold.is_plain:
            X = np.concatenate(fold.arrange(X, donors))
        elif fast and len(fold.train) + len(fold.test) < 0.95 * len(X):
            # A decoder's work grows with the square of the rows, so it gets none that the fold omits.
            X = take_rows(X, np.concatenate([fold.train, fold.test]))
        else:
            return np.ascontiguousarray(X) if fast else X, fold.train, fold.test
        return X, np.arange(len(fold.train)), np.arange(len(fold.train), len(X))

    def _fit_alone(self, fold: Fold, index: int, support: Support, fast: bool) -> FoldFit:
        X, train, test = self._laid_out(support, fold, index, fast)
        y, n_classes = self.labels[index, fold.train], len(self.problem.classes)
        if fast:
            scorer = self.model.decoder.batch(X)
            asked = asked_for(scorer, self._offers(fold, [index], support))
            scores, weights = scorer(train, test, y[None], n_classes, index == 0, **asked)
            return FoldFit(
                scores[0], np.arange(X.shape[1]) if support is None else support, weights
            )
        fitted, features = self._fit(self.model, take_rows(X, train), fold, index, support)
        return FoldFit(
            fitted.scores(take_rows(X, test), n_classes), features, fitted.weights(n_classes)
        )

    def _fit(
        self, model: Model, X: Floats, fold: Fold, index: int, support: Support
    ) -> tuple[Fitted, Support]:
        """X: the fold's training patterns. Also returns the features kept, among all."""
        offers = self._offers(fold, [index], support)
        one_table = {"trials": lambda: offers["trials"]()[0]}
        y = self.labels[index, fold.train]
        fitted = model.fit(X, y, offers["geometry"](), offers | one_table)
        kept = fitted.features
        return fitted, kept if kept is None or support is None else support[kept]

    def _offers(self, fold: Fold, labelings: Iterable[int], support: Support) -> Offers:
        """What may be asked for in one fold, on these features. None of it holds a test label."""

        def trials() -> list[Trials]:
            tables = (self.permutations.table(self.problem.trials, index) for index in labelings)
            own, train = self.problem.trials.take(fold.train), fold.train
            return [replace(own, label=one.label[train], item=one.item[train]) for one in tables]

        def residuals() -> Residuals | None:
            own = training_residuals(self.residuals, self.problem, fold)
            return own if own is None or support is None else own.take(support)

        return {
            "groups": lambda: self._groups(fold),
            "residuals": residuals,
            "trials": trials,
            "geometry": lambda: self.geometry if support is None else self.geometry.take(support),
            "others": lambda: self.others_alone(fold, support),
            "continuous": lambda: not self.problem.classes,
        }

    def _groups(self, fold: Fold) -> Ints:
        people = codes(self.problem.trials.participant[fold.train])
        return people if people.max() else codes(self.problem.trials.run[fold.train])


def training_residuals(
    residuals: Residuals | None, problem: Problem, fold: Fold
) -> Residuals | None:
    """Those of the runs that ``fold`` trains on and does not test.

    There are none if items are held out, since a trace of each response stays in the residuals.
    """
    if residuals is None or fold.held_out or not fold.is_plain:
        return None
    runs = problem.trials.run
    return residuals.only(set(runs[fold.train].tolist()) - set(runs[fold.test].tolist()))
