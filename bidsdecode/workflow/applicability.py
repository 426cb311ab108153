"""When each setting can apply. One that the user gave and that no step can use is refused.

A value is let through if a preset or a saved result supplies it, or if it asks for what would
happen anyway. The same settings can be given to both levels.
"""

from collections.abc import Callable, Collection, Mapping
from dataclasses import dataclass, field
from typing import Any, Literal

from bidsdecode.config.recipe import Recipe, Step
from bidsdecode.config.settings import FIELDS, INPUT, PATTERNS, flag
from bidsdecode.errors import UsageError
from bidsdecode.inputs.bids.sources import Source
from bidsdecode.inputs.images.surfaces import is_surface
from bidsdecode.plugin.contract import traits_of
from bidsdecode.plugin.registry import Choice


@dataclass(frozen=True)
class Situation:
    """What is known of a command.

    source: one of a participant's runs, once they are found.
    recorded: at the group level, the settings that the participant level saved.
    """

    recipe: Recipe
    level: Literal["participant", "group", "arrays"]
    source: Source | None = None
    recorded: Mapping[str, Any] = field(default_factory=dict)

    @property
    def estimator(self) -> Any:
        """None until the data have settled it."""
        name = self.recipe.settings.estimator
        return self.recipe.registry.choose("estimator", name).build() if name else None


#: Why a step cannot use the named setting, as the end of a sentence; "" if it can.
Obstacle = Callable[[str, Step, Situation], str]


def _needs_dataset(name: str, step: Step, now: Situation) -> str:
    return "it is for a BIDS dataset, and not for arrays" if now.level == "arrays" else ""


def _needs_time_series(name: str, step: Step, now: Situation) -> str:
    if step.settings.betas or traits_of(now.estimator).ready_made:
        return "it is for time series, and cannot change patterns that are ready-made"
    return ""


def _needs_hrf(name: str, step: Step, now: Situation) -> str:
    if now.estimator is None or traits_of(now.estimator).uses_hrf:
        return ""
    return f"--estimator {now.recipe.settings.estimator} has no HRF; its own options set its timing"


def _needs_surfaces(name: str, step: Step, now: Situation) -> str:
    return "the data are volumes" if now.source and not is_surface(now.source.images[0]) else ""


def _needs_mask(name: str, step: Step, now: Situation) -> str:
    return "" if step.settings.mask else "there is no --mask"


def _needs_record(name: str, step: Step, now: Situation) -> str:
    if now.level == "group" and not now.recorded.get(name):
        return "only the participant level reads it, and that ran without it"
    return ""


def _needs_unfinished_step(name: str, step: Step, now: Situation) -> str:
    if now.level == "group" and step.level == "participant":
        return f'step "{step.name}" ran at the participant level, which would have to run again'
    return ""


def _needs_participants_maps(name: str, step: Step, now: Situation) -> str:
    return f'step "{step.name}" makes no maps of participants' if step.level == "group" else ""


def _needs_atlas(name: str, step: Step, now: Situation) -> str:
    unsegmented = now.level == "arrays" or (now.source and not now.source.segmentation)
    if unsegmented and not step.settings.atlas:
        return "there is no --atlas, and no desc-aparcaseg to fall back on"
    return ""


def _needs_reports(name: str, step: Step, now: Situation) -> str:
    for other in ("dry_run", "skip_reports"):
        if getattr(step.settings, other):
            return f"{flag(other)} writes no report"
    return ""


def _read_by_analysis(name: str, step: Step, now: Situation) -> str:
    # A splitter that crosses participants moves any analysis to the group level.
    if name == "cv" and step.splitter.build().across_participants:
        return ""
    return f"{step.analysis} does not use it" if name in _unused(step.analysis, step) else ""


def _read_by_any_plugin(name: str, step: Step, now: Situation) -> str:
    if step.settings.per != "trial" or any(name not in _unused(c, step) for c in step.choices):
        return ""
    return f"neither {step.analysis} nor its splitter or selectors use it"


def _unused(choice: Choice, step: Step) -> Collection[str]:
    """The settings that a plugin disclaims. One that disclaims none may read any."""
    built = choice.build()
    kinds = {"selectors": "selector", "splitter": "cv"}
    ignored = [kinds.get(name, name) for name in traits_of(built).ignores]
    return [*ignored, *(choice.plugin.unused(built, step.settings) if choice.plugin.unused else ())]


_FOR_DATASETS = {
    *(name for name, declared in FIELDS.items() if declared.metadata["group"] in (INPUT, PATTERNS)),
    *("source", "map_correction", "compare", "name", "overwrite"),
    *("mem_mb", "reports_only", "dry_run"),
} - {"normalize"}

#: What settings need, besides a dataset and an analysis that does not disclaim them.
NEEDS: dict[str, tuple[Obstacle, ...]] = {
    "betas": (_needs_record,),
    "mesh": (_needs_surfaces, _needs_record),
    "mask_threshold": (_needs_mask,),
    "atlas_as": (_needs_atlas,),
    "confounds": (_needs_time_series,),
    "high_pass": (_needs_time_series,),
    "hrf_shift": (_needs_time_series, _needs_hrf),
    "permutations": (_needs_unfinished_step,),
    "map_correction": (_needs_participants_maps,),
    "reports_only": (_needs_reports,),
}

#: Values besides the default that ask for nothing, and so hold where the setting has no use.
_IDLE: dict[str, tuple[Any, ...]] = {
    "skip_bids_validation": (True,),
    "target_type": ("classes",),
    "confounds": (("none",),),
    "high_pass": (0,),
    "hrf_shift": (0,),
    "selector": (("none",),),
    "permutations": (0,),
}


def obstacle(name: str, step: Step, now: Situation) -> str:
    """Why ``step`` cannot use the setting; "" if it can."""
    needs: list[Obstacle] = [_needs_dataset] if name in _FOR_DATASETS else []
    needs.append(_read_by_any_plugin if name == "presentation" else _read_by_analysis)
    reasons = (need(name, step, now) for need in (*needs, *NEEDS.get(name, ())))
    return next(filter(None, reasons), "")


def require_applicable(now: Situation) -> None:
    """Refuse, by name, each value that the user gave and that no step can use."""
    # Steps that are skipped count, so that one settings file serves any part of a study.
    steps, refused = now.recipe.steps + now.recipe.skipped, {}
    for step in now.recipe.steps:
        for name in step.asked:
            value = getattr(step.settings, name)
            if value in (FIELDS[name].default, *_IDLE.get(name, ())):
                continue
            if name == "cv" and step.splitter.plugin.default_for:
                continue
            alike = [one for one in steps if getattr(one.settings, name) == value]
            if all(reasons := [obstacle(name, one, now) for one in alike]):
                refused[name] = "; ".join(dict.fromkeys(reasons))
    if refused:
        spell = str if now.level == "arrays" else flag
        each = [f"{spell(name)} cannot apply: {reason}." for name, reason in refused.items()]
        raise UsageError(f"{' '.join(each)} Leave {'it' if len(each) == 1 else 'them'} out.")
