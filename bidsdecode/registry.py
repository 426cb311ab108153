"""Finds plugins, and builds them from ``NAME:key=value`` with checked options."""

import hashlib
import inspect
import logging
import pkgutil
import sys
from collections.abc import Callable, Iterable
from dataclasses import dataclass, replace
from importlib import metadata, util
from pathlib import Path
from typing import Any

import cloudpickle
import pluggy
from pydantic import TypeAdapter, ValidationError

from bidsdecode.errors import MissingInputError, UsageError, listing, suggestion
from bidsdecode.hookspecs import Hooks, Plugin
from bidsdecode.specs import parse_spec

log = logging.getLogger(__name__)

KINDS = {
    "estimator": "bidsdecode_estimators",
    "selector": "bidsdecode_selectors",
    "decoder": "bidsdecode_decoders",
    "splitter": "bidsdecode_splitters",
    "analysis": "bidsdecode_analyses",
    "preset": "bidsdecode_presets",
}
_WORDS = {"true": True, "false": False, "none": None}


@dataclass(frozen=True)
class Choice:
    """A plugin with its options settled."""

    plugin: Plugin
    options: dict[str, Any]

    def build(self) -> Any:
        return _factory(self.plugin)(**self.options)

    def __str__(self) -> str:
        """The spec with its options sorted and defaults left out, so that equal means same."""
        known = options_of(self.plugin)
        pairs = [
            f'{key}="{value}"' if "," in str(value) else f"{key}={value}"
            for key, value in sorted(self.options.items())
            if value != known[key].default
        ]
        return self.plugin.name + (":" + ",".join(pairs) if pairs else "")


class Registry:
    """The installed plugins, and those in ``plugin_dirs``."""

    def __init__(self, plugin_dirs: Iterable[Path] = ()) -> None:
        self.plugins: dict[str, dict[str, Plugin]] = {kind: {} for kind in KINDS}
        self._origins: dict[tuple[str, str], str] = {}
        for entry in metadata.entry_points(group="bidsdecode"):
            self._load(entry.value, entry.dist.version if entry.dist else "unknown", entry.load)
        for folder in plugin_dirs:
            if not folder.is_dir():
                raise MissingInputError(f"--plugin-dir {folder} is not a folder.")
            for path in sorted(folder.glob("[!._]*.py")):
                digest = hashlib.sha256(path.read_bytes()).hexdigest()[:12]
                self._load(path.name, digest, _FileImport(path, digest))

    def _load(self, origin: str, version: str, load: Callable[[], object]) -> None:
        manager = pluggy.PluginManager("bidsdecode")
        manager.add_hookspecs(Hooks)
        try:
            manager.register(load())
            manager.check_pending()
            found = [
                (kind, replace(plugin, version=plugin.version or version))
                for kind, hook in KINDS.items()
                for plugins in getattr(manager.hook, hook)()
                for plugin in plugins
            ]
        except Exception as error:
            log.warning("The plugins of %s are broken and left out: %r", origin, error)
            return
        for kind, plugin in found:
            if plugin.name in self.plugins[kind]:
                raise UsageError(
                    f'Two plugins give the {kind} "{plugin.name}": '
                    f"{self._origins[kind, plugin.name]} and {origin}. Rename or remove one."
                )
            self.plugins[kind][plugin.name] = plugin
            self._origins[kind, plugin.name] = origin

    def choose(self, kind: str, text: str) -> Choice:
        """The plugin that ``text`` names, with its options converted to their types."""
        spec, known = parse_spec(text), self.plugins[kind]
        if spec.name not in known:
            raise UsageError(
                f'There is no {kind} "{spec.name}".{suggestion(spec.name, known)} '
                f"Choose from: {listing(known, 50) or 'none installed'}."
            )
        plugin = known[spec.name]
        parameters, options = options_of(plugin), {}
        for typed, value in spec.options.items():
            key = typed.replace("-", "_")
            if key not in parameters:
                raise UsageError(
                    f'The {kind} {plugin.name} has no option "{typed}".'
                    f"{suggestion(key, parameters)} Its options: {listing(parameters) or 'none'}."
                )
            options[key] = _convert(value, parameters[key], f"{plugin.name}:{typed}")
        needed = [k for k, p in parameters.items() if p.default is p.empty and k not in options]
        if needed:
            example = ",".join(f"{key}=..." for key in needed)
            raise UsageError(f"The {kind} {plugin.name} needs options: {plugin.name}:{example}")
        return Choice(plugin, options)

    def describe(self) -> str:
        """Every plugin with its summary and options, for ``--list-plugins``."""
        lines = []
        for kind, plugins in self.plugins.items():
            lines += [f"{kind}:"] if plugins else []
            for plugin in plugins.values():
                lines.append(f"  {plugin.name:<18}{plugin.summary}")
                try:
                    options = ", ".join(
                        key if option.default is option.empty else f"{key}={option.default}"
                        for key, option in options_of(plugin).items()
                    )
                except UsageError as error:
                    options = str(error)
                lines += [f"{'':<20}options: {options}"] if options else []
        return "\n".join(lines)


def options_of(plugin: Plugin) -> dict[str, inspect.Parameter]:
    """The named parameters of the plugin's factory."""
    parameters = inspect.signature(_factory(plugin), eval_str=True).parameters
    return {
        name: option
        for name, option in parameters.items()
        if option.kind not in (option.VAR_KEYWORD, option.VAR_POSITIONAL)
    }


def _factory(plugin: Plugin) -> Callable[..., Any]:
    if not isinstance(plugin.factory, str):
        return plugin.factory
    try:
        return pkgutil.resolve_name(plugin.factory)
    except Exception as error:
        raise UsageError(f"The plugin {plugin.name} is broken: {error!r}") from error


def _convert(text: str, option: inspect.Parameter, label: str) -> Any:
    value, annotation = text, option.annotation
    if annotation is option.empty:
        # Scikit-learn's own classes have no annotations, and most of their options mix types.
        if text.lower() in _WORDS:
            return _WORDS[text.lower()]
        annotation = int | float
        if type(option.default) not in (int, float) and not text.lstrip("-.")[:1].isdigit():
            return text
    try:
        return TypeAdapter(annotation).validate_python(value)
    except ValidationError as error:
        reasons = "; or ".join(dict.fromkeys(problem["msg"] for problem in error.errors()))
        raise UsageError(f"{label}={text} is not allowed. {reasons}.") from None


@dataclass(frozen=True)
class _FileImport:
    """Imports a single-file plugin under a name that no installed module has."""

    path: Path
    digest: str

    def __call__(self) -> object:
        name = f"bidsdecode_lab_{self.digest}"
        spec = util.spec_from_file_location(name, self.path)
        assert spec
        module = sys.modules[name] = util.module_from_spec(spec)
        # Not through the loader, which would write bytecode into the lab's folder.
        exec(compile(self.path.read_bytes(), self.path, "exec"), vars(module))
        # Workers on other machines cannot import it, so its code travels with each job.
        cloudpickle.register_pickle_by_value(module)
        return module
