"""The table of trials: what users typed, and the roles that analyses need."""

from collections.abc import Sequence
from dataclasses import dataclass, fields, replace
from typing import Any, Self

import numpy as np
import pandas as pd

from bidsdecode.data.arrays import Flags, Floats, Ints, Texts
from bidsdecode.errors import DataError, listing, suggestion

_LONG_NAMES = {
    "sub": "subject",
    "participant": "subject",
    "ses": "session",
    "acq": "acquisition",
    "dir": "direction",
    "rec": "reconstruction",
    "ce": "ceagent",
}


@dataclass(frozen=True, eq=False)
class Trials:
    """The table of trials, with a row for each pattern. ``trials[name]`` gives a column.

    Each array is (trials,). Text is "" where it is missing.

    columns: the events, BIDS entities and features by name, as text.
    participant, session: labels without ``sub-`` and ``ses-``.
    run: a name that no other run of the participant has.
    position: the trial's place in its run, counting the trials that were filtered out.
    onset: seconds from the start of the run; NaN when unknown.
    label, item, presentation: filled in for one target by ``Study.problem``.
    """

    columns: dict[str, Texts]
    participant: Texts
    session: Texts
    run: Texts
    position: Ints
    onset: Floats
    label: Texts
    item: Texts
    presentation: Texts

    @classmethod
    def of_run(cls, columns: dict[str, Texts], participant: str, session: str, run: str) -> Self:
        """The trials of one run, in order. columns: each is (trials,), text.

        participant, session, run: the labels that all of them get.
        """
        size = len(next(iter(columns.values())))
        onset = numbers(columns["onset"]) if "onset" in columns else np.full(size, np.nan)
        who = (np.full(size, text) for text in (participant, session, run))
        blank = np.full(size, "")
        return cls(columns, *who, np.arange(size), onset, blank, blank, blank)  # type: ignore[call-arg]

    @classmethod
    def concatenate(cls, parts: Sequence[Self]) -> Self:
        """The tables in ``parts``, one after another. A column that one lacks is "" there."""
        names = dict.fromkeys(name for part in parts for name in part.columns)
        columns = {
            name: np.concatenate([part.columns.get(name, np.full(len(part), "")) for part in parts])
            for name in names
        }
        roles = {name: np.concatenate([getattr(part, name) for part in parts]) for name in _ROLES}
        return cls(columns, **roles)

    def __len__(self) -> int:
        return len(self.run)

    def take(self, rows: Ints | Flags) -> Self:
        """Some of the trials. rows: their numbers, or a flag for each trial."""
        roles = {name: getattr(self, name)[rows] for name in _ROLES}
        columns = {name: values[rows] for name, values in self.columns.items()}
        return replace(self, columns=columns, **roles)

    def means(self, groups: Ints) -> Self:
        """A row for the mean of each group of trials, keeping the values that they share.

        groups: (trials,), the number of each one's group, from 0 and without gaps.
        """
        first = np.unique(groups, return_index=True)[1]

        def shared(values: Texts, otherwise: str = "") -> Texts:
            differs = np.bincount(groups, values != values[first][groups], len(first)) > 0
            return np.where(differs, otherwise, values[first])

        return replace(
            self.take(first),
            columns={name: shared(values) for name, values in self.columns.items()},
            run=np.full(len(first), "mean"),
            presentation=shared(self.presentation),
            onset=np.full(len(first), np.nan),
        )

    def find(self, name: str) -> str | None:
        """The column that a user means by ``name``, if any."""
        alike = [column for column in self.columns if column.casefold() == name.casefold()]
        candidates = (name, _LONG_NAMES.get(name), alike[0] if len(alike) == 1 else None)
        return next((column for column in candidates if column in self.columns), None)

    def __getitem__(self, name: str) -> Texts:
        found = self.find(name)
        if found is None:
            raise DataError(f"The trials have {self.explain_missing(name)}")
        return self.columns[found]

    def explain_missing(self, name: str) -> str:
        """The end of an error about the absent column ``name``, which lists those that exist."""
        described = (f"{column} ({_describe(values)})" for column, values in self.columns.items())
        return (
            f'no column "{name}".{suggestion(name, self.columns)} '
            f"Columns: {listing(described, 40)}."
        )

    def frame(self) -> pd.DataFrame:
        """The ``columns`` as a DataFrame of text."""
        return pd.DataFrame(self.columns)

    def runs(self, *columns: str) -> Ints:
        """A number for each run of each participant, split further by the ``columns``."""
        return codes(self.participant, self.run, *(self[column] for column in columns))

    def presentations(self, rows: Ints | slice = slice(None)) -> Ints:
        """A number for each presentation among ``rows``: the participant when there are several,
        else the named column, else the item's n-th occurrence; in its run, if runs show most items."""
        who, named = self.participant[rows], self.presentation[rows]
        if (who != who[0]).any():
            return codes(who)
        if (named != "").any():
            return codes(named)
        item, run = codes(self.item[rows]), codes(self.run[rows])
        within = occurrences(run * len(item) + item)
        shown = np.zeros((run.max() + 1, within.max() + 1))
        np.add.at(shown, (run, within), 1)
        whole = (shown > (item.max() + 1) / 2).sum(axis=1)
        if np.median(whole) < 1:
            return occurrences(item)
        # Counted within runs, a missing or extra trial cannot push an item into another run's turn.
        return codes(run, np.minimum(within, np.maximum(whole[run] - 1, 0)))


