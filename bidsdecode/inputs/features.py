"""Reads ``--features``, and joins its columns to the trials."""

import re
from collections import Counter
from collections.abc import Collection
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
import pandas as pd

from bidsdecode.arrays import Texts
from bidsdecode.errors import DataError, listing, suggestion
from bidsdecode.inputs.rest import is_rest
from bidsdecode.inputs.tables import Sheet, read_table
from bidsdecode.settings import Settings
from bidsdecode.trials import Trials, levels, numbers


@dataclass(frozen=True, eq=False)
class Features:
    """A row for each item. ``key`` is the header of the first column, which names them."""

    sheet: Sheet
    key: str
    items: Texts

    def join(self, trials: Trials, settings: Settings, earlier: Collection[str] = ()) -> Trials:
        """Add this table's columns to the trials, by the items of one step's ``settings``.

        earlier: the columns that another step's join added. The trials' own are never replaced.
        """
        # All steps share the items of conditions, whose columns may since have been relabelled.
        if settings.per == "trial":
            own = {name: values for name, values in trials.columns.items() if name not in earlier}
            trials = replace(trials, columns=own)
        row_of = {item: row for row, item in enumerate(self.items.tolist())}
        rows = [row_of.get(item, -1) for item in self._items_of(trials, settings).tolist()]
        added = {
            name: np.append(self.sheet.labels(name), "")[rows]
            for name in self.sheet.cells
            if name != self.key and name not in trials.columns
        }
        return replace(trials, columns=trials.columns | added)

    def joined_columns(self, trials: Trials, settings: Settings) -> list[str]:
        """The columns of saved trials that are just what a join by these ``settings`` gives."""
        names = [name for name in list(self.sheet.cells)[1:] if name in trials.columns]
        names = [name for name in names if name != self._item_column(trials, settings)]
        again = self.join(trials, settings, names)
        return [name for name in names if np.array_equal(again[name], trials[name])]

    def require_items(self, trials: Trials, settings: Settings) -> None:
        """Refuse trials whose item has no row. Rest needs none."""
        known, items = self.items.tolist(), self._items_of(trials, settings)
        labelled = np.any([trials[target] != "" for target in settings.target], axis=0)
        items = items[labelled | ~is_rest(items)]
        if lacking := [item for item in levels(items) if item not in known]:
            raise DataError(
                f"{self.sheet.path} has no row for {listing(lacking, 60)}."
                f"{suggestion(lacking[0], known)} Add them, leave them out with --exclude, or name "
                "the column that holds the items with --item."
            )

    def numeric(self) -> pd.DataFrame:
        """The columns that hold numbers, indexed by item."""
        columns = {}
        for name in list(self.sheet.cells)[1:]:
            texts = self.sheet.texts(name)
            # A column that is mostly numbers is meant as numbers, and its slips are reported.
            parsed = np.isfinite(
                numbers(np.array([re.sub(r"[,\s%]", "", text) for text in texts.tolist()]))
            )
            if parsed.sum() > (texts != "").sum() / 2:
                columns[name] = self.sheet.numbers(name)
        return pd.DataFrame(columns, index=self.items)

    def _item_column(self, trials: Trials, settings: Settings) -> str:
        joined = set(self.sheet.cells) - {self.key}
        candidates = (self.key, *(name for name in settings.target if name not in joined))
        return settings.item or next(filter(trials.find, candidates), "trial_type")

    def _items_of(self, trials: Trials, settings: Settings) -> Texts:
        column = self._item_column(trials, settings)
        return trials.columns.get(f"{column}_original", trials[column])


def read_features(path: Path) -> Features:
    sheet = read_table(path)
    if len(sheet.cells) < 2 or not len(sheet):
        raise DataError(f"{path} needs a column of items, then a column for each feature.")
    key = next(iter(sheet.cells))
    items = sheet.labels(key)
    if repeated := [
        item or "n/a" for item, count in Counter(items).items() if count > 1 or not item
    ]:
        raise DataError(
            f"{path} must name each item once in its first column: {listing(repeated)}."
        )
    return Features(sheet, key, items)
