"""Tables, cut to a size that a page can show."""

from collections.abc import Iterator
from typing import Any

import numpy as np
import pandas as pd

_ROWS, _COLUMNS = 30, 18


def shown_table(title: str, caption: str, frame: pd.DataFrame) -> dict[str, Any]:
    if (
        "participant_id" in frame
        and len(frame) > _ROWS
        and (frame["participant_id"] == "mean").any()
    ):
        frame = frame[frame["participant_id"] == "mean"]
    same = [
        name
        for name in ("step", "model", "roi", "scope")
        if name in frame and frame[name].nunique() == 1
    ]
    frame = frame.drop(columns=same)
    shown = frame.iloc[:_ROWS, :_COLUMNS]
    cut = ""
    if shown.shape != frame.shape:
        cut = f" Part of {len(frame)} rows and {frame.shape[1]} columns."
    cells = [list(_cells(shown.iloc[:, column])) for column in range(shown.shape[1])]
    return {
        "title": title,
        "caption": caption + cut,
        "header": list(shown.columns),
        "rows": list(zip(*cells)),
    }


def _cells(column: pd.Series) -> Iterator[str]:
    """Measurements get three digits. Labels that look like numbers stay as they are."""
    for cell in column:
        text = "" if pd.isna(cell) else str(cell)
        value = pd.to_numeric(text, errors="coerce") if "." in text and len(text) > 5 else np.nan
        yield text.removesuffix(".0") or "n/a" if np.isnan(value) else f"{value:.3g}"
