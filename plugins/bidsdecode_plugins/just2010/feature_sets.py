"""Chooses columns of the ``--features`` table."""

from fnmatch import fnmatchcase

import pandas as pd

from bidsdecode import DataError, Study, UsageError

_CORPUS_PREFIXES = ("verb_", "lsa_")


def feature_set(study: Study, columns: str, items: list[str]) -> pd.DataFrame:
    """Numeric features by item, complete for ``items``.

    columns: names joined by "+", with "*" as a wildcard. "verbs" is the ``verb_*`` columns, and
        "ratings" those that are neither ``verb_*`` nor ``lsa_*``; either is all, failing any.
    """
    if study.features is None:
        raise UsageError("This analysis needs --features, a table of items × features.")
    frame, path = study.features.numeric(), study.features.sheet.path
    if lacking := [item for item in items if item not in frame.index]:
        raise DataError(
            f"{path} has no row for {', '.join(lacking[:20])}. Check --item and --target."
        )
    names = list(frame.columns)
    if columns == "verbs":
        names = [name for name in names if name.startswith("verb_")] or names
    elif columns == "ratings":
        names = [name for name in names if not name.startswith(_CORPUS_PREFIXES)] or names
    else:
        for pattern in columns.split("+"):
            if not any(fnmatchcase(name, pattern) for name in names):
                raise DataError(
                    f'{path} has no numeric column "{pattern}". It has: {", ".join(names[:20])}.'
                )
        names = [name for name in names if any(fnmatchcase(name, p) for p in columns.split("+"))]
    gaps = frame.loc[items, names].isna().stack()
    if gaps.any():
        item, name = gaps.idxmax()
        raise DataError(f'{path} has no "{name}" for {item}. Fill it in, or choose other columns.')
    varying = [name for name in names if frame.loc[items, name].nunique() > 1]
    if not varying:
        raise DataError(f"{path} has no numeric column that varies between the items.")
    return frame[varying].dropna()
