"""Every setting, declared once. Flags, TOML keys, Python arguments and docs derive from it."""

import re
from collections.abc import Mapping
from dataclasses import Field, dataclass, field, fields
from pathlib import Path
from typing import Any, Literal, get_origin

from bidsdecode.errors import UsageError, suggestion
from bidsdecode.plugin.objects import ObjectSpec
from bidsdecode.runtime.files import read_text

INPUT, TRIALS, REGIONS, PATTERNS, ANALYSIS, RECIPES, RUNNING = GROUPS = (
    "What to read",
    "Trials and labels",
    "Regions",
    "From time series to patterns",
    "Analysis",
    "Recipes",
    "Resources and running",
)


def setting(
    default: Any,
    group: str,
    metavar: str | None,
    help: str,
    *,
    step: bool = False,
    result: bool = True,
    path: bool = False,
    aliases: tuple[str, ...] = (),
    bounds: tuple[float, float] | None = None,
) -> Any:
    """Declare a setting.

    step: a ``[[step]]`` table may give it. result: it can change a participant's results.
    path: it holds ``[NAME=]PATH``, which a settings file gives relative to itself.
    """
    about = {"group": group, "metavar": metavar, "help": help, "step": step, "result": result}
    more = {"path": path, "aliases": aliases, "bounds": bounds}
    return field(default=default, metadata=about | more)


