"""Reads ``--features``, and joins its columns to the trials."""

import re
from collections import Counter
from collections.abc import Collection, Iterable
from dataclasses import dataclass, replace
from itertools import chain, islice
from pathlib import Path
from typing import Self

import numpy as np
import pandas as pd

from bidsdecode.config.settings import Settings
from bidsdecode.data.arrays import Texts
from bidsdecode.data.trials import Trials, levels, numbers
from bidsdecode.errors import DataError, listing, suggestion
from bidsdecode.inputs.rest import is_rest
from bidsdecode.inputs.tables.numerals import is_plain, mostly_numbers, value_of
from bidsdecode.inputs.tables.shape import counts_rows
from bidsdecode.inputs.tables.sheet import Sheet, read_table
from bidsdecode.inputs.tables.spelling import as_label, escaped, unescaped

_ROW_NUMBERS = "row number"
_COUNTER = re.compile(r"(item.?)?(index|id|no|nr|number)\.?|row", re.IGNORECASE)


@dataclass(frozen=True, eq=False)
class Features:
    """The table of ``--features``, with a row for each item. ``numeric()`` gives it as a DataFrame.

    sheet: its columns, with the items first. key: the header of that first column.
    items: (items,), their names. whole: the table in the file's order, with its row numbers.
    """

    sheet: Sheet
    key: str
    items: Texts
    whole: Sheet

    @classmethod
    def of(cls, whole: Sheet, key: str) -> Self:
        """The table ``whole``, with its items in the column ``key``. A repeated item is refused."""
        if repeated := _repeats(whole, key):
            raise DataError(
                f'{whole.path} must name each item once in its column "{key}": {listing(repeated)}.'
            )
        cells = {key: whole.cells[key]} | {
            name: column
            for name, column in whole.cells.items()
            if name != _ROW_NUMBERS and not (_COUNTER.fullmatch(name) and counts_rows(column))
        }
        return cls(replace(whole, cells=cells), key, whole.labels(key), whole)

    def join(self, trials: Trials, settings: Settings, earlier: Collection[str] = ()) -> Trials:
        """Add this table's columns to the trials, by the items of one step's ``settings``.

        earlier: the columns that another step's join added. The trials' own are never replaced.
        """
        # All steps share the items of conditions, whose columns may since have been relabelled.
        if settings.per == "trial":
            own = {name: values for name, values in trials.columns.items() if name not in earlier}
            trials = replace(trials, columns=own)
        table = self.matched(trials, settings)
        rows = table.rows_of(table._items_of(trials, settings).tolist())
        added = {
            name: np.append(table.sheet.labels(name), "")[rows]
            for name in table.sheet.cells
            if name != table.key and name not in trials.columns
        }
        return replace(trials, columns=trials.columns | added)

    def joined_columns(self, trials: Trials, settings: Settings) -> list[str]:
        """The columns of saved trials that are just what a join by these ``settings`` gives."""
        table = self.matched(trials, settings)
        names = [name for name in list(table.sheet.cells)[1:] if name in trials.columns]
        names = [name for name in names if name != self._item_column(trials, settings, table.key)]
        again = self.join(trials, settings, names)
        return [name for name in names if np.array_equal(again[name], trials[name])]

    def require_items(self, trials: Trials, settings: Settings) -> None:
        """Refuse trials whose item has no row. Rest needs none.

        settings: the step's, which name its items and targets.
        """
        table = self.matched(trials, settings)
        known, items = table.items.tolist(), table._items_of(trials, settings)
        labelled = np.any([trials[target] != "" for target in settings.target], axis=0)
        needed = levels(items[labelled | ~is_rest(items)])
        if lacking := [item for item, row in zip(needed, table.rows_of(needed)) if row < 0]:
            raise DataError(
                f"{self.sheet.path} has no row for {listing(lacking, 60)}."
                f"{suggestion(lacking[0], known)} Add them, leave them out with --exclude, or name "
                "the column that holds the items with --item."
            )

    def numeric(self) -> pd.DataFrame:
        """The columns that hold numbers, indexed by item."""
        # A column that is mostly numbers is meant as numbers, and its slips are reported.
        names = [name for name in list(self.sheet.cells)[1:] if self._holds_numbers(name)]
        return pd.DataFrame({name: self.sheet.numbers(name) for name in names}, index=self.items)

    def require_numbers(self, name: str, values: Texts) -> None:
        """Refuse ``values`` from a column of numbers if one is a word, or could be two numbers.

        name: the column. values: (trials,), the text that the trials took from it.
        """
        if self._holds_numbers(name):
            words = values[~np.isfinite(numbers(values)) & (values != "")].tolist()
            doubted = [cell for cell in self.sheet.doubts.get(name, ()) if as_label(cell) in values]
            self.sheet.refuse(name, {*words, *doubted})

    def rows_of(self, items: Iterable[str]) -> list[int]:
        """The row of each of ``items``; -1 where it has none."""
        return positions(items, self.items.tolist())

    def columns_of(self, items: Iterable[str]) -> list[str]:
        """The column that is named as each of ``items``, as in a matrix; "" if there is none."""
        names = [*list(self.sheet.cells)[1:], ""]
        return [names[place] for place in positions(items, names[:-1])]

    def by(self, key: str) -> Self:
        """The same table with its items in the column ``key``, and without row numbers."""
        return type(self).of(self.whole, key)

    def matched(self, trials: Trials, settings: Settings) -> Self:
        """The table by the column that names these trials' items, wherever that stands.

        settings: the step's, which name its items and targets.
        """
        ranks = {}
        for key in dict.fromkeys((self.key, *self.whole.cells)):
            column = self._item_column(trials, settings, key)
            found = trials.find(column)
            # Ratings could equal numbered items by chance.
            is_possible = key in (self.key, _ROW_NUMBERS, column) or not self._holds_numbers(key)
            if found and is_possible:
                items = levels(trials.columns.get(f"{found}_original", trials[found]))
                rows = positions(items, self.whole.labels(key).tolist())
                if 2 * rows.count(-1) <= len(rows) and rows:
                    # The trials' own columns come before any that this table added to them.
                    place = list(trials.columns).index(found)
                    ranks[key] = (bool(_repeats(self.whole, key)), key == _ROW_NUMBERS, place)
        best = min(ranks, key=ranks.__getitem__, default=self.key)
        is_usable = best == next(iter(self.whole.cells)) or not _repeats(self.whole, best)
        return self.by(best) if is_usable and best != self.key else self

    def _holds_numbers(self, name: str) -> bool:
        # The first rows tell, and an embedding has millions of cells.
        return mostly_numbers(islice(filter(None, self.whole.cells[name]), 200))

    def _item_column(self, trials: Trials, settings: Settings, key: str) -> str:
        joined = set(self.whole.cells) - {key}
        candidates = (key, *(name for name in settings.target if name not in joined))
        return settings.item or next(filter(trials.find, candidates), "trial_type")

    def _items_of(self, trials: Trials, settings: Settings) -> Texts:
        column = self._item_column(trials, settings, self.key)
        return trials.columns.get(f"{column}_original", trials[column])


