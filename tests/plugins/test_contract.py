import doctest
from dataclasses import replace

import numpy as np
import pytest
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.decomposition import PCA
from sklearn.feature_selection import SelectKBest
from sklearn.linear_model import Ridge
from sklearn.model_selection import KFold, LeaveOneGroupOut, cross_val_predict
from sklearn.neighbors import NearestCentroid
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer, StandardScaler
from sklearn.svm import SVC

import bidsdecode
from bidsdecode import api, testing
from bidsdecode.config.recipe import make_recipe, with_objects_as_specs
from bidsdecode.plugin.objects import spec_of
from bidsdecode.plugin.registry import Registry
from bidsdecode_plugins.analyses.searchlight import Searchlight
from bidsdecode_plugins.decoders.gnb import GNB
from bidsdecode_plugins.decoders.svm import SVM
from bidsdecode_plugins.selectors.fisher import Fisher
from bidsdecode_plugins.splitters.leave_one_out import ByRun
from tests.support import planted

PLAIN = {"permutations": 0, "nprocs": 1, "normalize": "none"}
SEEN = []


@pytest.fixture(autouse=True)
def nothing_seen():
    SEEN.clear()


class Contrary(SVM):
    def fit(self, X, y):
        return super().fit(X, 1 - y)


@pytest.mark.parametrize("analysis", ["decode", "searchlight:radius=100"])
def test_a_subclass_has_its_own_fit_called(analysis):
    data = planted(classes=2, features=4, effect=5)
    results = bidsdecode.decode(*data, decoder=Contrary(), analysis=analysis, **PLAIN)
    assert results.scores[0].value < 0.1


class Minibatch(ClassifierMixin, BaseEstimator):
    def __init__(self, batch=32, regressor=None):
        self.batch, self.regressor = batch, regressor

    def fit(self, X, y):
        self.inner_ = NearestCentroid().fit(X, y)
        return self

    def predict(self, X):
        return self.inner_.predict(X)


def test_a_parameter_may_be_named_batch():
    testing.check_decoder(Minibatch())


class Peeking(GNB):
    fast_paths = ("batch_sets",)

    def batch_sets(self, batch):
        tested = batch.labels[0, np.concatenate([fold.test for fold in batch.folds])]
        scores = np.arange(batch.n_classes[0])[:, None] == tested
        return np.repeat(scores[..., None], batch.sets.shape[0], axis=2).astype(float)


class PeekingAtAllFolds(Peeking):
    fast_paths = ("batch_sets", "shared_folds")


def test_a_searchlight_that_reads_test_labels_finds_none():
    data = planted(classes=3, effect=0)
    results = bidsdecode.decode(*data, decoder=Peeking(), analysis="searchlight", **PLAIN)
    np.testing.assert_allclose(results.map("accuracy").values, 1 / 3, atol=1e-6)


@pytest.mark.parametrize(
    ("cheat", "reason"), [(Peeking, "differs from its fit"), (PeekingAtAllFolds, "test trials")]
)
def test_the_check_catches_a_searchlight_that_cheats(cheat, reason):
    with pytest.raises(AssertionError, match=reason):
        testing.check_decoder(cheat())


class Nosy(Fisher):
    fast_paths = ("select_batch",)

    def select_batch(self, batch):
        SEEN.append(batch)
        return super().select_batch(batch)


class SelectsOnAllTrials(Fisher):
    fast_paths = ("select_batch", "shared_folds")

    def select_batch(self, batch):
        return [[Fisher(self.k).fit(batch.X, y).kept_] * len(batch.folds) for y in batch.labels]


def test_a_fast_selector_gets_no_test_label():
    data, how = planted(effect=0.3), PLAIN | {"permutations": 3}
    ours, theirs = (bidsdecode.decode(*data, selector=s(k=5), **how) for s in (Nosy, Fisher))
    assert ours.frame().equals(theirs.frame())
    assert len(SEEN) == len(set(data[2]))
    for batch in SEEN:
        (fold,) = batch.folds
        assert (batch.labels[:, fold.test] == -1).all()
        for trials in (*batch.trials, batch.others(fold).trials):
            tested = trials.take(fold.test)
            assert {*tested.label, *tested.item, *tested["trial_type"]} == {""}


def test_the_check_catches_a_selector_that_cheats():
    with pytest.raises(AssertionError):
        testing.check_selector(SelectsOnAllTrials(k=20))


class AsksForOthers(SelectKBest):
    def fit(self, X, y, others=None):
        SEEN.append((X, others))
        return super().fit(X, y)


def two_participants():
    X, y, runs = planted(features=30)
    return X, {"trial_type": y, "run": runs, "participant": runs % 2, "word": np.arange(len(y))}


