"""Gives results of format version 1 today's meaning as they are read. No file is changed."""

from dataclasses import replace
from typing import Any

import numpy as np

from bidsdecode.data.notes import Note
from bidsdecode.data.record import (
    Estimated,
    Fit,
    GroupTest,
    Method,
    PatternRecord,
    Record,
    StepRecord,
)
from bidsdecode.data.scores import Score
from bidsdecode.outputs.manifest import Entry, Manifest, TrialCounts

_PERMUTATION_MAPS = {"p": "pany", "pfwe": "panyfwe"}
_OLD_GROUP_P = (
    "These group results were saved by an earlier version, whose p showed only that somebody "
    "has the effect. It is shown as p_any. Run the group level again to test over participants."
)


def migrated_manifest(content: dict[str, Any]) -> Manifest:
    """From the content of a manifest of version 1.

    Its record is rebuilt from what is certain. That version saved what was asked for, which is
    not always what ran.
    """
    counts = {
        target: TrialCounts(own["data"], own["index"], own["columns"])
        for target, own in content.get("TrialCounts", {}).items()
    }
    manifest = Manifest.from_json(content | {"TrialCounts": counts, "Times": ["delay"]})
    settings = manifest.participant_settings or manifest.settings
    steps = _steps(content["Methods"], settings, "participant", manifest.index)
    manifest.record = Record(_patterns(content, settings, manifest), steps, complete=False)
    if manifest.participants:
        manifest.participant_records = [manifest.record]
        steps = _steps(content["Methods"], manifest.settings, "group", manifest.index)
        manifest.record = Record(None, steps, _group_tests(manifest.index), complete=False)
        manifest.notes.append(Note("warning", _OLD_GROUP_P))
        # A group's maps of p from permutations were the test that somebody has the effect.
        for entry in manifest.index:
            if "sign flips" not in entry.description:
                entry.stat = _PERMUTATION_MAPS.get(entry.stat, entry.stat)
    # Within a participant, generative left two items out whatever its cv said.
    for step in (*manifest.settings["step"], *manifest.participant_settings.get("step", ())):
        if step["analysis"][0].startswith("generative") and not step["cv"].startswith("subject"):
            step["cv"] = "auto"
    return manifest


def migrate_score(score: Score) -> None:
    """A mean's p becomes ``p_any``, and a peak no longer has its map's chance level."""
    is_mean = score.participant_id == "mean"
    if score.is_peak:
        score.map_chance = score.chance
        score.chance = np.nan if score.null is None else float(score.null.mean())
        if is_mean and score.null is None:
            score.ci_low = score.ci_high = np.nan
    if is_mean:
        score.p_any, score.p_any_fwe = score.p, score.p_fwe
        score.p = score.p_fwe = np.nan


def _method(old: dict[str, Any]) -> Method:
    # These two summaries were untrue of continuous targets, and of patterns of whole conditions.
    summary = old["Summary"].replace("classification in each", "decoding in each")
    summary = summary.replace("for each trial", "for each pattern")
    return Method(old["Name"], old["Options"], summary, old["Reference"])


def _patterns(
    content: dict[str, Any], settings: dict[str, Any], manifest: Manifest
) -> PatternRecord:
    estimator, given = content["Methods"]["estimator"], settings["hrf_shift"]
    shifts = [shift.seconds for shift in manifest.hrf_shift.values()]
    return PatternRecord(
        _method(estimator),
        settings["per"],
        settings["smoothing"],
        high_pass=None if content["Confounds"] is None else settings["high_pass"],
        # A group has only its first participant's.
        confounds=[] if manifest.participants else content["Confounds"] or [],
        censored=content.get("Censored", 0),
        hrf_shifts=shifts if given == "auto" or content["Confounds"] is None else [given],
        shift_was_estimated=given == "auto" and estimator["UsesHRF"],
    )


def _steps(
    methods: dict[str, Any], settings: dict[str, Any], level: str, index: list[Entry]
) -> list[StepRecord]:
    return [
        _step(step, methods[f"{level} {step['name']}"], index)
        for step in settings["step"]
        if step["level"] == level
    ]


def _step(step: dict[str, Any], asked: dict[str, Any], index: list[Entry]) -> StepRecord:
    analysis = _method(asked["analysis"])
    filters = {name: step[name] for name in ("include", "exclude", "relabel")}
    record = StepRecord(step["name"], analysis, step["target"], filters)
    if analysis.name == "timecourse":
        record.estimates = [Estimated(Method("sampling the signal at each delay", {}))]
    # Only these files prove that the selectors, the classifier and the splitter were all used.
    classified = {
        entry.entities.get("target")
        for entry in index
        if entry.entities.get("step") == step["name"]
        and (
            entry.suffix == "confusion"
            or (entry.stat, analysis.name) == ("accuracy", "searchlight")
        )
    }
    if "decoder" in asked and classified >= set(step["target"]):
        selectors = tuple(map(_method, asked.get("selectors", ())))
        record.fits = [Fit("", selectors, _method(asked["decoder"]), False, False)]
        record.choices = {"the splitter": [asked["splitter"]["Summary"]]}
    else:
        given = {k: v for k, v in analysis.options.items() if f"{k}=" in step["analysis"][0]}
        record.analysis = replace(analysis, options=given)
    return record


def _group_tests(index: list[Entry]) -> list[GroupTest]:
    tests = set()
    for entry in index:
        if entry.suffix == "prevalence":
            tests |= {GroupTest.SOMEBODY, GroupTest.PREVALENCE}
        elif entry.suffix == "comparison":
            tests.add(GroupTest.PAIRED)
        elif entry.stat == "pfwe" and "sign flips" in entry.description:
            tests.add(GroupTest.MAP_TFCE if "TFCE" in entry.description else GroupTest.MAP_MAXIMUM)
    return sorted(tests)
