import errno
import os
import shutil
import subprocess
import sys

import pytest

from bidsdecode.outputs import writer
from bidsdecode.outputs.reader import find_saved
from tests.support import QUICK, one, read_tsv

ONE = ("participant", "--participant-label", "01", *QUICK)


def snapshot(root):
    return {path: path.read_bytes() for path in root.rglob("*") if path.is_file()}


def test_the_others_finish_when_participants_fail(cli, study, out):
    derived = study / "derivatives" / "fmriprep"
    for path in [
        *(derived / "sub-01").rglob("*run-[234]*"),
        *(derived / "sub-03").rglob("*run-4*"),
    ]:
        path.unlink()
    shutil.rmtree(derived / "sub-02")
    done = cli(study, out, "participant", "--permutations", "0")
    done.refused(65, "sub-01 task-objects failed", "only one run", "sub-02 failed")
    assert [(saved.participant, saved.scores()[0].n_trials) for saved in find_saved(out)] == [
        ("03", 72)
    ]
    assert "were not preprocessed" in done.err


def test_a_failure_in_a_worker_stops_only_its_participant(cli, study, out):
    path = one(study, "sub-02*run-3*preproc_bold.nii.gz")
    path.write_bytes(path.read_bytes()[:50_000])
    cli(study, out, "participant", "--permutations", "0", "--nprocs", "2").refused(
        65, "sub-02", "truncated"
    )
    assert [saved.participant for saved in find_saved(out)] == ["01", "03"]


def test_a_name_is_reused_only_with_the_same_settings_or_overwrite(cli, simulated, out):
    cli(simulated, out, *ONE).ok()
    before = snapshot(out)
    cli(simulated, out, *ONE, "--decoder", "knn").refused(
        64, "--decoder stacked against knn", "--overwrite"
    )
    assert snapshot(out) == before
    cli(simulated, out, *ONE, "--decoder", "knn", "--name", "other").ok()
    assert all(
        path.read_bytes() == content for path, content in before.items() if "desc-" in path.name
    )
    cli(simulated, out, *ONE, "--decoder", "knn", "--overwrite").ok()
    assert not list(out.rglob("*stat-weight*"))


def test_a_full_disk_keeps_the_earlier_results_and_leaves_nothing_else(
    cli, simulated, out, monkeypatch
):
    cli(simulated, out, *ONE).ok()
    before = snapshot(out / "sub-01")

    def full(path, frame):
        path.write_text("half")
        raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))

    monkeypatch.setattr(writer, "write_table", full)
    cli(simulated, out, *ONE, "--decoder", "gnb", "--overwrite").refused(73, "No space left")
    assert snapshot(out / "sub-01") == before


@pytest.mark.parametrize("moves", [3, 20])
def test_a_kill_leaves_no_scores_and_a_rerun_finishes(cli, simulated, out, moves):
    code = (
        "import itertools, os, sys; from bidsdecode.cli.command import main\n"
        "count, move = itertools.count(), os.replace\n"
        f"os.replace = lambda *paths: os._exit(9) if next(count) == {moves} else move(*paths)\n"
        "main(sys.argv[1:])"
    )
    assert subprocess.run([sys.executable, "-c", code, simulated, out, *ONE]).returncode == 9
    assert not list(out.rglob("*_scores.*"))
    cli(simulated, out, *ONE).ok()
    assert read_tsv(one(out, "*_scores.tsv"))["value"][0] > 0.6
    assert not list((out / "sub-01").rglob("*.partial"))


def test_jobs_for_different_participants_share_a_folder(cli, simulated, out):
    command = [
        sys.executable,
        "-m",
        "bidsdecode",
        simulated,
        out,
        "participant",
        *QUICK,
        "--participant-label",
    ]
    jobs = [subprocess.Popen([*command, who]) for who in ("01", "02", "03")]
    assert [job.wait() for job in jobs] == [0, 0, 0]
    assert "missing" not in cli(simulated, out, "group").ok().err


def test_inputs_are_never_written_to(cli, study, out):
    before = snapshot(study)
    cli(study, out, *ONE).ok()
    for place in (
        study,
        study / "results",
        study / "derivatives",
        study / "derivatives" / "fmriprep" / "x",
    ):
        cli(study, place, *ONE).refused(64, "never written to")
    cli(study, study / "derivatives" / "truth", *ONE).refused(64, "another dataset")
    cli(study, out, *ONE, "--work-dir", study / "sub-01").refused(64, "--work-dir")
    assert snapshot(study) == before


def test_an_output_that_cannot_be_made(cli, simulated, tmp_path):
    (tmp_path / "file").touch()
    cli(simulated, tmp_path / "file" / "out", *ONE).refused(73, "Cannot write")
