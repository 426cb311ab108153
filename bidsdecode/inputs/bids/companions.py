"""Which of a participant's files go with an image: its mask, confounds and anatomy."""

from collections import defaultdict
from pathlib import Path

from bidsdecode.inputs.bids.layout import BidsFile
from bidsdecode.inputs.bids.variants import VERSIONS, is_common, space_of
from bidsdecode.runtime.files import absence

ECHOES = ("echo", "part")
_IMAGES = (".nii", ".nii.gz", ".nii.bz2", ".func.gii", ".dtseries.nii", ".dscalar.nii")


def is_image(file: BidsFile, suffix: str) -> bool:
    return file.suffix == suffix and file.extension in _IMAGES


def mask_of(image: BidsFile, siblings: list[BidsFile]) -> Path | None:
    own = image.without(("desc", *ECHOES))
    place = [own.get(key) for key in ("space", "cohort", "res")]
    masks = [
        file
        for file in siblings
        if is_image(file, "mask")
        and file.entities.get("desc") in ("brain", image.entities.get("desc"))
        and file.without(("desc", *ECHOES)).items() <= own.items()
        and [file.entities.get(key) for key in ("space", "cohort", "res")] == place
    ]
    return max(masks, key=lambda file: len(file.entities)).path if masks else None


def anatomy_of(image: BidsFile, anatomical: list[BidsFile]) -> list[BidsFile]:
    """The anatomy of the run's session, or else the participant's, or else the only session's."""
    by_session = defaultdict(list)
    for file in anatomical:
        if file.suffix in ("T1w", "dseg", "midthickness"):
            by_session[file.entities.get("session")].append(file)
    for session in (image.entities.get("session"), None):
        if session in by_session:
            return by_session[session]
    # In a template's space, any session's anatomy fits.
    usable = len(by_session) == 1 or is_common(space_of(image.entities))
    return next(iter(by_session.values()), []) if usable else []


def reference_of(image: BidsFile, anatomy: list[BidsFile]) -> str:
    """What fMRIPrep aligned a series to: its own run, a session's anatomy, or "" for one for all."""
    space = space_of(image.entities)
    if space == "native" and image.suffix == "bold":
        return image.path.name
    return anatomy[0].entities.get("session", "") if anatomy and not is_common(space) else ""


def aligned(image: BidsFile, files: list[BidsFile], suffix: str, desc: str) -> Path | None:
    """An image of this kind in the run's space. In ``anat``, no space means T1w."""
    space = space_of(image.entities)
    for file in files:
        if not (is_image(file, suffix) and file.entities.get("desc") == desc):
            continue
        if file.path.parent.name == "anat":
            fits = space_of({"space": "T1w"} | file.entities) == space
        elif space == "native":
            fits = file.without(("desc", *ECHOES)).items() <= image.entities.items()
        else:
            nearby = is_common(space) or file.path.parent == image.path.parent
            fits = nearby and space_of(file.entities) == space
        if fits:
            return file.path
    return None


def confounds_of(image: BidsFile, siblings: list[BidsFile]) -> Path | None:
    versions = [key for key in VERSIONS if key != "reconstruction"]
    tables = [
        file
        for file in siblings
        if file.extension == ".tsv"
        and file.suffix in ("timeseries", "regressors")
        and file.entities.get("desc") == "confounds"
        and file.entities.get("part", "mag") == "mag"
        and file.without(versions) == image.without(versions)
    ]
    # "timeseries" is the newer name.
    return (
        max(tables, key=lambda file: (not absence(file.path), file.suffix)).path if tables else None
    )
