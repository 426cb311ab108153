"""Merges a preset, a settings file and flags into the shared settings and a list of steps."""

import re
import tomllib
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

from bidsdecode.config.settings import FIELDS, Settings, flag, is_repeated, validate
from bidsdecode.config.specs import parse_named_path, parse_values
from bidsdecode.data.lobes import Lobes
from bidsdecode.errors import MissingInputError, UsageError, listing, suggestion
from bidsdecode.plugin.contract import HasFolds, traits_of
from bidsdecode.plugin.objects import ObjectSpec, spec_of
from bidsdecode.plugin.registry import Choice, Registry
from bidsdecode.plugin.spec import parse_spec

LEVELS = ("participant", "group")
SHAPE_CONDITIONS = ("target", "item", "include", "exclude", "relabel")
#: The settings that choose plugins, and the kind that each chooses.
_PLUGIN_KINDS = {kind: kind for kind in ("estimator", "analysis", "selector", "decoder")} | {
    "cv": "splitter"
}


@dataclass(frozen=True)
class Step:
    """One analysis, with its plugins chosen.

    asked: the settings whose values the user gave, and that no preset or saved result had already.
    """

    name: str
    level: str
    settings: Settings
    analysis: Choice
    selectors: tuple[Choice, ...]
    decoder: Choice
    splitter: Choice
    lobes: Lobes
    asked: tuple[str, ...] = ()

    @property
    def choices(self) -> tuple[Choice, ...]:
        return (self.analysis, *self.selectors, self.decoder, self.splitter)


@dataclass(frozen=True)
class Recipe:
    """Everything that one command is to do."""

    name: str
    settings: Settings
    steps: tuple[Step, ...]
    registry: Registry
    given: Mapping[str, Any]
    skipped: tuple[Step, ...] = ()

    def steps_at(self, level: str) -> list[Step]:
        return [step for step in self.steps if step.level == level]

    @property
    def pools_tasks(self) -> list[bool]:
        """For each step, whether it decodes the task or crosses from one to another."""
        return ["task" in (*s.splitter.build().conditions, *s.settings.target) for s in self.steps]

    def record(self) -> dict[str, Any]:
        """The settings that shape results, as JSON values in the form of a settings file."""
        shared = _plain(self.settings, step=False)
        if self.settings.estimator:
            shared["estimator"] = str(self.registry.choose("estimator", self.settings.estimator))
        shared |= {"task_id": sorted(self.settings.task_id)} if any(self.pools_tasks) else {}
        steps = [
            {"name": step.name, "level": step.level}
            | _plain(step.settings, step=True)
            | {
                "analysis": [str(step.analysis)],
                "selector": [str(selector) for selector in step.selectors] or ["none"],
                "decoder": str(step.decoder),
                "cv": str(step.splitter),
            }
            for step in self.steps
        ]
        return shared | {"step": steps}


@dataclass
class Layer:
    """One source of settings: those shared by all steps, and each named step's own.

    folder: where its settings file lies, if it has one.
    """

    shared: dict[str, Any] = field(default_factory=dict)
    steps: dict[str, dict[str, Any]] = field(default_factory=dict)
    folder: Path | None = None


def make_recipe(given: Mapping[str, Any], recorded: Layer | None = None) -> Recipe:
    """Settle the settings. ``given`` overrides its config, then ``recorded``, then its preset."""
    own_layers = _own_layers(given)
    layers = list(own_layers)
    early = Settings(**_merge(layers))
    registry = Registry(early.plugin_dir)
    if recorded:
        layers.insert(0, _without_implied_model(recorded, own_layers, registry))
    if early.preset:
        layers.insert(0, read_layer(registry.choose("preset", early.preset).build()))
    for layer in layers:
        _anchor_plugin_files(layer, registry)
    settings = Settings(**_merge(layers))
    if settings.estimator:
        registry.choose("estimator", settings.estimator).build()

    name = settings.name or (label(early.preset) if early.preset else "default")
    _require_label(name, "--name")
    steps = [_make_step(step, own, registry) for step, own in _step_settings(layers).items()]
    supplied = layers[: -len(own_layers)]
    steps = [replace(step, asked=_asked(step.name, own_layers, supplied)) for step in steps]
    names = [step.name for step in steps]
    # What the participant level skipped is not in its record.
    unknown = [name for name in settings.skip_step if name not in names]
    if unknown and not recorded:
        skipped = unknown[0]
        raise UsageError(
            f'--skip-step: there is no step "{skipped}".{suggestion(skipped, names)} '
            f"Steps: {listing(names)}."
        )
    left_out = tuple(step for step in steps if step.name in settings.skip_step)
    steps = [step for step in steps if step.name not in settings.skip_step]
    if not steps:
        raise UsageError("--skip-step leaves no step to run.")
    if settings.per != "trial":
        _require_one_set_of_conditions(steps)
    return Recipe(name, settings, tuple(steps), registry, layers[-1].shared, left_out)


