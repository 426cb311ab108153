"""The short score table that ends a command."""

import numpy as np
import pandas as pd

from bidsdecode.results import Results, Score

_MOST_ROWS = 24
_KEYS = ("participant_id", "scope", "task", "session", "step", "target", "model", "roi", "delay")


def score_table(scores: list[Score]) -> str:
    """Each result's leading metric. The group level shows its means alone."""
    frame = Results(scores).frame()
    if "scope" in frame:
        frame = frame[frame["participant_id"] == "mean"]
    keys = [key for key in _KEYS if key in frame]
    frame = frame.drop_duplicates(keys)
    total = len(frame)
    if total > _MOST_ROWS:
        frame = frame.loc[(frame["value"] - frame["chance"].fillna(0)).nlargest(_MOST_ROWS).index]
    shown = [key for key in keys if frame[key].nunique() > 1 or key in ("participant_id", "target")]
    table = pd.DataFrame({key: frame[key] for key in (*shown, "metric")})
    for column in ("value", "chance", "p", *["p_fwe"] * ("roi" in shown)):
        digits = 4 if column.startswith("p") else 3
        table[column] = ["n/a" if np.isnan(x) else f"{x:.{digits}f}" for x in frame[column]]
    more = f"\nThese are the best {_MOST_ROWS} of {total}." if total > _MOST_ROWS else ""
    return table.to_string(index=False) + more
