"""Reads tables that people typed. Every cell stays the text that it was."""

import csv
import re
import unicodedata
from dataclasses import dataclass
from pathlib import Path
from typing import Any
from zipfile import BadZipFile

import numpy as np

from bidsdecode.arrays import Floats, Texts
from bidsdecode.errors import DataError, listing, suggestion
from bidsdecode.inputs.files import read_text, require
from bidsdecode.trials import numbers

_WHOLE_FLOAT = re.compile(r"(-?(?:0|[1-9]\d*))\.0+")
_QUOTED = re.compile(r'"((?:[^"]|"")*)"')
_Rows = list[tuple[int, list[str]]]


@dataclass(frozen=True)
class Sheet:
    """A table's cells by column, "" where missing, and the file's line for each row."""

    path: Path
    cells: dict[str, tuple[str, ...]]
    lines: list[int]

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
        for row in np.flatnonzero(~np.isfinite(values) & (texts != "") & (texts != "NaN")):
            comma = re.fullmatch(r"-?\d*,\d+", texts[row])
            advice = (
                "Use a decimal point, not a decimal comma" if comma else "Write a number or n/a"
            )
            raise DataError(
                f'{self.path}, line {self.lines[row]}: {name} is "{texts[row]}". {advice}.'
            )
        return values


def as_label(text: str) -> str:
    """One spelling for each label: ``1.0`` is ``1``, and accents are composed."""
    whole = _WHOLE_FLOAT.fullmatch(text)
    return whole[1] if whole else unicodedata.normalize("NFC", text)


def read_table(path: Path, standard: tuple[str, ...] = ()) -> Sheet:
    """Read a TSV, CSV or XLSX file. The ``standard`` column names may have any letter case."""
    rows = _workbook_rows(path) if path.suffix.lower() == ".xlsx" else _text_rows(path)
    rows = [(line, [cell.strip() for cell in cells]) for line, cells in rows]
    rows = [(line, cells) for line, cells in rows if any(cells)]
    if not rows:
        raise DataError(f"{path} has only blank lines.")
    (first, header), body = rows[0], rows[1:]
    width = max(column for column, name in enumerate(header, 1) if name)
    for line, cells in body:
        if len(cells) < width or any(cells[width:]):
            title = " Is it a title above the header? Delete it." if width == 1 else ""
            raise DataError(
                f"{path}, line {line}: {len(cells)} cells, but the header on line {first} has "
                f"{width}.{title or ' Give each row a cell for each column, with n/a if empty.'}"
            )
    columns = zip(*(cells[:width] for _, cells in body)) if body else [()] * width
    named: dict[str, tuple[str, ...]] = {}
    for number, (name, column) in enumerate(zip(header, columns), 1):
        if not (name or any(column)):
            continue
        name = unicodedata.normalize("NFC", name) or f"column{number}"
        name = name.lower() if name.lower() in standard and name.lower() not in header else name
        if name in named:
            raise DataError(f'{path} has two columns named "{name}". Rename one.')
        named[name] = tuple("" if cell == "n/a" else cell for cell in column)
    return Sheet(path, named, [line for line, _ in body])


def _text_rows(path: Path) -> _Rows:
    text = read_text(path)
    if "\0" in text:
        raise DataError(f"{path} is not UTF-8 text; it may be UTF-16. Save it again as UTF-8.")
    lines = text.split("\n")
    top = "\n".join([line for line in lines[:50] if line.strip()][:5])
    if path.suffix.lower() == ".csv" and "\t" not in top:
        header = top.partition("\n")[0]
        reader = csv.reader(lines, delimiter=max(",;", key=header.count), strict=True)
        try:
            return [(reader.line_num, cells) for cells in reader]
        except csv.Error:
            raise DataError(
                f"{path}, line {reader.line_num}: a quote is not closed. Close it, or save the "
                "table as TSV."
            ) from None
    if "\t" not in top:
        for separator, name in ((";", "semicolons"), (",", "commas"), (" ", "spaces")):
            if top and all(separator in line.strip() for line in top.split("\n")):
                raise DataError(f"{path} has {name} between its columns. Save it with tabs.")
    tabs = top.partition("\n")[0].count("\t")
    return [(number, _split(line, tabs)) for number, line in enumerate(lines, 1)]


def _split(line: str, tabs: int) -> list[str]:
    """Quotes count only around a whole cell, so that a stray one cannot merge cells or rows."""
    if '"' not in line:
        return line.split("\t")
    if line.rstrip().count("\t") > tabs:
        return next(csv.reader([line], delimiter="\t"))
    cells = [(cell, _QUOTED.fullmatch(cell.strip())) for cell in line.split("\t")]
    return [quoted[1].replace('""', '"') if quoted else cell for cell, quoted in cells]


def _workbook_rows(path: Path) -> _Rows:
    from openpyxl import load_workbook

    require(path)
    try:
        sheet: Any = load_workbook(path, data_only=True).worksheets[0]
    except (BadZipFile, KeyError, ValueError, OSError):
        raise DataError(f"{path} is not an Excel workbook. Save it again as XLSX or TSV.") from None
    return [
        (line, ["" if cell is None else str(cell) for cell in cells])
        for line, cells in enumerate(sheet.iter_rows(values_only=True), 1)
    ]
