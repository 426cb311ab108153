"""Rest and fixation. Any stimulus differs from them, so as a class they would inflate every score."""

import logging
import re
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from bidsdecode.config.specs import values_flag
from bidsdecode.data.arrays import Flags, Texts
from bidsdecode.data.trials import Trials, levels
from bidsdecode.errors import NothingMatchedError, listing

log = logging.getLogger(__name__)

_REST = "fixation|fixate|fix|rest|resting|baseline|crosshair"
_PAUSES = "iti|isi|ibi|intertrial|interstimulus|interblock|blank|null|pause"
_ENDINGS = r"(cross|dot|point|screen|block|period|interval|trial|event|state)?s?\d*"


def is_rest(labels: Texts, pauses: bool = True) -> Flags:
    """Which labels name rest, such as ``Rest``, ``fixation_cross`` or ``fix2``.

    pauses: also the names of short gaps, such as ``ITI`` and ``null``.
    """
    names = f"{_REST}|{_PAUSES}" if pauses else _REST
    found = [
        label
        for label in np.unique(labels).tolist()
        if re.fullmatch(f"({names}){_ENDINGS}", re.sub(r"[\W_]", "", label.lower()))
    ]
    return np.isin(labels, found)


def without_rest(trials: Trials, targets: Sequence[str], named: set[str]) -> tuple[Flags, Trials]:
    """Which rows remain once rest is no class of any target, and their table.

    A row that is rest to one target and labelled by another stays, without the first label.
    named: values that the user asked for, which stay classes.
    """
    columns = dict(trials.columns)
    resting, labelled = np.zeros((2, len(trials)), bool)
    for target in filter(None, map(trials.find, targets)):
        labels = columns[target]
        if rest := _rest_classes(trials, labels, named):
            _announce(target, rest, levels(labels))
            own = np.isin(labels, rest)
            columns[target] = np.where(own, "", labels)
            resting |= own
        labelled |= columns[target] != ""
    kept = labelled | ~resting
    return kept, replace(trials, columns=columns).take(kept)


def _rest_classes(trials: Trials, labels: Texts, named: set[str]) -> list[str]:
    """The labels that name rest, and those that only rows of such a ``trial_type`` have."""
    resting = is_rest(labels)
    if kind := trials.find("trial_type"):
        resting |= is_rest(trials[kind]) & ~np.isin(trials[kind], list(named))
    others = set(labels[~resting].tolist()) - {""}
    # If all trials are rest, the target tells kinds of rest apart.
    return [label for label in levels(labels[resting]) if label not in others | named and others]


def _announce(target: str, rest: list[str], classes: list[str]) -> None:
    if len(classes) - len(rest) < 2:
        raise NothingMatchedError(
            f'"{target}" has only one class besides {listing(rest)}, which is taken for rest. To '
            f"decode that too, pass {values_flag('--include', target, classes)}"
        )
    log.info(
        "%s: %s is taken for rest, and is not decoded. To make it a class, name it with the "
        "others in --include.",
        *(target, listing(rest)),
    )
