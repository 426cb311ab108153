"""Checks the settings of a command that starts from saved results: the group level, and reports."""

import json
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from bidsdecode.config.recipe import Recipe, make_layer, make_recipe, shared_settings
from bidsdecode.config.settings import FIELDS, flag
from bidsdecode.data import notes
from bidsdecode.errors import BidsdecodeError, UsageError, listing
from bidsdecode.outputs.provenance import likeness
from bidsdecode.outputs.reader import find_saved
from bidsdecode.workflow.applicability import Situation, require_applicable


def require_applicable_to_saved(root: Path, level: str, given: Mapping[str, Any]) -> None:
    """The settings must suit the results of some participant."""
    refusal = None
    for record in _records(root, given):
        try:
            recipe = make_recipe(given, make_layer(record, ""))
        except BidsdecodeError:
            # Summaries and reports need no plugins. A step that does will say what is wrong.
            return
        try:
            if recipe.settings.reports_only:
                _require_same_results(recipe, record, level)
            require_applicable(Situation(recipe, "group", recorded=record))
            return
        except UsageError as error:
            refusal = refusal or error
    if refusal:
        raise refusal


def _records(root: Path, given: Mapping[str, Any]) -> list[dict[str, Any]]:
    """The distinct settings of the participants' results that the command may read."""
    settings = shared_settings(given)
    if settings == shared_settings({}) or not root.is_dir():
        return []
    try:
        with notes.collect(quiet=True):
            saved = find_saved(root)
    except BidsdecodeError:
        return []
    named = [one for one in saved if one.name == (settings.source or settings.name)]
    return list({json.dumps(one.settings): one.settings for one in named or saved}.values())


def _require_same_results(recipe: Recipe, record: dict[str, Any], level: str) -> None:
    """The command that made the results may be repeated with ``--reports-only``, but not changed."""
    asked = dict.fromkeys(name for step in recipe.steps for name in step.asked)
    shaping = [flag(name) for name in asked if FIELDS[name].metadata["result"]]
    runs_steps = level == "group" and recipe.steps_at("group")
    if shaping and not runs_steps and likeness(recipe.record()) != likeness(record):
        raise UsageError(
            f"{listing(shaping)} cannot apply: --reports-only changes no result, and the saved "
            "ones have other settings. Leave out one or the other."
        )
