"""Cross-validation in the neighbourhood of every feature."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
from scipy.sparse import csr_array

from bidsdecode.data.arrays import Floats, Ints
from bidsdecode.data.geometry import Geometry
from bidsdecode.evaluation.batch import SetBatch, training_labels
from bidsdecode.evaluation.engine import chunks, cross_validate
from bidsdecode.evaluation.metrics import Tally
from bidsdecode.evaluation.model import UNSEEN, Model
from bidsdecode.evaluation.permutations import Permutations
from bidsdecode.evaluation.problem import Problem
from bidsdecode.plugin.contract import traits_of
from bidsdecode.runtime.workers import Workers

#: From some features, and a sparse (sets, those features) CSR array, to values (..., sets).
Measure = Callable[[Ints, Any], Floats]

_SCORES_AT_ONCE = 2**22
_CLASSES_AT_ONCE = 96
_PLAIN_CENTRES_PER_TASK = 32
_FAST_CENTRES_PER_TASK = 1024


@dataclass(frozen=True, eq=False)
class Searchlight:
    """Problems that share their trials and folds, and so can share work in each neighbourhood.

    by_feature: (features, trials), on ``geometry``.
    apart: score the folds of each tested participant apart, as parts. Otherwise there is one part.
    """

    by_feature: Floats
    geometry: Geometry
    problems: Sequence[Problem]
    permutations: Sequence[Permutations]
    model: Model
    metric: str
    apart: bool = False

    @cached_property
    def parts(self) -> list[str]:
        """The part that each fold counts towards."""
        problem = self.problems[0]
        tested = (problem.trials.participant[fold.test] for fold in problem.folds)
        return ["+".join(np.unique(who)) if self.apart else "" for who in tested]

    @cached_property
    def labels(self) -> Ints:
        """(labelings, trials), of one problem after another."""
        return np.concatenate(
            [own.apply(p.truth) for p, own in zip(self.problems, self.permutations)]
        )

    @cached_property
    def n_classes(self) -> Ints:
        sizes = [len(own) + 1 for own in self.permutations]
        return np.repeat([len(problem.classes) for problem in self.problems], sizes)

    @property
    def _has_fast_path(self) -> bool:
        plain_folds = all(fold.is_plain for fold in self.problems[0].folds)
        return (
            all(self.n_classes)
            and "batch_sets" in traits_of(self.model.decoder).fast_paths
            and not self.model.selectors
            and plain_folds
        )

    def load_kernels(self, radius: float) -> None:
        """Decode one sphere, so that forked workers need not each compile or load the code."""
        if self._has_fast_path:
            used = self.geometry.neighbours(radius, np.arange(1)).indices
            self._fast(used, csr_array(np.ones((1, len(used)), bool)), 1)

    @property
    def spheres_per_task(self) -> int:
        if not self._has_fast_path:
            return _PLAIN_CENTRES_PER_TASK
        tested = sum(len(fold.test) for fold in self.problems[0].folds)
        classes = min(self.n_classes.sum(), max(_CLASSES_AT_ONCE, self.n_classes.max()))
        return int(min(_FAST_CENTRES_PER_TASK, max(1, _SCORES_AT_ONCE // (tested * classes))))

    def __call__(self, used: Ints, sets: Any) -> Floats:
        """The metric, (labelings, parts, sets): a ``Measure``."""
        values = self._fast(used, sets, len(self.labels)) if self._has_fast_path else None
        if values is not None:
            return values
        members = np.split(used[sets.indices], sets.indptr[1:-1])
        return np.stack([self._plain(features) for features in members], axis=-1)

    def _plain(self, features: Ints) -> Floats:
        X = np.ascontiguousarray(self.by_feature[features].T)
        geometry, alone = self.geometry.take(features), Workers(1)
        evaluations = (
            cross_validate(X, geometry, problem, self.model, own, alone)
            for problem, own in zip(self.problems, self.permutations)
        )
        tallies = (
            one.by_participant.values() if self.apart else [one.tally] for one in evaluations
        )
        return np.concatenate(
            [np.column_stack([part.metric(self.metric) for part in own]) for own in tallies]
        )

    def _fast(self, used: Ints, sets: Any, labelings: int) -> Floats | None:
        X, folds = self.by_feature[used].T, self.problems[0].folds
        values = np.empty((labelings, len(set(self.parts)), sets.shape[0]))
        for part in chunks(len(values), max(1, _CLASSES_AT_ONCE // self.n_classes.max())):
            batch = SetBatch(X, self.labels[part], self.n_classes[part], folds, sets)
            scores = set_scores(self.model.decoder, batch)
            if scores is None:
                return None
            for row, own in zip(part, np.split(scores, np.cumsum(batch.n_classes)[:-1])):
                values[row] = self._metric(own, self.labels[row])
        return values

    def _metric(self, scores: Floats, y: Ints) -> Floats:
        """scores: (classes, predictions, sets). Returns (parts, sets)."""
        tallies: dict[str, Tally] = {}
        start = 0
        for who, fold in zip(self.parts, self.problems[0].folds):
            own = scores[:, start : start + len(fold.test)]
            start += len(fold.test)
            own[np.bincount(y[fold.train], minlength=len(own)) == 0] = UNSEEN
            labelled = y[fold.test] >= 0
            own = own if labelled.all() else own[:, labelled]
            part = Tally.of_one_truth(own, y[fold.test][labelled], self.metric)
            tallies[who] = tallies[who] + part if who in tallies else part
        return np.array([tally.metric(self.metric) for tally in tallies.values()])


def set_scores(decoder: Any, batch: SetBatch) -> Floats | None:
    """``decoder.batch_sets``, without each fold's test labels unless it shares work over folds."""
    if "shared_folds" in traits_of(decoder).fast_paths:
        return decoder.batch_sets(batch)
    each = [
        decoder.batch_sets(replace(batch, labels=training_labels(batch.labels, f.train), folds=[f]))
        for f in batch.folds
    ]
    return None if any(own is None for own in each) else np.concatenate(each, axis=1)


def measure_round(measure: Measure, geometry: Geometry, radius: float, centres: Ints) -> Floats:
    """The measure in the neighbourhood of each of the ``centres``, (..., centres)."""
    sets = geometry.neighbours(radius, centres)
    held, number = np.zeros(sets.shape[1], bool), np.empty(sets.shape[1], np.int32)
    held[sets.indices] = True
    used = np.flatnonzero(held)
    number[used] = np.arange(len(used))
    parts = sets.data, number.take(sets.indices), sets.indptr.astype(np.int32)
    return measure(used, csr_array(parts, (len(centres), len(used)))).astype(np.float32)


def share_work(first: Problem, second: Problem) -> bool:
    """Whether two problems have the same patterns and folds."""
    return (
        bool(first.classes) == bool(second.classes)
        and first.normalize == second.normalize
        and np.array_equal(first.trend, second.trend)  # type: ignore[arg-type]
        and np.array_equal(first.rows, second.rows)
        and np.array_equal(first.y >= 0, second.y >= 0)
        and len(first.folds) == len(second.folds)
        and all(
            np.array_equal(a.train, b.train)
            and np.array_equal(a.test, b.test)
            and a.is_plain
            and b.is_plain
            for a, b in zip(first.folds, second.folds)
        )
    )
