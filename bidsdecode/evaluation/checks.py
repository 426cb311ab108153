"""What the core adds to the scores of every analysis that decodes: controls, and a chance that fits."""

from typing import Any

import numpy as np

from bidsdecode.data import journal, notes
from bidsdecode.data.results import Results
from bidsdecode.data.scores import Score
from bidsdecode.errors import DataError
from bidsdecode.evaluation import controls
from bidsdecode.evaluation.permutations import FOLLOWS_TIME, permute
from bidsdecode.evaluation.problem import Problem
from bidsdecode.evaluation.study import Study
from bidsdecode.plugin.contract import traits_of

#: Standard errors by which the mean of a null must exceed the nominal chance to replace it.
_CLEARLY_HIGHER = 3


def check_design(analysis: Any, study: Study, results: Results) -> None:
    """Run the controls for each target that ``results`` has scores of, and mark those scores."""
    if "decoder" in traits_of(analysis).ignores:
        return
    wants_motion = traits_of(analysis).motion_control and study.patterns.motion is not None
    for problem in _problems(analysis, study):
        scores = [score for score in results.scores if score.target == problem.target]
        if not scores:
            continue
        # What the controls draw and normalise is no part of the step's own record.
        with notes.collect(quiet=True), journal.collect():
            permutations = permute(problem, controls.PERMUTATIONS, study.settings.random_seed)
            motion = study.values(problem, study.patterns.motion) if wants_motion else None
        found = controls.covariates(problem, motion, study.settings.item)
        done = controls.run_controls(problem, found, permutations)
        if done:
            results.tables.append(controls.control_table(problem.target, done))
        for score in scores:
            score.controls = tuple(one.control for one in done)
            score.confounded = tuple(one.control for one in done if one.flagged)
            if permutations.scheme == FOLLOWS_TIME:
                score.chance = np.nan
            elif permutations.scheme == "shared" or not problem.is_centred:
                _raise_chance(score)


def _problems(analysis: Any, study: Study) -> list[Problem]:
    """What the analysis says that it decodes; else the step's targets. They were logged already."""
    with notes.collect(quiet=True):
        if problems_of := traits_of(analysis).problems:
            return list({one.target: one for one in problems_of(study)}.values())
        try:
            return [study.problem(target, numeric=True) for target in study.settings.target]
        except DataError:
            return []


def _raise_chance(score: Score) -> None:
    """Where the place of a trial or its run tells something of its class, drift alone beats the
    nominal chance. The permutations keep that relation, so their mean is the score to beat."""
    if score.null is None or len(score.null) < 10:
        return
    mean, error = np.nanmean(score.null), np.nanstd(score.null) / np.sqrt(len(score.null))
    if mean > score.chance + _CLEARLY_HIGHER * error:
        score.chance = float(mean)
        journal.record_choice("chance", "raised to the mean of the null where that was higher")
