"""The short score table that ends a command."""

import numpy as np
import pandas as pd

from bidsdecode.data.results import Results
from bidsdecode.data.scores import Score, time_columns
from bidsdecode.outputs.verdicts import checks_sentence, verdict

_MOST_ROWS = 24
_KEYS = ("participant_id", "scope", "task", "session", "step", "target", "model", "roi")


def score_table(scores: list[Score]) -> str:
    """Each result's leading metric, with its verdict. The group level shows its means alone."""
    frame = Results(scores).frame()
    if "scope" in frame:
        frame = frame[frame["participant_id"] == "mean"]
    times = time_columns(scores)
    keys = [key for key in (*_KEYS, *times) if key in frame]
    frame = frame.drop_duplicates(keys)
    lines = [checks_sentence([scores[row] for row in frame.index])]
    shown = [key for key in keys if frame[key].nunique() > 1 or key in ("participant_id", "target")]
    if len(frame) > _MOST_ROWS:
        lines.insert(0, f"These are the best {_MOST_ROWS} of {len(frame)}.")
        frame = frame.loc[(frame["value"] - frame["chance"].fillna(0)).nlargest(_MOST_ROWS).index]
    p_columns = ["p", "p_fwe"] if {"roi", *times} & set(shown) else ["p"]

    table = pd.DataFrame({key: frame[key] for key in (*shown, "metric")})
    for column in ("value", "chance", *p_columns):
        digits = 4 if column in p_columns else 3
        table[column] = ["n/a" if np.isnan(x) else f"{x:.{digits}f}" for x in frame[column]]
    table["verdict"] = [verdict(scores[row], p) for row, p in frame[p_columns[-1]].items()]
    return "\n".join([table.to_string(index=False), *lines])
