import numpy as np
import pytest

import bidsdecode
from bidsdecode.plugin.registry import Registry
from tests.support import REPOSITORY, one, planted, read_tsv, value

LAB = """
import numpy as np
from sklearn.neighbors import NearestCentroid
from bidsdecode import Fold, Map, Plugin, Results, Score, Splitter, hookimpl

class Halves(Splitter):
    def split(self, trials):
        odd = trials.runs() % 2 == 1
        yield Fold("odd", np.flatnonzero(~odd), np.flatnonzero(odd))
        yield Fold("even", np.flatnonzero(odd), np.flatnonzero(~odd))

class Crowding:
    def run(self, study):
        problem, geometry = study.problem("trial_type"), study.patterns.geometry
        evaluation = study.cross_validate(problem, study.values(problem), study.permutations(problem))
        sizes = geometry.neighbours(3.0, np.arange(len(geometry))).sum(axis=1)
        folds = Score("folds", len(problem.folds))
        return Results([*evaluation.summary(), folds], maps=[Map("crowding", np.array(sizes))])

@hookimpl
def bidsdecode_decoders():
    return [Plugin("centroid", "nearest mean", NearestCentroid)]

@hookimpl
def bidsdecode_splitters():
    return [Plugin("halves", "odd and even runs", Halves)]

@hookimpl
def bidsdecode_analyses():
    return [Plugin("crowding", "neighbours", Crowding)]
"""


@pytest.fixture
def lab(tmp_path):
    (tmp_path / "lab").mkdir()
    (tmp_path / "lab" / "methods.py").write_text(LAB)
    return tmp_path / "lab"


def test_a_lab_supplies_a_decoder_a_splitter_and_an_analysis(cli, simulated, out, lab):
    chosen = (
        "--decoder",
        "centroid:shrink_threshold=0.1",
        "--cv",
        "halves",
        "--analysis",
        "crowding",
    )
    cli(simulated, out, "participant", "--plugin-dir", lab, *chosen, "--permutations", "19").ok()
    scores = read_tsv(one(out / "sub-01", "*_scores.tsv"))
    assert value(scores) > 0.6
    assert value(scores, "folds") == 2
    assert scores["p"].iloc[0] == 0.05
    assert one(out / "sub-01", "*stat-crowding_statmap.nii.gz")
    cli(simulated, out, "group").ok()


def test_the_core_runs_on_a_geometry_that_is_not_a_volume(lab):
    angles = np.linspace(0, 2 * np.pi, 40, endpoint=False)
    ring = bidsdecode.Points(np.arange(40), 15 * np.column_stack([np.cos(angles), np.sin(angles)]))
    results = bidsdecode.decode(
        *planted(), geometry=ring, plugin_dir=lab, analysis=["crowding", "decode"], permutations=0
    )
    assert set(results.map("crowding").values) == {3}
    assert results.score(step="decode").value > 0.8


def test_a_repeated_name_stops_start_up(lab):
    (lab / "methods.py").write_text(LAB.replace('"centroid"', '"svm"'))
    with pytest.raises(bidsdecode.UsageError, match=r'"svm".*methods.py'):
        Registry([lab])


@pytest.mark.parametrize(
    "fault", [("bidsdecode_decoders", "bidsdecode_decoder"), ("numpy", "nonesuch")]
)
def test_a_broken_plugin_is_named_and_stops_nothing_else(lab, caplog, fault):
    (lab / "methods.py").write_text(LAB.replace(*fault))
    assert "lda" in Registry([lab]).plugins["decoder"]
    assert "methods.py" in caplog.text
    assert fault[1] in caplog.text


def test_the_core_never_imports_a_plugin_and_plugins_use_only_the_public_api():
    for path in (REPOSITORY / "bidsdecode").rglob("*.py"):
        assert "bidsdecode_plugins" not in path.read_text(), path
    for path in (REPOSITORY / "plugins").rglob("*.py"):
        assert "from bidsdecode." not in path.read_text().replace("from bidsdecode.compiled", ""), (
            path
        )
