"""Gives results of format version 1 today's meaning as they are read. No file is changed."""

from typing import Any

import numpy as np

from bidsdecode.data.scores import Score

_PERMUTATION_MAPS = {"p": "pany", "pfwe": "panyfwe"}


def migrated_manifest(about: dict[str, Any]) -> dict[str, Any]:
    """A group's maps of p from permutations were the test that somebody has the effect."""
    if about["FormatVersion"] > 1:
        return about
    for record in filter(None, (about["Settings"], about.get("ParticipantSettings"))):
        _name_the_folds_that_ran(record["step"])
    if "Participants" not in about:
        return about
    for entry in about["Index"]:
        if entry.get("Stat") in _PERMUTATION_MAPS and "sign flips" not in entry["Description"]:
            entry["Stat"] = _PERMUTATION_MAPS[entry["Stat"]]
    text = (
        "These group results were saved by an earlier version, whose p showed only that somebody "
        "has the effect. It is shown as p_any. Run the group level again to test over participants."
    )
    about["Notes"].append({"level": "warning", "text": text})
    return about


def _name_the_folds_that_ran(steps: list[dict[str, Any]]) -> None:
    """Within a participant, ``generative`` left two items out whatever its ``cv`` said."""
    for step in steps:
        if step["analysis"][0].startswith("generative") and not step["cv"].startswith("subject"):
            step["cv"] = "auto"


def migrated_score(score: Score, about: dict[str, Any]) -> Score:
    """A mean's p becomes ``p_any``, and a peak no longer has its map's chance level."""
    if about["FormatVersion"] > 1:
        return score
    is_mean = score.participant_id == "mean"
    if score.is_peak:
        score.map_chance = score.chance
        score.chance = np.nan if score.null is None else float(score.null.mean())
        if is_mean and score.null is None:
            score.ci_low = score.ci_high = np.nan
    if is_mean:
        score.p_any, score.p_any_fwe = score.p, score.p_fwe
        score.p = score.p_fwe = np.nan
    return score
