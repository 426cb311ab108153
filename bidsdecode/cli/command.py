"""The command line. It imports nothing heavy until there is work to do."""

import argparse
import json
import logging
import sys
from collections.abc import Sequence
from pathlib import Path
from typing import Any, Literal, NoReturn, get_args, get_origin

from bidsdecode import __version__
from bidsdecode.config.settings import FIELDS, GROUPS, flag, is_repeated
from bidsdecode.data.notes import Titles
from bidsdecode.errors import BidsdecodeError, UsageError, listing, suggestion

log = logging.getLogger("bidsdecode")


class _Parser(argparse.ArgumentParser):
    def error(self, message: str) -> NoReturn:
        raise UsageError(f"{message}. See bidsdecode --help.")


def make_parser() -> argparse.ArgumentParser:
    parser = _Parser(
        prog="bidsdecode",
        usage="bidsdecode BIDS_DIR OUTPUT_DIR {participant,group} [options]",
        description="Decode fMRI patterns from a BIDS dataset. A PLUGIN is NAME[:key=value,...].",
        allow_abbrev=False,
        argument_default=argparse.SUPPRESS,
    )
    add = parser.add_argument
    add("bids_dir", nargs="?", metavar="BIDS_DIR", help="the top of the BIDS dataset")
    add("output_dir", nargs="?", metavar="OUTPUT_DIR", help="where derivatives are written")
    add("level", nargs="?", metavar="{participant,group}", help="the analysis level")
    add("--demo", metavar="DIR", help="simulate a small study in DIR, and decode it")
    add("--list-plugins", action="store_true", help="show the plugins and their options")
    add("--bids-exec-spec", action="store_true", help="print a Boutiques descriptor")
    add("--version", action="version", version=f"bidsdecode {__version__}")
    add("-v", "--verbose", action="count", help="show tracebacks and more detail")
    groups = {title: parser.add_argument_group(title) for title in GROUPS}
    for name, declared in FIELDS.items():
        about, how = declared.metadata, dict[str, Any](dest=name)
        if declared.type is bool:
            how["action"] = "store_true"
        elif get_origin(declared.type) is Literal:
            how["metavar"] = "{" + ",".join(get_args(declared.type)) + "}"
        else:
            how["metavar"] = about["metavar"]
        if is_repeated(name):
            how |= {"nargs": "+", "action": "extend"}
        text = about["help"].replace("`", "").replace("%", "%%")
        text += f" (default: {default})" if (default := default_text(name)) else ""
        groups[about["group"]].add_argument(flag(name), help=text, **how)
        spellings = [flag(name), *about["aliases"]]
        spellings += [one[:2] + one[2:].replace("-", "_") for one in spellings]
        if others := [one for one in dict.fromkeys(spellings) if one != flag(name)]:
            add(*others, help=argparse.SUPPRESS, **how)
    return parser


def default_text(name: str) -> str:
    default: Any = FIELDS[name].default
    if default is None or default is False:
        return ""
    return " ".join(default) if is_repeated(name) else str(default)


def main(argv: Sequence[str] | None = None) -> int:
    """Run one command, and return its exit code."""
    handler = logging.StreamHandler()
    handler.addFilter(Titles())
    handler.setFormatter(logging.Formatter("%(title)s%(mark)s%(message)s"))
    log.addHandler(handler)
    try:
        options = _parse(argv)
        log.setLevel(logging.DEBUG if options.pop("verbose", 0) else logging.INFO)
        _dispatch(options)
    except BidsdecodeError as error:
        print(f"error: {error}", file=sys.stderr)
        return error.exit_code
    except Exception as error:
        log.debug("Traceback:", exc_info=True)
        print(f"error: {error!r}. Run again with -v to see where.", file=sys.stderr)
        return 1
    finally:
        log.removeHandler(handler)
    return 0


def _parse(argv: Sequence[str] | None) -> dict[str, Any]:
    options, unknown = make_parser().parse_known_args(argv)
    if unknown:
        hint = suggestion(unknown[0], map(flag, FIELDS)) or " See bidsdecode --help."
        raise UsageError(f'"{unknown[0]}" is not an option.{hint}')
    return vars(options)


def _dispatch(options: dict[str, Any]) -> None:
    if options.pop("list_plugins", False):
        from bidsdecode.plugin.registry import Registry

        print(Registry(map(Path, options.get("plugin_dir", ()))).describe())
        return
    if options.pop("bids_exec_spec", False):
        from bidsdecode.cli.boutiques import descriptor

        print(json.dumps(descriptor(), indent=2))
        return
    places = [options.pop(name, None) for name in ("bids_dir", "output_dir", "level")]
    if "demo" in options:
        from bidsdecode.simulate.demo import prepare_demo

        if any(places):
            raise UsageError("--demo makes its own dataset. Give it no BIDS_DIR.")
        bids_dir, output_dir = prepare_demo(Path(options.pop("demo")))
        _run(bids_dir, output_dir, "participant", options)
        _run(bids_dir, output_dir, "group", options)
    elif all(places):
        _run(Path(places[0]), Path(places[1]), places[2], options)
    else:
        raise UsageError(
            "Give BIDS_DIR OUTPUT_DIR {participant,group}, before the options. "
            "See bidsdecode --help."
        )


def _run(bids_dir: Path, output_dir: Path, level: str, options: dict[str, Any]) -> None:
    from bidsdecode.api import run_level
    from bidsdecode.cli.console import score_table

    outcome = run_level(bids_dir, output_dir, level, options, keep_all=False)
    if outcome.results.scores:
        print(f"\n{score_table(outcome.results.scores)}\n\nResults are in {output_dir}")
    pages = (output_dir / f"{owner}.html" for owner in dict.fromkeys(outcome.owners))
    if written := [page for page in pages if page.exists()]:
        print(f"Open {listing(written, 3)}")
    outcome.raise_failures()
