import numpy as np
import pytest

import bidsdecode
from tests.inputs.alterations import SAME
from tests.support import QUICK, one, read_tsv


@pytest.fixture(scope="module")
def clean(data, tmp_path_factory):
    results = bidsdecode.run(data / "haxby-slice", tmp_path_factory.mktemp("clean"), permutations=0)
    return results.table("predictions")


def assert_same(out, clean):
    table = read_tsv(one(out, "*_predictions.tsv"))
    assert table["predicted"].tolist() == clean["predicted"].tolist()
    np.testing.assert_allclose(table.filter(like="score_"), clean.filter(like="score_"), atol=0.05)


@pytest.mark.parametrize("name", SAME)
def test_predictions_are_those_of_the_clean_dataset(cli, haxby, out, clean, name):
    cli(haxby.root, out, "participant", *QUICK, *(SAME[name](haxby) or ())).ok()
    assert_same(out, clean)


def test_our_own_output_is_read_only_when_asked_for(cli, haxby, out):
    # Saved patterns have no residuals, so this needs an estimator that leaves none.
    inside, lss = haxby.root / "derivatives" / "bidsdecode", ("--estimator", "lss")
    cli(haxby.root, inside, "participant", *lss, *QUICK).ok()
    clean = read_tsv(one(inside, "*_predictions.tsv"))
    cli(haxby.root, inside, "participant", *lss, *QUICK).ok()
    assert_same(inside, clean)
    cli(haxby.root, out, "participant", "--estimator", "betas").refused(66, "betaseries")
    cli(haxby.root, out, "participant", "--derivatives", inside, *QUICK).ok()
    assert_same(out, clean)
