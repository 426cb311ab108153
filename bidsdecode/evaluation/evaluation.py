"""What a cross-validation gives."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from bidsdecode.data.arrays import Flags, Floats, Ints
from bidsdecode.data.scores import Score, mean_score
from bidsdecode.evaluation.coverage import with_intervals
from bidsdecode.evaluation.metrics import Sums, chance
from bidsdecode.evaluation.problem import Problem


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
    """A cross-validation under the true labels and under each permutation.

    fits: one for each fold. tally, by_participant: the sums that metrics are made from, over all
    predictions and over each participant's. scheme: the name of what the permutations shuffled.
    """

    problem: Problem
    fits: list[FoldFit]
    tally: Sums
    by_participant: dict[str, Sums]
    #: (labelings, predictions), the class predicted under each labeling.
    guesses: Ints
    scheme: str = "none"

    @cached_property
    def rows(self) -> Ints:
        """The problem's row for each prediction, fold after fold."""
        return np.concatenate([fold.tested for fold in self.problem.folds])

    @cached_property
    def scores(self) -> Floats:
        """(predictions, classes), higher is likelier."""
        return np.concatenate([fit.scores for fit in self.fits])

    @property
    def predicted(self) -> Ints:
        """(predictions,), the class that was predicted under the true labels."""
        return self.guesses[0]

    @property
    def truth(self) -> Ints:
        """(predictions,), the true class; -1 for an unlabelled trial."""
        return self.problem.y[self.rows]

    def summary(self, **where: Any) -> list[Score]:
        """A score for each metric, balanced accuracy first. ``where`` gives fields of ``Score``,
        such as ``target``, ``model``, ``roi`` and ``times``.

        Where folds test different participants, these are the means of the participants' own
        scores, which follow.
        """
        if len(self.by_participant) < 2:
            return with_intervals(self._scores(self.tally, self.truth >= 0, where), self)
        tested, own = self.problem.trials.participant[self.rows], []
        for who, tally in self.by_participant.items():
            counted = (tested == who) & (self.truth >= 0)
            own += self._scores(tally, counted, where | {"participant_id": f"sub-{who}"})
        return [
            mean_score(own[i :: len(self.tally.metrics)]) for i in range(len(self.tally.metrics))
        ] + own

    def _scores(self, tally: Sums, counted: Flags, where: dict[str, Any]) -> list[Score]:
        """counted: (predictions,), those that ``tally`` sums."""
        truth, n_classes = self.truth[counted], len(self.problem.classes)
        used = [len(fit.features) for fit in self.fits if fit.features is not None]
        return [
            Score.tested(
                name,
                tally.metric(name),
                chance=chance(name, truth, n_classes, self.scores[counted]),
                n_trials=len(truth),
                n_classes=n_classes or None,
                n_features=float(np.mean(used)) if used else np.nan,
                shared_null=self.scheme == "items",
                **where,
            )
            for name in tally.metrics
        ]
