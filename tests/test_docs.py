import re

import pytest

from bidsdecode.cli.command import make_parser
from bidsdecode.config.recipe import make_recipe
from tests.options_page import PAGE, render
from tests.support import REPOSITORY

PAGES = [REPOSITORY / "README.md", *sorted((REPOSITORY / "docs").glob("*.md"))]


def blocks(page, language):
    return re.findall(rf"```{language}\n(.*?)```", page.read_text(), re.S)


def test_the_options_page_is_current():
    assert PAGE.read_text() == render(), "Run python -m tests.options_page"


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_commands_and_settings_files_are_sound(page, tmp_path):
    import shlex

    for target in re.findall(r"\]\((?!http)([^)#]+)", page.read_text()):
        assert (page.parent / target).exists(), target
    for block in blocks(page, "sh"):
        for line in block.replace("\\\n", " ").splitlines():
            if line.startswith("bidsdecode ") and "$" not in line:
                make_parser().parse_args(shlex.split(line.partition(" > ")[0], comments=True)[1:])
    for block in blocks(page, "toml"):
        if "[[step]]" in block:
            (tmp_path / "study.toml").write_text(block)
            assert make_recipe({"config": tmp_path / "study.toml"}).steps


def test_the_python_examples_run(simulated, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "demo").symlink_to(simulated)
    names = {}
    for block in blocks(REPOSITORY / "docs" / "python.md", "python"):
        exec(block, names)
    assert names["results"].score().value > 0.6
