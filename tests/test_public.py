"""The public API is listed, documented, and loaded only when it is used."""

import doctest
import inspect
import subprocess
import sys

import pytest

import bidsdecode
from bidsdecode import simulate

NAMES = {name: getattr(bidsdecode, name) for name in dir(bidsdecode)}
NAMES |= {name: getattr(simulate, name) for name in simulate.__all__}
DEFINED = {
    name: value
    for name, value in NAMES.items()
    if (inspect.isclass(value) or inspect.isfunction(value))
    and value.__module__.startswith("bidsdecode")
}


def test_dir_lists_the_api_and_no_module():
    assert {"run", "decode", "Plugin", "hookimpl", "Results", "Settings"} <= set(dir(bidsdecode))
    assert not [name for name, value in NAMES.items() if inspect.ismodule(value)]


def test_every_public_class_and_function_has_a_docstring():
    # A dataclass makes one up from its signature, and a subclass inherits none through __doc__.
    lacking = [
        name
        for name, value in DEFINED.items()
        if not value.__doc__ or value.__doc__.startswith(f"{value.__name__}(")
    ]
    assert len(DEFINED) > 50
    assert lacking == []


@pytest.mark.parametrize("name", [n for n, v in DEFINED.items() if ">>>" in (v.__doc__ or "")])
def test_the_example_runs(name, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    value = DEFINED[name]
    names = vars(sys.modules[value.__module__]).copy()
    example = doctest.DocTestParser().get_doctest(value.__doc__, names, name, None, 0)
    assert doctest.DocTestRunner().run(example).failed == 0


def test_help_loads_no_numerical_library():
    command = [sys.executable, "-X", "importtime", "-m", "bidsdecode", "--help"]
    report = subprocess.run(command, capture_output=True, text=True, check=True).stderr
    loaded = {line.rpartition("|")[2].strip() for line in report.splitlines()}
    assert "argparse" in loaded
    assert not loaded & {"numpy", "pandas", "scipy", "sklearn", "numba", "nibabel"}
