"""The Python API: the same settings as the command line, on a dataset or on plain arrays."""

import os
from collections.abc import Mapping
from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from bidsdecode.config.recipe import LEVELS, make_recipe, shared_settings, with_objects_as_specs
from bidsdecode.config.settings import work_folder
from bidsdecode.data import notes
from bidsdecode.data.arrays import Texts
from bidsdecode.data.geometry import Geometry, Points
from bidsdecode.data.patterns import Patterns
from bidsdecode.data.results import Outcome, Results
from bidsdecode.data.trials import Trials, numbers, occurrences
from bidsdecode.errors import DataError, UnknownLevelError, suggestion
from bidsdecode.evaluation.steps import make_study, run_step
from bidsdecode.inputs.bids.layout import Layout
from bidsdecode.inputs.regions.masks import locate_regions
from bidsdecode.inputs.tables.features import read_features
from bidsdecode.inputs.tables.sheet import as_label
from bidsdecode.runtime.workers import Workers, pool_of, worker_count
from bidsdecode.workflow.applicability import Situation, require_applicable
from bidsdecode.workflow.saved_settings import require_applicable_to_saved


def run(
    bids_dir: str | PathLike[str],
    output_dir: str | PathLike[str],
    level: str = "participant",
    **settings: Any,
) -> Results:
    """Do what ``bidsdecode BIDS_DIR OUTPUT_DIR LEVEL`` does, and return the results.

    bids_dir: the BIDS dataset. output_dir: where the derivatives go.
    level: "participant" or "group".
    settings: the fields of ``Settings``; a single value may stand for a list of one. An object,
        such as a scikit-learn classifier, may stand for a plugin's name.

    When a participant fails, the others still finish and are saved before the error is raised.

    >>> import bidsdecode
    >>> from bidsdecode.simulate import Categories, simulate
    >>> _ = simulate("study", Categories(), participants=1, runs=3)
    >>> results = bidsdecode.run("study", "results", permutations=0, skip_reports=True)
    >>> results.score("accuracy").target
    'trial_type'
    """
    settings = with_objects_as_specs(settings)
    outcome = run_level(Path(bids_dir), Path(output_dir), level, settings, keep_all=True)
    outcome.raise_failures()
    return outcome.results


def run_level(
    bids_dir: Path, output_dir: Path, level: str, settings: Mapping[str, Any], keep_all: bool
) -> Outcome:
    if level not in LEVELS:
        raise UnknownLevelError(
            f'The level must be participant or group, not "{level}".{suggestion(level, LEVELS)}'
        )
    shared = shared_settings(settings)
    if not os.access(os.path.expanduser("~"), os.W_OK):
        # Matplotlib insists on a folder for its list of fonts.
        os.environ.setdefault("MPLCONFIGDIR", str(work_folder(shared, output_dir) / "matplotlib"))
    if level == "group" or shared.reports_only:
        require_applicable_to_saved(output_dir, level, settings)
    with pool_of(shared.dask_scheduler):
        if shared.reports_only:
            everyone = [
                f"sub-{who}"
                for who in shared.participant_label or Layout(output_dir).participants()
            ]
            outcome = Outcome(
                owners=["group"] if level == "group" else everyone or ["participants"]
            )
        elif level == "group":
            from bidsdecode.workflow.group import run_group

            outcome = run_group(bids_dir, output_dir, settings)
        else:
            from bidsdecode.workflow.participant import run_participants

            recipe = make_recipe(settings)
            require_applicable(Situation(recipe, "participant"))
            outcome = run_participants(bids_dir, output_dir, recipe, keep_all)
        if outcome.owners and not shared.skip_reports:
            from bidsdecode.report.pages import write_reports
            from bidsdecode.workflow.memory import report_workers

            workers = Workers(report_workers(shared))
            outcome.failures |= write_reports(output_dir, outcome.owners, workers)
    return outcome


