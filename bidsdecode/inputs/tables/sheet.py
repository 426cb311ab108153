"""Reads tables: those that people typed by what they mean, and our own to the letter."""

import csv
import re
from collections.abc import Collection
from dataclasses import dataclass, field
from io import StringIO
from pathlib import Path

import numpy as np

from bidsdecode import limits
from bidsdecode.data.arrays import Floats, Texts
from bidsdecode.data.trials import numbers
from bidsdecode.errors import DataError, listing, suggestion
from bidsdecode.inputs.tables.formats import Row, read_rows
from bidsdecode.inputs.tables.numerals import decimal_mark, is_plain, respell
from bidsdecode.inputs.tables.shape import are_row_numbers, find_table
from bidsdecode.inputs.tables.spelling import as_label, unescaped
from bidsdecode.runtime.files import absence, read_bytes

__all__ = ["EVENT_COLUMNS", "Sheet", "as_label", "read_saved_table", "read_table"]

EVENT_COLUMNS = ("onset", "duration", "trial_type")
_Cells = dict[str, tuple[str, ...]]
_FORMAT_VERSION = re.compile(rb'"FormatVersion": (\d+)')


@dataclass(frozen=True)
class Sheet:
    """A table's cells by column, "" where missing, and the file's line for each row.

    doubts: for a column of numbers, the cells that have no one meaning, each with the reason.
    row_numbers: a leading column without a name, which is not among the ``cells``.
    """

    path: Path
    cells: _Cells
    lines: list[int]
    doubts: dict[str, dict[str, str]] = field(default_factory=dict)
    row_numbers: tuple[str, ...] = ()

    def __len__(self) -> int:
        return len(self.lines)

    def texts(self, name: str) -> Texts:
        if name not in self.cells:
            raise DataError(
                f'{self.path} has no column "{name}".{suggestion(name, self.cells)} '
                f"Columns: {listing(self.cells, 40)}."
            )
        return np.array(self.cells[name], dtype=str)

    def labels(self, name: str) -> Texts:
        distinct, inverse = np.unique(self.texts(name), return_inverse=True)
        return np.array([as_label(text) for text in distinct], dtype=str)[inverse]

    def numbers(self, name: str) -> Floats:
        """The column as finite numbers; NaN where it is missing."""
        texts = self.texts(name)
        values = numbers(texts)
        words = set(texts[~np.isfinite(values)].tolist()) - {"", "NaN", "NA"}
        self.refuse(name, words or set(self.doubts.get(name, {})))
        return values

    def refuse(self, name: str, cells: Collection[str]) -> None:
        """Name the first of these ``cells`` in a column of numbers, if it has any."""
        for line, cell in zip(self.lines, self.cells.get(name, ()) if cells else ()):
            if cell in cells or as_label(cell) in cells:
                why = self.doubts.get(name, {}).get(cell, "among numbers. Write a number or n/a")
                raise DataError(f'{self.path}, line {line}: {name} is "{cell}", {why}.')


def read_table(path: Path, standard: tuple[str, ...] = (), max_rows: int = limits.TRIALS) -> Sheet:
    """Read the text table or workbook at ``path``. Numbers come back in their plain spelling.

    standard: column names that may have any letter case, and spaces for underscores.
    max_rows: a longer table is refused.
    Returns a ``Sheet``, whose ``texts(name)`` and ``numbers(name)`` give a column as (rows,).
    """
    if version := _saved_version(path):
        return read_saved_table(path, version)
    rows, separator = read_rows(path, max_rows, min_columns=2 if standard else 1)
    header, body = find_table(path, rows, standard)
    limits.check(len(body), max_rows, "rows", path)
    columns = list(zip(header, _columns(header, body)))
    row_numbers: tuple[str, ...] = ()
    while len(columns) > 1 and are_row_numbers(*columns[0]):
        row_numbers = columns.pop(0)[1]
    cells: _Cells = {}
    for number, (name, column) in enumerate(columns, 1):
        if name or any(column):
            name = _standard_name(name, standard, header) or f"column{number}"
            if name in cells:
                raise DataError(f'{path} has two columns named "{name}". Rename one.')
            cells[name] = column
    doubts = _respell_numbers(cells, separator)
    return Sheet(path, cells, [line for line, _ in body], doubts, row_numbers)


def read_saved_table(path: Path, version: int) -> Sheet:
    """A table that bidsdecode wrote in this format ``version``. Nothing is guessed."""
    try:
        text = read_bytes(path).decode("utf-8-sig")
        reader = csv.reader(StringIO(text, newline=""), delimiter="\t", strict=True)
        rows = [Row(reader.line_num, cells) for cells in reader if cells]
    except (UnicodeDecodeError, csv.Error):
        rows = []
    if len({len(cells) for _, cells in rows}) != 1:
        raise DataError(f"{path} was changed since it was written. Restore it, or run again.")
    # Version 1 wrote formulas unguarded, so an apostrophe there belongs to the label.
    if version > 1 and "'" in text:
        rows = [Row(line, list(map(unescaped, cells))) for line, cells in rows]
    header, body = rows[0].cells, rows[1:]
    return Sheet(path, dict(zip(header, _columns(header, body))), [line for line, _ in body])


def _saved_version(path: Path) -> int:
    """The format version in the sidecar of a table of ours that is given as input; else 0."""
    sidecar = path.with_suffix(".json")
    if path.suffix != ".tsv" or absence(sidecar):
        return 0
    about = read_bytes(sidecar)
    if found := _FORMAT_VERSION.search(about):
        return int(found[1])
    # The beta series of version 1 do not state it.
    return int(b'"HRFShift"' in about and b'"CensoredVolumes"' in about)


def _columns(header: list[str], body: list[Row]) -> list[tuple[str, ...]]:
    columns = zip(*(cells for _, cells in body)) if body else [()] * len(header)
    return [
        tuple("" if cell == "n/a" else cell for cell in column) if "n/a" in column else column
        for column in columns
    ]


def _standard_name(name: str, standard: tuple[str, ...], header: list[str]) -> str:
    usual = name.lower().replace(" ", "_")
    return usual if usual in standard and usual not in header else name


def _respell_numbers(cells: _Cells, separator: str) -> dict[str, dict[str, str]]:
    """Change the columns of numbers to their plain spelling, and return the doubts that remain."""
    names = [name for name, column in cells.items() if not is_plain(column)]
    mark = decimal_mark(cells.values()) if names else ""
    # Spreadsheets write semicolons where the comma is the decimal mark.
    mark = mark or ("," if separator == ";" else "")
    doubts = {}
    for name in names:
        plain, unsure = respell(name, cells[name], mark, "onset" in cells or "run" in cells)
        if plain:
            cells[name] = tuple(plain.get(cell, cell) for cell in cells[name])
        if unsure:
            doubts[name] = unsure
    return doubts
