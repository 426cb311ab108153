"""The contract that every plugin must keep, as checks for a lab to call from its own tests.

Each takes a plugin's spec, such as ``"svm:C=10"``, or an object, and raises ``AssertionError`` with
the reason. ``plugin_dirs`` is for plugins in single files; installed ones need none.
"""

import pickle
from collections.abc import Iterable
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
from sklearn.base import clone

from bidsdecode.config.recipe import Step, make_recipe, with_objects_as_specs
from bidsdecode.data.arrays import Floats, Ints
from bidsdecode.data.geometry import Volume
from bidsdecode.data.patterns import Patterns, Region
from bidsdecode.data.trials import Trials
from bidsdecode.estimation.design import Design
from bidsdecode.evaluation.batch import SetBatch
from bidsdecode.evaluation.evaluation import Evaluation
from bidsdecode.evaluation.model import Model
from bidsdecode.evaluation.searchlight import set_scores
from bidsdecode.evaluation.steps import make_study, run_step
from bidsdecode.evaluation.study import Study
from bidsdecode.plugin.contract import traits_of
from bidsdecode.plugin.registry import Registry
from bidsdecode.runtime.workers import Workers, one_blas_thread

Dirs = Iterable[str | Path]
_LEAK = "The labels of a fold's test trials change what is fitted in that fold."


