import numpy as np
import pytest
from scipy.optimize import nnls
from scipy.stats import norm
from sklearn.covariance import ledoit_wolf
from sklearn.linear_model import LogisticRegression, RidgeClassifier
from sklearn.neighbors import KNeighborsClassifier
from sklearn.svm import SVC, LinearSVC
from sklearn.utils.class_weight import compute_sample_weight
from sklearn.utils.estimator_checks import check_estimator

from bidsdecode import testing
from bidsdecode.data.trials import occurrences
from bidsdecode.plugin.registry import Registry
from bidsdecode_plugins.decoders.discriminant import likeliest_shrinkage
from tests.support import planted

REGISTRY = Registry()
DECODERS = [*REGISTRY.plugins["decoder"], "svm:loss=hinge"]


def build(spec):
    return REGISTRY.choose("decoder", spec).build()


@pytest.fixture(params=["equal", "unequal"])
def sizes(request):
    return request.param


@pytest.fixture(params=[(2, 12), (3, 30), (4, 150)], ids=["binary", "narrow", "wide"])
def split(request, sizes):
    """Unequal scales and an offset."""
    classes, features = request.param
    X, y, _ = planted(classes=classes, features=features, effect=0.7)
    X = X * np.linspace(0.5, 2, features) + 1
    keep = (y > 0) | (np.arange(len(y)) % 3 > 0)
    X, y, T = X[keep][:-20], y[keep][:-20], X[-20:]
    if sizes == "equal":
        keep = occurrences(y) < np.bincount(y).min()
        X, y = X[keep], y[keep]
    return X, y, T


def assert_same_scores(ours, expected, y, atol):
    """With unequal classes the intercepts are our own, which test_unequal_classes.py checks."""
    difference = ours - expected
    intercepts = difference.mean(axis=0) if np.ptp(np.bincount(y)) else 0
    np.testing.assert_allclose(difference - intercepts, 0, atol=atol)


@pytest.mark.parametrize(
    ("spec", "peer"),
    [
        ("svm:C=0.5", LinearSVC(C=0.5, tol=1e-10, max_iter=10**6)),
        ("logistic:C=0.5", LogisticRegression(C=0.5, tol=1e-12, max_iter=10**4)),
        ("ridge:alpha=3", RidgeClassifier(alpha=3)),
    ],
)
def test_linear_decoders_match_scikit_learn(split, spec, peer):
    X, y, T = split
    ours, peer = build(spec).fit(X, y), peer.fit(X, y, compute_sample_weight("balanced", y))
    assert_same_scores(ours.decision_function(T), peer.decision_function(T), y, atol=5e-3)
    np.testing.assert_allclose(ours.coef_, np.atleast_2d(peer.coef_), atol=1e-3)


@pytest.mark.parametrize("features", [30, 70, 80, 400])
@pytest.mark.parametrize(("scale", "offset"), [(0.02, 0), (1, 0), (50, 0), (1, 30)])
def test_the_svm_reaches_the_optimum_of_a_least_squares_solver(features, scale, offset):
    """The dual of the squared hinge is a non-negative least-squares problem."""
    rng = np.random.default_rng(features)
    X, signs = offset + scale * rng.normal(size=(80, features)), np.tile([-1, 1], 40)
    signed = signs[:, None] * np.column_stack([X, np.ones(80)])
    system = np.vstack([signed.T, np.eye(80) / np.sqrt(2)])
    duals = nnls(system, np.append(np.zeros(features + 1), np.full(80, np.sqrt(2))))[0]
    found = build("svm").fit(X, signs).decision_function(X)
    np.testing.assert_allclose(found, signs * (signed @ signed.T @ duals), atol=2e-3)


def test_hinge_svm_matches_libsvm(split):
    X, y, T = split
    T = np.vstack([T, np.random.default_rng(0).normal(1, 1, (200, X.shape[1]))])
    peer = SVC(kernel="linear", class_weight="balanced").fit(X, y)
    ours = build("svm:loss=hinge").fit(X, y)
    np.testing.assert_allclose(ours.weights_, peer.coef_ * (-1 if y.max() == 1 else 1), atol=5e-3)
    if not np.ptp(np.bincount(y)):
        assert (ours.predict(T) == peer.predict(T)).all()


def centred(scores):
    return scores - scores.mean(axis=1, keepdims=True)


@pytest.mark.parametrize("informative", [True, False])
def test_lda_matches_its_formula(split, informative):
    X, y, T = split
    y = y if informative else np.random.default_rng(0).permutation(y)
    means = np.array([X[y == k].mean(axis=0) for k in np.unique(y)])
    scale = (X - means[y] if informative else X).std(axis=0)
    covariance = ledoit_wolf((X - means[y]) / scale, assume_centered=True)[0]
    weights = np.linalg.solve(covariance, (means / scale).T)
    expected = T / scale @ weights - (means / scale * weights.T).sum(axis=1) / 2
    assert_same_scores(
        centred(build("lda").fit(X, y).class_scores(T)), centred(expected), y, atol=1e-6
    )


