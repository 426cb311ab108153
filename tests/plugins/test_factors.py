import nibabel as nib
import numpy as np
import pytest
from statsmodels.multivariate.factor import Factor
from statsmodels.multivariate.factor_rotation import rotate_factors

import bidsdecode
from bidsdecode import Volume
from bidsdecode.inputs.regions.anatomy import freesurfer_names, is_grey
from bidsdecode.simulate import Words, simulate
from bidsdecode_plugins.just2010.lobes import five_lobes
from bidsdecode_plugins.just2010.locations import Grid, Location
from bidsdecode_plugins.just2010.principal_axis import factor
from tests.plugins.just import SCANNER, WordStudy
from tests.support import QUICK, edit_table, one, read_tsv, value


def factored_data(variables):
    rng = np.random.default_rng(0)
    loadings = np.eye(4)[np.arange(variables) % 4] * rng.uniform(
        0.5, 2, (variables, 1)
    ) + rng.normal(0, 0.3, (variables, 4))
    return rng.normal(size=(60, 4)) @ loadings.T + rng.normal(size=(60, variables))


@pytest.mark.parametrize(("variables", "iterations"), [(30, 0), (100, 0), (30, 20)])
@pytest.mark.parametrize("kaiser", [True, False])
def test_loadings_match_statsmodels(variables, iterations, kaiser):
    X = factored_data(variables)
    peer = (
        Factor(corr=np.corrcoef(X.T), n_factor=4, smc=False)
        .fit(maxiter=iterations + 1, tol=1e-300)
        .loadings
    )
    lengths = np.linalg.norm(peer, axis=1, keepdims=True) if kaiser else 1
    peer = rotate_factors(np.asarray(peer).real / lengths, "varimax")[0] * lengths
    peer = peer[:, np.argsort(-(peer**2).sum(axis=0))]
    ours = factor(X, 4, iterations, kaiser)
    np.testing.assert_allclose(ours.loadings, peer * np.sign(peer.sum(axis=0)), atol=2e-4)
    Z = (X - X.mean(axis=0)) / X.std(axis=0)
    np.testing.assert_allclose(ours.scores, np.linalg.lstsq(ours.loadings, Z.T)[0].T, atol=1e-9)


def test_signs_and_order_do_not_depend_on_the_order_of_variables():
    X = factored_data(30)
    np.testing.assert_allclose(factor(X, 4).scores, factor(X[:, ::-1], 4).scores, atol=1e-5)


def test_heywood_cases_and_singular_matrices():
    a, b = np.random.default_rng(0).normal(size=(2, 40))
    solution = factor(np.column_stack([a, a, a + b, b, np.ones(40)]), 5, iterations=50)
    assert solution.loadings.shape == (5, 2)
    np.testing.assert_allclose((solution.loadings**2).sum(axis=1), [1, 1, 1, 1, 0], atol=1e-6)


def test_clusters_and_cuboids_by_hand():
    grid = Grid(Volume.whole((9, 9, 9), np.diag([2.0, 2, 4, 1])))
    features = np.ravel_multi_index(
        np.array([[0, 0, 0], [1, 1, 1], [1, 1, 1], [5, 5, 5], [1, 0, 0]]).T, (9, 9, 9), order="F"
    )
    found = grid.clusters(features, np.array([0, 0, 0, 0, 1]))
    assert found == [
        Location(0, (1, 1, 2), 2, 6**0.5),
        Location(0, (10, 10, 20), 1, 0),
        Location(1, (2, 0, 0), 1, 0),
    ]
    assert len(grid.cuboid(Location(0, (8, 8, 16), 5, 4))) == 7 * 7 * 5
    assert len(grid.cuboid(Location(0, (-90, 8, 16), 5, 4))) == 0


