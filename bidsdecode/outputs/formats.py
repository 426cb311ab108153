"""Values to bytes on disk."""

import json
from pathlib import Path
from typing import Any

import pandas as pd
from isal import igzip


def write_json(path: Path, content: Any) -> None:
    path.write_text(json.dumps(content, indent=2, ensure_ascii=False) + "\n", encoding="utf-8")


def write_table(path: Path, frame: pd.DataFrame) -> None:
    frame.replace("", None).to_csv(
        path, sep="\t", index=False, na_rep="n/a", float_format="%.10g", lineterminator="\n"
    )


def write_image(path: Path, image: Any, compress: bool = True) -> None:
    if not compress:
        path.write_bytes(image.to_bytes())
        return
    with path.open("wb") as raw, igzip.IGzipFile("", "wb", 1, raw, mtime=0) as stream:
        image.to_stream(stream)