def example_patterns(
    effect: float = 1.0, classes: int = 3, shape: tuple[int, ...] = (5, 4, 3), seed: int = 0
) -> Patterns:
    """6 runs in 2 sessions, each with 4 items of each class. The first 12 voxels carry ``effect``."""
    affine = np.diag([3.0, 3, 3, 1])
    affine[:3, 3] = -1.5 * (np.array(shape) - 1)
    rng, geometry = np.random.default_rng(seed), Volume.whole(shape, affine)
    runs = []
    for run in range(6):
        item = rng.permutation(4 * classes)
        columns = {"trial_type": item % classes, "exemplar": item, "half": item // classes % 2}
        columns["onset"] = 30 * np.arange(len(item))
        texts = {name: values.astype(str) for name, values in columns.items()}
        runs.append(Trials.of_run(texts, "01", str(run // 3), f"run-{run + 1}"))
    trials = Trials.concatenate(runs)
    values = rng.normal(size=(len(trials), len(geometry)))
    values[:, :12] += effect * rng.normal(size=(classes, 12))[trials["trial_type"].astype(int)]
    return Patterns(values, trials, geometry)


def check_decoder(spec: Any, plugin_dirs: Dirs = ()) -> None:
    """It learns a planted code and not noise, repeats itself, and its fast path is its plain one."""
    _check_model({"decoder": spec, "selector": "none", "plugin_dir": list(plugin_dirs)})


def check_selector(spec: Any, plugin_dirs: Dirs = (), **settings: Any) -> None:
    """As ``check_decoder``, in front of a decoder. Give a spec that keeps some of 60 features."""
    _check_model({"selector": spec, "plugin_dir": list(plugin_dirs), **settings})


def check_splitter(spec: Any, plugin_dirs: Dirs = (), **settings: Any) -> None:
    """Its folds are sound and repeatable, and never train and test within one run."""
    _, study = _study({"cv": spec, "plugin_dir": list(plugin_dirs), **settings}, example_patterns())
    problem, again = study.problem("trial_type"), study.problem("trial_type")
    for fold, twin in zip(problem.folds, again.folds, strict=True):
        assert np.array_equal(fold.test, twin.test), "The folds change from call to call."
        runs = problem.trials.runs()
        assert not set(runs[fold.train]) & set(runs[fold.test]), f"Fold {fold.name} splits a run."


def check_estimator(spec: Any, plugin_dirs: Dirs = ()) -> None:
    """Its operator has a row for each pattern, and is blind to nuisance and censored volumes."""
    rng, times = np.random.default_rng(0), 2.0 * np.arange(120)
    censored = np.isin(np.arange(120), (0, 1, 50))
    events = 10.0 + 20 * np.arange(10), np.full(10, 2.0), np.arange(10)
    design = Design(times, *events, rng.normal(size=(120, 3)), censored, 0.01)
    text = with_objects_as_specs({"estimator": spec})["estimator"]
    estimator = Registry(map(Path, plugin_dirs)).choose("estimator", text).build()
    operator = estimator.operator(design)
    assert operator.shape == (10, 120), f"The operator is {operator.shape}, not patterns × volumes."
    operator = operator[~np.isnan(operator).any(axis=1)]
    assert np.allclose(operator[:, censored], 0), "Censored volumes enter the patterns."
    assert np.allclose(operator @ design.nuisance, 0), "Drift or confounds enter the patterns."


def check_analysis(spec: Any, plugin_dirs: Dirs = (), **settings: Any) -> None:
    """It returns results that can be saved, leaves its input alone, and ignores ``--nprocs``."""
    patterns = example_patterns()
    before = patterns.values.copy()
    given = {"analysis": spec, "permutations": 9, "plugin_dir": list(plugin_dirs), **settings}
    step, study = _study(given, patterns)
    with one_blas_thread():
        results, again = run_step(step, study), run_step(step, replace(study, workers=Workers(2)))
    assert results.scores or results.tables or results.maps, "It returned nothing."
    assert np.array_equal(before, patterns.values), "It changed the patterns that it was given."
    assert results.frame().equals(again.frame()), "Its scores change with the number of workers."
    pickle.dumps(results)
    for one in results.maps:
        features = len(patterns.geometry)
        shape = (len(one.volumes), features) if one.volumes else (features,)
        assert one.values.shape == shape, f"The {one.stat} map is {one.values.shape}, not {shape}."


def without_fast_paths(estimator: Any) -> Any:
    """The same estimator as a subclass, which does not inherit its fast paths."""
    return type("Plain", (type(estimator),), {})(**clone(estimator).get_params(deep=False))


def _study(settings: dict[str, Any], patterns: Patterns) -> tuple[Step, Study]:
    step = make_recipe(with_objects_as_specs(settings)).steps[0]
    return step, make_study(step, patterns, [], Workers(1))


def _evaluate(study: Study, X: Floats, model: Model, y: Any = None) -> Evaluation:
    problem = study.problem("trial_type")
    permutations = study.permutations(problem)
    if y is not None:
        label = np.array(problem.classes)[y]
        item = label if study.settings.item is None else problem.trials.item
        problem = replace(problem, y=y, trials=replace(problem.trials, label=label, item=item))
    with one_blas_thread():
        return study.cross_validate(problem, X, permutations, model=model)


def _check_model(settings: dict[str, Any]) -> None:
    for classes, shape in ((3, (5, 4, 3)), (2, (5, 4, 6))):
        _, study = _study(settings | {"permutations": 8}, example_patterns(1.5, classes, shape))
        X, model = study.patterns.values, study.model
        fast = _evaluate(study, X, model)
        assert fast.tally.metric("accuracy")[0] > 0.7, "It misses a strong planted code."
        assert fast.tally.metric("accuracy")[1:].mean() < 1 / classes + 0.1, "It decodes noise."
        assert np.array_equal(fast.scores, _evaluate(study, X, model).scores), (
            "It is not repeatable."
        )

        # A scikit-learn object has no fast path, and need not bear being made a subclass.
        steps = [
            without_fast_paths(one) if traits_of(one).fast_paths else one
            for one in (*model.selectors, model.decoder)
        ]
        plain = _evaluate(study, X, Model(tuple(steps[:-1]), steps[-1]))
        ours, theirs = fast.tally.metric("accuracy"), plain.tally.metric("accuracy")
        assert _agree(fast.scores, plain.scores) and np.allclose(ours, theirs, atol=1.5 / len(X)), (
            "Its fast path differs from its plain one."
        )

        y, first = fast.problem.y.copy(), fast.problem.folds[0].test
        y[first] = np.roll(y[first], 1)
        assert np.allclose(_evaluate(study, X, model, y).fits[0].scores, fast.fits[0].scores), _LEAK
        if "batch_sets" in traits_of(model.decoder).fast_paths and not model.selectors:
            _check_sets(study, steps[-1], np.array([fast.problem.y, y]))


def _check_sets(study: Study, plain: Any, labels: Ints) -> None:
    """The searchlight's fast path. labels: two labelings that differ in the first fold's tests."""
    problem, X = study.problem("trial_type"), study.patterns.values
    sets = study.patterns.geometry.neighbours(4.5, np.array([0, 1, 50]))
    sizes = np.array([len(problem.classes)])
    batches = [SetBatch(np.asfortranarray(X), y[None], sizes, problem.folds, sets) for y in labels]
    scores, changed = (set_scores(study.model.decoder, batch) for batch in batches)
    if scores is None or changed is None:
        return
    first = np.s_[:, : len(problem.folds[0].test)]
    assert _agree(scores[first].T, changed[first].T), _LEAK
    for own, features in zip(scores.T, np.split(sets.indices, sets.indptr[1:-1])):
        region = Region("sphere", features)
        fitted = study.cross_validate(problem, X, region=region, model=Model((), plain))
        assert _agree(own, fitted.scores), "Its batch_sets differs from its fit."


def _agree(scores: Floats, expected: Floats) -> bool:
    """Whether class scores, on the last axis, differ by no more than a constant and rounding."""
    scores, expected = (one - one.mean(axis=-1, keepdims=True) for one in (scores, expected))
    return np.allclose(scores, expected, atol=2e-3 * np.abs(expected).max())
