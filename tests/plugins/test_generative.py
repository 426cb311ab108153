from itertools import combinations

import numpy as np
import pandas as pd
import pytest
from sklearn.linear_model import LinearRegression, Ridge
from sklearn.metrics.pairwise import cosine_similarity

import bidsdecode
from bidsdecode_plugins.corpus.command import main as features_command
from bidsdecode_plugins.just2010 import generative
from bidsdecode_plugins.just2010.matching import factor_mixes
from bidsdecode_plugins.just2010.stability import stability
from tests.plugins.just import WordStudy
from tests.support import read_tsv, write_tsv


def tuned_ridge(features, images):
    def error(alpha):
        hat = Ridge(alpha).fit(features, np.eye(len(features))).predict(features)
        return ((images - hat @ images) ** 2).sum() / (len(hat) - np.trace(hat)) ** 2

    return Ridge(min(np.logspace(-2, 3, 11) * features.shape[1], key=error))


def plain_loop(study, features, ridge=False, tested="01", across=False):
    """Whether each pair is matched rightly, one fold at a time."""
    trials, right = study.trials, []
    own = (trials["participant"] == tested).to_numpy()
    frame = pd.DataFrame(
        study.X.astype(float), pd.MultiIndex.from_frame(trials[["participant", "word", "run"]])
    )
    train = frame[~own].groupby(["participant", "word"]).mean() if across else frame[own]
    observed = frame[own].groupby("word").mean()
    features = (features - features.mean()) / features.std(ddof=0)
    for pair in map(list, combinations(observed.index, 2)):
        left = train.drop(index=pair, level="word")
        presentations = left.index.codes[0 if across else 2]
        best = np.argsort(-stability(left.to_numpy(), left.index.codes[1], presentations))[:30]
        means = left[best].groupby("word").mean()
        images = ((means - means.mean()) / means.std(ddof=0)).to_numpy()
        x = features.loc[means.index].to_numpy()
        model = (tuned_ridge(x, images) if ridge else LinearRegression()).fit(x, images)
        cosines = cosine_similarity(
            model.predict(features.loc[pair].to_numpy()),
            (observed.loc[pair, best] - means.mean()) / means.std(ddof=0),
        )
        right.append(cosines.trace() > cosines[::-1].trace())
    return np.array(right)


@pytest.mark.parametrize(
    ("ridge", "missing", "across"),
    [(False, False, False), (False, True, False), (True, False, False), (False, True, True)],
)
def test_the_fast_leave_two_out_matches_a_plain_loop(tmp_path, ridge, missing, across):
    study = WordStudy(
        tmp_path, participants=4 if across else 1, items=12 if ridge else 16, effect=0.5
    )
    if missing:
        study.trials, study.X = (
            study.trials.drop(index=[3, 40]).reset_index(drop=True),
            np.delete(study.X, [3, 40], axis=0),
        )
    features = read_tsv(study.features).set_index("word").loc[sorted(set(study.trials["word"]))]
    if ridge:
        features = features.join(
            pd.DataFrame(np.random.default_rng(0).normal(size=(12, 9)), features.index)
        )
        write_tsv(study.features, features.reset_index())
    results = study.run(
        analysis="generative",
        selector="stability:k=30",
        cv="subject" if across else "auto",
        permutations=1,
    )
    ours = results.table("pairs").query("participant == '01'")["correct"]
    assert ours.tolist() == plain_loop(study, features, ridge, across=across).tolist()
    assert 0.3 < ours.mean() < 1

    from bidsdecode.evaluation.permutations import shuffles

    permuted = features.iloc[shuffles(len(features), 1, 0)[1]].set_axis(features.index)
    null = results.score("pairwise_accuracy", **{"participant_id": "sub-01"} if across else {}).null
    assert null[0] == pytest.approx(plain_loop(study, permuted, ridge, across=across).mean())


