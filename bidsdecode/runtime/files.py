"""Opens text files, and tells missing from unfetched from empty from malformed."""

import json
from pathlib import Path
from typing import Any

from bidsdecode import limits
from bidsdecode.errors import DataError, InvalidBIDSError, MissingInputError, listing


def absence(path: Path) -> str:
    """Why the file has no content; "" when it has."""
    if not path.exists():
        return "is a link to content that was never fetched" if path.is_symlink() else "is missing"
    if path.is_dir():
        return "is a folder"
    return "" if path.stat().st_size else "is empty"


def require(*paths: Path) -> None:
    """Refuse files that have no content, and name them all."""
    lacking = [f"{path} {absence(path)}" for path in dict.fromkeys(paths) if absence(path)]
    if lacking:
        raise MissingInputError(
            f"{listing(lacking, 40)}. Check the path, or fetch the content "
            "(`datalad get FILE` in a DataLad dataset)."
        )


def read_bytes(path: Path) -> bytes:
    require(path)
    limits.check(path.stat().st_size, limits.TABLE_BYTES, "bytes", path)
    try:
        return path.read_bytes()
    except OSError as error:
        raise MissingInputError(f"Cannot read {path}: {error.strerror}.") from None


def read_text(path: Path) -> str:
    try:
        return read_bytes(path).decode("utf-8-sig")
    except UnicodeDecodeError:
        raise DataError(
            f"{path} is not UTF-8 text; its encoding may be UTF-16 or Windows-1252. "
            "Save it again as UTF-8."
        ) from None


def read_json(path: Path) -> dict[str, Any]:
    try:
        content = json.loads(read_text(path))
    except json.JSONDecodeError as error:
        raise InvalidBIDSError(f"{path} is not valid JSON: {error}. Correct that line.") from None
    if not isinstance(content, dict):
        raise InvalidBIDSError(f"{path} must hold a JSON object, in curly brackets.")
    return content
