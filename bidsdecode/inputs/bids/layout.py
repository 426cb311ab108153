"""A BIDS folder's files, as pybids finds them, and the inheritance principle.

Inheritance is applied here, because pybids misses inherited events, can return another task's,
and stops at a sidecar that was never fetched.
"""

import re
import warnings
from collections import defaultdict
from collections.abc import Collection, Iterable, Mapping
from dataclasses import dataclass, replace
from functools import cache, cached_property
from pathlib import Path
from typing import Any

from bids.layout import BIDSLayout, BIDSLayoutIndexer, parse_file_entities
from bids.layout.models import Config

from bidsdecode.errors import InvalidBIDSError, listing
from bidsdecode.inputs.bids.old_names import todays_file_name
from bidsdecode.runtime.files import absence, read_json, read_text

_PAIR = re.compile(r"([a-zA-Z]+)-([^_]+)")
_NAMED_IN_SIDECARS = ("subject", "session", "task", "acquisition", "run", "space")
#: Each entity that pybids tags slows its index, and its patterns drop cohort and cut labels at "+".
_TAGS = {"name": "participants", "entities": [{"name": "subject", "pattern": "/sub-([^/_]+)"}]}
#: A participant's folders and files that no analysis reads.
_UNUSED = (
    r"/(dwi|fmap|log|beh|eeg|meg|ieeg|perf|pet)$",
    r"/figures/(?!.*summary_bold\.html$)",
    r"_(xfm|boldref|sbref|probseg|physio|stim)\.[^/]*$",
)


@dataclass(frozen=True, eq=False)
class BidsFile:
    """entities: by their pybids names, as text; ``run`` has no leading zeros.

    well_formed: the name has nothing but entities before its suffix.
    """

    path: Path
    entities: dict[str, str]
    suffix: str
    extension: str
    well_formed: bool = True

    def without(self, names: Iterable[str]) -> dict[str, str]:
        return {key: value for key, value in self.entities.items() if key not in names}


def parse_name(path: Path) -> BidsFile:
    stem, dot, extension = path.name.partition(".")
    *parts, suffix = stem.split("_")
    pairs = [_PAIR.fullmatch(part) for part in parts]
    entities = dict(entity(pair[1], pair[2]) for pair in pairs if pair)
    return BidsFile(path, entities, suffix, dot + extension.lower(), all(pairs))


@cache
def entity(key: str, value: str) -> tuple[str, str]:
    """One ``key-value`` under pybids' name; as written if pybids drops it, as it does cohort."""
    if key == "sub":
        return "subject", value
    known = [one for one in _known_entities() if f"{key}-" in one.pattern]
    parsed = parse_file_entities(f"/{key}-{value}", entities=known) if known else {}
    name = next(iter(parsed), key)
    return name, str(int(value)) if name == "run" and value.isdigit() else value


@cache
def _known_entities() -> list[Any]:
    entities = Config.load("bids").entities.values()
    return [one for one in entities if one.name != "subject"]


