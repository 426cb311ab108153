"""Each step joins ``--features`` by its own item."""

import numpy as np
import pandas as pd
import pytest

import bidsdecode
from tests.support import edit_table, one, read_tsv, write_tsv

STEP = '[[step]]\nname = "{0}{1}"\nitem = "{2}"\n{3}\n'


@pytest.fixture
def config(study, tmp_path):
    """``decoy`` has the same values as ``trial_type``, and nothing to do with the brain."""
    rng = np.random.default_rng(0)
    for path in sorted(study.glob("sub-*/func/*events.tsv")):
        edit_table(path, lambda rows: rows.assign(decoy=rng.permutation(rows["trial_type"])))
    names = sorted(set(read_tsv(path)["trial_type"]))
    kinds = np.where(np.arange(len(names)) % 2, "odd", "even")
    write_tsv(tmp_path / "kinds.tsv", pd.DataFrame({"name": names, "kind": kinds}))
    ways = {
        "within": 'cv = "run"',
        "across": 'cv = "subject"',
        "course": 'cv = "run"\nanalysis = "timecourse:start=6,stop=6"',
    }

    def write(*items):
        steps = [
            STEP.format(way, item[:5], item, how) for item in items for way, how in ways.items()
        ]
        path = tmp_path / "steps.toml"
        path.write_text(
            'features = "kinds.tsv"\ntarget = "kind"\npermutations = 0\n' + "".join(steps)
        )
        return path

    return write


def accuracies(results):
    rows = results.frame().query("metric == 'accuracy' and step.str.endswith('trial')")
    return rows.groupby("step")["value"].mean().to_dict()


def test_at_both_levels_a_later_step_scores_as_it_does_alone(study, out, config):
    found = []
    for items in (["trial_type"], ["decoy", "trial_type"]):
        root, path = out / str(len(items)), config(*items)
        bidsdecode.run(study, root, config=path)
        found.append(accuracies(bidsdecode.run(study, root, "group")))
    assert found[0] == found[1]
    assert len(found[0]) == 3
    assert found[0]["withintrial"] > 0.7
    assert "kind" in read_tsv(one(root, "sub-01*run-1*betaseries.tsv"))


def test_on_arrays_too(tmp_path):
    rng = np.random.default_rng(0)
    table = {"first": rng.integers(6, size=120), "second": np.arange(120) % 6}
    X = rng.normal(size=(120, 10)) + 2 * (table["second"] < 3)[:, None]
    write_tsv(tmp_path / "sizes.tsv", pd.DataFrame({"n": range(6), "size": list("aaabbb")}))
    steps = "".join(STEP.format("by", item, item, "") for item in table)
    (tmp_path / "s.toml").write_text('features = "sizes.tsv"\ntarget = "size"\n' + steps)
    results = bidsdecode.decode(
        X, table, np.arange(120) // 30, config=tmp_path / "s.toml", permutations=0
    )
    assert results.score(step="bysecond").value > 0.95
    assert results.score(step="byfirst").value < 0.65
