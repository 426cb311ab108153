"""What Just et al. (2010) report of an identification, beyond its mean."""

from typing import Any

import numpy as np
import pandas as pd

from bidsdecode import DataError, Evaluation, Geometry, Score, Table, mean_score, rank_accuracy


def item_table(evaluation: Evaluation, where: dict[str, str]) -> Table:
    known = evaluation.truth >= 0
    frame = pd.DataFrame(
        {
            "item": np.array(evaluation.problem.classes)[evaluation.truth[known]],
            "participant": evaluation.problem.trials.participant[evaluation.rows[known]],
            "rank_accuracy": rank_accuracy(evaluation.scores[known], evaluation.truth[known]),
        }
    )
    frame = frame.groupby(["item", "participant"]).mean().reset_index()
    return Table("items", frame, "Each item's rank accuracy, averaged over folds.", dict(where))


def category_scores(
    evaluation: Evaluation, column: str | None, where: dict[str, Any]
) -> list[Score]:
    """Rank accuracy among the items of the true item's category, and among as many random ones.

    The second is its expectation over all such draws: the share of all rivals that are beaten.
    """
    problem, trials = evaluation.problem, evaluation.problem.trials
    column = column or trials.find("category")
    if column is None:
        return []
    category = np.full(len(problem.classes), "", dtype=object)
    category[problem.y[problem.y >= 0]] = trials[column][problem.y >= 0]
    if (category[problem.y] != trials[column])[problem.y >= 0].any():
        raise DataError(
            f'A class of "{problem.target}" has several values of "{column}". Check --category.'
        )
    truth, scores = evaluation.truth, evaluation.scores
    rivals = (
        (category[truth, None] == category)
        & (truth[:, None] != np.arange(len(category)))
        & (category != "")
    )
    counted = rivals.any(axis=1) & (truth >= 0)
    own = np.take_along_axis(scores, truth[:, None], axis=1)
    beaten = (((scores < own) + (scores == own) / 2) * rivals).sum(axis=1) / np.maximum(
        rivals.sum(axis=1), 1
    )
    who, found = trials.participant[evaluation.rows], []
    for metric, values in (
        ("within_category", beaten),
        ("among_random", rank_accuracy(scores, truth)),
    ):
        each = [
            Score(
                f"rank_accuracy_{metric}",
                values[rows].mean(),
                chance=0.5,
                n_trials=int(rows.sum()),
                **where,
            )
            for one in dict.fromkeys(who[counted].tolist())
            for rows in [counted & (who == one)]
        ]
        for score, one in zip(each if len(each) > 1 else (), dict.fromkeys(who[counted].tolist())):
            score.participant_id = f"sub-{one}"
        found += [mean_score(each), *each] if len(each) > 1 else each
    return found


def shares_by_lobe(
    evaluation: Evaluation, geometry: Geometry, where: dict[str, str]
) -> list[Table]:
    """Where the selected features lie, over all folds."""
    chosen = [fit.features for fit in evaluation.fits if fit.features is not None]
    if (
        geometry.lobes is None
        or not geometry.is_placed
        or not chosen
        or min(map(len, chosen)) == len(geometry)
    ):
        return []
    features = np.concatenate(chosen)
    frame = pd.DataFrame(
        {"lobe": np.where(geometry.lobes == "", "other", geometry.lobes)[features]}
    )
    frame["hemisphere"] = np.where(geometry.coordinates[features, 0] < 0, "left", "right")
    shares = frame.value_counts(normalize=True, sort=False).reset_index(name="share")
    return [
        Table(
            "selection", shares, "The selected features' share by lobe and hemisphere.", dict(where)
        )
    ]
