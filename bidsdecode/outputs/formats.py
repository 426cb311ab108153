"""Values to bytes on disk."""

import json
from pathlib import Path
from typing import Any

import pandas as pd
from isal import igzip

from bidsdecode.inputs.tables.spelling import escaped


def write_json(path: Path, content: Any) -> None:
    path.write_text(json.dumps(content, indent=2, ensure_ascii=False) + "\n", encoding="utf-8")


def write_table(path: Path, frame: pd.DataFrame) -> None:
    """Write ``frame`` to ``path`` as TSV.

    A label that a spreadsheet would compute gets an apostrophe in front.
    """
    guarded = frame.copy(deep=False)
    for place, (_, column) in enumerate(frame.items()):
        if column.dtype.kind not in "biuf":
            guarded.isetitem(place, column.astype(object).map(_guarded))
    guarded.to_csv(
        path,
        sep="\t",
        na_rep="n/a",
        float_format="%.10g",
        header=[escaped(str(name)) for name in frame.columns],
        index=False,
        lineterminator="\n",
    )


def _guarded(cell: Any) -> Any:
    return (escaped(cell) or "n/a") if isinstance(cell, str) else cell


def write_image(path: Path, image: Any, compress: bool = True) -> None:
    if not compress:
        path.write_bytes(image.to_bytes())
        return
    with path.open("wb") as raw, igzip.IGzipFile("", "wb", 1, raw, mtime=0) as stream:
        image.to_stream(stream)
