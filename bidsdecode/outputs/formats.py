"""Values to bytes on disk."""

import csv
import json
from pathlib import Path
from typing import Any

import pandas as pd
from isal import igzip


def write_json(path: Path, content: Any) -> None:
    path.write_text(json.dumps(content, indent=2, ensure_ascii=False) + "\n", encoding="utf-8")


def write_table(path: Path, frame: pd.DataFrame) -> None:
    """An atlas has hundreds of tables, and ``to_csv`` takes nearly twice as long over each."""
    with path.open("w", encoding="utf-8", newline="") as stream:
        writer = csv.writer(stream, delimiter="\t", lineterminator="\n")
        writer.writerow(frame.columns)
        writer.writerows(zip(*(_cells(column) for _, column in frame.items())))


def _cells(column: pd.Series) -> list[Any]:
    values = column.to_numpy(object, na_value="").tolist()
    if column.dtype.kind == "f":
        return ["n/a" if value == "" else f"{value:.10g}" for value in values]
    return ["n/a" if value == "" else value for value in values]


def write_image(path: Path, image: Any, compress: bool = True) -> None:
    if not compress:
        path.write_bytes(image.to_bytes())
        return
    with path.open("wb") as raw, igzip.IGzipFile("", "wb", 1, raw, mtime=0) as stream:
        image.to_stream(stream)
