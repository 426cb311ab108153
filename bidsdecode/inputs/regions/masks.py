"""Reads masks and atlases onto the features of the data."""

import logging
import re
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from bidsdecode import limits
from bidsdecode.config.settings import Settings
from bidsdecode.config.specs import parse_named_path
from bidsdecode.data.arrays import Floats
from bidsdecode.data.geometry import Geometry, Volume
from bidsdecode.data.grayordinates import Grayordinates
from bidsdecode.data.lobes import Lobes
from bidsdecode.data.patterns import Region
from bidsdecode.data.trials import members
from bidsdecode.errors import DataError, UsageError, listing
from bidsdecode.inputs.bids.layout import parse_name
from bidsdecode.inputs.bids.variants import is_common, space_of, stated_space
from bidsdecode.inputs.images.opening import open_image, readable
from bidsdecode.inputs.images.surfaces import is_surface, sample_surface, surface_labels
from bidsdecode.inputs.regions.anatomy import freesurfer_names
from bidsdecode.inputs.tables.sheet import read_table
from bidsdecode.runtime.files import absence, require

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class RegionFiles:
    """One participant's masks by name, and atlas."""

    masks: dict[str, Path]
    atlas: Path | None
    threshold: float | None
    lobes: Lobes

    @property
    def paths(self) -> list[Path]:
        return [*self.masks.values(), *([self.atlas] if self.atlas else [])]

    def read(self, geometry: Geometry) -> list[Region]:
        regions = [self._mask(name, path, geometry) for name, path in self.masks.items()]
        regions += _atlas(self.atlas, geometry, self.lobes) if self.atlas else []
        names = [region.name for region in regions]
        if repeated := sorted({name for name in self.masks if names.count(name) > 1}):
            raise UsageError(f"The atlas also has {listing(repeated)}. Use --mask NAME=FILE.")
        return regions

    def _mask(self, name: str, path: Path, geometry: Geometry) -> Region:
        values = sample(path, geometry, both=False)
        if self.threshold is None:
            distinct = np.unique(values[values != 0].round(4))
            if len(distinct) > 1 and (distinct % 1).any():
                raise DataError(
                    f"{path} is probabilistic or statistical: its values run from "
                    f"{distinct[0]:g} to {distinct[-1]:g}. Pass --mask-threshold, or binarise it."
                )
            if len(distinct) > 1:
                raise DataError(
                    f"{path} has {len(distinct)} different values besides 0. Pass it as --atlas "
                    "if they are labels, or give --mask-threshold."
                )
        inside = values.round(4) != 0 if self.threshold is None else values > self.threshold
        if not inside.any():
            raise _no_overlap(path)
        return Region(name, np.flatnonzero(inside))


def locate_regions(
    settings: Settings,
    lobes: Lobes,
    participant: str | None,
    space: str | None,
    segmentation: Path | None = None,
) -> RegionFiles:
    """Expand the paths, and refuse files whose names say that they are for other data."""
    masks: dict[str, Path] = {}
    for text in settings.mask:
        name, template = mask_name(text), parse_named_path(text)[1]
        if name in masks:
            raise UsageError(f'Two masks are named "{name}". Name them as --mask NAME=FILE.')
        masks[name] = _expand(template, participant, space)
    atlas = _expand(settings.atlas, participant, space) if settings.atlas else None
    atlas = atlas or (segmentation if settings.atlas_as == "mask" else None)
    files = RegionFiles(masks, atlas, settings.mask_threshold, lobes)
    # A dry run needs only that the files are listed, and not their content.
    require(
        *(path for path in files.paths if not settings.dry_run or absence(path) == "is missing")
    )
    return files


def has_own_atlas(settings: Settings) -> bool:
    """Whether each participant's own parcellation is to give the group its lobes."""
    return settings.atlas_as == "mask" and "{subject}" in (settings.atlas or "{subject}")


def sample(path: Path, geometry: Geometry, both: bool = True) -> Floats:
    """The value of a mask or atlas at each feature. both: read a GIFTI file's twin too."""
    if isinstance(geometry, Grayordinates) and is_surface(path):
        return sample_surface(path, geometry, both)
    if not isinstance(geometry, Volume) or is_surface(path):
        raise DataError(f"{path} and the data are not both volumes or both surfaces. Convert it.")
    image = open_image(path)
    if np.prod(image.shape[3:]) > 1:
        raise DataError(f"{path} has {np.prod(image.shape[3:])} volumes, and should have 1.")
    with readable(path):
        return geometry.sample(image)


def mask_name(text: str) -> str:
    """The same for every participant: ``NAME=``, the label in a BIDS name, or the file's stem."""
    given, template = parse_named_path(text)
    if given:
        return given
    name = parse_name(Path(template))
    labels = [name.entities[key] for key in ("roi", "label", "desc") if key in name.entities]
    stem = Path(template).name.partition(".")[0]
    rest = re.sub(r"(^|_)(sub|ses|space|res)-[^_]*|\{subject\}", "", stem).strip("_-")
    hemisphere = name.entities.get("hemi", "")
    return hemisphere + labels[0] if labels else rest or "mask"


def _expand(template: str, participant: str | None, space: str | None) -> Path:
    if participant is None and "{subject}" in template:
        raise UsageError(f"Across participants all share one region, which {template} is not.")
    path = Path(template.replace("{subject}", participant or ""))
    entities = parse_name(path).entities
    if entities.get("subject", participant) != participant:
        raise DataError(
            f"{path} is named for sub-{entities['subject']}, not for "
            f"{f'sub-{participant}' if participant else 'the group'}. Write sub-{{subject}} in "
            "the path to give each participant their own."
        )
    if space and "space" in entities and space_of(entities) != space:
        raise DataError(
            f"{path} is in space {space_of(entities)}, but the data are in {space}. "
            "Transform it, or choose the data's --space."
        )
    if space and "tpl" in entities and "space" not in entities:
        _check_template(path, stated_space(entities), space)
    return path


