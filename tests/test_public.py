"""The public API is listed, documented, and loaded only when it is used."""

import doctest
import inspect
import pkgutil
import subprocess
import sys

import pytest

import bidsdecode
from bidsdecode import simulate
from bidsdecode.plugin.registry import Registry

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


def has_docstring(value):
    # A dataclass makes one up from its signature, and a subclass inherits none through __doc__.
    return bool(value.__doc__) and not value.__doc__.startswith(f"{value.__name__}(")


def test_every_public_class_and_function_has_a_docstring():
    lacking = [name for name, value in DEFINED.items() if not has_docstring(value)]
    assert len(DEFINED) > 50
    assert lacking == []


def function_of(member):
    """The function behind a method, a property or a cached property; None for anything else."""
    for wrapped in ("fget", "func", "__func__"):
        member = getattr(member, wrapped, member)
    return member if inspect.isfunction(member) else None


def test_every_public_method_and_property_has_a_docstring():
    documented = {}
    for cls in filter(inspect.isclass, DEFINED.values()):
        ours = [base for base in cls.__mro__ if base.__module__.startswith("bidsdecode")]
        for base in ours:
            for name, member in vars(base).items():
                function, key = function_of(member), f"{cls.__name__}.{name}"
                if function and not name.startswith("_"):
                    # An override may leave its description to the method that it overrides.
                    documented[key] = documented.get(key) or bool(function.__doc__)
    assert {"Study.problem", "Volume.size", "Volume.voxels", "Volume.whole"} <= set(documented)
    assert [key for key, has_one in documented.items() if not has_one] == []


def test_every_built_in_plugin_class_has_a_docstring():
    lacking, checked = [], 0
    for plugins in Registry().plugins.values():
        for plugin in plugins.values():
            if str(plugin.factory).startswith("bidsdecode_plugins"):
                factory = pkgutil.resolve_name(plugin.factory)
                checked += 1
                if inspect.isclass(factory) and not has_docstring(factory):
                    lacking.append(plugin.name)
    assert checked > 30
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