def _selecting_decoder(registry: Registry) -> dict[str, Any]:
    """The settings of a step that names neither a selector nor a decoder."""
    return {"selector": ("none",), "decoder": registry.default("decoder", "selecting and decoding")}


def _without_implied_model(recorded: Layer, own: list[Layer], registry: Registry) -> Layer:
    """A selector or decoder that is named now means the same as it would with no saved results."""
    implied, steps = _selecting_decoder(registry), {}
    for name, saved in recorded.steps.items():
        replaced = implied.items() <= saved.items() and implied.keys() & _merge(own, name).keys()
        steps[name] = {key: one for key, one in saved.items() if not (replaced and key in implied)}
    return replace(recorded, steps=steps)


def with_objects_as_specs(given: Mapping[str, Any]) -> dict[str, Any]:
    """The settings, with a text that stands for each Python object that was given as a plugin."""

    def as_spec(value: Any) -> Any:
        if isinstance(value, list | tuple):
            return [as_spec(one) for one in value]
        return value if isinstance(value, str | int | float | None) else spec_of(value)

    return {key: as_spec(one) if key in _PLUGIN_KINDS else one for key, one in given.items()}


def _anchor_plugin_files(layer: Layer, registry: Registry) -> None:
    """Make the files in plugins' options relative to the settings file that names them."""
    if layer.folder is None:
        return
    beside = layer.folder.absolute().joinpath

    def anchored(kind: str, spec: str) -> str:
        # A faulty spec is refused later, and only if a step uses it.
        with suppress(UsageError):
            if (choice := registry.choose(kind, spec)).files:
                return str(choice.with_files(beside))
        return spec

    for values in (layer.shared, *layer.steps.values()):
        for name, kind in _PLUGIN_KINDS.items():
            if isinstance(specs := values.get(name), tuple):
                values[name] = tuple(anchored(kind, spec) for spec in specs)
            elif specs:
                values[name] = anchored(kind, specs)


def _asked(step: str, own: list[Layer], supplied: list[Layer]) -> tuple[str, ...]:
    before = _merge(supplied, step)
    given = _merge(own, step).items()
    return tuple(name for name, value in given if name in FIELDS and value != before.get(name))


def shared_settings(given: Mapping[str, Any]) -> Settings:
    """The flags over their settings file, without loading any plugin."""
    return Settings(**_merge(_own_layers(given)))


def _own_layers(given: Mapping[str, Any]) -> list[Layer]:
    flags = Layer(validate(given))
    return [read_layer(flags.shared["config"]), flags] if flags.shared.get("config") else [flags]


def label(text: str) -> str:
    """The letters and digits of ``text``, as a BIDS label."""
    return re.sub(r"[^A-Za-z0-9]", "", text)


def read_layer(path: Path) -> Layer:
    """Read a TOML settings file. Its paths are relative to the file."""
    try:
        content = tomllib.loads(path.read_text(encoding="utf-8-sig"))
    except OSError as error:
        raise MissingInputError(
            f"Cannot read the settings file {path}: {error.strerror}."
        ) from None
    except ValueError as error:
        raise UsageError(f"{path} is not valid TOML in UTF-8: {error}.") from None
    layer = make_layer(content, f"{path}: ", path.parent)
    for values in (layer.shared, *layer.steps.values()):
        for name, value in values.items():
            if name in FIELDS and FIELDS[name].metadata["path"]:
                values[name] = anchor(value, path.parent)
    return layer


def make_layer(content: Mapping[str, Any], source: str, folder: Path | None = None) -> Layer:
    """Check the content of a settings file."""
    shared = dict(content)
    tables = shared.pop("step", [])
    if not (isinstance(tables, list) and all(isinstance(table, dict) for table in tables)):
        raise UsageError(f"{source}Write each step as a [[step]] table, with double brackets.")
    layer = Layer(validate(shared, source, folder or Path()), folder=folder)
    for table in map(dict, tables):
        name, level = str(table.pop("name", "")), table.pop("level", None)
        _require_label(name, f"{source}A step's name")
        if name in layer.steps:
            raise UsageError(f'{source}Two steps are named "{name}". Rename one.')
        if level not in (None, *LEVELS):
            raise UsageError(f'{source}The level of step "{name}" must be participant or group.')
        own = validate(table, f'{source}step "{name}": ')
        for key in own:
            if not FIELDS[key].metadata["step"]:
                raise UsageError(
                    f'{source}All steps share {flag(key)[2:]}. Move it from step "{name}" to the '
                    "top of the file."
                )
        layer.steps[name] = own | ({"level": level} if level else {})
    return layer


