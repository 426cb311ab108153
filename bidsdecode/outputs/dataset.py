"""The output folder as a BIDS derivative dataset."""

import os
from collections.abc import Iterable, Mapping
from pathlib import Path

from filelock import FileLock

from bidsdecode import __version__
from bidsdecode.errors import UsageError
from bidsdecode.inputs.bids.layout import Layout
from bidsdecode.outputs.formats import write_json
from bidsdecode.runtime.atomic import atomic, writing

#: Raise it when a released reader could no longer open what is written, and add a migration.
FORMAT_VERSION = 2
_IGNORED = (
    "group",
    "*.html",
    "figures",
    "*_betaseries.*",
    "*_statmap.*",
    "*_scores.*",
    "*_null.*",
    "*_figure.*",
    "*_background.*",
    "*_mask.*",
    "*_extent.*",
    "*.surf.gii",
)


def require_separate(folder: Path, flag: str, bids_dir: Path, inputs: Iterable[Path]) -> None:
    """Refuse to write into an input. ``BIDS_DIR/derivatives/<name>`` is the one place inside."""
    folder, derivatives = folder.resolve(), (bids_dir / "derivatives").resolve()
    for source in (path.resolve() for path in (bids_dir, *inputs)):
        allowed = derivatives in folder.parents and derivatives.is_relative_to(source)
        if folder.is_relative_to(source) and not allowed:
            raise UsageError(
                f"{flag} {folder} is inside the input {source}, which is never written to. "
                f"Choose another, such as {derivatives / 'bidsdecode'}."
            )


def require_ours(root: Path) -> None:
    if os.path.lexists(root / "dataset_description.json") and Layout(root).pipeline != "bidsdecode":
        raise UsageError(
            f"{root} holds another dataset. Choose an empty folder, such as {root / 'bidsdecode'}."
        )


def lock(root: Path) -> FileLock:
    """Held while files that several jobs share are changed."""
    return FileLock(root / ".lock")


def lock_of(root: Path, owner: str) -> FileLock:
    """Held while the results or the report of ``sub-<label>`` or ``group`` are written."""
    return FileLock(root / ".locks" / owner)


def describe(root: Path, links: Mapping[str, Path], plugins: Mapping[str, str]) -> dict[str, Path]:
    """Write or extend ``dataset_description.json``. Returns every link, under its final name."""
    with writing(root):
        root.mkdir(parents=True, exist_ok=True)
        with lock(root):
            earlier = Layout(root).description
            known = dict(earlier.get("DatasetLinks", {}))
            named = {}
            for name, path in links.items():
                uri = path.resolve().as_uri()
                while known.setdefault(name, uri) != uri:
                    name += "2"
                named[name] = path
            versions = earlier.get("GeneratedBy", [{}])[0].get("Plugins", {}) | dict(plugins)
            generator = {"Name": "bidsdecode", "Version": __version__, "Plugins": versions}
            description = {
                "Name": "bidsdecode results",
                "BIDSVersion": "1.10.0",
                "DatasetType": "derivative",
                "GeneratedBy": [generator],
                "SourceDatasets": [{"URL": uri} for uri in known.values()],
                "DatasetLinks": known,
                "FormatVersion": FORMAT_VERSION,
            }
            with atomic(root / "dataset_description.json") as partial:
                write_json(partial, earlier | description)
            ignore(root, _IGNORED)
    return named


def ignore(root: Path, patterns: Iterable[str]) -> None:
    """Add to ``.bidsignore`` the kinds of file that BIDS has no suffix for. Hold the lock."""
    path = root / ".bidsignore"
    lines = path.read_text(encoding="utf-8").splitlines() if path.exists() else []
    if new := [pattern for pattern in dict.fromkeys(patterns) if pattern not in lines]:
        with atomic(path) as partial:
            partial.write_text("\n".join([*lines, *new]) + "\n", encoding="utf-8")


def uri(path: Path, links: Mapping[str, Path]) -> str:
    """The BIDS URI of an input, through the innermost linked dataset that holds it."""
    holders = [name for name, root in links.items() if path.is_relative_to(root)]
    if not holders:
        return path.resolve().as_uri()
    name = max(holders, key=lambda name: len(links[name].parts))
    return f"bids:{name}:{path.relative_to(links[name]).as_posix()}"
