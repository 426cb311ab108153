"""The small languages of the command line. They are parsed, never evaluated."""

import csv
import io
import re
import shlex
from collections.abc import Iterable
from dataclasses import dataclass

from bidsdecode.errors import UsageError

_NAME = re.compile(r"[A-Za-z][\w-]*")


@dataclass(frozen=True)
class Spec:
    """A plugin's name, and its options as the user typed them."""

    name: str
    options: dict[str, str]


def parse_spec(text: str) -> Spec:
    """Read ``NAME[:key=value,...]``. A value that holds a comma goes in double quotes."""
    name, _, rest = (part.strip() for part in text.partition(":"))
    if not _NAME.fullmatch(name):
        raise UsageError(f'"{text}" does not start with a name. Write NAME or NAME:key=value,...')
    return Spec(name, parse_pairs(rest))


def parse_pairs(text: str) -> dict[str, str]:
    """Read ``key=value,...``."""
    pairs: dict[str, str] = {}
    for part in re.findall(r'(?:"[^"]*"|[^,])+', text):
        key, equals, value = (piece.strip() for piece in part.partition("="))
        if not (key or equals):
            continue
        if not (_NAME.fullmatch(key) and value):
            raise UsageError(
                f'"{part.strip()}" in "{text}" is not key=value. Separate options with commas, '
                "and put a value that holds a comma in double quotes."
            )
        if key in pairs:
            raise UsageError(f'"{text}" gives "{key}" twice. Keep one.')
        quoted = len(value) > 1 and value[0] == value[-1] == '"'
        pairs[key] = value[1:-1] if quoted else value
    return pairs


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