@pytest.mark.parametrize(
    ("lobe", "names"),
    [
        (
            "frontal",
            "Precentral_L,Supp_Motor_Area_R,Rolandic_Oper_L,Frontal Orbital Cortex,ctx-lh-parsopercularis",
        ),
        (
            "parietal",
            "Precuneus_L,Angular_R,Precuneous Cortex,Parietal Operculum Cortex,ctx-rh-supramarginal",
        ),
        (
            "temporal",
            "Heschl_L,Temporal_Pole_Sup_R,Planum Polare,Temporal Gyrus temporooccipital,ctx-lh-bankssts",
        ),
        (
            "occipital",
            "Cuneus_L,Lingual_R,Intracalcarine Cortex,Cuneal Cortex,ctx-lh-pericalcarine",
        ),
        (
            "fusiform",
            "Fusiform_L,ParaHippocampal_R,Temporal Occipital Fusiform Cortex,ctx-rh-parahippocampal",
        ),
        (
            "",
            "Insula_L,Cingulum_Post_R,Cerebelum_6_L,Hippocampus_L,ctx-lh-rostralanteriorcingulate",
        ),
    ],
)
def test_lobes_from_the_names_of_three_atlases(lobe, names):
    assert {five_lobes().of(name) for name in names.split(",")} == {lobe}
    assert all(map(is_grey, names.split(",")))


def test_freesurfers_labels():
    names = freesurfer_names()
    known = {
        1007: "ctx-lh-fusiform",
        2024: "ctx-rh-precentral",
        1035: "ctx-lh-insula",
        53: "Right-Hippocampus",
    }
    assert known.items() <= names.items()
    assert not any(
        map(is_grey, ["Left-Cerebral-White-Matter", "Left-Inf-Lat-Vent", "CC_Anterior", "CSF"])
    )


@pytest.fixture(scope="module")
def preset(tmp_path_factory):
    root = tmp_path_factory.mktemp("words")
    simulate(
        root / "bids",
        Words(size=12, presentations=2),
        SCANNER,
        participants=4,
        runs=3,
        raw_images=False,
    )
    edit_table(one(root / "bids", "sub-02*run-2_events.tsv"), lambda frame: frame.drop(index=7))
    truth = root / "bids" / "derivatives" / "truth"
    (root / "fewer.toml").write_text(
        "".join(
            f'[[step]]\nname = "{name}"\nanalysis = "generative:regressors=factors,pairs=60"\n'
            for name in ("generative", "generativeacross")
        )
    )
    settings = {
        "preset": "just2010",
        "config": root / "fewer.toml",
        "target": "word",
        "permutations": 3,
    }
    settings |= {"atlas": truth / "atlas.nii.gz", "features": truth / "features.tsv"}
    bidsdecode.run(root / "bids", root / "out", **settings)
    bidsdecode.run(root / "bids", root / "out", "group")
    return root / "bids", root / "out", truth


def test_the_planted_factors_and_locations_come_back(preset):
    _, out, truth = preset
    found = read_tsv(one(out, "*_factors.tsv")).set_index("item")
    planted = read_tsv(truth / "factors.tsv").set_index("word")
    assert (found.corrwith(planted)[planted.columns] > 0.9).all()
    clusters = read_tsv(one(out, "*_clusters.tsv"))
    for _, place in read_tsv(truth / "clusters.tsv").iterrows():
        own = clusters.loc[clusters["factor"] == place["factor"], ["x", "y", "z"]].to_numpy()
        assert np.linalg.norm(own - place[["x", "y", "z"]].to_numpy(float), axis=1).min() <= 3
    summary = read_tsv(one(out, "*_factorsummary.tsv")).set_index("factor").loc[planted.columns]
    assert (summary[["r_single_level", "r_all_participants"]] > 0.9).all(axis=None)
    assert (
        len(
            set(summary["top_items"]["eating"].split(", "))
            & set(planted["eating"].nlargest(10).index)
        )
        >= 8
    )


def test_every_analysis_of_the_preset_finds_the_code(preset):
    _, out, _ = preset
    scores = read_tsv(one(out / "group", "*_scores.tsv")).query("participant_id == 'mean'")
    for step, scope in {
        "stability": "within",
        "lobes": "within",
        "identification": "within",
        "identificationacross": "across",
    }.items():
        assert value(scores, "rank_accuracy", step=step, scope=scope) > 0.78
        assert (
            0.6
            < value(scores, "rank_accuracy_within_category", step=step)
            < value(scores, "rank_accuracy_among_random", step=step)
        )
    for step in ("features", "generative", "generativeacross"):
        assert value(scores, "pairwise_accuracy", step=step) > 0.8
    assert (
        0.6
        < value(scores, "rank_accuracy", roi="only eating")
        < value(scores, "rank_accuracy", roi="without eating")
    )
    assert "only frequency" not in set(scores["roi"])
    assert read_tsv(one(out / "group", "*_comparison.tsv"))["n_participants"].tolist() == [4]
    shares = (
        read_tsv(one(out / "sub-01", "*step-lobes*_selection.tsv")).groupby("lobe")["share"].sum()
    )
    np.testing.assert_allclose(shares, 0.2)


