import numpy as np
import pytest

import bidsdecode

DESIGNS = {
    "2x2": [[5, 5], [5, 5]],
    "3x3": [[2] * 3] * 3,
    "unequal": [[6, 2, 3], [2, 6, 3]],
    "incomplete": [[3, 3, 0], [3, 0, 3], [0, 3, 3]],
}


def constituents(design, first=0.0, second=0.0, combination=0.0, seed=0):
    """The scores of both columns, given the strength of each one's code and of their conjunction."""
    rng, counts = np.random.default_rng(seed), np.array(DESIGNS[design])
    cells = np.repeat(np.arange(counts.size), counts.ravel())
    cell = np.concatenate([rng.permutation(cells) for _ in range(4)])
    a, b = np.divmod(cell, counts.shape[1])
    X = rng.normal(size=(len(cell), 60))
    for size, level in ((first, a), (second, b), (combination, cell)):
        X += size * rng.normal(size=(9, 60))[level]
    trials = {"a": a, "b": b, "run": np.arange(len(cell)) // len(cells)}
    settings = {"analysis": "compositional:combined=false", "selector": "none", "nprocs": 1}
    results = bidsdecode.decode(X, trials, target=["a", "b"], permutations=19, **settings)
    return [results.score(f"balanced_accuracy_of_{column}") for column in "ab"]


@pytest.mark.parametrize("design", DESIGNS)
@pytest.mark.parametrize("weaker", [0.4, 1.0])
def test_both_constituents_of_an_additive_code_are_found(design, weaker):
    assert [score.p for score in constituents(design, 1.0, weaker)] == [0.05, 0.05]


@pytest.mark.parametrize("design", DESIGNS)
@pytest.mark.parametrize("code", [{}, {"first": 1.0}, {"combination": 1.0}])
def test_nothing_else_passes_for_composition(design, code):
    assert max(score.p for score in constituents(design, **code)) > 0.05
