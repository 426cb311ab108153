"""Turns a text file or a workbook into rows of cells. Libraries find the encoding and the dialect."""

import csv
import re
from collections import Counter
from collections.abc import Iterator
from io import BytesIO
from itertools import islice
from pathlib import Path
from typing import Any, NamedTuple
from zipfile import ZipFile

from bidsdecode import limits
from bidsdecode.errors import DataError
from bidsdecode.inputs.tables.spelling import tidy
from bidsdecode.runtime.files import read_bytes

# Titles, the header and totals take no more rows than this.
MARGIN = 50
_WORKBOOKS = (".xlsx", ".xlsm", ".xlsb", ".xls", ".ods")
# A short file holds too little to tell the many other code pages from Windows-1252.
_ENCODINGS = ("utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "cp1252")
_SEPARATORS = "\t,;|"
_SAMPLE_CHARACTERS = 10_000
_LINE_WITH_CONTENT = re.compile(r"\w[^\r\n]*")
_QUOTED = re.compile(r'"((?:[^"]|"")*)"')


class Row(NamedTuple):
    line: int
    cells: list[str]


def read_rows(path: Path, max_rows: int, min_columns: int) -> tuple[list[Row], str]:
    """The rows that are not blank, and the separator, which is "" in a workbook.

    A sheet with under ``min_columns`` is taken for notes.
    """
    if path.suffix.lower() in _WORKBOOKS:
        rows, separator = _workbook_rows(path, max_rows, min_columns), ""
    else:
        lines = _lines(path, max_rows)
        separator = _separator(lines)
        rows = _split(lines, separator)
    stripped = (Row(line, list(map(str.strip, cells))) for line, cells in rows)
    return [row for row in stripped if any(row.cells)], separator


def _lines(path: Path, max_rows: int) -> list[str]:
    import chardet

    content = read_bytes(path)
    found = chardet.detect(content, max_bytes=len(content), include_encodings=_ENCODINGS)
    try:
        text = content.decode(found["encoding"] or "no text")
    except (LookupError, UnicodeDecodeError):
        raise DataError(f"{path} cannot be read as text. Save it again as UTF-8 or XLSX.") from None
    if next(islice(_LINE_WITH_CONTENT.finditer(text), max_rows + MARGIN, None), None):
        count = max(text.count("\n"), text.count("\r"))
        limits.check(count, max_rows, "rows", path)
    limits.check(max(map(text.count, _SEPARATORS)), limits.TABLE_CELLS, "cells", path)
    # Fixed-width exports pad their cells with NUL.
    return tidy(text).replace("\0", "").replace("\r\n", "\n").replace("\r", "\n").split("\n")


def _separator(lines: list[str]) -> str:
    from clevercsv import Detector

    # Detection takes time for each cell, so it sees fewer lines of a wide table.
    top = list(islice(filter(str.strip, lines), MARGIN))
    longest = max(map(len, top), default=1)
    sample = "\n".join(top[: max(5, _SAMPLE_CHARACTERS // longest)])
    dialect = Detector().detect(sample, delimiters=list(_SEPARATORS))
    # A table of one column has no separator.
    return getattr(dialect, "delimiter", "") or "\t"


def _split(lines: list[str], separator: str) -> Iterator[Row]:
    """Quotes count only around a whole cell, so that a stray one cannot merge rows."""
    counts = Counter(line.count(separator) for line in lines[:MARGIN] if line.strip())
    usual = max(counts, key=counts.__getitem__, default=0)
    start = 0
    while start < len(lines):
        cells, taken = lines[start].split(separator), 1
        if '"' in lines[start]:
            cells, taken = _quoted_row(lines, start, separator, usual)
        yield Row(start + 1, cells)
        start += taken


def _quoted_row(lines: list[str], start: int, separator: str, usual: int) -> tuple[list[str], int]:
    """The cells, and how many lines they take. ``usual`` is a whole row's count of separators."""
    ahead = (line + "\n" for line in lines[start : start + MARGIN])
    reader = csv.reader(ahead, delimiter=separator, skipinitialspace=True, strict=True)
    try:
        cells = next(reader)
    except csv.Error:
        cells = []
    taken = [line for line in lines[start : start + reader.line_num] if line.strip()]
    merges_rows = len(taken) > 1 and all(line.count(separator) >= usual for line in taken)
    if cells and not merges_rows:
        return cells, reader.line_num
    pieces = [(cell, _QUOTED.fullmatch(cell.strip())) for cell in lines[start].split(separator)]
    return [quoted[1].replace('""', '"') if quoted else cell for cell, quoted in pieces], 1


def _workbook_rows(path: Path, max_rows: int, min_columns: int) -> Iterator[Row]:
    from python_calamine import CalamineError, SheetVisibleEnum, load_workbook

    content = BytesIO(read_bytes(path))
    is_ods = path.suffix.lower() == ".ods"
    try:
        book = load_workbook(content)
        shown = [s.name for s in book.sheets_metadata if s.visible == SheetVisibleEnum.Visible]
        sheets = (book.get_sheet_by_name(name, load_merged_cells=not is_ods) for name in shown)
        sheet = next((sheet for sheet in sheets if sheet.width >= min_columns), None)
    except CalamineError as error:
        raise DataError(
            f"{path} cannot be read as a workbook ({error}). Save it again as XLSX or TSV."
        ) from None
    if sheet is None:
        raise DataError(f"{path} has no sheet with a table.")
    if sheet.height > max_rows + MARGIN:
        limits.check(sheet.height, max_rows, "rows", path)
    limits.check(sheet.total_height * sheet.total_width, limits.TABLE_CELLS, "cells", path)
    values = sheet.to_python(skip_empty_area=False, preserve_errors=True)
    grid = [[_cell_text(value) for value in row] for row in values]
    if is_ods:
        _refuse_merged_rows(path)
    else:
        _fill_merged(grid, sheet.merged_cell_ranges)
    return (Row(line, cells) for line, cells in enumerate(grid, 1))


def _cell_text(value: Any) -> str:
    # Spreadsheets show 15 digits, and so hide that 0.1 + 0.2 is not 0.3.
    return f"{value:.15g}" if isinstance(value, float) else tidy(str(value))


def _fill_merged(grid: list[list[str]], ranges: list[Any]) -> None:
    """A merged cell counts for all that it covers; a title or a note only for its first column."""
    filled = [sum(map(bool, cells)) for cells in grid[:MARGIN]]
    header = next(row for row, count in enumerate(filled) if count >= max(filled) - 1)
    for (top, left), (bottom, right) in ranges:
        if top >= len(grid) or left >= len(grid[top]):
            continue
        is_caption = top <= header or not any(grid[top][:left])
        columns = range(left, left + 1 if is_caption else min(right + 1, len(grid[top])))
        for cells in grid[top : bottom + 1]:
            for column in columns:
                cells[column] = grid[top][left]


def _refuse_merged_rows(path: Path) -> None:
    """Calamine cannot say which cells of an ODS file are merged, and they would pass for empty."""
    with ZipFile(path) as archive:
        if re.search(rb'number-rows-spanned="(?!1")', archive.read("content.xml")):
            raise DataError(f"{path} has cells that are merged over rows. Save it as XLSX.")
