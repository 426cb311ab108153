import numpy as np
import pytest
from sklearn.metrics import balanced_accuracy_score, roc_auc_score

import bidsdecode
from bidsdecode.evaluation.metrics import Tally, has_every_class, rank_accuracy
from tests.support import planted


def test_rank_accuracy_by_hand():
    scores = np.array([[3, 2, 1], [3, 2, 1], [3, 2, 1], [1, 1, 0], [5, 5, 5]], dtype=float)
    assert rank_accuracy(scores, np.array([0, 1, 2, 0, 1])).tolist() == [1, 0.5, 0, 0.75, 0.5]


@pytest.mark.parametrize("classes", [2, 4])
def test_metrics_match_scikit_learn(classes):
    rng = np.random.default_rng(0)
    truth = rng.choice(classes, 200, p=np.arange(1, classes + 1) / sum(range(classes + 1)))
    scores = rng.normal(size=(200, classes)).round(1) + np.eye(classes)[truth]
    tally = Tally.of(scores, truth)
    assert tally.metric("balanced_accuracy") == pytest.approx(
        balanced_accuracy_score(truth, scores.argmax(1))
    )
    leads = [scores[:, k] - np.delete(scores, k, axis=1).max(axis=1) for k in range(classes)]
    assert tally.metric("auc") == pytest.approx(
        np.mean([roc_auc_score(truth == k, leads[k]) for k in range(classes)])
    )


def test_with_unequal_classes_balanced_accuracy_leads_and_each_chance_is_right():
    X, y, runs = planted(classes=4)
    scores = bidsdecode.decode(X, y > 0, runs, permutations=0).scores
    assert [(s.metric, s.chance) for s in scores] == [
        ("balanced_accuracy", 0.5),
        ("accuracy", 0.75),
        ("rank_accuracy", 0.5),
        ("auc", 0.5),
    ]


def test_a_class_counts_as_present_however_late_it_comes():
    labels = np.zeros((3, 200), int)
    labels[0, 1], labels[1, 199] = 1, 1
    assert has_every_class(labels, 2).tolist() == [True, True, False]
