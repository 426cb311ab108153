"""Reads ``--betas TABLE``: a row for each ready-made pattern."""

import re
from collections import defaultdict
from pathlib import Path

import numpy as np

from bidsdecode.data.trials import codes, members
from bidsdecode.errors import DataError
from bidsdecode.inputs.bids.sources import Source
from bidsdecode.inputs.tables.sheet import Sheet, read_table

_ENTITIES = {"participant": "sub-", "session": "ses-", "task": "task-", "run": "run-"}
_STANDARD = ("file", "volume", "participant_id", "onset", "trial_type", *_ENTITIES)


def read_betas_table(path: Path, space: str | None) -> dict[str, list[Source]]:
    """Each participant's runs. Files are relative to the table, and volumes count from 0."""
    sheet = read_table(path, _STANDARD)
    if "participant_id" in sheet.cells:
        sheet.cells.setdefault("participant", sheet.cells.pop("participant_id"))
    if not len(sheet):
        raise DataError(f"{path} has a header and no rows.")
    files = [path.parent / name for name in _filled(sheet, "file")]
    volumes = (
        np.nan_to_num(sheet.numbers("volume")) if "volume" in sheet.cells else [0] * len(sheet)
    )
    first_line: dict[tuple[Path, float], int] = {}
    for line, file, volume in zip(sheet.lines, files, volumes):
        if volume < 0 or volume % 1:
            raise DataError(f"{path}, line {line}: volume is {volume:g}. Count volumes from 0.")
        if (earlier := first_line.setdefault((file, volume), line)) != line:
            raise DataError(
                f"{path}, lines {earlier} and {line}: both name volume {volume:g} of {file.name}. "
                "Give each pattern its own file or its own volume."
            )
    present = [name for name in _ENTITIES if name in ("participant", "run") or name in sheet.cells]
    who = {name.replace("participant", "subject"): _entity(sheet, name) for name in present}
    labels = {n: sheet.labels(n) for n in sheet.cells if n not in ("file", "volume", *_ENTITIES)}
    runs = defaultdict(list)
    for rows in members(codes(*who.values())):
        entities = {name: values[rows[0]] for name, values in who.items()}
        source = Source(
            entities,
            space or "native",
            images=tuple(dict.fromkeys(files[row] for row in rows)),
            events=path,
            ready_made=True,
            volumes=tuple((files[row], int(volumes[row])) for row in rows),
            columns={name: values[rows] for name, values in labels.items()},
        )
        runs[entities["subject"]].append(source)
    return dict(runs)


def _filled(sheet: Sheet, name: str) -> list[str]:
    values = sheet.labels(name).tolist()
    if "" in values:
        raise DataError(f"{sheet.path}, line {sheet.lines[values.index('')]}: {name} is empty.")
    return values


def _entity(sheet: Sheet, name: str) -> list[str]:
    values = [value.removeprefix(_ENTITIES[name]) for value in _filled(sheet, name)]
    for line, value in zip(sheet.lines, values):
        if not re.fullmatch("[A-Za-z0-9+]+", value):
            raise DataError(
                f'{sheet.path}, line {line}: {name} is "{value}". Use letters and digits, or +.'
            )
    return [str(int(value)) if name == "run" and value.isdigit() else value for value in values]
