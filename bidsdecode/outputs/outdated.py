"""Removes what a new result replaces or makes untrue: earlier results, and reports."""

import json
import logging
from contextlib import suppress
from pathlib import Path

from bidsdecode.data import notes
from bidsdecode.errors import UsageError
from bidsdecode.inputs.bids.layout import parse_name
from bidsdecode.outputs.names import Destination
from bidsdecode.outputs.reader import DamagedResultError, Saved, find_saved, stamp

log = logging.getLogger(__name__)


def remove_earlier(destination: Destination, new: list[Path], overwrite: bool) -> None:
    """Remove the results being replaced, those of the name that share a file, and their report."""
    top = destination.root / destination.owner
    manifests = sorted(top.glob(f"**/[!.]*desc-{destination.name}_scores.json"))
    files = {}
    for manifest in manifests:
        with suppress(DamagedResultError):
            files[manifest] = Saved.open(manifest).files
    claimed = {path for own in files.values() for path in own} | set(manifests)
    for manifest in set(manifests) - set(files):
        files[manifest] = [path for path in _named_alike(manifest, top) if path not in claimed]
    replaced = [one for one in manifests if {one, *files[one]} & set(new)]
    for other in replaced:
        if other != destination.manifest and not overwrite:
            raise UsageError(
                f"{other.name} covers some of the same runs under the same name. "
                "Choose another --name, or pass --overwrite."
            )
    remove_report(destination.root, destination.owner)
    for manifest in replaced:
        # The scores go first and the manifest last, so that an interrupted removal can resume.
        for path in (manifest.with_suffix(".tsv"), *files[manifest], manifest):
            path.unlink(missing_ok=True)


def _named_alike(manifest: Path, top: Path) -> list[Path]:
    """The files that have the entities of a manifest which is too damaged to list them."""
    entities = parse_name(manifest).entities
    return [
        path
        for path in top.glob(f"**/[!.]*desc-{entities['desc']}_*")
        if set(manifest.name.split("_")[:-1]) <= set(path.name.split("_"))
    ]


def remove_report(root: Path, owner: str) -> None:
    """owner: ``sub-<label>`` or ``group``."""
    for path in (root / f"{owner}.html", *(root / owner / "figures").glob("*desc-*_figure-*.svg")):
        path.unlink(missing_ok=True)


def remove_group_report(destination: Destination) -> None:
    """Remove the group's report, if it rests on results of the name of these new ones."""
    if not (destination.root / "group.html").exists():
        return
    with notes.collect(quiet=True):
        groups = find_saved(destination.root, "group")
    compared = json.dumps([group.manifest.comparisons for group in groups])
    if destination.name in compared or any(g.manifest.source == destination.name for g in groups):
        remove_report(destination.root, "group")
        log.info("The group's report is out of date, and is removed. Run the group level again.")


def rerun_since(group: Saved) -> list[str]:
    """The participants whose results are no longer those that the group's were made from."""
    return [
        Path(name).parts[0]
        for name, then in group.manifest.participant_results.items()
        if (group.root / Path(name).parts[0]).exists() and stamp(group.root / name) != then
    ]
