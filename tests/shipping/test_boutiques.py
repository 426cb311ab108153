import json
import os
import subprocess
import sys
from pathlib import Path

import pytest

from bidsdecode.config.settings import FIELDS
from tests.support import one, read_tsv, value


@pytest.fixture
def bosh(cli, tmp_path):
    (tmp_path / "app.json").write_text(cli("--bids-exec-spec").ok().out)
    programs = Path(sys.executable).parent
    environment = os.environ | {
        "PATH": f"{programs}{os.pathsep}{os.environ['PATH']}",
        "HOME": str(tmp_path),
    }

    def run(*arguments, **invocation):
        (tmp_path / "call.json").write_text(json.dumps(invocation))
        done = subprocess.run(
            [programs / "bosh", *arguments],
            cwd=tmp_path,
            env=environment,
            capture_output=True,
            text=True,
        )
        assert done.returncode == 0, done.stdout + done.stderr
        return done.stdout

    return run


LAUNCH = ("exec", "launch", "--skip-data-collection", "app.json", "call.json")


def test_the_descriptor_is_valid_and_has_every_setting(bosh, tmp_path):
    assert "OK" in bosh("validate", "app.json")
    ids = {entry["id"] for entry in json.loads((tmp_path / "app.json").read_text())["inputs"]}
    assert {"InputDataset", "OutputLocation", "AnalysisLevel", "Help", "ToolVersion"} < ids
    assert len(ids) == len(FIELDS) + 6


def test_it_launches_the_demo_and_a_dataset(bosh, tmp_path):
    bosh(*LAUNCH, Demo="demo", Permutations=0, SkipReports=True)
    assert value(read_tsv(one(tmp_path / "demo", "task-*_scores.tsv")), participant_id="mean") > 0.5
    given = {
        "InputDataset": ["demo"],
        "OutputLocation": "my results",
        "AnalysisLevel": "participant",
    }
    bosh(*LAUNCH, **given, SubjectLabel=["02"], HrfShift="-1", Permutations=0, SkipReports=True)
    assert one(tmp_path / "my results", "sub-02*_scores.tsv")
