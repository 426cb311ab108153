"""Keeps out of a group the results whose inputs have changed, or differ from the others'."""

import json
import logging
import re
from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from bidsdecode.errors import DataError, listing
from bidsdecode.outputs.fingerprints import Fingerprints, Input
from bidsdecode.outputs.reader import Saved

log = logging.getLogger(__name__)


def keep_current(saved: Sequence[Saved], bids_dir: Path) -> list[Saved]:
    """Those whose inputs are as they were, as far as the inputs can be reached."""
    fingerprints = Fingerprints(bids_dir)
    changed = {one: fingerprints.changed(one.manifest.inputs, one.participant) for one in saved}
    if all(changed.values()):
        paths = dict.fromkeys(path for own in changed.values() for path in own)
        raise DataError(
            f"The results of {_names(saved)} are out of date: {listing(paths, 3)} changed after "
            "they were made. Run the participant level again."
        )
    for one in (one for one in saved if changed[one]):
        log.warning(
            "sub-%s is out of date, and is left out: %s changed after its results were made. "
            "Run the participant level again for it.",
            *(one.participant, listing(changed[one], 3)),
        )
    return _with_one_path_each([one for one in saved if not changed[one]])


def keep_same_inputs(saved: Sequence[Saved]) -> list[Saved]:
    """Those who had the commonest content in each file that all should share."""
    roles: dict[str, dict[Saved, Input]] = defaultdict(dict)
    for one in saved:
        for used in (used for used in one.manifest.inputs if used["Shared"]):
            roles[used["Role"]][one] = used
    kept = list(saved)
    for role, holders in roles.items():
        digests = {one: used["Digest"] for one, used in holders.items() if one in kept}
        ranked = Counter(digests.values()).most_common(2)
        if len(ranked) < 2:
            continue
        odd = [one for one in digests if digests[one] != ranked[0][0]]
        paths = listing(dict.fromkeys(holders[one]["Path"] for one in odd), 3)
        advice = "Run all with one file, or write {subject} in the path of each one's own mask."
        if ranked[0][1] == ranked[1][1]:
            raise DataError(
                f"The {role} of {_names(odd)} ({paths}) held something else than that of "
                f"{_names([one for one in digests if one not in odd])}. {advice}"
            )
        log.warning(
            "Left out: %s, whose %s (%s) held something else than the others'. %s",
            *(_names(odd), role, paths, advice),
        )
        kept = [one for one in kept if one not in odd]
    return kept


def _with_one_path_each(saved: Sequence[Saved]) -> list[Saved]:
    """The results, with settings in which all copies of a file have the path of the first.

    A mask keeps its own, which names its region.
    """
    first: dict[tuple[str, str], str] = {}
    renamed = []
    for one in saved:
        settings = json.dumps(one.settings)
        for used in one.manifest.inputs:
            if used["Shared"] and not used["Role"].startswith("--mask"):
                path = json.dumps(used["Given"])[1:-1]
                usual = first.setdefault((used["Role"], used["Digest"]), path)
                whole = rf'(?<=["=+]){re.escape(path)}(?=["+,]|\\")'
                settings = usual.join(re.split(whole, settings))
        renamed.append(replace(one, manifest=replace(one.manifest, settings=json.loads(settings))))
    return renamed


def _names(saved: Sequence[Saved]) -> str:
    return listing((f"sub-{one.participant}" for one in saved), 200)