def _check_template(path: Path, template: str, space: str) -> None:
    if not is_common(space):
        raise DataError(f"{path} is in a template's space, but the data are in {space}.")
    # TemplateFlow tells fsaverage's meshes apart by density, and fMRIPrep by a digit.
    if template in (space, space.partition("+")[0], re.sub(r"^(fsaverage)\d$", r"\1", space)):
        return
    cause = f"{path} is in the template {template}, but the data are in {space}."
    if not all(name == "MNI" or name.startswith("MNI152") for name in (template, space)):
        raise DataError(f"{cause} Take that template's version of it, or choose another --space.")
    log.warning("%s Versions of MNI152 differ by a few millimetres.", cause)


def names_lobes(atlas: Path, lobes: Lobes) -> bool:
    """Whether any region of the atlas has a lobe. One that is not fetched yet is trusted."""
    if absence(atlas):
        return True
    described = _described(atlas, lobes) or _standard_names(atlas, lobes)
    return any(lobe for _, lobe in described.values())


def table_of(atlas: Path) -> Path | None:
    """The table of the same name, or else the closest that BIDS or TemplateFlow would pair with it."""
    ending = r"(\.dlabel|\.label)?\.(nii|gii|mgz|img|hdr)(\.gz|\.bz2)?$"
    own = atlas.with_name(re.sub(ending, "", atlas.name, flags=re.IGNORECASE) + ".tsv")
    if absence(own) != "is missing":
        return own
    image = parse_name(atlas)
    # Without the entity that names the atlas, a table could describe any other segmentation.
    naming = [key for key in ("atlas", "seg", "desc") if key in image.entities][:1]
    tables = [
        table
        for table in map(parse_name, sorted(atlas.parent.glob("[!.]*_dseg.tsv")))
        if table.well_formed
        and table.suffix == image.suffix
        and table.without(("res", "den")).items() <= image.entities.items()
        and all(key in table.entities for key in naming)
    ]
    closest = max(
        tables, key=lambda t: len(t.entities.items() & image.entities.items()), default=None
    )
    return closest.path if closest else None


def _described(atlas: Path, lobes: Lobes) -> dict[int, tuple[str, str]]:
    """Each index's name and lobe, from the atlas's table or from the file itself."""
    described = _atlas_table(atlas, lobes)
    if is_surface(atlas) and not described:
        return {key: (name, lobes.of(name)) for key, name in surface_labels(atlas).items() if key}
    return described


def _standard_names(atlas: Path, lobes: Lobes) -> dict[int, tuple[str, str]]:
    """FreeSurfer's grey matter, if the file's name says that it is ``aparc+aseg``."""
    names = freesurfer_names() if re.search(r"aparc\+?aseg", atlas.name) else {}
    return {index: (name, lobes.of(name)) for index, name in names.items()}


def _atlas(path: Path, geometry: Geometry, lobes: Lobes) -> list[Region]:
    values = sample(path, geometry)
    if np.abs(values - values.round()).max() > 1e-3:
        raise DataError(f"{path} has fractional values, so it is not an atlas of labels.")
    indices, inverse = np.unique(values.round().astype(int), return_inverse=True)
    limits.check(len(indices), limits.REGIONS, "labels", path)
    described = _described(path, lobes)
    found = {int(index): rows for index, rows in zip(indices, members(inverse)) if index}
    if not described and (described := _standard_names(path, lobes)):
        found = {index: rows for index, rows in found.items() if index in described}
    elif not described:
        log.info("%s has no table beside it, so its regions are named by number.", path.name)
    if not found:
        raise _no_overlap(path)
    if described and (unnamed := [index for index in found if index not in described]):
        log.warning(
            "The table of %s lacks %s, which are named by number.", path.name, listing(unnamed)
        )
    if outside := [name for index, (name, _) in described.items() if index not in found]:
        log.info("%d regions of %s have no voxel in the data.", len(outside), path.name)
    names = [name for name, _ in described.values()]
    regions = []
    for index, features in found.items():
        name, lobe = described.get(index, (str(index), ""))
        name = f"{name} {index}" if names.count(name) > 1 else name
        regions.append(Region(name, features, "atlas", lobe))
    return regions


def _atlas_table(atlas: Path, lobes: Lobes) -> dict[int, tuple[str, str]]:
    """Each index's name and lobe."""
    path = table_of(atlas)
    if path is None:
        return {}
    sheet = read_table(path, ("index", "name", "lobe"))
    indices, names = sheet.numbers("index"), sheet.texts("name").tolist()
    found = [lobes.of(name) for name in names]
    if "lobe" in sheet.cells:
        found = [lobes.of(text) or text.lower() for text in sheet.texts("lobe").tolist()]
    described: dict[int, tuple[str, str]] = {}
    for line, index, name, lobe in zip(sheet.lines, indices, names, found):
        if index % 1 != 0 or int(index) in described:
            raise DataError(f"{path}, line {line}: each index must be a whole number, used once.")
        described[int(index)] = (name or str(int(index)), lobe)
    if described.pop(0, ("background",))[0].casefold() not in ("background", "unknown", "???", "0"):
        raise DataError(
            f"{path} gives a region the index 0, which images use for the background. If its "
            "indices are one too low, add 1 to each; otherwise delete that row."
        )
    return described


def _no_overlap(path: Path) -> DataError:
    return DataError(
        f"{path} does not overlap the data. Check that it is not empty, and in the same space."
    )
