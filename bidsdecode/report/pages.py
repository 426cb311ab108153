"""Writes ``sub-<label>.html`` and ``group.html``."""

import logging
from collections.abc import Iterable
from functools import partial
from pathlib import Path

from jinja2 import Environment, PackageLoader

from bidsdecode import __version__
from bidsdecode.errors import BidsdecodeError, NothingMatchedError
from bidsdecode.outputs.atomic import atomic
from bidsdecode.outputs.reader import find_saved
from bidsdecode.report.sections import Section
from bidsdecode.workers import Workers

log = logging.getLogger(__name__)


def write_reports(
    root: Path, owners: Iterable[str], workers: Workers
) -> dict[str, BidsdecodeError]:
    """A page for each owner, ``sub-<label>`` or ``group``. Returns the failures."""
    import matplotlib.figure  # noqa: F401  (once, and not in every worker)

    owners = list(dict.fromkeys(owners))
    errors = workers.map(partial(_attempt, root), owners, "Writing reports")
    return {f"The report of {owner}": error for owner, error in zip(owners, errors) if error}


def _attempt(root: Path, owner: str) -> BidsdecodeError | None:
    try:
        _write(root, owner)
    except BidsdecodeError as error:
        return error
    except Exception as error:
        log.debug("Traceback of the report:", exc_info=True)
        return BidsdecodeError(
            f"{error!r}. The results are saved. Run with -v --reports-only to see where."
        )
    return None


def _write(root: Path, owner: str) -> None:
    files: dict[str, bytes] = {}
    sections = [Section(saved, files).content() for saved in find_saved(root, owner)]
    if not sections:
        raise NothingMatchedError(f"{root} holds no results of {owner}. Run that level first.")
    templates = Environment(
        loader=PackageLoader("bidsdecode.report", "."), autoescape=True, trim_blocks=True
    )
    page = templates.get_template("page.html").render(
        owner=owner, sections=sections, version=__version__
    )
    folder = root / owner / "figures"
    for name, content in (
        *((folder / name, svg) for name, svg in files.items()),
        (root / f"{owner}.html", page.encode()),
    ):
        with atomic(name) as partial_path:
            partial_path.write_bytes(content)
    for outdated in (
        path for path in folder.glob("*_desc-*_figure-*.svg") if path.name not in files
    ):
        outdated.unlink(missing_ok=True)
