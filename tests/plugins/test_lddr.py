import numpy as np
import pytest
from sklearn.linear_model import MultiTaskLasso

from bidsdecode import testing
from bidsdecode_plugins.selectors.lddr import LDDR, class_scores
from tests.support import planted


def test_class_scores_by_hand():
    high, low = 2 - 0.5, np.sqrt(4 / 3) - np.sqrt(3 / 4)
    expected = [[high, -np.sqrt(3 / 4)], *[[-0.5, low]] * 3]
    np.testing.assert_allclose(class_scores(np.array([0, 1, 1, 1])), expected)


@pytest.mark.parametrize(
    ("classes", "features", "mu"), [(2, 300, 0.2), (3, 40, 0.5), (6, 700, 0.1)]
)
def test_it_is_the_multi_task_lasso(classes, features, mu):
    X, y, _ = planted(classes=classes, features=features, effect=0.2)
    X, y = X[4:] + 0.5 * np.roll(X[4:], 1, axis=1) + 50, y[4:]
    H = class_scores(y)
    emptying = np.linalg.norm((X - X.mean(axis=0)).T @ H, axis=1).max()
    peer = MultiTaskLasso(alpha=mu * emptying / len(y), tol=1e-10, max_iter=10**5).fit(X, H)
    ours = LDDR(mu).fit(X, y)
    np.testing.assert_allclose(ours.scores_, np.linalg.norm(peer.coef_, axis=0), atol=2e-4)
    assert (ours.get_support() == peer.coef_.any(axis=0)).all()


def test_contract():
    testing.check_selector("lddr")
