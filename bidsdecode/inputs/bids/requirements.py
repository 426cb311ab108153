"""What a participant's runs must offer, checked before any image is read."""

import logging
from collections.abc import Sequence

from bidsdecode.config.recipe import Recipe
from bidsdecode.errors import DataError, UsageError, listing
from bidsdecode.inputs.bids.sources import Source
from bidsdecode.inputs.regions.masks import locate_regions, names_lobes
from bidsdecode.plugin.contract import traits_of

log = logging.getLogger(__name__)


def require_aligned(sources: Sequence[Source], asked_space: str | None) -> None:
    """Refuse to pool runs whose voxels do not correspond, unless their space was asked for."""
    if len({source.reference for source in sources}) < 2:
        return
    space = sources[0].space
    own = "run" if space == "native" else "session's anatomy"
    cause = (
        f"fMRIPrep aligns a series in {space} space to its own {own} only, so voxels need not "
        f"correspond between {listing((source.images[0].name for source in sources), 4)}."
    )
    if asked_space:
        log.warning("%s They are pooled, as --space asks.", cause)
        return
    way_out = (
        "Run fMRIPrep with --output-spaces T1w or a template"
        if space == "native"
        else "Choose one --session-label or a standard --space"
    )
    raise DataError(f"{cause} {way_out}. If they are aligned, pass --space {space}.")


def require_lobes(recipe: Recipe, source: Source) -> None:
    """Refuse a step whose plugins say ``needs_lobes`` when no atlas will name any."""
    lacking: dict[str, list[str]] = {"participant": [], "group": []}
    for step in recipe.steps:
        if any(traits_of(choice.build()).needs_lobes for choice in step.choices):
            where = source.entities["subject"], source.space, source.segmentation
            atlas = locate_regions(step.settings, step.lobes, *where).atlas
            if not (atlas and names_lobes(atlas, step.lobes)):
                lacking[step.level].append(step.name)
    cause = (
        f"needs lobes, and no atlas in {source.space} space names any. Pass an --atlas whose table "
        "has a lobe column or the names of AAL, Harvard-Oxford or FreeSurfer; from 23.2, fMRIPrep "
        "writes desc-aparcaseg in T1w space only. Or leave the step out with --skip-step."
    )
    if lacking["participant"]:
        raise UsageError(f'Step "{lacking["participant"][0]}" {cause}')
    # The group level can still be given an atlas of its own.
    if lacking["group"]:
        log.warning('At the group level, step "%s" %s', lacking["group"][0], cause)
