"""Finds the table among a file's rows: below titles, above totals, and beside row numbers."""

import re
from collections.abc import Sequence
from math import isclose
from pathlib import Path

from bidsdecode.errors import DataError
from bidsdecode.inputs.tables.formats import MARGIN, Row
from bidsdecode.inputs.tables.numerals import UNITS, mostly_numbers, value_of

_COMMENT = re.compile(r"sep=.?$|#.*: |```")
_UNIT = re.compile(rf"{UNITS}|-|seconds|[(\[]\D+[)\]]")
_TOTAL = re.compile(r"((grand )?totals?|sum|summe|gesamt|mean|average):?", re.IGNORECASE)
_LIST_NAME = re.compile(r"(item|word|noun|name|concept)s?|stimulus|trial_type", re.IGNORECASE)
# What pandas and R call the row numbers of a table that they read and wrote again.
_UNNAMED = re.compile(r"|Unnamed: 0(\.\d)?|\.\.\.1|X|#")


def find_table(
    path: Path, rows: list[Row], standard: tuple[str, ...]
) -> tuple[list[str], list[Row]]:
    """The header and the rows of data, all of one length."""
    while rows and _COMMENT.match(rows[-1].cells[0]) and _filled(rows[-1]) == 1:
        rows = rows[:-1]
    while rows and _COMMENT.match(rows[0].cells[0]):
        rows = rows[1:]
    if not rows:
        raise DataError(f"{path} has only blank lines.")
    top = _header_row(rows[:MARGIN], standard)
    first, header = rows[top]
    body = [row for row in rows[top + 1 :] if row.cells != header]
    body = _without_footnotes(body) if len(header) > 1 else body
    if _has_row_names(header, body):
        header = ["", *header]
    header = header[: max(column for column, name in enumerate(header, 1) if name)]
    if body and _is_units(body[0], body[1:MARGIN]):
        body = body[1:]
    while len(body) > 2 and _is_total(header, body):
        body = body[:-1]
    for line, cells in body:
        if len(cells) < len(header) or any(cells[len(header) :]):
            raise DataError(
                f"{path}, line {line}: {len(cells)} cells, but the header on line {first} has "
                f"{len(header)}. Give each row a cell for each column, with n/a if empty."
            )
    return header, [Row(line, cells[: len(header)]) for line, cells in body]


def are_row_numbers(name: str, cells: Sequence[str]) -> bool:
    """Whether a leading column is one that pandas or R added."""
    if not (_UNNAMED.fullmatch(name) and all(map(str.isdecimal, cells))):
        return False
    return counts_rows(cells) if name == "X" else True


def counts_rows(cells: Sequence[str]) -> bool:
    return any(list(cells) == [str(n + start) for n in range(len(cells))] for start in (0, 1))


def _filled(row: Row) -> int:
    return len(row.cells) - row.cells.count("")


def _column(rows: list[Row], column: int) -> list[str]:
    return [cells[column] for _, cells in rows if column < len(cells)]


def _header_row(rows: list[Row], standard: tuple[str, ...]) -> int:
    for number, row in enumerate(rows):
        if len({cell.lower() for cell in row.cells}.intersection(standard)) > 1:
            return number
    return next(number for number in range(len(rows)) if not _is_title(rows[number:]))


def _is_title(rows: list[Row]) -> bool:
    """Whether the first row is too sparse for a header, and a fuller one below could be it."""
    filled = [_filled(row) for row in rows]
    fuller = next((number for number, count in enumerate(filled) if count > filled[0]), None)
    if fuller is None:
        # In a list of one column, only the words tell a title from the header.
        is_phrase = max(filled) == 1 and " " in rows[0].cells[0]
        return is_phrase and any(_LIST_NAME.fullmatch(row.cells[0]) for row in rows[1:3])
    if filled[0] == 1 and max(filled) > 2:
        return True
    left = next(column for column, cell in enumerate(rows[fuller].cells) if cell)
    only_corner_is_empty = filled[0] == max(filled) - 1 and not any(rows[0].cells[: left + 1])
    return not only_corner_is_empty and not _is_data(rows[fuller], rows[fuller + 1 :])


def _is_data(row: Row, below: list[Row]) -> bool:
    """Names are no numbers, and do not come again in their column."""
    return any(
        value_of(cell) is not None or cell in _column(below, column)
        for column, cell in enumerate(row.cells)
        if cell
    )


def _without_footnotes(body: list[Row]) -> list[Row]:
    """Footnotes are phrases that stand alone in their rows, below a blank one."""
    for end in range(len(body) - 1, 0, -1):
        if _filled(body[end]) > 1 or " " not in "".join(body[end].cells):
            break
        if body[end].line > body[end - 1].line + 1:
            return body[:end]
    return body


def _has_row_names(header: list[str], body: list[Row]) -> bool:
    """R writes a name before each row, and no cell above the names."""
    if not body or not header[-1] or any(len(cells) != len(header) + 1 for _, cells in body):
        return False
    names = _column(body, 0)
    return any(cells[-1] for _, cells in body) and len(set(names)) == len(names)


def _is_units(row: Row, below: list[Row]) -> bool:
    return all(
        _UNIT.fullmatch(cell) and mostly_numbers(_column(below, column))
        for column, cell in enumerate(row.cells)
        if cell
    )


def _is_total(header: list[str], body: list[Row]) -> bool:
    """Whether the last row sums up the others. A trial or an item may be called "total" too."""
    last = {column: cell for column, cell in enumerate(body[-1].cells) if cell not in ("", "n/a")}
    place = next((column for column, cell in last.items() if _TOTAL.fullmatch(cell)), None)
    if place is None or len(header) == 1:
        return False
    if place == min(last) and mostly_numbers(_column(body[:-1], place)):
        return True
    is_mean = last[place].lower().startswith(("mean", "average"))
    return all(
        _sums_up(cell, _column(body[:-1], column), is_mean)
        for column, cell in last.items()
        if column != place and any(header[column : column + 1])
    )


def _sums_up(cell: str, above: list[str], is_mean: bool) -> bool:
    claimed = value_of(cell)
    values = [value for value in map(value_of, above) if value is not None]
    if claimed is None or not values:
        return claimed == len(above)
    expected = sum(values) / len(values) if is_mean else sum(values)
    return isclose(claimed, expected, rel_tol=0.005, abs_tol=0.005)
