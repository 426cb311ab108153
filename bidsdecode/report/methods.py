"""A methods paragraph, written from the settings that were really used."""

from typing import Any

import numpy as np

from bidsdecode.data.scores import Score
from bidsdecode.outputs.reader import Saved

_NORMALIZATIONS = {
    "run": "Each feature was centred within its run.",
    "zscore": "Each feature was z-scored within its run.",
    "pattern": "Each pattern was standardised across features.",
}
_STELZER = "Stelzer, Chen and Turner (2013), NeuroImage 65, 69–82"
_NICHOLS = "Nichols and Holmes (2002), Human Brain Mapping 15, 1–25"
_ALLEFELD = "Allefeld, Görgen and Haynes (2016), NeuroImage 141, 378–392"


def methods(saved: Saved) -> tuple[str, list[str]]:
    """The paragraph, and its references."""
    about, settings = saved.about, saved.about.get("ParticipantSettings", saved.settings)
    libraries = ", ".join(f"{name} {version}" for name, version in about["Libraries"].items())
    sentences = [f"Data were analysed with bidsdecode {about['Version']} ({libraries})."]
    references = []

    def named(plugin: dict[str, Any]) -> str:
        options = "".join(f", {key} = {value}" for key, value in plugin["Options"].items())
        if plugin["Reference"]:
            references.append(plugin["Reference"])
        cited = (
            "; " + plugin["Reference"].partition(")")[0].replace(" (", " ")
            if plugin["Reference"]
            else ""
        )
        return f"{plugin['Summary']} ({plugin['Name']}{options}{cited})"

    sentences += _patterns(about, settings, named(about["Methods"]["estimator"]))
    steps = {(s["name"], s["level"]): s for s in (*settings["step"], *saved.settings["step"])}
    scores = saved.scores()
    for (name, level), step in steps.items():
        used = about["Methods"].get(f"{level} {name}")
        own = [score for score in scores if score.step == name]
        if used and (level == "participant" or not saved.participant):
            sentences.append(
                f"Step {name}" * (len(steps) > 1)
                + ": " * (len(steps) > 1)
                + _step(step, used, named)
            )
            if sizes := [s.n_features for s in own if s.n_features > 0]:
                sentences.append(
                    f"On average {sum(sizes) / len(sizes):,.0f} features reached the decoder."
                )
            if any(score.metric == "r2" for score in own):
                sentences.append(
                    "Continuous targets were fitted by the decoder's form for regression (ridge for lda)."
                )
            sentences += _normalization(step, saved)
            if count := max(
                (len(score.null) for score in own if score.null is not None), default=0
            ):
                sentences += [_test(count, saved)] * (bool(saved.participant) or level == "group")
    if saved.participant:
        if any(score.ci_low > -1 for score in scores):
            sentences.append(
                "Intervals of accuracy are Wilson's, widened for the dependence between "
                "cross-validated trials and within blocks, runs and items."
            )
    else:
        sentences += _group(saved, scores, references)
    return " ".join(sentences), sorted(set(references))


def _group(saved: Saved, scores: list[Score], references: list[str]) -> list[str]:
    """What was done over participants. Adds to ``references``."""
    count = len(saved.about["Participants"])
    sentences = [f"Scores were averaged over {count} participants, with 95% t intervals."]
    means = [score for score in scores if score.participant_id == "mean"]
    tested = [score for score in means if not np.isnan(score.p)]
    maps = {entry["Stat"]: entry["Description"] for entry in saved.entries("map")}
    if tested:
        sentences.append(
            "Each mean was tested against chance by flipping the signs of participants' effects, "
            "one-sided, and corrected over regions and delays by the step-down maximum of the "
            "studentised mean (Nichols and Holmes 2002)."
        )
        references.append(_NICHOLS)
    if any(score.scope == "across" for score in tested):
        sentences.append(
            "Where participants trained each other's decoders, the variance of the mean was "
            "multiplied by 2(n − 1)/(n − 2)."
        )
    if any(score.p == score.p_any for score in tested) and (
        any(score.shared_null or score.scope == "across" for score in scores)
    ):
        sentences.append(
            "Where participants shared items or training data, p was the larger of the sign-flip "
            "test's and the permutation test's."
        )
    if floors := [s.p_min for s in tested if s.p_min > 0]:
        sentences.append(f"The smallest attainable p was {max(floors):.3g}.")
    if "pfwe" in maps:
        by = (
            "threshold-free cluster enhancement"
            if "TFCE" in maps["pfwe"]
            else "the maximum statistic"
        )
        sentences.append(f"Maps were tested by sign flips over participants, corrected by {by}.")
    if any(entry["Suffix"] == "prevalence" for entry in saved.entries("table")):
        sentences.append(
            "That at least one participant has the effect (p_any) was tested by drawing from each "
            "participant's permutations (Stelzer et al. 2013), and prevalence by the minimum "
            "statistic (Allefeld et al. 2016)."
        )
        references += [_STELZER, _ALLEFELD]
    return sentences