def read_features(path: Path) -> Features:
    """Read a table of items × features from ``path``, a text file or a workbook."""
    sheet = _without_guards(read_table(path, ("trial_type",)))
    names = list(sheet.cells)
    if sheet.row_numbers:
        sheet = replace(sheet, cells=sheet.cells | {_ROW_NUMBERS: sheet.row_numbers})
    if len(sheet.cells) < 2 or not len(sheet):
        raise DataError(f"{path} needs a column of items, and a column for each feature.")
    # Until the trials tell, the items are the first column that could name them.
    words = (name for name in names if not mostly_numbers(sheet.cells[name][:200]))
    keys = chain([_ROW_NUMBERS] if len(names) == 1 and sheet.row_numbers else names[:1], words)
    fallback = _ROW_NUMBERS if sheet.row_numbers else names[0]
    return Features.of(sheet, next((key for key in keys if not _repeats(sheet, key)), fallback))


def positions(wanted: Iterable[str], labels: Iterable[str]) -> list[int]:
    """Where each of ``wanted`` is among the ``labels``, or -1. ``0,50`` finds ``0.5``."""
    exact = {as_label(label): place for place, label in enumerate(labels)}
    wanted = list(wanted)
    found = {label: exact.get(as_label(label), -1) for label in set(wanted)}
    if lacking := [label for label, place in found.items() if place < 0]:
        spare = (label for label in exact if label not in found)
        by_value = {value_of(label): exact[label] for label in spare} | {None: -1}
        found |= {label: by_value.get(value_of(label), -1) for label in lacking}
    return [found[label] for label in wanted]


def _repeats(sheet: Sheet, name: str) -> list[str]:
    counts = Counter(sheet.labels(name).tolist())
    return [item or "n/a" for item, count in counts.items() if count > 1 or not item]


def _without_guards(sheet: Sheet) -> Sheet:
    """``bidsdecode-features`` writes ``'=`` for ``=``. A table with a bare formula is not from it."""
    texts = set(sheet.cells).union(*(c for c in sheet.cells.values() if not is_plain(c)))
    guarded = {text for text in texts if unescaped(text) != text}
    if not guarded or any(escaped(text) != text for text in texts - guarded):
        return sheet
    cells = {unescaped(name): tuple(map(unescaped, c)) for name, c in sheet.cells.items()}
    return replace(sheet, cells=cells)
