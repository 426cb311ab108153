"""Files that settings name: lists of labels, and the files in plugins' options."""

from pathlib import Path

import pytest

from bidsdecode import UsageError
from bidsdecode.config.recipe import make_layer, make_recipe, shared_settings


def test_labels_come_from_a_file_beside_the_settings(tmp_path):
    (tmp_path / "sub-list.tsv").write_text("participant_id\tage\nsub-02\t30\n\n 010\t41\n")
    (tmp_path / "s.toml").write_text('participant-label = ["sub-list.tsv", "sub-5"]')
    assert shared_settings({"config": tmp_path / "s.toml"}).participant_label == ("02", "010", "5")


@pytest.mark.parametrize("content", ["\n", "01, 02\n"])
def test_a_file_without_labels_does_not_mean_everyone(tmp_path, content):
    (tmp_path / "ids.txt").write_text(content)
    with pytest.raises(UsageError, match=r"ids\.txt"):
        shared_settings({"session_label": tmp_path / "ids.txt"})


def test_plugin_files_are_beside_the_settings_and_survive_the_record(tmp_path):
    folder = tmp_path / "c++, a+b"
    folder.mkdir()
    (folder / "s.toml").write_text(
        '[[step]]\nname = "a"\nanalysis = "rsa:models=x.tsv+more/y.tsv"\n'
        '[[step]]\nname = "b"\nselector = "factor-stability:model=f.tsv"\n'
        '[[step]]\nname = "c"\nselector = "factor-stability:model=published"\n'
    )
    recipe = make_recipe({"config": folder / "s.toml"})
    for one in (recipe, make_recipe({}, make_layer(recipe.record(), ""))):
        files = [[path for choice in step.choices for path in choice.files] for step in one.steps]
        assert files == [[folder / "x.tsv", folder / "more/y.tsv"], [folder / "f.tsv"], []]
    assert make_recipe({"analysis": "rsa:models=x.tsv"}).steps[0].analysis.files == [Path("x.tsv")]
