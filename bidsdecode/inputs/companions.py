"""Which of a participant's files go with an image: its mask, confounds and anatomy."""

from pathlib import Path

from bidsdecode.inputs.files import absence
from bidsdecode.inputs.layout import BidsFile
from bidsdecode.inputs.variants import VERSIONS, space_of

ECHOES = ("echo", "part")
_IMAGES = (".nii", ".nii.gz", ".func.gii", ".dtseries.nii", ".dscalar.nii")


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


def aligned(image: BidsFile, files: list[BidsFile], suffix: str, desc: str) -> Path | None:
    """An image of this kind in the run's space. In ``anat``, no space means T1w."""
    for file in (
        one for one in files if is_image(one, suffix) and one.entities.get("desc") == desc
    ):
        default = {"space": "T1w"} if file.path.parent.name == "anat" else {}
        if space_of(default | file.entities) == space_of(image.entities):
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