def test_ratings_are_matched_oriented_and_scaled_on_the_training_items():
    profiles = np.random.default_rng(0).normal(size=(12, 2))
    ratings = np.column_stack([5 - 3 * profiles[:, 1], np.arange(12) % 2, 10 * profiles[:, 0]])
    mixes = factor_mixes(profiles[2:], ratings, np.arange(12)[None], np.array([0, 1]))[0]
    np.testing.assert_allclose(mixes @ profiles, profiles[:2] - profiles[2:].mean(axis=0))


@pytest.mark.parametrize("cv", ["auto", "subject"])
def test_held_out_items_and_the_tested_participant_leave_the_factor_model_alone(
    tmp_path, monkeypatch, cv
):
    study = WordStudy(tmp_path, participants=4, items=30, presentations=4)
    seen = []
    picks = generative.FactorStability.picks

    def spy(self, batch):
        found = picks(self, batch)
        seen.append((batch.folds[0], found[0][0]))
        return found

    monkeypatch.setattr(generative.FactorStability, "picks", spy)
    settings = {
        "analysis": "generative:regressors=factors,pairs=2",
        "selector": "factor-stability:discovery=2",
        "cv": cv,
    }
    study.run(**settings)
    for rows in (
        study.trials["word"].isin(seen[0][0].held_out),
        study.trials["participant"] == "01",
    ):
        changed = study.X.copy()
        changed[rows] = 100 * np.roll(changed[rows], 100, axis=1)
        study.run(changed, **settings)
    before, other_items, other_participant = (pick for _, pick in seen)
    assert before.features.tolist() == other_items.features.tolist()
    for pick in (other_items, other_participant):
        assert (pick.model.locations, pick.model.participants) == (
            before.model.locations,
            before.model.participants,
        )
        np.testing.assert_array_equal(pick.model.profiles, before.model.profiles)
    assert "01" not in before.model.participants


def test_one_pattern_for_each_item_and_images_of_items_never_shown(tmp_path):
    rng = np.random.default_rng(0)
    features, weights = rng.normal(size=(31, 3)), rng.normal(size=(3, 50))
    write_tsv(
        tmp_path / "f.tsv", pd.DataFrame(features, [f"w{i}" for i in range(31)]).reset_index()
    )
    images = features @ weights
    settings = {
        "analysis": "generative",
        "features": tmp_path / "f.tsv",
        "selector": "none",
        "permutations": 99,
    }
    results = bidsdecode.decode(
        images[:30] + rng.normal(0, 0.3, (30, 50)),
        [f"w{i}" for i in range(30)],
        [1] * 30,
        **settings,
    )
    assert (results.scores[0].value > 0.97, results.scores[0].p) == (True, 0.01)
    predicted = results.map("predicted")
    np.testing.assert_allclose(
        predicted.values[predicted.volumes.index("w30")],
        images[30] - images[:30].mean(axis=0),
        atol=0.5,
    )


def test_features_from_a_corpus(tmp_path):
    lines = [
        "she ate the carrot, a vegetable food",
        "corn is food that we eat from a dish",
        "he gripped the hammer, a tool",
    ]
    lines += [
        "a tool with a handle is the chisel that he lifted",
        "they entered the barn, a building for shelter",
    ]
    (tmp_path / "corpus.txt").write_text("\n".join(lines * 3))
    (tmp_path / "items.tsv").write_text(
        "word\trating\nCarrot\t1\ncorn\t2\nhammer\t3\nchisel\t4\nbarn\t5\n"
    )
    arguments = [str(tmp_path / name) for name in ("corpus.txt", "items.tsv", "out.tsv")]
    assert features_command(arguments) == 0
    table = read_tsv(tmp_path / "out.tsv").set_index("word")
    assert table.filter(like="lsa_").idxmax(axis=1).str[4:].tolist() == ["eating"] * 2 + [
        "manipulation"
    ] * 2 + ["shelter"]
    assert table["verb_eat"].tolist() == [1, 1, 0, 0, 0]
    assert table.loc["chisel", ["rating", "length", "verb_lift"]].tolist() == [4, 6, 1]
    assert features_command(arguments) == 64
