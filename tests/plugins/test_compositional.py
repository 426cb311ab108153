import numpy as np
import pandas as pd
import pytest
from scipy.stats import binomtest
from sklearn.metrics import matthews_corrcoef

import bidsdecode
from bidsdecode import testing
from bidsdecode.simulate import Scanner, Sentences, simulate
from bidsdecode_plugins.barbu2014.overlap import overlap_row
from tests.support import one, read_tsv, value

CONSTITUENTS = ["actor", "verb", "object", "direction", "location"]
BRAIN = Scanner(shape=(9, 9, 8), voxels=300).brain


def sentences(code, effect, seed=0):
    """Patterns of the paper's design, without the detour through BOLD."""
    rng, experiment = np.random.default_rng(seed), Sentences(code, effect)
    trials = pd.concat(
        [experiment.events(run, rng).assign(run=run) for run in range(8)], ignore_index=True
    )
    return experiment.responses(trials, BRAIN, rng, rng) + rng.normal(size=(576, 300)), trials


def compose(data, options="zeroshot=false", target=("verb", "object"), **settings):
    return bidsdecode.decode(
        *data, target=list(target), analysis=f"compositional:{options}", geometry=BRAIN, **settings
    )


@pytest.fixture(scope="module")
def paper():
    return compose(
        sentences("additive", 0.6),
        "min_train=8,zeroshot=false",
        CONSTITUENTS,
        decoder="gnb",
        permutations=9,
    )


def test_the_papers_design_gives_its_30_analyses(paper):
    joint = {
        "actor+verb": (12, 576), "actor+object": (12, 576), "actor+direction": (8, 384),
        "actor+location": (8, 192), "verb+object": (9, 576), "verb+direction": (4, 384),
        "object+direction": (6, 384), "object+location": (6, 192), "actor+verb+object": (36, 576),
        "actor+verb+direction": (16, 384), "actor+object+direction": (24, 384),
        "verb+object+direction": (12, 384),
    }  # fmt: skip
    singles = dict(zip(CONSTITUENTS, [(4, 576), (3, 576), (3, 576), (2, 384), (2, 192)]))
    expected = {(target, "single"): size for target, size in singles.items()}
    expected |= {
        (target, model): size
        for target, size in joint.items()
        for model in ("joint", "independent")
    }
    expected["+".join(CONSTITUENTS), "independent"] = (72, 576)
    found = {(s.target, s.model): (s.n_classes, s.n_trials) for s in paper.scores}
    assert (len(found), found) == (30, expected)


def test_each_chance_is_what_permutations_give(paper):
    assert paper.score(target="verb+direction", model="independent").chance == pytest.approx(1 / 6)
    assert paper.score(target="+".join(CONSTITUENTS)).chance == pytest.approx(1 / 72)
    for score in paper.scores:
        assert score.null.mean() == pytest.approx(score.chance, abs=0.035), score.target


def test_combined_predictions_follow_from_the_single_ones(paper):
    verb, thing = (paper.table("predictions", target=name) for name in ("verb", "object"))
    both = (verb["true"] == verb["predicted"]) & (thing["true"] == thing["predicted"])
    score = paper.score(target="verb+object", model="independent")
    assert score.value == pytest.approx(both.mean())
    assert score.p_binomial == pytest.approx(binomtest(both.sum(), 576, 1 / 9, "greater").pvalue)

    sentence = paper.table("predictions", target="+".join(CONSTITUENTS))
    assert (sentence["true"] == sentence["predicted"]).mean() == pytest.approx(
        paper.score(target="+".join(CONSTITUENTS)).value
    )
    assert (
        sentence["predicted"].str.contains("fold") != sentence["predicted"].str.endswith("ward")
    ).all()


def test_agreement_matches_scikit_learn(paper):
    joint, independent = (
        paper.table("predictions", target="verb+direction", model=m)
        for m in ("joint", "independent")
    )
    a, b, truth = joint["predicted"], independent["predicted"], joint["true"]
    table = paper.table("agreement").query("target == 'verb+direction'").set_index("variant")
    for variant, pair in {
        "bit": (a == truth, b == truth),
        "all": (a, b),
        "good": (a[a == truth], b[a == truth]),
    }.items():
        expected = (pair[0] == pair[1]).mean(), matthews_corrcoef(*pair)
        assert tuple(table.loc[variant, ["accuracy", "mcc"]]) == pytest.approx(expected)


def test_overlap_by_hand_and_by_chance():
    first, second, joint = (
        np.isin(np.arange(10), rows) for rows in ([0, 1, 2], [2, 3], [3, 4, 5, 6])
    )
    row = overlap_row([first, second], joint)
    assert (row["overlap"], row["coverage"]) == (0.25, 0.25)
    row = overlap_row(
        *(lambda r: (list(r[:2]), r[2]))(np.random.default_rng(0).random((3, 10**6)) < 0.1)
    )
    assert row["overlap"] == pytest.approx(row["overlap_chance"], rel=0.03)


def scores_of(code, effect):
    results = compose(sentences(code, effect), "voxels=12", decoder="gnb", permutations=19)
    return results, [
        results.score(target="verb+object", model=m) for m in ("joint", "independent", "zeroshot")
    ]


