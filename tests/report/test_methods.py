"""The methods paragraph, against what a spy saw being fitted and against what was saved."""

import json
import re
import shutil
from collections import Counter
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from sklearn.base import BaseEstimator, ClassifierMixin

import bidsdecode
from bidsdecode.outputs.reader import find_saved
from bidsdecode.report.methods import methods
from bidsdecode.report.wording import Wording
from bidsdecode_plugins.decoders.regression import RidgeRegression
from bidsdecode_plugins.estimators.glm import LSS
from bidsdecode_plugins.just2010.factor_stability import FactorStability
from tests.plugins.just import WordStudy

FITS = []


class Spy(ClassifierMixin, BaseEstimator):
    def __init__(self, loud=False, offset=0):
        self.loud, self.offset = loud, offset

    def fit(self, X, y, trials=None):
        FITS.append((trials, np.abs(X.mean(axis=0)).max()))
        bidsdecode.record_choice("the training size", len(X))
        self.classes_ = np.unique(y)
        return self

    def predict(self, X):
        return np.full(len(X), self.classes_[0])


class Choosy(LSS):
    def operator(self, design):
        bidsdecode.record_choice("the length of a run", len(design.times))
        return super().operator(design)


class Halves:
    """A lab's analysis, which does all its work in workers, with a decoder of its own."""

    def run(self, study):
        def decode(half):
            problem = study.problem("trial_type")
            X, model = study.values(problem), bidsdecode.Model((), Spy(offset=half))
            done = study.cross_validate(problem, X, study.permutations(problem), model=model)
            return done.summary(roi=str(half))

        return bidsdecode.Results([s for own in study.workers.map(decode, [1, 2]) for s in own])


@pytest.fixture(autouse=True)
def no_fits_yet():
    FITS.clear()


