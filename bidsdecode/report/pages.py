"""Writes ``sub-<label>.html`` and ``group.html``."""

import logging
from collections.abc import Iterable
from contextlib import nullcontext
from functools import partial
from pathlib import Path

from jinja2 import Environment, PackageLoader

from bidsdecode import __version__
from bidsdecode.errors import BidsdecodeError, NothingMatchedError, listing
from bidsdecode.outputs.dataset import lock_of
from bidsdecode.outputs.outdated import remove_report, rerun_since
from bidsdecode.outputs.reader import Saved, find_saved
from bidsdecode.report.sections import Section
from bidsdecode.runtime.atomic import atomic, writing
from bidsdecode.runtime.workers import Workers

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
        # Another job may be replacing the same results.
        with writing(root), lock_of(root, owner) if (root / owner).is_dir() else nullcontext():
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
    remove_report(root, owner)
    files: dict[str, bytes] = {}
    current = filter(_is_current, find_saved(root, owner))
    sections = [Section(saved, files).content() for saved in current]
    if not sections:
        raise NothingMatchedError(
            f"{root} holds no results of {owner} that are up to date. Run that level first."
        )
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


def _is_current(saved: Saved) -> bool:
    if rerun := rerun_since(saved):
        log.warning(
            "%s is left out of the report, as the results of %s have changed since. Run the group "
            "level again.",
            *(saved.path.name, listing(dict.fromkeys(rerun))),
        )
    return not rerun