class Layout:
    """A raw or derivative dataset. wanted: the participants to index; all if there are none."""

    def __init__(self, root: Path, wanted: Collection[str] = ()) -> None:
        self.root, self.wanted = root, wanted

    @cached_property
    def description(self) -> dict[str, Any]:
        path = self.root / "dataset_description.json"
        try:
            return {} if absence(path) else read_json(path)
        except InvalidBIDSError:
            return {}

    @property
    def pipeline(self) -> str:
        """The program that wrote this dataset, in lower case; "" if it does not say."""
        made = self.description.get("GeneratedBy") or [self.description.get("PipelineDescription")]
        first = made[0] if isinstance(made, list) else made
        return str(first.get("Name", "")).lower() if isinstance(first, dict) else ""

    @property
    def is_fmriprep(self) -> bool:
        """Early versions wrote no description, and always named their folder."""
        return (self.pipeline or self.root.name.lower()).startswith("fmriprep")

    @property
    def is_derivative(self) -> bool:
        return self.description.get("DatasetType") == "derivative" or self.is_fmriprep

    def participants(self) -> list[str]:
        """All who have a folder, whether or not they are wanted. Nothing is indexed for this."""
        return sorted(folder.name.removeprefix("sub-") for folder in self.root.glob("sub-*/"))

    def files(self, participant: str, datatype: str = "func") -> list[BidsFile]:
        """The participant's files of one datatype, in all sessions."""
        folders = self._index.get(participant, {})
        return [file for name, files in folders.items() if name.name == datatype for file in files]

    def inherited(
        self, entities: Mapping[str, str], suffix: str, extension: str, ignore: Iterable[str] = ()
    ) -> list[list[BidsFile]]:
        """The files that apply to ``entities``: for each folder from the top down that has any,
        those files from the least specific to the most."""
        participant = entities["subject"]
        listed = self._index.get("", {}) | self._index.get(participant, {})
        folders = [Path(), Path(f"sub-{participant}")]
        folders += [folders[-1] / f"ses-{entities['session']}"] if "session" in entities else []
        levels = [
            [
                file
                for file in listed.get(folder, [])
                if (file.suffix, file.extension) == (suffix, extension)
                and file.well_formed
                and file.without(ignore).items() <= entities.items()
            ]
            for folder in (*folders, folders[-1] / "func")
        ]
        return [sorted(level, key=lambda f: len(f.without(ignore))) for level in levels if level]

    def nearest(
        self, entities: Mapping[str, str], suffix: str, extension: str, ignore: Iterable[str] = ()
    ) -> Path | None:
        """The one file that applies: the lowest, and there the most specific."""
        levels = self.inherited(entities, suffix, extension, ignore)
        if not levels:
            return None
        size = len(levels[-1][-1].without(ignore))
        best = [file.path for file in levels[-1] if len(file.without(ignore)) == size]
        if len(best) > 1 and len({read_text(path) for path in best}) > 1:
            raise InvalidBIDSError(
                f"Different files apply equally to one run: {listing(best)}. Keep one."
            )
        return best[0]

    def metadata(
        self, file: BidsFile, ignore: Iterable[str] = (), fetched_only: bool = False
    ) -> dict[str, Any]:
        """The sidecars that apply to ``file``, merged downwards."""
        merged: dict[str, Any] = {}
        for level in self.inherited(file.entities, file.suffix, ".json", ignore):
            for sidecar in level:
                if fetched_only and absence(sidecar.path):
                    continue
                content = read_json(sidecar.path)
                _refuse_contradiction(sidecar.path, content, file)
                merged |= content
        return merged

    @cached_property
    def _index(self) -> dict[str, dict[Path, list[BidsFile]]]:
        """Files by participant ("" for the top) and by folder, relative to the root."""
        inheritable = [*self.root.glob("[!.]*events.tsv"), *self.root.glob("[!.]*bold.json")]
        index: dict[str, dict[Path, list[BidsFile]]] = defaultdict(lambda: defaultdict(list))
        for path in sorted(inheritable + self._participants_files(), key=str):
            relative = path.relative_to(self.root)
            *folders, name = relative.parts
            if all(folder.startswith("ses-") for folder in folders[1:-1]):
                owner = folders[0].removeprefix("sub-") if folders else ""
                file = replace(parse_name(Path(todays_file_name(name))), path=path)
                index[owner][relative.parent].append(file)
        return dict(index)

    def _participants_files(self) -> list[Path]:
        # Even ignoring a folder takes pybids time, so one participant is indexed from within. That
        # also keeps it from reading the description, whose GeneratedBy it takes only as a list.
        if len(self.wanted) == 1 or not isinstance(self.description.get("GeneratedBy", []), list):
            folders = (self.root / f"sub-{label}" for label in self.wanted or self.participants())
            return [path for folder in folders for path in _find_files(folder)]
        labels = "|".join(map(re.escape, self.wanted)) or "[^/.]+"
        return _find_files(self.root, rf"^/(?!sub-({labels})(/|$))")


def _find_files(folder: Path, *ignore: str) -> list[Path]:
    """What pybids finds under ``folder``. ignore: patterns for paths that start at it with "/"."""
    if not folder.is_dir():
        return []
    real, patterns = folder.resolve(), [re.compile(pattern) for pattern in (*ignore, *_UNUSED)]
    indexer = BIDSLayoutIndexer(index_metadata=False, ignore=patterns)
    try:
        with warnings.catch_warnings(action="ignore"):
            layout = BIDSLayout(real, validate=False, config=[_TAGS], indexer=indexer)
    except (AttributeError, TypeError) as error:
        raise InvalidBIDSError(
            f"pybids cannot read {folder / 'dataset_description.json'} ({error}). It must hold an "
            'object, with a GeneratedBy such as [{"Name": "fMRIPrep"}].'
        ) from None
    return [folder / Path(found).relative_to(real) for found in layout.get(return_type="filename")]


def natural_order(text: str) -> list[Any]:
    """A sort key that puts run 2 before run 10."""
    return [int(part) if part.isdecimal() else part for part in re.split(r"(\d+)", text)]


def _refuse_contradiction(sidecar: Path, content: dict[str, Any], file: BidsFile) -> None:
    for name in _NAMED_IN_SIDECARS:
        said, named = content.get(name), file.entities.get(name)
        if said is not None and named and str(said).lstrip("0") != named.lstrip("0"):
            raise InvalidBIDSError(
                f'{sidecar} says "{name}": "{said}", which contradicts the name of '
                f"{file.path.name}. Correct or remove that key."
            )
