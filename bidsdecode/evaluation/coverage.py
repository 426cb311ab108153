"""A participant's 95% interval: where the mean accuracy of many repeats of the experiment lies.

Wilson's interval takes trials to be independent. Cross-validated ones are not, so it is given the
number of independent trials that they are worth.
"""

from typing import TYPE_CHECKING

import numpy as np
from scipy.special import stdtrit

from bidsdecode.data.arrays import Flags, Floats, Ints
from bidsdecode.data.p_values import wilson
from bidsdecode.data.scores import Score
from bidsdecode.data.trials import Trials, codes

if TYPE_CHECKING:
    from bidsdecode.evaluation.evaluation import Evaluation

#: Trials in random order seldom seem more dependent than this.
_CLEARLY = 1.5


def with_intervals(scores: list[Score], evaluation: "Evaluation") -> list[Score]:
    """Give the accuracies among one participant's scores their ``ci_low`` and ``ci_high``."""
    labelled = evaluation.truth >= 0
    if not evaluation.problem.classes or not labelled.any():
        return scores
    rows, truth = evaluation.rows[labelled], evaluation.truth[labelled]
    right = evaluation.predicted[labelled] == truth
    stretch, groupings = _groupings(evaluation.problem.trials, evaluation.problem.y, rows)
    weights = {"accuracy": np.ones(len(rows)), "balanced_accuracy": 1 / np.bincount(truth)[truth]}
    freedom = max(stretch.max() + 1 - len(set(truth.tolist())), 1)
    for score in scores:
        if score.metric in weights and not np.isnan(score.value):
            weight = weights[score.metric] / weights[score.metric].sum()
            worth = 1 / _variance(weight, rows)
            worth /= _clustering(right, truth, weight, rows, stretch, groupings) * _overlap(score)
            score.ci_low, score.ci_high = wilson(score.value, worth, stdtrit(freedom, 0.975))
    return scores


def _overlap(score: Score) -> float:
    """How much variance is added because each trial also trains the others' decoders.

    At chance it doubles, since each pair of trials meets twice. In simulations the addition falls
    about linearly as the score nears 1.
    """
    lead = (score.value - score.chance) / max(1 - score.chance, 1e-9)
    return 2 - 0.8 * float(np.clip(np.nan_to_num(lead), 0, 1))


def _groupings(trials: Trials, y: Ints, rows: Ints) -> tuple[Ints, list[Ints]]:
    """For each of ``rows``: its stretch of like trials; and its run and, if it has one, its item."""
    runs = trials.runs()
    order = np.lexsort((trials.position, runs))
    stretch = np.empty(len(y), int)
    stretch[order] = np.cumsum(np.r_[0, (np.diff(y[order]) != 0) | (np.diff(runs[order]) != 0)])
    groupings, items = [codes(runs[rows])], codes(trials.item[rows])
    if items.max() >= len(set(y[rows].tolist())):
        groupings.append(items)
    return codes(stretch[rows]), groupings


def _clustering(
    right: Flags, truth: Ints, weight: Floats, rows: Ints, stretch: Ints, groupings: list[Ints]
) -> float:
    """How much variance is added because trials of one block, run or item err together."""
    recall = np.bincount(truth, right) / np.maximum(np.bincount(truth), 1)
    residuals, classes = (right - recall[truth]) * weight, len(set(truth.tolist()))
    trials, stretches, runs = len(set(rows.tolist())), stretch.max() + 1, groupings[0].max() + 1
    alone = _variance(residuals, rows) * _unbiased(trials, classes)
    if alone == 0:
        # Without an error there is no telling: halfway between independent and identical.
        return (1 + trials / stretches) / 2
    blocks = _variance(residuals, stretch) * _unbiased(stretches, classes)
    if blocks > _CLEARLY * alone and stretches >= 2 * runs:
        # Where blocks are the units, centring a run ties its few blocks together.
        blocks *= _unbiased(stretches, runs)
    others = [_variance(residuals, own) * _unbiased(own.max() + 1, 1) for own in groupings]
    return max(alone, blocks, *others) / alone


def _variance(terms: Floats, groups: Ints) -> float:
    """Of the sum of terms that are independent between groups."""
    return float((np.bincount(groups, terms) ** 2).sum())


def _unbiased(count: int, fitted: int) -> float:
    return count / max(count - fitted, 1)
