"""Helpers that many tests share."""

import json
import shutil
import stat
from dataclasses import dataclass
from pathlib import Path

import nibabel as nib
import numpy as np
import pandas as pd

REPOSITORY = Path(__file__).parent.parent
QUICK = ("--permutations", "0", "--nprocs", "1", "--skip-reports")


@dataclass
class Finished:
    code: int
    out: str
    err: str

    def ok(self):
        assert self.code == 0, self.err
        return self

    def refused(self, code, *words):
        assert self.code == code, self.err
        message = self.err[self.err.index("error: ") :]
        assert "Traceback" not in self.err
        for word in words:
            assert str(word) in message, message
        return self


def one(folder, pattern):
    (path,) = Path(folder).rglob(pattern)
    return path


def read_tsv(path):
    return pd.read_csv(path, sep="\t", keep_default_na=False, na_values="n/a")


def read_text_tsv(path):
    return pd.read_csv(path, sep="\t", dtype=str, keep_default_na=False)


def write_tsv(path, frame):
    frame.to_csv(path, sep="\t", index=False, na_rep="n/a")


def edit_table(path, change):
    frame = read_text_tsv(path)
    changed = change(frame)
    write_tsv(path, frame if changed is None else changed)


def edit_json(path, **changes):
    content = json.loads(path.read_text()) | changes
    path.write_text(json.dumps({key: value for key, value in content.items() if value is not None}))


def edit_image(path, change):
    image = nib.load(path)
    data = change(np.asarray(image.dataobj, dtype=np.float32))
    edited = nib.Nifti1Image(data, image.affine, image.header)
    edited.set_data_dtype(np.float32)
    nib.save(edited, path)


def rename(folder, old, new):
    for path in sorted(folder.rglob(f"*{old}*")):
        path.rename(path.with_name(path.name.replace(old, new)))


def writable_copy(source, target):
    shutil.copytree(source, target)
    for path in (target, *target.rglob("*")):
        path.chmod(path.stat().st_mode | stat.S_IWUSR)
    return target


def value(scores, metric="accuracy", **where):
    rows = scores[scores["metric"] == metric]
    for column, wanted in where.items():
        rows = rows[rows[column] == wanted]
    assert len(rows) == 1, rows
    return rows["value"].iloc[0]


def planted(seed=0, classes=3, repeats=6, runs=6, features=40, effect=0.5):
    """Patterns, labels and runs, with the classes in a new order in each run."""
    rng = np.random.default_rng(seed)
    y = np.concatenate([rng.permutation(classes * repeats) % classes for _ in range(runs)])
    X = rng.normal(size=(len(y), features)) + effect * rng.normal(size=(classes, features))[y]
    return X, y, np.repeat(np.arange(runs), classes * repeats)