# fmt: off
@dataclass(frozen=True)
class Settings:
    """All that a run can be told. ``docs/options.md`` lists the same fields as flags."""

    participant_label: tuple[str, ...] = setting(
        (), INPUT, "LABEL", "participants to analyse, with or without `sub-`, or a file with one "
        "on each line; all by default", result=False)
    session_label: tuple[str, ...] = setting(
        (), INPUT, "LABEL", "sessions to pool, with or without `ses-`; all by default")
    task_id: tuple[str, ...] = setting(
        (), INPUT, "TASK", "tasks to analyse; by default each task that has events",
        result=False, aliases=("--task",))
    space: str | None = setting(
        None, INPUT, "SPACE", "space to read, such as `T1w`, `native` or "
        "`MNI152NLin6Asym:res-2`; with `--use-raw` or `--betas`, the space that the images are in")
    bids_filter_file: Path | None = setting(
        None, INPUT, "FILE", "JSON whose `bold` entry filters runs by pybids entities", path=True)
    derivatives: tuple[str, ...] = setting(
        (), INPUT, "[NAME=]PATH", "preprocessed data; by default found under "
        "`BIDS_DIR/derivatives`", path=True, aliases=("-d",))
    mesh: tuple[str, ...] = setting(
        (), INPUT, "FILE", "the hemispheres' `.surf.gii`, for surface searchlights; by default the "
        "derivatives' midthickness", path=True)
    use_raw: bool = setting(
        False, INPUT, None, "the images in `BIDS_DIR` are already preprocessed")
    betas: Path | None = setting(
        None, INPUT, "TABLE", "ready-made patterns: a row for each, with `file`, `volume`, "
        "`participant`, `run` and labels", path=True)
    skip_bids_validation: bool = setting(
        False, INPUT, None, "do not check the dataset's description and file names",
        result=False, aliases=("--skip-bids-validator",))

    target: tuple[str, ...] = setting(
        ("trial_type",), TRIALS, "COLUMN", "columns to decode, each by itself", step=True)
    target_type: Literal["auto", "classes", "continuous"] = setting(
        "auto", TRIALS, None, "whether a numeric target is classified or regressed", step=True)
    item: str | None = setting(
        None, TRIALS, "COLUMN", "column that names each stimulus; the target by default",
        step=True)
    presentation: str | None = setting(
        None, TRIALS, "COLUMN", "column that numbers the repeats of an item; by default its "
        "n-th occurrence", step=True)
    category: str | None = setting(
        None, TRIALS, "COLUMN", "column that groups the items, for identification within "
        "categories", step=True)
    include: tuple[str, ...] = setting(
        (), TRIALS, "COLUMN=V1,V2", "decode only these trials; filters combine with AND",
        step=True)
    exclude: tuple[str, ...] = setting(
        (), TRIALS, "COLUMN=V1,V2", "model these trials, but do not decode them", step=True)
    relabel: tuple[str, ...] = setting(
        (), TRIALS, "NEW=V1,V2", "merge classes of the targets, after filtering", step=True)
    features: Path | None = setting(
        None, TRIALS, "FILE", "a table of items × features (text or a workbook); its columns "
        "join the trials", path=True)

    mask: tuple[str, ...] = setting(
        (), REGIONS, "[NAME=]FILE", "one region for each mask; paths expand `{subject}`",
        step=True, path=True)
    mask_threshold: float | None = setting(
        None, REGIONS, "VALUE", "keep the voxels of each mask above this value; probabilistic "
        "masks need it", step=True)
    atlas: str | None = setting(
        None, REGIONS, "FILE", "one region for each label; names come from the `.tsv` of the "
        "same name", step=True, path=True)
    atlas_as: Literal["regions", "mask"] = setting(
        "regions", REGIONS, None, "analyse each region of the atlas, or its grey matter as one; "
        "`mask` falls back on fMRIPrep's `desc-aparcaseg`", step=True)

    estimator: str | None = setting(
        None, PATTERNS, "PLUGIN", "how patterns are estimated; `adaptive`, or `betas` when there are "
        "only ready-made ones")
    per: Literal["trial", "block", "condition"] = setting(
        "trial", PATTERNS, None, "one pattern for each trial, for each stretch of like trials, or "
        "for each condition and run")
    confounds: tuple[str, ...] = setting(
        ("auto",), PATTERNS, "NAME", "`auto`, `none`, nilearn's strategy names, or columns "
        "(`*` is a wildcard)")
    high_pass: float = setting(
        0.01, PATTERNS, "HZ", "cut-off of the cosine drift terms; 0 removes a linear trend only",
        bounds=(0, 0.1))
    hrf_shift: Literal["auto"] | float = setting(
        "auto", PATTERNS, "{auto,SECONDS}", "move the response in time; negative is earlier",
        bounds=(-60, 60))
    smoothing: float = setting(
        0.0, PATTERNS, "MM", "full width at half maximum of a Gaussian kernel", bounds=(0, 50))
    normalize: Literal["auto", "none", "run", "zscore", "pattern"] = setting(
        "auto", PATTERNS, None, "centre (`run`) or z-score each feature within its run, or "
        "standardise each pattern; `auto` centres when runs hold the same mix of classes",
        step=True)

    analysis: tuple[str, ...] = setting(
        ("decode",), ANALYSIS, "PLUGIN", "analyses to run, one step each", step=True)
    selector: tuple[str, ...] = setting(
        ("fisher",), ANALYSIS, "PLUGIN", "feature selectors, in order; `none` keeps every "
        "feature. With neither this nor `--decoder`, `stacked` does both jobs", step=True)
    decoder: str = setting(
        "lda", ANALYSIS, "PLUGIN", "the classifier; `stacked` unless `--selector` is given",
        step=True)
    cv: str = setting(
        "run", ANALYSIS, "PLUGIN", "the splitter, which makes the folds; with `--item` the default "
        "is `auto`", step=True)
    permutations: int | None = setting(
        None, ANALYSIS, "N", "permutations for p-values; 0 turns them off. `decode` takes 1,000 "
        "within a participant and 100 across participants", step=True, bounds=(0, 100_000))
    random_seed: int = setting(
        0, ANALYSIS, "N", "seed of every random draw", bounds=(0, 2**32 - 1))
    source: str | None = setting(
        None, ANALYSIS, "LABEL", "group level: the name of the participants' results to read, "
        "when it is not `--name`", result=False)
    map_correction: Literal["max", "tfce"] = setting(
        "max", ANALYSIS, None, "group level: correct searchlight maps by the maximum statistic, or "
        "by that after threshold-free cluster enhancement", result=False)
    compare: tuple[str, ...] = setting(
        (), ANALYSIS, "KEY=VALUE", "group level: two results to compare, such as "
        "`roi=V1 roi=IT` or `name=lda name=svm`")

    preset: str | None = setting(None, RECIPES, "NAME", "a recipe from a plugin", result=False)
    config: Path | None = setting(
        None, RECIPES, "FILE", "TOML settings file; it overrides the preset, and flags override "
        "it", result=False)
    skip_step: tuple[str, ...] = setting((), RECIPES, "NAME", "steps to leave out", result=False)
    name: str | None = setting(
        None, RECIPES, "LABEL", "the `desc-` label of the results; the preset's name, or "
        "`default`", result=False)
    overwrite: bool = setting(
        False, RECIPES, None, "replace results of the same name that have other settings",
        result=False)
    plugin_dir: tuple[Path, ...] = setting(
        (), RECIPES, "DIR", "folder of `.py` plugins", result=False, path=True)

    nprocs: int | None = setting(
        None, RUNNING, "N", "worker processes; by default one for each available core",
        result=False, aliases=("--n-cpus", "--nthreads"), bounds=(1, 4096))
    mem_mb: int | None = setting(
        None, RUNNING, "MB", "memory limit; by default the cgroup's, SLURM's or the machine's",
        result=False, bounds=(1, 2**40))
    work_dir: Path | None = setting(
        None, RUNNING, "DIR", "where patterns are cached; by default `OUTPUT_DIR/.work`",
        result=False, path=True, aliases=("-w",))
    dask_scheduler: str | None = setting(
        None, RUNNING, "ADDRESS", "send the tasks to this Dask cluster", result=False)
    reports_only: bool = setting(
        False, RUNNING, None, "rebuild the HTML reports from the saved results", result=False)
    skip_reports: bool = setting(False, RUNNING, None, "write no HTML report", result=False)
    dry_run: bool = setting(
        False, RUNNING, None, "print the runs, classes and folds; read no image data and write "
        "nothing", result=False)
