"""Which combinations of a factorial design's constituents can be decoded, and their chance."""

import logging
from dataclasses import dataclass, replace
from functools import cached_property, reduce
from itertools import combinations

import numpy as np

from bidsdecode import Permutations, Problem, Study, Texts, UsageError

log = logging.getLogger(f"bidsdecode.{__name__}")

Columns = tuple[str, ...]


def name_of(columns: Columns) -> str:
    return "+".join(columns)


@dataclass(frozen=True)
class Factorial:
    """The targets of a study, as the constituents of its stimuli.

    min_train: the training trials that each class of a joint classifier needs in one participant.
    """

    study: Study
    min_train: int

    @cached_property
    def columns(self) -> Columns:
        if len(self.study.settings.target) < 2:
            raise UsageError("This analysis needs two or more columns in --target.")
        return self.study.settings.target

    @cached_property
    def singles(self) -> dict[str, Problem]:
        """Each constituent on its own trials, which also checks that it can be decoded."""
        return {column: self.study.problem(column) for column in self.columns}

    @cached_property
    def whole(self) -> Problem:
        """Every trial that has a constituent, labelled with all of them."""
        parts = [self.study.trials[column] for column in self.columns]
        labels = np.where(np.any([part != "" for part in parts], axis=0), _joined(parts), "")
        problem = self.study.problem(name_of(self.columns), labels, complete=False)
        if any(fold.average is not None for fold in problem.folds):
            raise UsageError("This analysis cannot average test trials. Use --cv run.")
        # Centring is safe only if it is for every constituent.
        ways = {single.normalize for single in self.singles.values()}
        return replace(problem, normalize=ways.pop() if len(ways) == 1 else "none")

    @cached_property
    def combinations(self) -> list[Columns]:
        """The pairs and triples in which every column varies and every class can be trained."""
        candidates = (one for size in (2, 3) for one in combinations(self.columns, size))
        return [columns for columns in candidates if self._exists(columns)]

    def permutations(self, whole: Problem, default: int) -> Permutations:
        """Whole rows of labels are shuffled, which is valid only if it is for each constituent."""
        joint = self.study.permutations(whole, default)
        if len(joint) and {
            self.study.permutations(one, 1).scheme for one in self.singles.values()
        } != {joint.scheme}:
            log.warning(
                "The constituents are blocked or ordered differently, so their combinations have no p."
            )
            return Permutations.none(len(whole.y))
        return joint

    @property
    def has_sentence(self) -> bool:
        """Whether all the columns together are more than a pair or triple already is."""
        return self.columns not in self.combinations

    def labels(self, columns: Columns, problem: Problem | None = None) -> Texts:
        """The joint labels of the problem's trials, or of the study's; "" where a part is n/a."""
        trials = problem.trials if problem else self.study.trials
        parts = [trials[column] for column in columns]
        return np.where(np.all([part != "" for part in parts], axis=0), _joined(parts), "")

    def independent_chance(self, columns: Columns) -> float:
        """The single classifiers are unrestricted, so each may name any of its classes."""
        rows = (
            self.whole.y >= 0
            if self._is_sentence(columns)
            else self.labels(columns, self.whole) != ""
        )
        odds = [
            np.where(self.whole.trials[column] != "", len(self.singles[column].classes), 1)
            for column in columns
        ]
        return float(np.mean(1 / np.prod(odds, axis=0)[rows]))

    def restricted(self, said: dict[str, Texts]) -> dict[str, Texts]:
        """Blank each predicted constituent that never occurs beside another predicted one, as a
        direction does not beside the verb *fold*."""
        trials, kept = self.whole.trials, dict(said)
        always = [column for column in said if (trials[column] != "").all()]
        for column in set(said) - set(always):
            for other in always:
                occurs = np.isin(said[other], trials[other][trials[column] != ""])
                kept[column] = np.where(occurs, kept[column], "")
        return kept

    @staticmethod
    def spelt(parts: list[Texts]) -> Texts:
        """Joint labels without their missing parts."""
        return np.array(["+".join(filter(None, row)) for row in zip(*map(_escaped, parts))])

    def _is_sentence(self, columns: Columns) -> bool:
        return columns == self.columns and self.has_sentence

    def _exists(self, columns: Columns) -> bool:
        trials, labels = self.whole.trials, self.labels(columns, self.whole)
        present = labels != ""
        if any(len(np.unique(trials[column][present])) < 2 for column in columns):
            return False
        classes, y = np.unique(labels, return_inverse=True)
        named, (_, who) = classes != "", np.unique(trials.participant, return_inverse=True)
        for fold in self.whole.folds:
            counts = np.zeros((who.max() + 1, len(classes)), int)
            np.add.at(counts, (who[fold.train], y[fold.train]), 1)
            # Across participants, the typical one decides, so that both levels run the same set.
            typical = np.median(counts[np.unique(who[fold.train])], axis=0)
            if typical[named].min() < self.min_train:
                log.info(
                    "%s is left out: a class has under %d training trials.",
                    name_of(columns),
                    self.min_train,
                )
                return False
        return True


def _escaped(part: Texts) -> Texts:
    """A plus sign within a label must not pass for the one between labels."""
    return np.char.replace(part, "+", "%2B")


def _joined(parts: list[Texts]) -> Texts:
    if len(parts) == 1:
        return parts[0]
    return reduce(
        lambda first, second: np.char.add(np.char.add(first, "+"), second), map(_escaped, parts)
    )