def _merge(layers: list[Layer], step: str | None = None) -> dict[str, Any]:
    merged: dict[str, Any] = {}
    for layer in layers:
        merged |= layer.shared | layer.steps.get(step or "", {})
    return merged


def _step_settings(layers: list[Layer]) -> dict[str, dict[str, Any]]:
    """A layer's ``[[step]]`` tables add to the steps; its bare ``analysis`` replaces them."""
    steps: dict[str, dict[str, Any]] = {}
    for layer in layers:
        if layer.steps:
            steps |= {name: _merge(layers, name) for name in layer.steps}
        elif "analysis" in layer.shared:
            steps = _one_step_each(layer.shared["analysis"], layers)
    return steps or _one_step_each(Settings.analysis, layers)


def _one_step_each(analyses: tuple[str, ...], layers: list[Layer]) -> dict[str, dict[str, Any]]:
    steps: dict[str, dict[str, Any]] = {}
    for spec in analyses:
        name = label(parse_spec(spec).name)
        name = name.lower() if isinstance(spec, ObjectSpec) else name
        name += str(len(steps) + 1) if name in steps else ""
        steps[name] = _merge(layers, name) | {"analysis": (spec,)}
    return steps


def _make_step(name: str, own: dict[str, Any], registry: Registry) -> Step:
    level = own.pop("level", None)
    analyses = own.get("analysis", Settings.analysis)
    if len(analyses) != 1:
        raise UsageError(f'Step "{name}" has {len(analyses)} analyses. Give each its own step.')
    analysis = registry.choose("analysis", analyses[0])
    defaults = validate(analysis.plugin.defaults)
    if own.get("item"):
        defaults = {"cv": registry.default("splitter", "items")} | defaults
    both, named = _selecting_decoder(registry), defaults | own
    if "selector" not in named and named.get("decoder", both["decoder"]) == both["decoder"]:
        defaults |= both
    settings = Settings(**(defaults | own))
    settings = replace(settings, target=tuple(dict.fromkeys(settings.target)))
    for key in ("include", "exclude", "relabel"):
        for text in getattr(settings, key):
            parse_values(text, flag(key))
    selectors = tuple(registry.choose("selector", s) for s in settings.selector if s != "none")
    decoder = registry.choose("decoder", settings.decoder)
    splitter = registry.choose("splitter", settings.cv)
    if splitter.given and not isinstance(splitter.given.value, HasFolds):
        raise UsageError(
            f"{splitter.plugin.name} is no bidsdecode.Splitter. Scikit-learn's splitters do not "
            'know runs and items; cv="run" leaves one run out.'
        )
    if any(traits_of(c.build()).across_participants for c in (splitter, analysis, *selectors)):
        level = "group"
    lobes = registry.choose("lobes", registry.default("lobes", "atlases")).build()
    return Step(
        name, level or "participant", settings, analysis, selectors, decoder, splitter, lobes
    )


def _require_label(text: str, what: str) -> None:
    if not text or label(text) != text or len(text) > 64:
        raise UsageError(f'{what} must be 1 to 64 letters and digits, not "{text}".')


def _require_one_set_of_conditions(steps: list[Step]) -> None:
    for key in SHAPE_CONDITIONS:
        if len({getattr(step.settings, key) for step in steps}) > 1:
            raise UsageError(
                f"With --per block or condition, {flag(key)} shapes the patterns, which all steps "
                "share. Give every step the same, or run them under separate names."
            )


def anchor(value: Any, folder: Path) -> Any:
    if isinstance(value, tuple):
        return tuple(anchor(one, folder) for one in value)
    if isinstance(value, Path):
        return folder / value
    name, path = parse_named_path(value)
    return f"{name}={folder / path}" if name else str(folder / path)


def _plain(settings: Settings, step: bool) -> dict[str, Any]:
    plain = {}
    for name, declared in FIELDS.items():
        value = getattr(settings, name)
        if declared.metadata["result"] and declared.metadata["step"] == step and value is not None:
            if declared.metadata["path"]:
                value = anchor(value, Path.cwd())
            if is_repeated(name):
                value = list(value)
            plain[name] = str(value) if isinstance(value, Path) else value
    return plain