def decode(
    patterns: ArrayLike,
    trials: ArrayLike | Mapping[str, ArrayLike] | pd.DataFrame,
    runs: ArrayLike | None = None,
    *,
    geometry: Geometry | None = None,
    **settings: Any,
) -> Results:
    """Run the analyses on arrays, and write nothing.

    patterns: (trials, features).
    trials: a label for each trial, or a table. In a table, ``run``, ``session``, ``participant``
        and ``onset`` have their usual roles. Give ``onset`` when trials come in blocks or in a
        repeated order, so that the permutation test can respect that.
    runs: each trial's run, unless the table has it.
    geometry: where the features lie, for masks and searchlights.
    settings: as for ``run``, without those that are about a dataset.

    >>> import bidsdecode, numpy as np
    >>> from sklearn.svm import LinearSVC
    >>> labels, runs = np.tile(["face", "house"], 40), np.repeat(np.arange(8), 10)
    >>> patterns = np.random.default_rng(0).normal(size=(80, 50)) + 2 * (labels == "face")[:, None]
    >>> results = bidsdecode.decode(patterns, labels, runs, decoder=LinearSVC(), permutations=0)
    >>> float(results.score("accuracy").value)
    1.0
    """
    recipe = make_recipe(with_objects_as_specs(settings))
    require_applicable(Situation(recipe, "arrays"))
    values = np.asarray(patterns)
    values = values if values.dtype == np.float32 else values.astype(float, copy=False)
    table = _table(trials, runs, recipe.settings.target[0])
    if values.ndim != 2 or len(values) != len(table):
        raise DataError(f"patterns has shape {values.shape}, but there are {len(table)} trials.")
    if not np.isfinite(values.sum()):
        raise DataError("patterns has NaN or infinite values. Leave those features out.")
    size = values.shape[1]
    if geometry is None:
        geometry = Points(np.arange(size), np.arange(size, dtype=float)[:, None])
    elif len(geometry) != size:
        raise DataError(f"patterns has {size} features, but the geometry has {len(geometry)}.")
    features = read_features(recipe.settings.features) if recipe.settings.features else None
    results = Results()
    with pool_of(recipe.settings.dask_scheduler), notes.collect() as results.notes:
        workers = Workers(worker_count(recipe.settings.nprocs))
        for step in recipe.steps:
            regions = locate_regions(step.settings, step.lobes, None, None).read(geometry)
            joined = features.join(table, step.settings) if features else table
            study = make_study(
                step,
                Patterns(values, joined, geometry),
                regions,
                workers,
                features,
                recipe.settings.work_dir,
            )
            results.extend(run_step(step, study))
    return results


def _table(trials: Any, runs: ArrayLike | None, target: str) -> Trials:
    given = dict(trials.items()) if isinstance(trials, Mapping | pd.DataFrame) else {target: trials}
    given |= {} if runs is None else {"run": runs}
    columns = {str(name): _texts(values) for name, values in given.items()}
    if "run" not in columns or len({len(values) for values in columns.values()}) > 1:
        sizes = ", ".join(f"{len(values)} of {name}" for name, values in columns.items())
        raise DataError(f"Each trial needs a run and a value in every column; there are {sizes}.")
    blank = np.full(len(columns["run"]), "")
    participant, session = columns.get("participant", blank), columns.get("session", blank)
    run = np.char.add(np.where(session != "", np.char.add(session, "_"), ""), columns["run"])
    onset = numbers(columns.get("onset", blank))
    order = np.argsort(onset, kind="stable")
    position = np.empty(len(run), dtype=np.intp)
    position[order] = occurrences(np.char.add(np.char.add(participant, "/"), run)[order])
    return Trials(columns, participant, session, run, position, onset, blank, blank, blank)


def _texts(values: ArrayLike) -> Texts:
    cells = np.asarray(values, dtype=object).tolist()
    return np.array(
        ["" if pd.isna(c) or c == "n/a" else as_label(str(c)) for c in cells], dtype=str
    )