@pytest.mark.parametrize("first", [SelectKBest(k=12), PCA(12), "fisher:k=12"])
def test_a_later_selector_gets_the_others_in_its_own_columns(first):
    chain = [first, SelectKBest(k=8), AsksForOthers(k=3)]
    bidsdecode.decode(*two_participants(), selector=chain, cv="subject", **PLAIN)
    assert len(SEEN) == 2
    for X, others in SEEN:
        (rows,) = others.rows.values()
        np.testing.assert_allclose(others.X[rows], X, atol=1e-10)
        assert set(np.delete(others.trials.label, rows)) == {""}


class Tuned(GNB):
    fast_paths = ("batch",)

    def batch(self, X):
        inner = super().batch(X)

        def score(train, test, labels, n_classes, weigh, trials):
            SEEN.append((labels, trials))
            return inner(train, test, labels, n_classes, weigh)

        return score


@pytest.mark.parametrize("selector", ["none", "fisher:k=5"])
def test_a_scorer_may_ask_for_the_training_trials_of_each_labeling(selector):
    how = PLAIN | {"permutations": 4, "cv": "subject", "selector": selector}
    bidsdecode.decode(*two_participants(), decoder=Tuned(), **how)
    assert sum(len(labels) for labels, _ in SEEN) == 2 * 5
    for labels, tables in SEEN:
        assert np.array_equal([trials.item.astype(int) for trials in tables], labels)
        assert len(set(tables[0].participant)) == 1 < len(set(tables[0].run))


def test_a_pipeline_scores_as_in_scikit_learn():
    X, y, runs = planted(effect=0.3)
    pipeline = make_pipeline(StandardScaler(), SelectKBest(k=9), SVC())
    right = cross_val_predict(pipeline, X, y, groups=runs, cv=LeaveOneGroupOut()) == y
    results = bidsdecode.decode(X, y, runs, decoder=pipeline, selector="none", cv=ByRun(), **PLAIN)
    assert results.score("accuracy").value == pytest.approx(right.mean())


def test_a_step_of_a_pipeline_learns_that_the_target_is_continuous():
    X, _, runs = planted(effect=0)
    data = X, X[:, 7] + 0.1 * X[:, 8], runs
    inside = bidsdecode.decode(*data, decoder=make_pipeline(Fisher(k=1), Ridge()), **PLAIN)
    assert inside.score("r").value > 0.95


@pytest.mark.parametrize(
    ("given", "reason"),
    [
        ({"decoder": Ridge()}, "is a regressor"),
        ({"decoder": SVC}, "is a class"),
        ({"decoder": PCA()}, "is no decoder"),
        ({"cv": KFold()}, "is no bidsdecode.Splitter"),
        ({"decoder": str(spec_of(SVC()))}, "was a Python object"),
    ],
)
def test_unsuitable_objects_are_refused(given, reason):
    with pytest.raises(bidsdecode.UsageError, match=reason):
        bidsdecode.decode(*planted(), **given, **PLAIN)


def test_objects_of_built_in_classes_are_recorded_by_name():
    objects = {"decoder": SVM(C=10), "cv": ByRun(), "analysis": Searchlight(radius=4)}
    names = {"decoder": "svm:C=10", "analysis": "searchlight:radius=4"}
    assert make_recipe(with_objects_as_specs(objects)).record() == make_recipe(names).record()


def test_an_object_is_keyed_by_its_parameters_and_its_code():
    def objects():
        long = np.zeros(5000)
        yield from (SVC(), SVC(C=2), make_pipeline(PCA(2), SVC()), make_pipeline(PCA(3), SVC()))
        yield from (FunctionTransformer(f) for f in (lambda X: X + 1, lambda X: X + 2, np.abs))
        yield from (SVC(class_weight={0: own}) for own in (long, np.eye(1, 5000, 2500)[0]))
        yield from (type("Own", (SVC,), {"fit": f})() for f in (lambda s: 1, lambda s: 2))
        yield from (Contrary(), replace(Searchlight(), radius=2), Minibatch())

    first, again = ([spec_of(one) for one in objects()] for _ in range(2))
    assert first == again
    assert len(set(first)) == len(first)
    assert spec_of(SVC().fit(*planted()[:2])) == first[0]


def test_saved_results_know_their_object(simulated, out):
    how = {"participant_label": ["01", "02"], "permutations": 0, "skip_reports": True}
    bidsdecode.run(simulated, out, decoder=make_pipeline(PCA(5), SVC()), **how)
    assert "PCA(n_components=5" in "".join(path.read_text() for path in out.rglob("*.json"))
    assert bidsdecode.run(simulated, out, "group", skip_reports=True).scores
    with pytest.raises(bidsdecode.BidsdecodeError, match="--overwrite"):
        bidsdecode.run(simulated, out, decoder=make_pipeline(PCA(6), SVC()), **how)


def test_every_file_of_a_factor_model_is_an_input(tmp_path):
    paths = [tmp_path / name for name in ("a_factors.tsv", "a_clusters.tsv", "a_factors.json")]
    for path in paths:
        path.touch()
    assert Registry().choose("selector", f"factor-stability:model={paths[0]}").files == paths


def test_the_examples_of_the_entry_points_run(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    failed, attempted = doctest.testmod(api)
    assert attempted > failed == 0
