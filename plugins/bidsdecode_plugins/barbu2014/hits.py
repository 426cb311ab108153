"""Scores from whether each prediction was right."""

import numpy as np

from bidsdecode import Floats, Ints, Score, Texts, binomial_p, mean_score


def hit_scores(
    hits: Floats, truth: Ints, who: Texts, chance: float, where: dict[str, str]
) -> list[Score]:
    """Accuracy and balanced accuracy, with the paper's binomial p beside the permutation one.

    hits, truth: (labelings, predictions); a truth of -1 does not count. who: each prediction's
    participant. With several, their mean comes first. A NaN ``chance`` is taken from the null.
    """
    people = dict.fromkeys(who.tolist())
    own = [_scores(hits[:, who == one], truth[:, who == one], chance, where) for one in people]
    if len(own) == 1:
        return own[0]
    for scores, one in zip(own, people):
        for score in scores:
            score.participant_id = f"sub-{one}"
    return [
        *(mean_score(list(same)) for same in zip(*own)),
        *(score for scores in own for score in scores),
    ]


def _scores(hits: Floats, truth: Ints, chance: float, where: dict[str, str]) -> list[Score]:
    accuracy, balanced = np.full((2, len(hits)), np.nan)
    for row, (right, y) in enumerate(zip(hits, truth)):
        counts, correct = np.bincount(y[y >= 0]), np.bincount(y[y >= 0], right[y >= 0])
        if counts.any():
            accuracy[row] = correct.sum() / counts.sum()
            balanced[row] = np.mean(correct[counts > 0] / counts[counts > 0])
    trials, scores = int((truth[0] >= 0).sum()), []
    for metric, values in (("balanced_accuracy", balanced), ("accuracy", accuracy)):
        score = Score.tested(metric, values, chance=chance, n_trials=trials, **where)
        score.n_classes = len(np.unique(truth[0][truth[0] >= 0]))
        if np.isnan(chance) and score.null is not None:
            score.chance = float(score.null.mean())
        elif metric == "accuracy" and trials and not np.isnan(chance):
            # With unequal classes, favouring the largest is the score to beat.
            sizes = np.unique(truth[0][truth[0] >= 0], return_counts=True)[1]
            score.chance = float(chance * sizes.max() / sizes.mean())
            score.p_binomial = binomial_p(score.value * trials, trials, score.chance)
        scores.append(score)
    return scores