_ROLES = [declared.name for declared in fields(Trials)][1:]


def codes(*columns: Any) -> Ints:
    """Number the distinct combinations of values from 0, in order of first appearance.

    columns: each is (trials,), and so is the result.

    >>> codes(["face", "tool", "face", "face"], [1, 1, 1, 2]).tolist()
    [0, 1, 0, 2]
    """
    combined = np.zeros(len(columns[0]), dtype=np.intp)
    for column in columns:
        values, inverse = np.unique(column, return_inverse=True)
        combined = pd.factorize(combined * len(values) + inverse)[0]
    return combined


def members(groups: Ints) -> list[Ints]:
    """The rows that belong to each group. groups: (trials,), numbered from 0.

    >>> [rows.tolist() for rows in members(codes(["face", "tool", "face"]))]
    [[0, 2], [1]]
    """
    return np.split(np.argsort(groups, kind="stable"), np.cumsum(np.bincount(groups))[:-1])


def occurrences(values: Any) -> Ints:
    """How often each value has come before."""
    counts = np.empty(len(values), dtype=np.intp)
    for rows in members(codes(values)):
        counts[rows] = np.arange(len(rows))
    return counts


def numbers(texts: Texts) -> Floats:
    """``texts``, (trials,), as floating-point numbers; NaN where one is missing or is a word."""
    return np.asarray(pd.to_numeric(texts.astype(object), errors="coerce"), dtype=float)


def levels(texts: Texts) -> list[str]:
    """The distinct values that are not missing; in numerical order when all are numbers."""
    distinct = np.unique(texts[texts != ""])
    values = numbers(distinct)
    return (distinct if np.isnan(values).any() else distinct[np.argsort(values)]).tolist()


def is_continuous(texts: Texts) -> bool:
    """Whether a column holds measurements rather than codes: many numbers that seldom repeat."""
    present = texts[texts != ""]
    distinct = np.unique(present)
    values = numbers(distinct)
    if len(distinct) <= 10 or np.isnan(values).any():
        return False
    return bool((values % 1 != 0).any() or len(distinct) > len(present) / 2)


def _describe(texts: Texts) -> str:
    if is_continuous(texts):
        return "continuous"
    found = levels(texts)
    noun = "level" if len(found) == 1 else "levels"
    return f"{len(found)} {noun}: {listing(found, 8)}".removesuffix(": ")
