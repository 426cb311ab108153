import json

import numpy as np
import pytest
from nilearn.interfaces.fmriprep import load_confounds_strategy

import bidsdecode
from bidsdecode.inputs.tables.confounds import MOTION, choose_confounds
from bidsdecode.inputs.tables.sheet import read_table
from tests.support import one, read_tsv, write_tsv


@pytest.fixture
def fmriprep(study):
    """A run whose table has the expansions, cosines and components that fMRIPrep writes."""
    path, rng = one(study, "sub-01*run-1*timeseries.tsv"), np.random.default_rng(0)
    frame = read_tsv(path)
    for name in (*MOTION, "csf", "white_matter"):
        frame[f"{name}_derivative1"] = frame[name].diff()
        frame[f"{name}_power2"] = frame[name] ** 2
        frame[f"{name}_derivative1_power2"] = frame[name].diff() ** 2
    frame[["cosine00", "a_comp_cor_00", "a_comp_cor_01"]] = rng.normal(size=(len(frame), 3))
    frame["non_steady_state_outlier00"] = (frame.index == 0).astype(int)
    frame.loc[[20, 24, 50], "framewise_displacement"] = [0.6, 0.7, 1.2]
    write_tsv(path, frame)
    path.with_suffix(".json").write_text(
        '{"a_comp_cor_00": {"Mask": "combined"}, "a_comp_cor_01": {"Mask": "CSF"}}'
    )
    return path, one(study, "sub-01*run-1*preproc_bold.nii.gz")


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("strategy", ["simple", "scrubbing", "compcor"])
def test_strategies_match_nilearn(fmriprep, strategy):
    ours = choose_confounds(read_table(fmriprep[0]), (strategy,))
    peer, kept = load_confounds_strategy(str(fmriprep[1]), strategy, demean=False)
    assert sorted(ours.names) == sorted(peer.columns)
    np.testing.assert_allclose(ours.values, peer[ours.names], rtol=1e-9)
    assert np.flatnonzero(~ours.censored).tolist() == kept.tolist()


def test_the_default_is_motion_with_large_movements_censored(fmriprep):
    ours = choose_confounds(read_table(fmriprep[0]), ("auto",))
    assert (ours.names, np.flatnonzero(ours.censored).tolist()) == (list(MOTION), [0, 50])


def test_absent_expansions_are_computed(simulated, fmriprep):
    bare, full = (
        read_table(path) for path in (one(simulated, "sub-01*run-1*timeseries.tsv"), fmriprep[0])
    )
    asked = ("rot_x_derivative1_power2,trans_?",)
    np.testing.assert_allclose(
        choose_confounds(bare, asked).values, choose_confounds(full, asked).values
    )


def test_fmripreps_flags_count_only_without_a_displacement(fmriprep):
    frame = read_tsv(fmriprep[0])
    frame["motion_outlier00"] = (frame.index == 20).astype(int)
    for table, expected in (
        (frame, [0, 50]),
        (frame.drop(columns="framewise_displacement"), [0, 20]),
    ):
        write_tsv(fmriprep[0], table)
        censored = choose_confounds(read_table(fmriprep[0]), ("auto",)).censored
        assert np.flatnonzero(censored).tolist() == expected


@pytest.mark.parametrize("preset", ["just2010", "barbu2014"])
def test_presets_censor_unsteady_volumes_alone_and_need_no_table(study, fmriprep, out, preset):
    one(study, "sub-01*run-2*timeseries.tsv").unlink()
    plain = {"analysis": "decode", "cv": "run", "atlas_as": "regions", "permutations": 0}
    bidsdecode.run(study, out, preset=preset, participant_label="01", **plain)
    about = json.loads(one(out, "*run-1*betaseries.json").read_text())
    assert (about["CensoredVolumes"], about["Confounds"]) == ([0], [])
