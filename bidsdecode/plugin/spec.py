"""How users name a plugin and its options. The text is parsed, never evaluated."""

import re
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
