"""Judges a column over all the files that it comes from, which may differ in their spelling."""

from collections.abc import Iterable, Sequence
from pathlib import Path

import numpy as np

from bidsdecode.data.arrays import Texts
from bidsdecode.data.trials import Trials, is_continuous, levels, numbers
from bidsdecode.inputs.tables.features import Features
from bidsdecode.inputs.tables.numerals import gaps_among, is_error, mostly_numbers, value_of
from bidsdecode.inputs.tables.sheet import EVENT_COLUMNS, Sheet, read_table
from bidsdecode.inputs.tables.spelling import as_label


def agree_on_spelling(tables: Sequence[dict[str, Texts]]) -> None:
    """Change the runs' columns so that a value has one spelling in all of them.

    A run may have nothing but ``NA`` where the others have numbers, or ``0.5`` for their ``0.50``.
    """
    for name in {name for table in tables for name in table} - {"onset"}:
        holders = [table for table in tables if name in table]
        runs = [set(table[name].tolist()) for table in holders]
        if all(cells == runs[0] for cells in runs):
            continue
        changes = dict.fromkeys(gaps_among(set().union(*runs)), "") | _one_spelling(runs)
        for table, cells in zip(holders, runs):
            if not cells.isdisjoint(changes):
                table[name] = np.array([changes.get(cell, cell) for cell in table[name].tolist()])


def _one_spelling(runs: list[set[str]]) -> dict[str, str]:
    spellings: dict[float, set[str]] = {}
    for cell in set().union(*runs):
        if (value := value_of(cell)) is not None:
            spellings.setdefault(value, set()).add(cell)
    changes: dict[str, str] = {}
    for alike in (cells for cells in spellings.values() if len(cells) > 1):
        # 1.1 and 1.10 within one file are two codes, and "5 Hz" and "5 s" are two things anywhere.
        worded = np.isnan(numbers(np.array(list(alike)))).sum()
        if worded < 2 and all(len(alike & cells) < 2 for cells in runs):
            shortest = min(sorted(alike), key=len)
            changes |= dict.fromkeys(alike - {shortest}, shortest)
    return changes


def require_clear_numbers(
    trials: Trials, targets: Iterable[str], files: Iterable[Path | None], features: Features | None
) -> None:
    """Refuse a target of numbers that has a cell with no one meaning, by file and line."""
    tables: list[Path | Sheet] = [path for path in dict.fromkeys(files) if path]
    for name in filter(None, map(trials.find, targets)):
        _require_clear(name, trials[name], [*tables, features.whole] if features else tables)


def _require_clear(name: str, values: Texts, tables: Iterable[Path | Sheet]) -> None:
    """A word among a few codes is a class. Among measurements it would make a class of each."""
    if not mostly_numbers(values.tolist()):
        return
    present = set(levels(values))
    words = {cell for cell in present if value_of(cell) is None}
    if not is_continuous(values[~np.isin(values, list(words))]):
        words = set(filter(is_error, words))
    for table in tables:
        sheet = table if isinstance(table, Sheet) else read_table(table, EVENT_COLUMNS)
        doubted = sheet.doubts.get(name, {})
        sheet.refuse(name, words | {cell for cell in doubted if as_label(cell) in present})