# fmt: on


def work_folder(settings: Settings, output_dir: Path) -> Path:
    return settings.work_dir or output_dir / ".work"


FIELDS: dict[str, Field[Any]] = {declared.name: declared for declared in fields(Settings)}


def flag(name: str) -> str:
    return "--" + name.replace("_", "-")


def is_repeated(name: str) -> bool:
    return get_origin(FIELDS[name].type) is tuple


def validate(given: Mapping[str, Any], source: str = "", folder: Path = Path()) -> dict[str, Any]:
    """Check names, and convert values to their declared types.

    source: heads each error. folder: where a file that lists labels is looked for.
    """
    checked = {}
    for key, value in given.items():
        name = key.replace("-", "_")
        if name not in FIELDS:
            raise UsageError(f'{source}There is no setting "{key}".{suggestion(name, FIELDS)}')
        checked[name] = _convert(name, value, source)
        if name in _PREFIXES:
            labels = (label for text in checked[name] for label in _labels(text, folder))
            checked[name] = tuple(
                dict.fromkeys(one.removeprefix(_PREFIXES[name]) for one in labels)
            )
    return checked


def _convert(name: str, value: Any, source: str) -> Any:
    from pydantic import ConfigDict, TypeAdapter, ValidationError

    declared: Any = FIELDS[name]
    if is_repeated(name):
        values = value if isinstance(value, list | tuple) else [value]
        value = [str(one) if isinstance(one, Path) else one for one in values]
    elif isinstance(value, Path):
        value = str(value)
    if is_repeated(name) and any(isinstance(one, ObjectSpec) for one in value):
        return tuple(value)
    if isinstance(value, ObjectSpec):
        return value
    config = ConfigDict(coerce_numbers_to_str=True, allow_inf_nan=False)
    try:
        converted = TypeAdapter(declared.type, config=config).validate_python(value)
    except ValidationError as error:
        reasons = "; or ".join(dict.fromkeys(problem["msg"] for problem in error.errors()))
        raise UsageError(f"{source}{flag(name)} cannot be {value!r}. {reasons}.") from None
    bounds = declared.metadata["bounds"]
    if bounds and isinstance(converted, int | float) and not bounds[0] <= converted <= bounds[1]:
        raise UsageError(
            f"{source}{flag(name)} is {converted}; it must be from {bounds[0]} to {bounds[1]:,}."
        )
    if declared.default and converted == ():
        raise UsageError(f"{source}{flag(name)} needs at least one value.")
    return converted


def _labels(text: str, folder: Path) -> list[str]:
    """A label itself, or those in the first column of the file that ``text`` names."""
    path = folder / text
    if _LABEL.fullmatch(text) or not path.is_file():
        return [text]
    cells = [line.split("\t")[0].strip() for line in read_text(path).splitlines()]
    labels = [cell for cell in cells if cell not in ("", "participant_id", "session_id")]
    if wrong := [label for label in labels if not _LABEL.fullmatch(label)]:
        raise UsageError(f'{path} has "{wrong[0]}", which is not a label. Put one on each line.')
    if not labels:
        raise UsageError(f"{path} lists no label. Put one on each line.")
    return labels


_LABEL = re.compile(r"(sub-|ses-|task-)?[A-Za-z0-9+]+")
_PREFIXES = {"participant_label": "sub-", "session_label": "ses-", "task_id": "task-"}
