"""The small languages of the command line. They are parsed, never evaluated."""

import csv
import io
import re
import shlex
from collections.abc import Iterable

from bidsdecode.errors import UsageError


def parse_values(text: str, flag: str) -> tuple[str, list[str]]:
    """Read ``NAME=V1,V2``. A value that holds a comma goes in double quotes."""
    name, _, rest = (part.strip() for part in text.partition("="))
    cells = next(csv.reader([" ".join(rest.splitlines())], skipinitialspace=True), [])
    values = [cell.strip() for cell in cells if cell.strip()]
    if not (name and values):
        raise UsageError(f'{flag} "{text}" is not of the form NAME=VALUE1,VALUE2.')
    return name, values


def values_flag(flag: str, name: str, values: Iterable[str]) -> str:
    """``FLAG NAME=V1,V2``, quoted so that it can be pasted into a shell. "" is written n/a."""
    line = io.StringIO()
    csv.writer(line, lineterminator="").writerow(value or "n/a" for value in values)
    return f"{flag} {shlex.quote(f'{name}={line.getvalue()}')}"


def parse_named_path(text: str) -> tuple[str | None, str]:
    """Read ``[NAME=]PATH``."""
    named = re.fullmatch(r"([^=/\\]+)=(.+)", text)
    return (named[1], named[2]) if named else (None, text)
