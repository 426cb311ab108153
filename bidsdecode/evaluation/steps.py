"""Builds the study of one step of a recipe, and runs its analysis."""

import logging
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from bidsdecode import __version__
from bidsdecode.config.recipe import Step
from bidsdecode.data import journal
from bidsdecode.data.patterns import Patterns, Region
from bidsdecode.data.results import Results
from bidsdecode.data.scores import correct_over_regions
from bidsdecode.errors import DataError
from bidsdecode.evaluation.checks import check_design
from bidsdecode.evaluation.folds import WithinEach
from bidsdecode.evaluation.model import Model
from bidsdecode.evaluation.parcels import annotated, grey_matter
from bidsdecode.evaluation.recording import step_record
from bidsdecode.evaluation.study import Study
from bidsdecode.inputs.filters import select_trials
from bidsdecode.inputs.tables.features import Features
from bidsdecode.runtime.checkpoints import Checkpoints
from bidsdecode.runtime.workers import Workers
from bidsdecode.stats.population import infer_pooled

log = logging.getLogger(__name__)

#: Powers of ten. Beyond these, the fourth powers that some decoders sum do not fit in float32.
_ORDINARY_SIZES = range(-6, 7)


def make_study(
    step: Step,
    patterns: Patterns,
    regions: list[Region],
    workers: Workers,
    features: Features | None = None,
    work_dir: Path | None = None,
) -> Study:
    """Build the step's plugins and filter its trials. work_dir: where checkpoints are kept."""
    settings = step.settings
    patterns = _at_ordinary_size(patterns)
    features = features.matched(patterns.trials, settings) if features else None
    included, trials = select_trials(patterns.trials, settings)
    selectors = tuple(_seeded(choice.build(), settings.random_seed) for choice in step.selectors)
    model = Model(selectors, _seeded(step.decoder.build(), settings.random_seed))
    patterns = replace(patterns, geometry=annotated(patterns.geometry, regions))
    grey = grey_matter(regions) if settings.atlas_as == "mask" else None
    if grey is not None:
        patterns = replace(patterns, geometry=patterns.geometry.take(grey))
        regions = [
            replace(region, features=np.flatnonzero(np.isin(grey, region.features)))
            for region in regions
            if region.source != "atlas"
        ]
        if empty := [region.name for region in regions if not len(region.features)]:
            raise DataError(
                f'The mask "{empty[0]}" has no grey matter. Check it against the atlas.'
            )
    regions = regions or [Region("brain", np.arange(len(patterns.geometry)), "brain")]
    splitter = step.splitter.build()
    if len(set(trials.participant)) > 1 and not splitter.across_participants:
        splitter = WithinEach(splitter)
    identity = [
        __version__,
        settings.random_seed,
        *((str(c), c.plugin.version) for c in step.choices),
    ]
    saved = Checkpoints(work_dir and work_dir / "checkpoints", repr(identity))
    return Study(
        patterns,
        trials,
        included,
        regions,
        settings,
        model,
        splitter,
        workers,
        features,
        saved,
        grey,
    )


def _at_ordinary_size(patterns: Patterns) -> Patterns:
    """The patterns, divided by a power of ten if they are huge or tiny."""
    some = patterns.values[:: max(1, len(patterns.values) // 8)]
    sizes = np.abs(some[some != 0])
    power = round(float(np.log10(np.median(sizes)))) if len(sizes) else 0
    if power in _ORDINARY_SIZES:
        return patterns
    log.info("The patterns are of the order of 1e%d, and are analysed in that unit.", power)
    return replace(patterns, values=patterns.values / np.float32(10.0**power))


def run_step(step: Step, study: Study) -> Results:
    """Run one step's analysis, and complete its results."""
    analysis = step.analysis.build()
    with journal.collect() as facts:
        results: Results = analysis.run(study)
        check_design(analysis, study, results)
        correct_over_regions(results.scores)
        infer_pooled(results.scores, study.settings.random_seed, study.splitter.across_participants)
    results.steps = [step_record(step, study.model, facts, results.scores)]
    if study.columns is not None:
        for one in results.maps:
            one.values = one.spread(study.columns, study.patterns.values.shape[1])
            if one.scored is not None:
                one.scored = np.isin(
                    np.arange(one.values.shape[-1]), np.asarray(study.columns)[one.scored]
                )
    return results.stamped(step.name, step.analysis.plugin.name)


def _seeded(estimator: Any, seed: int) -> Any:
    """Give the seed to every ``random_state`` that was left unset."""
    parameters = estimator.get_params()
    unset = [key for key in parameters if key.endswith("random_state") and parameters[key] is None]
    return estimator.set_params(**dict.fromkeys(unset, seed))
