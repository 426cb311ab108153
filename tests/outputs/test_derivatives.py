import json
import re
import subprocess
import sys
from pathlib import Path

import nibabel as nib
import pytest

import bidsdecode
from bidsdecode.outputs.names import labels_for
from tests.support import one, read_tsv

pytestmark = pytest.mark.reports


@pytest.fixture(scope="module")
def results(simulated, tmp_path_factory):
    root = tmp_path_factory.mktemp("results")
    bidsdecode.run(simulated, root, permutations=9, selector="fisher:k=30")
    bidsdecode.run(simulated, root, "group", cv="subject", permutations=9)
    return root


@pytest.mark.parametrize("which", ["raw", "fmriprep", "ours"])
def test_the_official_validator_accepts_it(simulated, results, which):
    folder = {
        "raw": simulated,
        "fmriprep": simulated / "derivatives" / "fmriprep",
        "ours": results,
    }[which]
    validator = Path(sys.executable).with_name("bids-validator-deno")
    done = subprocess.run([validator, folder, "--json"], capture_output=True, text=True)
    assert [
        i for i in json.loads(done.stdout)["issues"]["issues"] if i["severity"] == "error"
    ] == []


def test_every_file_has_a_bids_name_and_a_sidecar(results):
    files = [path for top in ("sub-01/func", "group") for path in (results / top).glob("*.*")]
    assert {"betaseries", "scores", "predictions", "confusion", "statmap"} <= {
        path.name.split("_")[-1].split(".")[0] for path in files
    }
    for path in files:
        stem = path.name.partition(".")[0]
        assert re.fullmatch(r"([a-z]+-[A-Za-z0-9]+_)*desc-default_(stat-[a-z]+_)?[a-z]+", stem)
        sidecar = json.loads(path.with_name(f"{stem}.json").read_text())
        if path.name.endswith("statmap.nii.gz") and nib.load(path).ndim == 4:
            assert sidecar["Volumes"] == ["face", "house", "tool"]


def test_the_columns_of_the_contract(results):
    contract = [
        "step",
        "analysis",
        "target",
        "model",
        "roi",
        "metric",
        "value",
        "chance",
        "p",
        "p_fwe",
        "n_trials",
    ]
    assert list(read_tsv(one(results / "sub-01", "*_scores.tsv")))[:11] == contract
    group = read_tsv(one(results / "group", "*_scores.tsv"))
    assert set(group["scope"]) == {"within", "across"}
    assert set(group["participant_id"]) == {"sub-01", "sub-02", "sub-03", "mean"}
    predictions = read_tsv(one(results / "sub-01", "*_predictions.tsv"))
    assert {"onset", "exemplar", "run", "fold", "true", "predicted", "score_face"} <= set(
        predictions
    )


def test_provenance_leads_back_to_the_inputs(results):
    about = json.loads((results / "dataset_description.json").read_text())
    assert (about["DatasetType"], about["FormatVersion"]) == ("derivative", 2)
    assert {"adaptive", "fisher", "lda", "run", "decode"} <= set(about["GeneratedBy"][0]["Plugins"])
    assert [source["URL"] for source in about["SourceDatasets"]] == list(
        about["DatasetLinks"].values()
    )
    sources = json.loads(one(results / "sub-01", "*run-2_*betaseries.json").read_text())["Sources"]
    assert len(sources) == 4
    for _, link, path in (source.split(":") for source in sources):
        assert (Path(about["DatasetLinks"][link].removeprefix("file://")) / path).is_file()


def test_different_texts_never_share_a_label():
    labels = labels_for(["V1 left", "V1_left", "v1left", "../..", "視覚", "V2"])
    assert len({label.lower() for label in labels.values()}) == 6
    assert all(label.isalnum() and label.isascii() for label in labels.values())
    assert labels["V2"] == "V2"