def arrays(people=1):
    """Three runs of eight items, twice each. An item has one class and one rating."""
    rng = np.random.default_rng(0)
    item = np.concatenate([rng.permutation(16) // 2 for _ in range(3 * people)])
    rows = np.arange(len(item))
    trials = {"trial_type": np.array(["a", "b"])[item % 2], "word": [f"w{i}" for i in item]}
    trials |= {"rating": rng.normal(size=len(item)), "run": rows // 16 % 3}
    return 5 + rng.normal(size=(len(item), 12)), trials | {"participant": rows // 48}


def told(people=1, **settings):
    results = bidsdecode.decode(*arrays(people), **{"nprocs": 1, "permutations": 0} | settings)
    return Wording().summary(results.steps[0]), results


def paragraph(dataset, out, **settings):
    quick = {"permutations": 0, "participant_label": "01", "skip_reports": True, "nprocs": 1}
    bidsdecode.run(dataset, out, **quick | settings)
    return methods(find_saved(out)[0])[0]


@pytest.mark.parametrize("normalize", ["auto", "none"])
def test_folds_permutations_and_centring_are_those_that_were_fitted(normalize):
    text, _ = told(decoder=Spy(), selector="none", permutations=4, normalize=normalize)
    folds = int(re.search(r"leave-one-run-out, in (\d+) folds", text)[1])
    permutations = int(re.search(r"from (\d+) permutations of trials within runs", text)[1])
    assert len(FITS) == folds * (1 + permutations) == 15
    assert ("was centred" in text) == (FITS[0][1] < 1e-3) == (normalize == "auto")
    assert "Spy (loud = false, offset = 0)" in text
    assert "The training size was 32." in text


def test_automatic_folds_that_hold_items_out_are_told_as_such():
    text, _ = told(decoder=Spy(), item="word")
    (unseen,) = {8 - len(set(trials.item)) for trials, _ in FITS}
    assert f"folds was {len(FITS)}." in text
    assert f"left {unseen} items out" in text
    assert "No fold trained on a run that it tested" in text
    assert "leave-one-run-out" not in text


def test_regression_names_the_regressor_and_not_the_classifier():
    text, _ = told(target="rating", decoder="lda")
    assert f"The regressor was: {RidgeRegression.__name__}" in text
    assert not re.search("lda|discriminant|classif", text)


def test_across_participants_the_permutations_are_those_that_ran():
    text, results = told(3, cv="subject", permutations=None, selector="none")
    assert f"from {len(results.scores[0].null)} permutations" in text
    assert "from 100 permutations" in text
    assert "leave-one-participant-out, in 3 folds" in text
    assert "trained each other's" in text


@pytest.mark.parametrize("distance", ["crossnobis", "correlation"])
def test_rsa_claims_folds_only_for_crossnobis_and_no_unused_permutations(distance):
    text, results = told(analysis=f"rsa:distance={distance}", target="word", permutations=None)
    for claim in ("leave-one-run-out", "centred", "noise = shrunk"):
        assert (claim in text) == (distance == "crossnobis")
    assert all(score.null is None for score in results.scores)
    assert not re.search("permut|decoder|select", text)


def test_generative_leaves_two_items_out(tmp_path):
    table = pd.DataFrame({"word": [f"w{i}" for i in range(8)], "size": [3, 1, 4, 0, 5, 9, 2, 6.5]})
    bidsdecode.write_table(tmp_path / "features.tsv", table)
    text, results = told(
        analysis="generative",
        target="word",
        features=tmp_path / "features.tsv",
        selector="stability:k=5",
        permutations=9,
    )
    assert f"folds was {len(results.table('pairs'))}." in text
    for claim in ("left 2 items out", "fit = least squares", "k = 5", "9 permutations of the feat"):
        assert claim in text
    assert not re.search("decoder|one.run.out|fitted again", text)


def test_a_searchlight_names_the_metric_that_it_used():
    text, results = told(analysis="searchlight:radius=1", target="rating")
    assert results.scores[0].metric == "peak_r"
    assert "metric = r," in text
    assert "regressor" in text


def told_of_two_constituents(analysis, **settings):
    """Three runs, each with every pair of two actors and two verbs, three times."""
    rng = np.random.default_rng(0)
    pair = np.concatenate([rng.permutation(12) % 4 for _ in range(3)])
    trials = {"actor": np.array(["ann", "bob"])[pair // 2], "run": np.arange(36) // 12}
    trials["verb"] = np.array(["carry", "fold"])[pair % 2]
    settings |= {"target": ["actor", "verb"], "decoder": Spy(), "selector": "none", "nprocs": 1}
    results = bidsdecode.decode(
        5 + rng.normal(size=(36, 10)), trials, analysis=analysis, **settings
    )
    return Wording().summary(results.steps[0]), results


def test_compositional_tells_the_folds_and_permutations_of_its_three_models():
    text, results = told_of_two_constituents("compositional:zeroshot=false", permutations=4)
    folds = int(re.search(r"leave-one-run-out, in (\d+) folds", text)[1])
    permutations = int(re.search(r"from (\d+) permutations", text)[1])
    assert len(FITS) == 3 * folds * (1 + permutations) == 45
    assert {len(score.null) for score in results.scores} == {permutations}
    assert max(mean for _, mean in FITS) < 1e-3
    for claim in ("of actor and verb", "zeroshot = false", "was centred", "fitted again", "Spy"):
        assert claim in text


def test_zero_shot_claims_no_centring():
    text, _ = told_of_two_constituents("compositional:combined=false", permutations=0)
    assert min(mean for _, mean in FITS) > 4
    for claim in ("combined = false", "not normalised", "Spy"):
        assert claim in text
    assert not re.search("centred|permut", text)


def test_regions_tells_its_spheres_and_share_and_claims_no_permutations():
    analysis = "regions:radius=1,share=0.2"
    text, results = told_of_two_constituents(analysis, permutations=None)
    folds = int(re.search(r"leave-one-run-out, in (\d+) folds", text)[1])
    maps, spheres = 3, 10
    assert len(FITS) == maps * spheres * folds == 90
    assert results.map("region", target="verb").values.sum() == 0.2 * spheres
    for claim in ("radius = 1,", "share = 0.2", "metric = balanced_accuracy", "No selector", "Spy"):
        assert claim in text
    assert all(score.null is None for score in results.scores)
    assert "permut" not in text


@pytest.fixture(scope="module")
def words(tmp_path_factory):
    return WordStudy(tmp_path_factory.mktemp("words"), 3, effect=2, items=20, presentations=3)


def test_factors_claims_no_folds_decoder_or_permutations(words):
    results = words.run(analysis="factors:discovery=all,first=3,second=4", nprocs=1)
    text = Wording().summary(results.steps[0])
    assert f"second = {len(results.table('factorsummary'))}," in text
    for claim in ("discovery = all", "first = 3", "iterations = 0", "not normalised"):
        assert claim in text
    assert not re.search("fold|Cross-validation|decoder|select|permut", text)


def test_each_factor_names_the_factors_that_were_used_and_left_out(words, monkeypatch):
    asked, picks = Counter(), FactorStability.picks

    def spy(self, batch):
        asked[self.factors, self.without] += len(batch.folds)
        return picks(self, batch)

    monkeypatch.setattr(FactorStability, "picks", spy)
    results = words.run(
        analysis="each-factor:ratings=eating",
        selector="factor-stability:k=3",
        cv="presentations:test=1",
        nprocs=1,
    )
    text = Wording().summary(results.steps[0])
    folds = int(re.search(r"leave-one-run-out, in (\d+) folds", text)[1])
    assert asked == {("eating", ""): folds, ("", "eating"): folds}
    assert {score.roi for score in results.scores} == {"only eating", "without eating"}
    assert re.search(r"factors = [^,]*eating", text)
    assert re.search(r"without = [^,]*eating", text)
    for claim in ("k = 3", "(gnb)", "Test patterns were averages"):
        assert claim in text
    assert "permut" not in text


def test_a_labs_analysis_is_recorded_from_forked_workers():
    text, _ = told(analysis=Halves(), nprocs=2, permutations=3)
    assert text == told(analysis=Halves(), permutations=3)[0]
    for claim in ("offset = 1 to 2", "centred", "leave-one-run-out", "from 3 perm", "size was 32"):
        assert claim in text
    assert not re.search("lda|fisher", text)


@pytest.mark.parametrize("train", ["same", "patterns"])
def test_a_time_course_claims_the_estimator_only_if_it_trains_on_it(simulated, out, train):
    text = paragraph(simulated, out, analysis=f"timecourse:start=2,stop=6,train={train}")
    assert ("adaptive" in text) == ("HRF" in text) == (train == "patterns")
    assert "delay = 2 to 6" in text


@pytest.mark.parametrize("per", ["condition", "block"])
def test_patterns_of_conditions_or_blocks_are_not_called_trials(simulated, out, per):
    text = paragraph(simulated, out, per=per, estimator="lss:standardize=false")
    assert f"Each {per} gave one pattern" in text
    assert "standardize = false" in text
    assert "each trial" not in text.lower()
    sidecar = json.loads(next(out.rglob("*betaseries.json")).read_text())
    assert f"without labels ({sidecar['HRFShift']:g} s)" in text
    assert ("topped up" in text) == sidecar["NoiseLevelled"]


def test_what_an_estimator_chose_survives_the_cache(simulated, out, caplog):
    first = paragraph(simulated, out, estimator=Choosy())
    with caplog.at_level("INFO", "bidsdecode"):
        assert paragraph(simulated, out, estimator=Choosy()) == first
    assert "Reusing cached patterns" in caplog.text
    assert re.search(r"The length of a run was \d+", first)


def test_the_group_tells_its_tests_and_how_participants_differed(simulated, out):
    paragraph(simulated, out, participant_label="01", permutations=9)
    paragraph(simulated, out, participant_label="02", permutations=0)
    mean = bidsdecode.run(simulated, out, "group", skip_reports=True).score(participant_id="mean")
    text = methods(find_saved(out, "group")[0])[0]
    assert re.search(r"9 permutations of [\w ]+, for 1 of 2 participants", text)
    assert np.isnan(mean.p_any)
    assert not re.search("p_any|Prevalence|Maps were tested", text)
    assert mean.p >= 0.25
    assert "flipping the signs" in text

    paragraph(simulated, out, participant_label="02", permutations=9, overwrite=True)
    bidsdecode.run(simulated, out, "group", cv="subject", permutations=5, skip_reports=True)
    text = methods(find_saved(out, "group")[0])[0]
    for claim in ("from 9 perm", "from 5 perm", "participant-out, in 2", "p_any", "Prevalence"):
        assert claim in text
    assert "of 2 participants" not in text


def test_stored_results_claim_only_what_is_certain(out):
    shutil.unpack_archive(Path(__file__).parents[1] / "outputs" / "release_results.zip", out)
    path = find_saved(out)[0].path
    for saved in (find_saved(out)[0], find_saved(out, "group")[0]):
        text = methods(saved)[0]
        assert all(claim in text for claim in ("(lda", "leave one run out", "An earlier version"))
    # A regression saved neither confusion counts nor maps of accuracy, but still named lda.
    content = json.loads(path.read_text())
    content["Index"] = [entry for entry in content["Index"] if "Entities" not in entry]
    path.write_text(json.dumps(content))
    assert "lda" not in methods(find_saved(out)[0])[0]
