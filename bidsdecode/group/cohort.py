"""Decides which participants' results belong together."""

import json
import logging
from collections import Counter, defaultdict
from collections.abc import Callable, Hashable, Sequence
from pathlib import Path

from bidsdecode.config.settings import Settings
from bidsdecode.errors import DataError, NothingMatchedError, UsageError, listing, suggestion
from bidsdecode.group.currency import keep_same_inputs
from bidsdecode.inputs.bids.layout import Layout, natural_order
from bidsdecode.outputs.provenance import SavedSettings, differences, likeness
from bidsdecode.outputs.reader import Saved

log = logging.getLogger(__name__)


def choose_name(saved: Sequence[Saved], asked: str | None, root: Path) -> str:
    """The name of the participants' results: the one asked for, ``default``, or the only one."""
    names = sorted({one.name for one in saved})
    if not names:
        raise NothingMatchedError(f"{root} holds no results. Run the participant level first.")
    if asked and asked not in names:
        raise NothingMatchedError(
            f'No participant has results named "{asked}".{suggestion(asked, names)} '
            f"Names: {listing(names)}. To read one and save under another, pass --source."
        )
    if not asked and len(names) > 1 and "default" not in names:
        raise UsageError(f"{root} holds results named {listing(names)}. Choose one with --name.")
    return asked or ("default" if "default" in names else names[0])


def cohorts(saved: Sequence[Saved], settings: Settings) -> dict[tuple[str, str], list[Saved]]:
    """The results that were asked for, by task and by the one session that they were limited to."""
    grouped = defaultdict(list)
    for one in saved:
        task, sessions = one.entities.get("task", ""), one.settings.get("session_label", [])
        if (
            one.participant in (settings.participant_label or [one.participant])
            and task in ("", *(settings.task_id or [task]))
            and set(sessions) <= set(settings.session_label or sessions)
        ):
            grouped[task, sessions[0] if len(sessions) == 1 else ""].append(one)
    if not grouped:
        raise NothingMatchedError(
            "No results match --participant-label, --task-id and --session-label. "
            f"Participants with results: {listing(dict.fromkeys(one.participant for one in saved))}."
        )
    return dict(grouped)


def keep_alike(saved: Sequence[Saved], told: SavedSettings | None = None) -> list[Saved]:
    """Those who share the commonest settings, among those who fit what the group was ``told``."""
    fitting = [one for one in saved if not (told and differences(likeness(one.settings), told))]
    if not fitting:
        assert told
        raise UsageError(
            "The participants were run with other settings than these: "
            f"{listing(differences(likeness(saved[0].settings), told))}. Run the participant "
            "level with them first, under a new --name."
        )
    kept = majority(fitting, _signature)
    if not kept:
        other = next(one for one in fitting if _signature(one) != _signature(fitting[0]))
        raise DataError(
            f"sub-{fitting[0].participant} and sub-{other.participant} were run with different "
            f"settings, and neither with the most common: {_contrast(fitting[0], other)}. Run them "
            "alike with --overwrite, or choose with --participant-label."
        )
    for one in (one for one in saved if one not in kept):
        log.warning(
            "sub-%s was run with other settings, and is left out: %s.",
            *(one.participant, _contrast(one, kept[0])),
        )
    kept = keep_same_inputs(kept)
    twice = [who for who, count in Counter(one.participant for one in kept).items() if count > 1]
    if twice:
        raise DataError(f"sub-{twice[0]} has two sets of these results. Delete the outdated one.")
    return kept


def majority(items: Sequence[Saved], key: Callable[[Saved], Hashable]) -> list[Saved]:
    """The items with the most common key; none when two keys tie."""
    ranked = Counter(map(key, items)).most_common(2)
    if len(ranked) == 2 and ranked[0][1] == ranked[1][1]:
        return []
    return [item for item in items if key(item) == ranked[0][0]]


def note_missing(saved: Sequence[Saved], bids_dir: Path, settings: Settings) -> None:
    expected = settings.participant_label or Layout(bids_dir).participants()
    if not expected:
        folders = (bids_dir / "derivatives").glob("*/sub-*/")
        expected = sorted({folder.name[4:] for folder in folders}, key=natural_order)
    have = {one.participant for one in saved}
    if missing := [f"sub-{who}" for who in expected if who not in have]:
        log.warning(
            "These participants have no results, and are missing: %s.", listing(missing, 200)
        )


def _signature(one: Saved) -> str:
    return json.dumps([likeness(one.settings), one.manifest.plugins], sort_keys=True)


def _contrast(one: Saved, other: Saved) -> str:
    first, second = likeness(one.settings), likeness(other.settings)
    steps = [[step["name"] for step in record["step"]] for record in (first, second)]
    found = differences(first, second)
    if steps[0] != steps[1]:
        found.append(f"steps {listing(steps[0])} against {listing(steps[1])}")
    return listing(found) or "the versions of their plugins"