def test_an_additive_code_is_compositional():
    results, (joint, independent, zeroshot) = scores_of("additive", 0.7)
    assert 0.5 < joint.value < 0.9
    assert independent.value >= joint.value
    assert zeroshot.value > 3 * zeroshot.null.max()
    assert 1 / 9 < zeroshot.chance < 1 / 6
    assert results.table("overlap")["overlap"][0] < 0.05


def test_a_conjunctive_code_is_not():
    _, (joint, independent, zeroshot) = scores_of("conjunctive", 1.0)
    assert 0.5 < joint.value < 0.9
    assert independent.value == pytest.approx(1 / 9, abs=0.05)
    assert zeroshot.value <= zeroshot.chance


def test_zero_shot_never_sees_the_combination_that_it_is_tested_on(monkeypatch):
    from bidsdecode.evaluation import study

    seen, engine = [], study.cross_validate

    def spy(X, geometry, problem, *rest):
        pairs = np.char.add(problem.trials["verb"], problem.trials["object"])
        seen.extend(
            (problem.normalize, set(pairs[f.test]) & set(pairs[f.train]), len(f.train))
            for f in problem.folds
        )
        return engine(X, geometry, problem, *rest)

    monkeypatch.setattr(study, "cross_validate", spy)
    compose(sentences("additive", 1), "combined=false", decoder="gnb", permutations=0, nprocs=1)
    assert seen == [("none", set(), 7 * 48)] * (2 * 2 * 3 * 8)


def test_contract():
    testing.check_analysis(
        "compositional", target=["trial_type", "half"], permutations=2, decoder="gnb"
    )


def test_fingers(data, out):
    settings = {"target": ["finger", "presses"], "analysis": "compositional:zeroshot=false"}
    bidsdecode.run(data / "fingers", out, permutations=0, **settings)
    group = bidsdecode.run(data / "fingers", out, "group")
    assert group.score(model="independent", participant_id="mean").value >= 0.71
    assert group.score(model="joint", participant_id="mean").value >= 0.62


@pytest.mark.reports
def test_the_preset_runs_the_lot(cli, tmp_path, out):
    root = simulate(
        tmp_path / "bids",
        Sentences(effect=1.6, informative=0.1),
        Scanner(shape=(6, 6, 6), voxels=100),
        runs=3,
    )
    how = (
        "--preset",
        "barbu2014",
        "--target",
        "verb",
        "object",
        "direction",
        "--permutations",
        "0",
    )
    cli(root, out, "participant", *how, "--skip-step", "searchlight").ok()
    assert not list(out.rglob("*step-searchlight*"))
    cli(root, out, "participant", *how).ok()
    cli(root, out, "group", *how).ok()
    scores = read_tsv(one(out / "group", "*desc-barbu2014_scores.tsv")).query(
        "participant_id == 'mean'"
    )
    assert set(scores["step"]) == {"within", "zeroshot", "searchlight", "across"}
    for scope in ("within", "across"):
        assert value(scores, scope=scope, target="verb+object", model="independent") > 0.3
    overlaps = pd.concat(map(read_tsv, (out / "group").glob("*_overlap.tsv"))).query(
        "participant_id == 'mean'"
    )
    assert set(overlaps["method"]) == {"weights", "searchlight"}
    assert overlaps.query("target == 'verb+object'")["overlap"].min() < 0.1
    folds = read_tsv(one(out / "group", "*step-across_target-verb_*predictions.tsv"))["fold"]
    assert folds.nunique() == 9


def test_subject_run_trains_on_neither():
    from bidsdecode_plugins.splitters.subject_run import BySubjectAndRun

    labels = {"trial_type": np.array(["a", "b"])}
    trials = bidsdecode.Trials.concatenate(
        [bidsdecode.Trials.of_run(labels, s, "", r) for s in "123" for r in "xyzw"]
    )
    folds = list(BySubjectAndRun().split(trials))
    assert [(len(fold.train), len(fold.test)) for fold in folds] == [(12, 2)] * 12
    for fold in folds:
        assert trials.participant[fold.test[0]] not in trials.participant[fold.train]
        assert trials.run[fold.test[0]] not in trials.run[fold.train]


def test_a_blocked_constituent_is_tested_by_its_own_scheme():
    """A is one class for each run, so shuffling trials within runs would leave it as it is."""
    rng = np.random.default_rng(0)
    run = np.repeat(np.arange(8), 12)
    trials = {
        "verb": run % 2,
        "object": rng.permuted(np.tile([0, 1], (8, 6)), axis=1).ravel(),
        "run": run,
    }
    results = compose((rng.normal(size=(96, 300)) + run[:, None] % 2, trials))
    assert results.score(target="verb").p == pytest.approx(2 / 70)
    assert np.isnan(results.score(model="joint").p)


def test_unequal_classes_raise_the_chance_of_accuracy():
    X, trials = sentences("additive", 0)
    results = compose((X, trials.assign(verb=trials["verb"] == "fold")), permutations=0)
    assert results.score(target="verb").chance == pytest.approx(2 / 3)
    assert results.score(target="verb").p_binomial > 0.05
