"""Chooses nuisance regressors and volumes to censor from an fMRIPrep-style confounds table.

Strategies have nilearn's names and columns. Its ``load_confounds`` is not called, because it
finds the table from the image's name, and fails on many real names.
"""

import logging
from dataclasses import dataclass, replace
from fnmatch import fnmatchcase

import numpy as np

from bidsdecode.data.arrays import Flags, Floats
from bidsdecode.errors import DataError, listing, suggestion
from bidsdecode.inputs.bids.old_names import todays_column_name
from bidsdecode.inputs.tables.sheet import Sheet
from bidsdecode.runtime.files import absence, read_json

log = logging.getLogger(__name__)

MOTION = ("trans_x", "trans_y", "trans_z", "rot_x", "rot_y", "rot_z")
_TISSUE = ("white_matter", "csf")
_TERMS = ("", "_derivative1", "_power2", "_derivative1_power2")
_FULL_MOTION = tuple(name + term for name in MOTION for term in _TERMS)
_STRATEGIES = {
    "none": (),
    "simple": (*_FULL_MOTION, *_TISSUE, "high_pass"),
    "scrubbing": (*_FULL_MOTION, *(n + t for n in _TISSUE for t in _TERMS), "high_pass", "scrub"),
    "compcor": (*_FULL_MOTION, "high_pass", "anat_combined"),
    "ica_aroma": (*_TISSUE, "high_pass", "aroma_motion_*"),
    "motion": MOTION,
    "wm_csf": _TISSUE,
}
_NON_STEADY = ("non_steady_state_outlier*", "NonSteadyStateOutlier*")
#: mm; the threshold that Siegel et al. (2014) found best for task fMRI.
_TASK_DISPLACEMENT = 0.9


@dataclass(frozen=True, eq=False)
class Confounds:
    """values: (volumes, regressors). censored: (volumes,). motion: (volumes, parameters)."""

    names: list[str]
    values: Floats
    censored: Flags
    motion: Floats | None = None

    @classmethod
    def none(cls, volumes: int) -> "Confounds":
        return cls([], np.empty((volumes, 0)), np.zeros(volumes, bool))


def choose_confounds(sheet: Sheet, asked: tuple[str, ...]) -> Confounds:
    """The regressors and censoring that ``asked`` stands for."""
    # X, Y and Z could be anything in a table that is not an early fMRIPrep's.
    if "RotX" in sheet.cells:
        renamed = {todays_column_name(name): cells for name, cells in sheet.cells.items()}
        sheet = replace(sheet, cells=renamed | sheet.cells)
    motion = [name for name in MOTION if name in sheet.cells]
    names: list[str] = []
    censored = _flagged(sheet, _NON_STEADY if asked != ("none",) else ())
    for entry in (part.strip() for text in asked for part in text.split(",")):
        if entry == "auto":
            if not motion:
                log.warning(
                    "The confounds have no motion columns named %s, so none is removed. Name "
                    "others with --confounds.",
                    listing(MOTION),
                )
            names += motion
            censored |= _moved(sheet)
            continue
        for part in _STRATEGIES.get(entry, (entry,)):
            if part == "scrub":
                censored |= _scrubbed(sheet)
            elif part != "non_steady_state":
                names += _expand(sheet, part)
    names = list(dict.fromkeys(names))
    values = _columns(sheet, names)
    censored |= np.isnan(values).any(axis=1)
    moved = np.nan_to_num(_columns(sheet, motion)) if motion else None
    return Confounds(names, np.nan_to_num(values), censored, moved)


def _expand(sheet: Sheet, pattern: str) -> list[str]:
    if pattern == "high_pass":
        return _matching(sheet, ("cosine*",))
    if pattern == "anat_combined":
        return _combined_compcor(sheet)
    if pattern in sheet.cells or _term_of(sheet, pattern):
        return [pattern]
    if found := _matching(sheet, (pattern,)):
        return found
    raise DataError(
        f'{sheet.path} has no column "{pattern}", which --confounds asks for.'
        f"{suggestion(pattern, [*sheet.cells, *_STRATEGIES])} Strategies: auto, "
        f"{listing(_STRATEGIES)}. Columns: {listing(sheet.cells)}."
    )


def _matching(sheet: Sheet, patterns: tuple[str, ...]) -> list[str]:
    return [name for name in sheet.cells if any(fnmatchcase(name, p) for p in patterns)]


def _term_of(sheet: Sheet, name: str) -> tuple[str, str] | None:
    """The column and the term from which a derivative or square that is absent can be made."""
    terms = [term for term in _TERMS[1:] if name.endswith(term)]
    bases = [(name.removesuffix(term), term) for term in terms]
    return next(((base, term) for base, term in bases if base in sheet.cells), None)


def _columns(sheet: Sheet, names: list[str]) -> Floats:
    values = np.empty((len(sheet), len(names)))
    for column, name in zip(values.T, names):
        base, term = (name not in sheet.cells and _term_of(sheet, name)) or (name, "")
        column[:] = sheet.numbers(base)
        if "derivative1" in term:
            column[:] = np.diff(column, prepend=np.nan)
        if "power2" in term:
            column **= 2
        # Differences have no first value.
        if len(column) > 1 and np.isnan(column[0]):
            column[0] = column[1]
        if np.isnan(column).all():
            column[:] = 0
    return values


def _flagged(sheet: Sheet, patterns: tuple[str, ...]) -> Flags:
    return np.asarray((_columns(sheet, _matching(sheet, patterns)) > 0).any(axis=1))


def _above(sheet: Sheet, name: str, threshold: float) -> Flags:
    return sheet.numbers(name) > threshold if name in sheet.cells else np.zeros(len(sheet), bool)


def _moved(sheet: Sheet) -> Flags:
    """fMRIPrep's own flags start at 0.5 mm, so they serve only where there is no displacement."""
    if "framewise_displacement" in sheet.cells:
        return _above(sheet, "framewise_displacement", _TASK_DISPLACEMENT)
    return _flagged(sheet, ("motion_outlier*",))


def _scrubbed(sheet: Sheet) -> Flags:
    """Power et al. (2014): moving volumes, and stretches of fewer than five between them."""
    censored = sheet.numbers("framewise_displacement") > 0.5
    censored |= _above(sheet, "std_dvars", 1.5)
    edges = np.flatnonzero(np.diff(np.concatenate([[True], censored, [True]])))
    for start, stop in edges.reshape(-1, 2):
        censored[start:stop] = stop - start < 5
    return censored


def _combined_compcor(sheet: Sheet) -> list[str]:
    sidecar = sheet.path.with_suffix(".json")
    about = {} if absence(sidecar) else read_json(sidecar)
    found = _expand(sheet, "a_comp_cor_*")
    return [name for name in found if about.get(name, {}).get("Mask", "combined") == "combined"]
