"""Records how results were made, and compares such records."""

import shlex
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from bidsdecode.config.recipe import SHAPE_CONDITIONS, Recipe, anchor
from bidsdecode.config.settings import FIELDS, flag, validate
from bidsdecode.inputs.regions.masks import mask_name

SavedSettings = dict[str, Any]


def plugin_versions(recipe: Recipe) -> dict[str, str]:
    """The version of each plugin that the recipe uses, by its name."""
    choices = [choice for step in recipe.steps for choice in step.choices]
    if recipe.settings.estimator:
        choices.append(recipe.registry.choose("estimator", recipe.settings.estimator))
    return {choice.plugin.name: choice.plugin.version for choice in choices}


def differences(old: SavedSettings, new: SavedSettings) -> list[str]:
    """How the shared settings differ, and the steps that both have."""
    steps = {step["name"]: step for step in new["step"]}
    pairs = [(old, new), *((s, steps[s["name"]]) for s in old["step"] if s["name"] in steps)]
    found = (
        f"{flag(key)} {_show(before.get(key))} against {_show(after.get(key))}"
        for before, after in pairs
        for key in {**before, **after}
        if key != "step" and before.get(key) != after.get(key)
    )
    return list(dict.fromkeys(found))


def lost_settings(old: SavedSettings, new: SavedSettings) -> list[str]:
    """What replacing results made with ``old`` would lose. Added steps lose nothing."""
    names = [step["name"] for step in new["step"]]
    dropped = [f"step {step['name']}" for step in old["step"] if step["name"] not in names]
    return differences(old, new) + dropped


def likeness(record: SavedSettings) -> SavedSettings:
    """The part of a record that participants must share to be averaged.

    It leaves out where the files were, which differs between machines and participants, and
    what changes p-values alone.
    """
    alike = {
        k: v
        for k, v in record.items()
        if k not in ("derivatives", "betas", "mesh", "random_seed", "compare")
    }
    for key in {"features", "bids_filter_file"} & set(alike):
        alike[key] = Path(alike[key]).name
    alike["step"] = []
    for step in record["step"]:
        own = {key: value for key, value in step.items() if key != "permutations"}
        own["mask"] = sorted(map(mask_name, step.get("mask", [])))
        own["atlas"] = step.get("atlas") and mask_name(step["atlas"])
        if record.get("per") in ("block", "condition"):
            alike |= {key: step.get(key) for key in SHAPE_CONDITIONS}
        if step["level"] == "participant":
            alike["step"].append(own)
    return alike


def _show(value: Any) -> str:
    text = " ".join(map(str, value)) if isinstance(value, list) else str(value)
    return "unset" if value in (None, []) else text


def command_line(bids_dir: Path, root: Path, level: str, given: Mapping[str, Any]) -> str:
    """The command that gives these settings."""
    words = ["bidsdecode", str(bids_dir.absolute()), str(root.absolute()), level]
    for name, value in validate(given).items():
        if FIELDS[name].metadata["path"] or name == "config":
            value = value and anchor(value, Path.cwd())
        values = value if isinstance(value, tuple) else [value]
        if value is True:
            words.append(flag(name))
        elif value is not None and value is not False:
            words += [word for one in values for word in _option(flag(name), str(one))]
    return shlex.join(words)


def _option(name: str, value: str) -> list[str]:
    return [f"{name}={value}"] if value.startswith("-") else [name, value]