def _patterns(about: dict[str, Any], settings: dict[str, Any], estimator: str) -> list[str]:
    space = (
        "each participant's own space" if about["Space"] == "native" else f"{about['Space']} space"
    )
    sentences = [f"Patterns were in {space}, one for each {settings['per']}: {estimator}."]
    if settings["smoothing"]:
        sentences.append(f"Images were smoothed by {settings['smoothing']:g} mm (FWHM).")
    if about.get("Confounds") is None:
        return sentences
    drift = (
        f"cosines below {settings['high_pass']:g} Hz" if settings["high_pass"] else "a linear trend"
    )
    names = about["Confounds"]
    confounds = (
        f", and {len(names)} confounds ({', '.join(names[:8])}{', …' * (len(names) > 8)})"
        if names
        else ""
    )
    sentences.append(f"The model included {drift}{confounds}.")
    if about.get("Censored"):
        sentences.append(f"{about['Censored']} volumes were censored.")
    shifts = list(about.get("HRFShift", {}).values())
    if settings["hrf_shift"] == "auto" and about["Methods"]["estimator"].get("UsesHRF"):
        found = ", ".join(f"{shift['seconds']:g} s" for shift in shifts)
        sentences.append(
            "A shift of the Glover HRF was estimated from the mean response, without labels"
            + f" ({found})" * bool(found)
            + "."
        )
    elif settings["hrf_shift"] not in ("auto", 0):
        sentences.append(f"Onsets were shifted by {settings['hrf_shift']:g} s.")
    return sentences


def _step(step: dict[str, Any], used: dict[str, Any], named: Any) -> str:
    filters = [
        f"{word} {text}"
        for word, key in (("only", "include"), ("without", "exclude"), ("merging", "relabel"))
        for text in step[key]
    ]
    text = f"The analysis of {', '.join(step['target'])}" + f" ({'; '.join(filters)})" * bool(
        filters
    )
    text += f" was {named(used['analysis'])}."
    if "selectors" in used:
        kept = ", then ".join(map(named, used["selectors"]))
        text += (
            f" Within each training fold, selection kept {kept}."
            if kept
            else " All features were used."
        )
    for key, phrase in (("decoder", "The decoder was"), ("splitter", "The cross-validation was")):
        text += f" {phrase}: {named(used[key])}." if key in used else ""
    return text


def _normalization(step: dict[str, Any], saved: Saved) -> list[str]:
    if step["normalize"] != "auto":
        return [_NORMALIZATIONS[step["normalize"]]] if step["normalize"] != "none" else []
    if not saved.participant:
        return ["Features were centred within runs wherever runs held the same mix of labels."]
    centred = [
        note.text.partition(": ")[0]
        for note in saved.notes
        if "is centred within its run" in note.text
    ]
    targets = [target for target in step["target"] if target in centred]
    return (
        [
            _NORMALIZATIONS["run"][:-1]
            + f" for {', '.join(targets)}" * (targets != step["target"])
            + "."
        ]
        if targets
        else []
    )


def _test(count: int, saved: Saved) -> str:
    schemes = {note.text.partition(" permutations of ")[2][:-1] for note in saved.notes} - {""}
    what = f" of {schemes.pop()}" if len(schemes) == 1 else ""
    name = "P-values" if saved.participant else "The p-values that somebody has the effect (p_any)"
    return (
        f"{name} came from {count:,} permutations{what}, each repeating every step that saw labels."
    )
