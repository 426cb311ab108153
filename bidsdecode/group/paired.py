"""``--compare``: a paired test of two results, by flipping the signs of their differences."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd

from bidsdecode.data import journal
from bidsdecode.data.p_values import interval
from bidsdecode.data.record import GroupTest
from bidsdecode.data.results import Table
from bidsdecode.errors import DataError, UsageError, listing, suggestion
from bidsdecode.plugin.spec import parse_pairs
from bidsdecode.stats.signs import sign_flip_p

KEYS = ("name", "task", "session", "scope", "step", "target", "model", "roi")


def parse_sides(texts: tuple[str, ...]) -> list[dict[str, str]]:
    """Each text is ``KEY=VALUE,...``, or the name of a result."""
    if len(texts) != 2:
        raise UsageError(
            f"--compare takes two results, such as roi=V1 roi=IT; it has {len(texts)}."
        )
    sides = [parse_pairs(text) if "=" in text else {"name": text} for text in texts]
    if unknown := [key for side in sides for key in side if key not in KEYS]:
        key = unknown[0]
        raise UsageError(
            f'--compare has no key "{key}".{suggestion(key, KEYS)} Keys: {listing(KEYS)}.'
        )
    if sides[0].keys() != sides[1].keys() or sides[0] == sides[1]:
        raise UsageError("--compare needs the same keys on both sides, with different values.")
    for side in sides:
        side |= {"session": side["session"].removeprefix("ses-")} if "session" in side else {}
    return sides


def compare(
    scores: pd.DataFrame, sides: list[dict[str, str]], seed: int, times: Sequence[str] = ()
) -> Table:
    """The paired test of the rows that the first side picks against those of the second.

    scores: participants' rows, with a column for each of ``KEYS`` and of ``times``. Rows are
        paired on those that the sides do not name.
    """
    halves = []
    for side in sides:
        half = scores
        for key, value in side.items():
            if value not in set(half[key]):
                known = sorted(set(half[key]) - {""})
                raise DataError(
                    f'--compare: no result has {key} "{value}".{suggestion(value, known)} '
                    f"Values: {listing(known) or 'none'}."
                )
            half = half[half[key] == value]
        halves.append(half.dropna(subset="value"))
    matched = [key for key in (*KEYS, "metric", *times) if key not in sides[0]]
    pairs = halves[0].merge(halves[1], on=[*matched, "participant_id"], suffixes=("_a", "_b"))
    if pairs.empty:
        raise DataError(
            f"--compare: no participant has both results with the same {listing(matched)}. "
            "Add the key that differs to both sides."
        )
    names = [",".join(f"{key}={value}" for key, value in side.items()) for side in sides]
    rows = []
    for key, group in pairs.groupby(matched, sort=False, dropna=False):
        if (group["n_classes_a"] - group["n_classes_b"]).abs().max() > 0:
            raise DataError("--compare: the two results have different numbers of classes.")
        difference = (group["value_a"] - group["value_b"]).to_numpy()
        row: dict[str, Any] = dict(zip(matched, key)) | {"a": names[0], "b": names[1]}
        row |= {"mean_a": group["value_a"].mean(), "mean_b": group["value_b"].mean()}
        row["difference"] = difference.mean()
        row["ci_low"], row["ci_high"], row["sd"] = interval(difference)
        row["t"] = row["difference"] / row["sd"] * np.sqrt(len(group)) if row["sd"] > 0 else np.nan
        rows.append(row | {"p": sign_flip_p(difference, seed), "n_participants": len(group)})
    journal.add(GroupTest.PAIRED)
    text = "Paired differences (a − b), with a two-sided sign-flip test over participants."
    return Table("comparison", pd.DataFrame(rows), text)
