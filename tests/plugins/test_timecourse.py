import pytest

from tests.support import one, read_tsv


@pytest.mark.reports
def test_the_score_follows_the_haemodynamic_response(cli, simulated, out):
    cli(
        simulated,
        out,
        "participant",
        "--analysis",
        "decode",
        "timecourse:start=-2,stop=10,step=4",
        "--permutations",
        "39",
    ).ok()
    cli(simulated, out, "group").ok()
    scores = read_tsv(one(out / "group", "*_scores.tsv"))
    course = scores.query(
        "step == 'timecourse' and metric == 'accuracy' and participant_id == 'mean'"
    ).set_index("delay")
    assert list(course.index) == [-2, 2, 6, 10]
    assert course["value"].idxmax() == 6
    assert course["value"][-2] < 0.45 < 0.75 < course["value"][6]
    assert course["p_fwe"][6] < 0.01 < course["p_fwe"][-2]
    for folder in ("sub-01", "group"):
        assert one(out / folder, "*kind-timecourse*_figure.svg")


def test_ready_made_patterns_have_no_time_course(cli, data, out):
    cli(
        data / "fingers", out, "participant", "--analysis", "timecourse", "--target", "finger"
    ).refused(64, "time series")
