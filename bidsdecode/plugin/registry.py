"""Finds plugins, and builds them from ``NAME:key=value`` with checked options."""

import hashlib
import inspect
import logging
import pkgutil
import re
import sys
from collections.abc import Callable, Iterable, Sequence
from contextlib import suppress
from copy import deepcopy
from dataclasses import dataclass, replace
from importlib import metadata, util
from pathlib import Path
from typing import Any, get_args, get_origin

import cloudpickle
import pluggy
from pydantic import TypeAdapter, ValidationError

from bidsdecode.errors import MissingInputError, UsageError, listing, suggestion
from bidsdecode.plugin.contract import Analysis, Decoder, Estimator, Selector, traits_of
from bidsdecode.plugin.hooks import Hooks, Plugin
from bidsdecode.plugin.objects import ObjectSpec
from bidsdecode.plugin.spec import parse_spec

log = logging.getLogger(__name__)

KINDS = {
    "estimator": "bidsdecode_estimators",
    "selector": "bidsdecode_selectors",
    "decoder": "bidsdecode_decoders",
    "splitter": "bidsdecode_splitters",
    "analysis": "bidsdecode_analyses",
    "preset": "bidsdecode_presets",
    "lobes": "bidsdecode_lobes",
}
_PROTOCOLS: dict[str, Any] = {
    "estimator": Estimator,
    "selector": Selector,
    "decoder": Decoder,
    "analysis": Analysis,
}
_WORDS = {"true": True, "false": False, "none": None}


@dataclass(frozen=True)
class Choice:
    """A plugin with its options settled."""

    plugin: Plugin
    options: dict[str, Any]
    #: The Python object that was given in place of a name; ``options`` are then its parameters.
    given: ObjectSpec | None = None

    def build(self) -> Any:
        """A new, unfitted object."""
        return deepcopy(self.given.value) if self.given else _factory(self.plugin)(**self.options)

    @property
    def files(self) -> list[Path]:
        """The files that the options name, and those that the plugin reads with them."""
        named = [one for value in self.options.values() for one in _paths_in(value)]
        companions = traits_of(self.build()).companion_files if named else None
        return named + (companions() if companions else [])

    def with_files(self, change: Callable[[Path], Path]) -> "Choice":
        """The same choice, with ``change`` applied to the path of each file."""
        changed: dict[str, Any] = {}
        for key, value in self.options.items():
            if isinstance(value, Path):
                changed[key] = change(value)
            elif _paths_in(value):
                changed[key] = type(value)(map(change, value))
        return replace(self, options=self.options | changed)

    def __str__(self) -> str:
        """The spec with its options sorted and defaults left out, so that equal means same."""
        if self.given:
            return str(self.given)
        known = options_of(self.plugin)
        texts = {
            key: _as_typed(value)
            for key, value in sorted(self.options.items())
            if value != known[key].default
        }
        pairs = [
            f'{key}="{text}"' if "," in text else f"{key}={text}" for key, text in texts.items()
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
        if isinstance(text, ObjectSpec):
            return self._choose_object(kind, text)
        spec, known = parse_spec(text), self.plugins[kind]
        if list(spec.options) == ["object"]:
            raise UsageError(
                f"The {kind} was a Python object, {spec.name}. Pass one to bidsdecode.run again, "
                f"or choose another {kind}."
            )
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

    def default(self, kind: str, case: str) -> str:
        """The name of the plugin of this kind that was registered as ``default_for`` the case."""
        names = [name for name, one in self.plugins[kind].items() if one.default_for == case]
        if len(names) != 1:
            raise UsageError(
                f"Exactly one {kind} must be the default for {case}, and the plugins offer "
                f"{listing(names) or 'none'}. Remove a plugin, or install bidsdecode again."
            )
        return names[0]

    def _choose_object(self, kind: str, spec: ObjectSpec) -> Choice:
        """An object that a plugin's name and options would build is the same as that plugin."""
        value, factory = spec.value, type(spec.value)
        if kind in _PROTOCOLS and not isinstance(value, _PROTOCOLS[kind]):
            raise UsageError(
                f"{factory.__name__} is no {kind}: it lacks a method of bidsdecode.{kind.title()}."
            )
        for plugin in self.plugins[kind].values():
            if plugin.factory in (factory, f"{factory.__module__}:{factory.__qualname__}"):
                with suppress(UsageError, KeyError, ValueError):
                    options = {key: vars(value)[key] for key in options_of(plugin)}
                    named = self.choose(kind, str(Choice(plugin, options)))
                    if vars(named.build()) == vars(value):
                        return named
        name, _, digest = spec.partition(":object=")
        plugin = Plugin(name, f"a Python object of the class {name}", factory, version=digest)
        options = {key: one for key, one in vars(value).items() if not key.startswith("_")}
        return Choice(plugin, options, spec)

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


def _paths_in(value: Any) -> list[Path]:
    values = value if isinstance(value, tuple | list) else [value]
    return [one for one in values if isinstance(one, Path)]


def _as_typed(value: Any) -> str:
    """Several files are joined by "+", so a "+" in one of their paths is doubled."""
    if isinstance(value, Path) or not _paths_in(value):
        return str(value)
    return "+".join(str(path).replace("+", "++") for path in value)


def _takes_several_files(annotation: Any) -> bool:
    parts = get_args(annotation)
    if get_origin(annotation) in (tuple, list, Sequence):
        return Path in parts
    return any(map(_takes_several_files, parts))


def _convert(text: str, option: inspect.Parameter, label: str) -> Any:
    value: Any = text
    annotation = option.annotation
    if _takes_several_files(annotation):
        value = [path.replace("++", "+") for path in re.findall(r"(?:\+\+|[^+])+", text)]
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
