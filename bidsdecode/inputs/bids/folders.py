"""Where a study keeps its raw data and its pipelines' outputs."""

from collections.abc import Collection
from pathlib import Path

from bidsdecode.inputs.bids.layout import Layout

_NO_PIPELINES = ("sourcedata", "code", "logs", "work")


def find_raw(top: Layout) -> Layout:
    """``top`` itself, unless it is a pipeline's or a study's folder with raw data inside it."""
    if top.participants() and not top.is_derivative:
        return top
    sources = top.root / "sourcedata"
    usual = [sources / "raw", top.root / "rawdata", sources]
    for places in (*([place] for place in usual), _subfolders(sources)):
        layouts = [Layout(place, top.wanted) for place in places]
        raw = [one for one in layouts if one.participants() and not one.is_derivative]
        described = [one for one in raw if one.description]
        if len(described) == 1:
            return described[0]
    return top


def find_pipelines(
    folder: Path, participants: Collection[str], asked: bool, depth: int = 2
) -> list[Layout]:
    """Folders at or under ``folder`` that hold participants. Ours count only when ``asked`` for."""
    layout = Layout(folder, participants)
    if layout.pipeline == "bidsdecode":
        return [layout] if asked else []
    found = [layout] if layout.participants() else []
    if (found and asked) or not depth:
        return found
    for below in _subfolders(folder):
        if below.name not in _NO_PIPELINES:
            found += find_pipelines(below, participants, False, depth - 1)
    return found


def _subfolders(folder: Path) -> list[Path]:
    """Those that are neither hidden nor a participant's."""
    others = (path for path in folder.glob("[!.]*") if not path.name.startswith("sub-"))
    return sorted(path for path in others if path.is_dir())
