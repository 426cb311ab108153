"""Steps that run at the group level, on all participants' patterns together."""

from collections.abc import Sequence

import numpy as np

from bidsdecode.evaluation.parcels import majority_lobes
from bidsdecode.evaluation.study import make_study, run_step
from bidsdecode.geometry import Geometry
from bidsdecode.inputs.features import read_features
from bidsdecode.inputs.regions import locate_regions
from bidsdecode.outputs.reader import Saved
from bidsdecode.patterns import Patterns
from bidsdecode.progress import announce
from bidsdecode.recipe import Recipe
from bidsdecode.results import Results
from bidsdecode.settings import work_folder
from bidsdecode.trials import Trials
from bidsdecode.workers import Workers
from bidsdecode.workflow import memory


def run_across(saved: Sequence[Saved], geometry: Geometry, recipe: Recipe) -> Results:
    settings, results = recipe.settings, Results()
    series = [(one, entry) for one in saved for entry in one.entries("patterns")]
    tables = [one.trials(entry) for one, entry in series]
    trials = Trials.concatenate(tables)
    features = read_features(settings.features) if settings.features else None
    trials = features.join(trials, recipe.steps[0].settings) if features else trials
    size = len(trials), len(geometry)
    shared, each = memory.shared_bytes(*size), memory.worker_bytes(*size)
    workers = Workers(memory.workers_that_fit(settings, shared, each, "The group level"))

    values, starts = np.empty(size, np.float32), np.cumsum([0, *map(len, tables)])
    read = workers.map(lambda i: series[i][0].values(series[i][1], geometry), range(len(series)))
    for start, part in zip(starts, read):
        values[start : start + len(part)] = part
    patterns = Patterns(values, trials, geometry)
    for step in recipe.steps_at("group"):
        announce(f"Running step {step.name} on {len(saved)} participants.")
        regions = locate_regions(step.settings, None, saved[0].about["Space"]).read(geometry)
        if step.settings.atlas_as == "mask" and not step.settings.atlas:
            maps = [
                one.values(e, geometry)
                for one in saved
                for e in one.entries("map")
                if e["Stat"] == "lobe"
            ]
            regions += majority_lobes(maps) if maps else []
        study = make_study(
            step, patterns, regions, workers, features, work_folder(settings, saved[0].root)
        )
        scope = "across" if study.splitter.across_participants else "within"
        own = run_step(step, study).tagged(scope=scope)
        for score in own.scores:
            score.extra = {"participant_id": "mean", "scope": scope} | score.extra
        results.extend(own)
    return results
