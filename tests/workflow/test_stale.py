"""Results whose inputs changed, damaged files, and reports that are out of date."""

import json
import shutil
from concurrent.futures import ThreadPoolExecutor

import nibabel as nib
import numpy as np
import pandas as pd
import pytest

from bidsdecode.data.results import Results, Table
from bidsdecode.outputs.manifest import Manifest
from bidsdecode.outputs.names import Destination
from bidsdecode.outputs.reader import find_saved
from bidsdecode.outputs.writer import saving
from bidsdecode.runtime import checkpoints
from bidsdecode.runtime.workers import Workers
from tests.support import QUICK, edit_json, edit_table, one, read_text_tsv, read_tsv, write_tsv


def averaged(out):
    return sorted(set(read_tsv(one(out / "group", "*_scores.tsv"))["participant_id"]) - {"mean"})


def halves(study, path, left=1, right=2, dtype=np.float32):
    brain = nib.load(one(study, "sub-01*run-1*brain_mask.nii.gz"))
    values = np.full(brain.shape, right, dtype)
    values[:4] = left
    path.parent.mkdir(exist_ok=True)
    nib.save(nib.Nifti1Image(values, brain.affine), path)
    return path


def test_edited_events_are_stale_and_events_saved_again_are_not(cli, study, out):
    cli(study, out, "participant", *QUICK).ok()
    edit_table(
        one(study, "sub-01*run-2_events.tsv"),
        lambda t: t.assign(onset=[f"{float(x):.9f}" for x in t["onset"]]).iloc[::-1, ::-1],
    )
    edit_table(one(study, "sub-02*run-3_events.tsv"), lambda t: t[1:])
    moved = study.rename(study.with_name("moved"))
    assert "sub-02 is out of date" in cli(moved, out, "group").ok().err
    assert averaged(out) == ["sub-01", "sub-03"]
    cli(moved, out, "group", "--participant-label", "02").refused(65, "run-3_events.tsv")
    # Without digests, as in format version 1, nothing can be known.
    edit_json(one(out / "sub-02", "*_scores.json"), Inputs=None)
    cli(moved, out, "group").ok()
    assert len(averaged(out)) == 3


def test_atlases_are_compared_by_content_even_when_they_are_gone(cli, simulated, out, tmp_path):
    atlases = {"01": ("a.nii.gz", "LR"), "02": ("copy.nii", "LR"), "03": ("a.nii.gz", "RL")}
    for who, (name, labels) in atlases.items():
        folder = tmp_path / "node"
        path = halves(simulated, folder / name, dtype=np.uint8 if who == "02" else np.float32)
        names = pd.DataFrame({"index": [1, 2], "name": list(labels)})
        write_tsv(folder / f"{name.partition('.')[0]}.tsv", names)
        cli(simulated, out, "participant", "--participant-label", who, "--atlas", path, *QUICK).ok()
        shutil.rmtree(folder)
    assert "Left out: sub-03" in cli(simulated, out, "group").ok().err
    assert averaged(out) == ["sub-01", "sub-02"]
    cli(simulated, out, "group", "--participant-label", "01", "03").refused(65, "--atlas")


def test_an_edited_file_of_a_plugin_option_is_noticed(cli, simulated, out, tmp_path):
    classes = sorted(set(read_text_tsv(one(simulated, "sub-01*run-1_events.tsv"))["trial_type"]))

    def save(power):
        places = np.arange(len(classes)) ** power
        distances = pd.DataFrame(abs(places[:, None] - places), classes, classes)
        write_tsv(tmp_path / "model.tsv", distances.reset_index())

    save(1)
    flags = "--analysis", f"rsa:models={tmp_path / 'model.tsv'}", *QUICK
    cli(simulated, out, "participant", *flags).ok()
    save(2)
    cli(simulated, out, "participant", "--participant-label", "02", "03", *flags).ok()
    assert "model.tsv changed" in cli(simulated, out, "group").ok().err
    assert averaged(out) == ["sub-02", "sub-03"]


@pytest.mark.reports
def test_the_groups_report_goes_when_a_participant_changes(cli, simulated, out):
    cli(simulated, out, "participant", *QUICK).ok()
    assert "group.html" in cli(simulated, out, "group").ok().out
    again = simulated, out, "participant", "--participant-label", "02", *QUICK
    cli(*again).ok()
    cli(*again, "--decoder", "gnb", "--name", "other").ok()
    assert (out / "group.html").exists()
    cli(*again, "--decoder", "gnb", "--overwrite").ok()
    assert not (out / "group.html").exists()
    assert not list(out.glob("group/figures/*"))
    assert "sub-02" in cli(simulated, out, "group", "--reports-only").refused(18, "up to date").err


@pytest.mark.parametrize("damage", [b"", b'{"FormatVersion": 2}', b"\0\xff" * 9])
def test_a_damaged_manifest_is_replaced_without_orphans(cli, simulated, out, damage):
    command = simulated, out, "participant", "--participant-label", "01", *QUICK
    cli(*command).ok()
    manifest = one(out, "*_scores.json")
    cli(*command, "--name", "default2").ok()
    manifest.write_bytes(damage)
    cli(*command).refused(65, manifest.name, "--overwrite")
    cli(*command, "--decoder", "knn", "--overwrite").ok()
    listed = {path for saved in find_saved(out) for path in (saved.path, *saved.files)}
    assert set(manifest.parent.iterdir()) == listed
    assert len(find_saved(out)) == 2


def test_no_damage_to_a_checkpoint_goes_unnoticed(tmp_path):
    path, values = tmp_path / "part.npz", np.arange(12.0).reshape(4, 3)
    checkpoints.store_arrays(path, {"values": values})
    content = path.read_bytes()
    np.testing.assert_array_equal(checkpoints.load_arrays(path)["values"], values)
    for place in range(0, len(content), 3):
        path.write_bytes(content[:place] + bytes([content[place] ^ 6]) + content[place + 1 :])
        found = checkpoints.load_arrays(path)
        assert found is None or np.array_equal(found["values"], values)


def test_jobs_that_save_one_result_at_once_leave_one_of_them_whole(out):
    def save(number):
        destination, about = (
            Destination(out, "a", "01"),
            Manifest({"step": []}, command=str(number)),
        )
        tables = [Table(f"t{i}", pd.DataFrame({"job": [number]}), "") for i in range(20)]
        with saving(destination, about, True, Workers(1)) as writer:
            writer.add_results(Results(tables=tables), None)

    with ThreadPoolExecutor(4) as pool:
        list(pool.map(save, range(8)))
    job = int(json.loads(one(out, "*_scores.json").read_text())["Command"])
    assert [read_tsv(path)["job"][0] for path in out.rglob("*_t*.tsv")] == [job] * 20


def test_a_failed_group_step_saves_and_prints_nothing(cli, simulated, out):
    cli(simulated, out, "participant", *QUICK).ok()
    done = cli(simulated, out, "group", "--cv", "subject", "--target", "mood").refused(65, "mood")
    assert not done.out
    assert not (out / "group").exists()
