"""Identification from one factor's locations alone, and from all but its."""

import logging
from dataclasses import dataclass
from itertools import product

from sklearn.base import clone

from bidsdecode import DataError, Model, Results, Study, UsageError
from bidsdecode_plugins.just2010.factor_stability import FactorStability
from bidsdecode_plugins.just2010.feature_sets import feature_set

log = logging.getLogger(f"bidsdecode.{__name__}")


@dataclass(frozen=True)
class EachFactor:
    """Decodes from each factor's locations alone, and from those of all the others.

    ratings: columns of ``--features``; each stands for the factor that it matches best.
    """

    ratings: str = "ratings"

    def run(self, study: Study) -> Results:
        selectors, results = study.model.selectors, Results()
        if not (selectors and isinstance(selectors[0], FactorStability)):
            raise UsageError("each-factor needs --selector factor-stability.")
        for problem in map(study.problem, study.settings.target):
            X, permutations = study.values(problem), study.permutations(problem, 0)
            names = feature_set(
                study, self.ratings, sorted(set(problem.trials.item.tolist()))
            ).columns
            for name, (word, key) in product(names, (("only", "factors"), ("without", "without"))):
                model = Model(
                    (clone(selectors[0]).set_params(**{key: name}), *selectors[1:]),
                    study.model.decoder,
                )
                for region in study.regions:
                    roi = f"{word} {name}"
                    if region.source != "brain":
                        roi += f" in {region.name}"
                    try:
                        evaluation = study.cross_validate(
                            problem, X, permutations, region, model, roi
                        )
                    except DataError as error:
                        log.info("%s is left out. %s", roi, error)
                        continue
                    results.scores += evaluation.summary(target=problem.target, roi=roi)
        return results
