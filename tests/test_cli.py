import subprocess
import sys

import pytest

from tests.support import QUICK, one, read_tsv, value


def test_help_loads_no_numerical_library():
    code = (
        "import sys, bidsdecode.cli.command as c; c.make_parser().format_help();"
        "print({'numpy', 'pandas', 'pydantic', 'bidsdecode_plugins'} & set(sys.modules))"
    )
    assert subprocess.check_output([sys.executable, "-c", code], text=True).strip() == "set()"


@pytest.mark.parametrize(
    ("arguments", "code", "words"),
    [
        (["sideways"], 17, "participant or group"),
        (["participant", "--decodr", "svm"], 64, '"--decoder"'),
        (["participant", "--participant-label", "99"], 18, "01, 02, 03"),
        (["participant", "--task-id", "nothing"], 18, "--task-id"),
        (["participant", "--derivatives", "/no/such"], 66, "/no/such"),
        (["participant", "--target", "trial_typ"], 65, "trial_type (3 levels: face, house, tool)"),
        (
            ["participant", "--target", "response_time", "--target-type", "classes"],
            65,
            "response_time",
        ),
        (["group"], 18, "participant level first"),
        ([], 64, "BIDS_DIR OUTPUT_DIR"),
    ],
)
def test_exit_codes(cli, simulated, out, arguments, code, words):
    cli(simulated, out, *arguments).refused(code, words)
    assert not out.exists()


def test_a_folder_that_is_not_bids_is_refused_unless_validation_is_skipped(cli, study, out):
    (study / "dataset_description.json").unlink()
    cli(study, out, "participant").refused(16, "dataset_description.json")
    spellings = ("--participant_label", "sub-02", "--n_cpus", "1", "--skip_bids_validator")
    cli(study, out, "participant", *spellings, "--permutations", "0").ok()
    assert [path.name for path in out.glob("sub-*/")] == ["sub-02"]


@pytest.mark.reports
def test_the_demo_finds_its_planted_code(cli, tmp_path):
    done = cli("--demo", tmp_path / "demo", "--permutations", "20").ok()
    results = tmp_path / "demo" / "derivatives" / "bidsdecode"
    assert str(results) in done.out
    assert value(read_tsv(one(results / "group", "*_scores.tsv")), participant_id="mean") > 0.5


@pytest.mark.reports
def test_the_demo_leaves_a_folder_that_is_not_its_own(cli, tmp_path):
    (tmp_path / "thesis.txt").write_text("mine")
    cli("--demo", tmp_path, *QUICK).refused(64, "not empty")


def test_plugins_are_listed_with_their_options(cli):
    assert "C=1.0, loss=squared_hinge" in cli("--list-plugins").ok().out
