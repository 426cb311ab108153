"""Follows ``docs/plugins.md`` as it is written."""

import re

import pytest

from tests.support import REPOSITORY, one, read_tsv, value

pytestmark = pytest.mark.reports

GUIDE = (REPOSITORY / "docs" / "plugins.md").read_text()
FILES = dict(re.findall(r"Save this as `(\S+)`:\n\n```python\n(.*?)```", GUIDE, re.S))


@pytest.fixture
def lab(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "lab").mkdir()
    for name, code in FILES.items():
        (tmp_path / name).write_text(code)
    return tmp_path / "lab"


def test_the_guides_checks_pass(lab):
    exec(re.findall(r"```python\n(.*?)```", GUIDE, re.S)[-1], {})
    assert len(FILES["lab/centroid.py"].splitlines()) <= 15
    assert sorted(path.name for path in lab.iterdir()) == ["centroid.py", "halves.py"]


def test_the_new_decoder_works_everywhere(cli, study, out, lab):
    from tests.support import edit_table

    for path in study.rglob("*_events.tsv"):
        edit_table(path, lambda frame: frame.assign(side=frame["exemplar"].str[-1].astype(int) % 2))
    mask = one(study / "derivatives" / "truth", "*mask.nii.gz")
    analyses = (
        "--analysis",
        "decode",
        "searchlight:radius=3",
        "compositional:zeroshot=false",
        "hemispheres",
    )
    how = (
        "--plugin-dir",
        "lab",
        "--decoder",
        "centroid:metric=manhattan",
        "--permutations",
        "3",
        "--mask",
        mask,
    )
    cli(
        study,
        out,
        "participant",
        *analyses,
        *how,
        "--target",
        "trial_type",
        "side",
        "--participant-label",
        "01",
    ).ok()
    scores = read_tsv(one(out, "*_scores.tsv")).query("target == 'trial_type' and roi != 'left'")
    assert value(scores, step="decode") == value(scores, step="compositional") > 0.8
    assert value(scores, "peak_balanced_accuracy") > 0.6
    assert (scores["p"] == 0.25).all()
    assert "the nearest class mean" in (out / "sub-01.html").read_text()


def test_code_in_a_dataset_is_never_loaded(cli, study, out, monkeypatch):
    for folder in (study, study / "code", study / "plugins", study / "derivatives"):
        folder.mkdir(exist_ok=True)
        (folder / "centroid.py").write_text(FILES["lab/centroid.py"])
    monkeypatch.chdir(study)
    cli(".", out, "participant", "--decoder", "centroid").refused(64, 'no decoder "centroid"')
