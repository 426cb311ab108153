"""A plan's trials under further estimators, for an analysis that asks for them."""

import logging
from collections.abc import Iterator, Sequence
from typing import Any

from bidsdecode.data.geometry import Geometry
from bidsdecode.data.patterns import Patterns
from bidsdecode.errors import UsageError
from bidsdecode.estimation.several import estimate_each
from bidsdecode.estimation.shift import Shift
from bidsdecode.plugin.contract import traits_of
from bidsdecode.runtime.workers import Workers
from bidsdecode.workflow.plan import Plan

log = logging.getLogger(__name__)


def reestimate(
    plan: Plan,
    geometry: Geometry,
    shifts: dict[str, Shift],
    workers: Workers,
    estimators: Sequence[Any],
) -> Iterator[Patterns]:
    """The plan's trials under each estimator, with the features and each task's HRF shift that
    the ordinary patterns have."""
    assert plan.trials is not None
    if plan.sources[0].ready_made:
        raise UsageError("This analysis needs time series, and the patterns are ready-made.")
    if any(traits_of(one).adapts for one in estimators):
        raise UsageError("An estimator that adapts to the series can only be given as --estimator.")
    settings = plan.recipe.settings
    kept, each = estimate_each(plan.requests, geometry.sites, estimators, shifts, settings, workers)
    if dropped := int((~kept).sum()):
        log.info(
            "%d trials are left out of this step, as some of their volumes are missing.", dropped
        )
    trials = plan.trials.take(kept)
    return (Patterns(values, trials, geometry) for values in each)