def test_converging_evidence(preset):
    _, out, _ = preset
    increments = read_tsv(one(out, "*_increments.tsv")).query(
        "factor == 'length' and second == 'frequency'"
    )
    assert increments["r2_first"].min() > 0.45 > 0.05 > increments["r2_added"].max()
    contrasts = (
        read_tsv(one(out, "*_contrasts.tsv"))
        .query("category == 'vegetables'")
        .groupby("factor")["t"]
        .mean()
    )
    assert contrasts.idxmax() == "eating"
    assert (read_tsv(one(out, "*_regression.tsv"))["r2"] > 0.6).sum() == 4


def test_a_saved_model_serves_a_new_participant_and_not_its_own(cli, preset, out, tmp_path):
    bids, earlier, truth = preset
    chosen = (
        "--target",
        "word",
        "--decoder",
        "gnb",
        "--cv",
        "presentations",
        "--participant-label",
        "01",
        *QUICK,
    )
    model = f"factor-stability:factors=shelter+eating,model={one(earlier, '*_factors.tsv')}"
    cli(bids, out, "participant", "--selector", model, *chosen).refused(65, "was made from sub-01")
    cli(
        bids,
        out,
        "participant",
        "--selector",
        f"factor-stability:model={truth / 'factors.tsv'}",
        *chosen,
    ).ok()
    scores = read_tsv(one(out, "*_scores.tsv"))
    assert (value(scores, "rank_accuracy") > 0.78, scores["n_features"][0]) == (True, 60)
    stranger = WordStudy(tmp_path, participants=1)
    stranger.trials["participant"] = "77"
    assert stranger.run(selector=model, cv="presentations").score("rank_accuracy").value > 0.7


def test_the_published_locations(tmp_path):
    study = WordStudy(tmp_path, participants=1)
    geometry = Volume.whole(
        (26, 30, 14), nib.affines.from_matvec(np.diag([5.0, 5, 6]), [-66, -105, -24])
    )
    near = np.linalg.norm(geometry.coordinates - [-54, 10, 18], axis=1) <= 9
    study.X = np.random.default_rng(0).standard_normal((360, len(geometry)), np.float32)
    study.X[:, near] += (
        study.truth["factors.tsv"]
        .set_index("word")["eating"][study.trials["word"]]
        .to_numpy()[:, None]
    )
    study.geometry = geometry
    results = study.run(selector="factor-stability:model=published", cv="presentations")
    assert results.score().n_features == 80
    assert results.map("selection").values[near].sum() >= 5


def test_fmripreps_segmentation_gives_grey_matter_and_lobes_with_no_flag(cli, study, out):
    for mask in sorted((study / "derivatives" / "fmriprep").rglob("*run-1*mask.nii.gz")):
        image = nib.load(mask)
        labels = np.array([2, 2, 2, 1011, 1028, 2007, 2, 2])[:, None, None] * image.get_fdata()
        nib.save(
            nib.Nifti1Image(labels, image.affine),
            mask.with_name(mask.name.replace("brain_mask", "aparcaseg_dseg")),
        )
    how = ("--atlas-as", "mask", "--selector", "stability:k=4,per=lobe", *QUICK)
    cli(study, out, "participant", *how, "--cv", "subject", "--name", "across").ok()
    cli(study, out, "group", "--name", "across").ok()
    cli(study, out, "participant", *how).ok()
    for folder, name in (("sub-01", "default"), ("group", "across")):
        chosen = nib.load(
            one(out / folder, f"*desc-{name}_stat-selection_statmap.nii.gz")
        ).get_fdata()
        np.testing.assert_allclose(chosen.sum(axis=(1, 2)), [0, 0, 0, 4, 4, 4, 0, 0], atol=1e-5)
