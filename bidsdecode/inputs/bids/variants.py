"""Picks one image for each run where the derivatives hold it in several spaces or versions."""

import logging
from collections import defaultdict
from collections.abc import Callable, Sequence
from typing import TypeVar

from bidsdecode.errors import DataError, NothingMatchedError, listing
from bidsdecode.inputs.bids.layout import BidsFile
from bidsdecode.inputs.images.surfaces import is_surface

log = logging.getLogger(__name__)
T = TypeVar("T")

#: Entities that tell versions of one run apart, never two runs.
VERSIONS = ("space", "cohort", "res", "den", "hemi", "desc", "echo", "part", "reconstruction")
PREFERRED_SPACES = ("MNI152NLin2009cAsym", "MNI152NLin6Asym")
_NATIVE_NAMES = ("native", "func", "run", "boldref", "bold", "sbref", "orig", "scanner")
_OWN_SPACES = (*_NATIVE_NAMES, "T1w", "T2w", "anat", "individual", "fsnative")
_Version = tuple[tuple[str, str], ...]


def space_of(entities: dict[str, str]) -> str:
    """The space with its cohort, as ``X+5``; "native" when the name has none."""
    space = entities.get("space", "native")
    space = "native" if space in _NATIVE_NAMES else space
    return f"{space}+{entities['cohort']}" if "cohort" in entities else space


def stated_space(entities: dict[str, str]) -> str:
    """The space that a mask's or an atlas's name gives as ``space-`` or ``tpl-``; "" for none."""
    name = entities.get("space") or entities.get("tpl")
    return space_of(entities | {"space": name}) if name else ""


def is_common(space: str) -> bool:
    """Whether participants' images in this space are aligned with each other."""
    return space not in _OWN_SPACES


def choose_version(files: Sequence[BidsFile], space: str | None, hint: str) -> list[BidsFile]:
    """One file for each run, all of the same version. ``hint`` is a space to prefer."""
    versions: dict[_Version, list[BidsFile]] = defaultdict(list)
    left = [file.without(("hemi",)) for file in files if file.entities.get("hemi") == "L"]
    for file in files:
        # A right hemisphere is the other half of the left one's run.
        twin = file.entities.get("hemi") == "R" and file.without(("hemi",)) in left
        if file.entities.get("part", "mag") == "mag" and _is_in(file.entities, space) and not twin:
            named = {key: file.entities[key] for key in VERSIONS if key in file.entities}
            named.pop("part", None)
            named |= {"format": file.extension} if is_surface(file.path) else {}
            versions[tuple(named.items())].append(file)
    if not versions:
        spaces = listing(sorted({space_of(file.entities) for file in files}))
        raise NothingMatchedError(f"No magnitude image matches --space {space}. Spaces: {spaces}.")

    def rank(version: _Version) -> tuple[int, ...]:
        covered = len({_run_of(file) for file in versions[version]})
        return (-covered, *_preference(dict(version), hint))

    chosen = _only_best(list(versions), rank, lambda version: versions[version][0].path.name)
    by_run = defaultdict(list)
    for file in versions[chosen]:
        by_run[_run_of(file)].append(file)
    for file in (file for others in versions.values() for file in others):
        if _run_of(file) not in by_run:
            raise DataError(
                f"No one version holds every run: {file.path.name} is not like "
                f"{versions[chosen][0].path.name}. Choose with --space or --bids-filter-file."
            )
    if len(versions) > 1:
        name = "_".join(f"{key}-{value}" for key, value in chosen) or "the native space"
        log.info("Of %d versions of the images, %s is used.", len(versions), name)
    example = versions[chosen][0]
    if example.suffix == "bold" and example.entities.get("desc", "preproc") != "preproc":
        log.warning(
            "The series are desc-%s, not desc-preproc. Smoothing or denoising that they have had "
            "will shape the results.",
            example.entities["desc"],
        )
    return [_only_best(same, lambda _: (), lambda file: file.path.name) for same in by_run.values()]


def _run_of(file: BidsFile) -> frozenset[tuple[str, str]]:
    return frozenset(file.without(VERSIONS).items())


def _is_in(entities: dict[str, str], space: str | None) -> bool:
    if space is None:
        return True
    name, *modifiers = space.removeprefix("space-").replace("_", ":").split(":")
    wanted = {"space": name} | dict(modifier.partition("-")[::2] for modifier in modifiers)
    own = space_of(entities)
    return space_of(wanted) in (own, own.partition("+")[0]) and all(
        entities.get(key) == value
        for key, value in wanted.items()
        if key not in ("space", "cohort")
    )


def _preference(entities: dict[str, str], hint: str) -> tuple[int, ...]:
    def place(value: str | None, order: Sequence[str | None]) -> int:
        return order.index(value) if value in order else len(order)

    space = space_of(entities)
    return (
        place(entities.get("format"), (None, ".dtseries.nii", ".dscalar.nii")),
        "echo" in entities,
        place(entities.get("desc"), ("preproc", None)),
        place(space, (hint, *PREFERRED_SPACES)),
        not is_common(space),
        space == "native",
        place(entities.get("res"), (None, "native", "2", "02")),
    )


def _only_best(
    choices: list[T], rank: Callable[[T], tuple[int, ...]], name: Callable[[T], str]
) -> T:
    best = min(map(rank, choices))
    tied = [choice for choice in choices if rank(choice) == best]
    if len(tied) > 1:
        raise DataError(
            f"These are versions of one run, and none is preferred: {listing(map(name, tied))}. "
            "Choose with --space or --bids-filter-file, or remove the spare copy."
        )
    return tied[0]