@pytest.mark.parametrize(("features", "raised"), [(199, False), (200, True), (400, True)])
def test_lda_of_many_features_matches_its_formula(features, raised):
    """Strong shared noise makes Ledoit-Wolf shrink less than the likelihood would."""
    rng, y = np.random.default_rng(features), np.arange(140) % 2
    X = rng.normal(size=(140, features)) + rng.normal(size=(140, 3)) @ rng.normal(
        size=(3, features)
    )
    X[:, :5] += 6 * y[:, None]
    X, y, T = X[:120], y[:120], X[120:]
    means = np.array([X[y == k].mean(axis=0) for k in (0, 1)])
    scale = (X - means[y]).std(axis=0)
    residuals, whole = (X - means[y]) / scale, (X - X.mean(axis=0)) / scale
    usual = ledoit_wolf(residuals, assume_centered=True)[1]
    likeliest = likeliest_shrinkage(np.linalg.svd(whole)[1] ** 2, 120, features)
    assert likeliest > 1.5 * usual
    shrinkage = likeliest if raised else usual
    covariance = (1 - shrinkage) * residuals.T @ residuals / 120 + shrinkage * np.eye(features)
    weights = np.linalg.solve(covariance, (means[1] - means[0]) / scale)
    expected = (T - means.mean(axis=0)) / scale @ weights
    np.testing.assert_allclose(build("lda").fit(X, y).decision_function(T), expected, atol=1e-5)


def test_the_likeliest_shrinkage_is_the_best_on_fresh_patterns():
    rng = np.random.default_rng(0)
    loadings = rng.normal(0, 0.4, (4, 250))
    X, fresh = (rng.normal(size=(n, 250)) + rng.normal(size=(n, 4)) @ loadings for n in (200, 3000))
    values, vectors = np.linalg.eigh(np.cov(X.T))
    energy, grid = ((fresh @ vectors) ** 2).mean(axis=0), np.linspace(0.02, 0.98, 49)
    shrunk = [(1 - a) * values + a * values.mean() for a in grid]
    best = grid[np.argmin([np.log(d).sum() + 250 * np.log((energy / d).sum()) for d in shrunk])]
    assert likeliest_shrinkage(values, 200, 250) == pytest.approx(best, abs=0.05)


def test_gnb_matches_its_formula(split):
    X, y, T = split
    means = np.array([X[y == k].mean(axis=0) for k in np.unique(y)])
    expected = norm.logpdf(T[:, None], means, (X - means[y]).std(axis=0)).sum(axis=2)
    assert_same_scores(
        centred(build("gnb").fit(X, y).class_scores(T)), centred(expected), y, atol=1e-8
    )


def test_correlation_matches_its_formula(split):
    X, y, T = split
    means = [X[y == k].mean(axis=0) for k in np.unique(y)]
    expected = np.corrcoef(T, means)[: len(T), len(T) :]
    assert_same_scores(build("correlation").fit(X, y).class_scores(T), expected, y, atol=1e-10)


@pytest.mark.parametrize(
    ("spec", "peer"),
    [
        ("svm", LinearSVC(tol=1e-10, max_iter=10**6)),
        ("logistic", LogisticRegression(tol=1e-12, max_iter=10**4)),
        ("ridge", RidgeClassifier()),
    ],
)
def test_the_batch_method_matches_scikit_learn_under_each_labeling(split, spec, peer):
    X, y, T = split
    rows, rng = np.arange(len(X) + len(T)), np.random.default_rng(0)
    labels = np.array([y, rng.permutation(y), rng.permutation(y)])
    scorer = build(spec).batch(np.concatenate([X, T]))
    scores, _ = scorer(rows[: len(X)], rows[len(X) :], labels, y.max() + 1, False)
    for own, labeling in zip(scores, labels):
        peer.fit(X, labeling, compute_sample_weight("balanced", labeling))
        own = own[:, 1] - own[:, 0] if y.max() == 1 else own
        assert_same_scores(own, peer.decision_function(T), y, atol=1e-2)


def test_knn_matches_scikit_learn_on_equal_classes():
    X, y, _ = planted()
    peer = KNeighborsClassifier(7).fit(X[:90], y[:90])
    ours = build("knn:k=7").fit(X[:90], y[:90])
    np.testing.assert_allclose(ours.class_scores(X[90:]), peer.predict_proba(X[90:]))


@pytest.mark.parametrize("spec", [spec for spec in DECODERS if spec != "correlation"])
def test_a_small_class_is_predicted_as_often_as_a_large_one(spec):
    rng = np.random.default_rng(0)
    y = np.repeat([0, 1], [400, 100])
    X = rng.normal(size=(500, 2)) + y[:, None]
    T = rng.normal(size=(2000, 2)) + np.arange(2000)[:, None] % 2
    assert build(spec.replace("knn", "knn:k=30")).fit(X, y).predict(T).mean() == pytest.approx(
        0.5, abs=0.08
    )


@pytest.mark.parametrize("spec", ["lda", "svm:loss=hinge", "ridge", "gnb"])
def test_float32_patterns_far_from_zero_lose_nothing(spec):
    X, y, _ = planted(features=3000, effect=0.1)
    exact = build(spec).fit(X[:90], y[:90]).predict(X[90:])
    far = (X + 1000).astype(np.float32)
    assert (build(spec).fit(far[:90], y[:90]).predict(far[90:]) == exact).all()


@pytest.mark.parametrize("spec", DECODERS)
def test_one_trial_of_each_class_and_a_constant_feature(spec):
    X = np.column_stack([np.eye(3), np.ones(3)]) * 5
    assert build(spec.replace("knn", "knn:k=1")).fit(X, [0, 1, 2]).predict(X).tolist() == [0, 1, 2]


@pytest.mark.parametrize("spec", DECODERS)
def test_contract(spec):
    testing.check_decoder(spec)


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("spec", DECODERS)
def test_scikit_learns_estimator_checks(spec):
    # A correlation over two features is always ±1, and the checks' data have two.
    known = {"check_classifiers_train": "two features"} if spec == "correlation" else {}
    check_estimator(build(spec), expected_failed_checks=known)
