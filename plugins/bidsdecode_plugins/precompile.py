"""``python -m bidsdecode_plugins.precompile`` builds every kernel in advance."""

from dataclasses import replace
from typing import Any

import numpy as np

import bidsdecode
from bidsdecode import testing
from bidsdecode_plugins.decoders.svm import SVM
from bidsdecode_plugins.just2010.principal_axis import factor
from bidsdecode_plugins.selectors.held_out import Stack


def build_all() -> None:
    """Run every kernel once, on each type of pattern."""
    bidsdecode.Mesh(np.eye(3), np.array([[0, 1, 2]])).within(1.0, np.arange(3))
    example = testing.example_patterns()
    trials = replace(example.trials, item=example.trials["exemplar"])
    factor(example.values, 2)
    # Nearly square patterns take the SVM through its dual and its Newton steps.
    SVM(C=100).fit(example.values[:60], trials["trial_type"][60:0:-1])
    for X in (example.values, example.values.astype(np.float32)):
        given: dict[str, Any] = {"geometry": example.geometry, "permutations": 0, "nprocs": 1}
        for decoder in ("gnb", "lda", "svm"):
            for target in ("trial_type", "half"):
                how: dict[str, Any] = {
                    "decoder": decoder,
                    "target": target,
                    "analysis": ["searchlight", "decode"],
                }
                bidsdecode.decode(X, trials.columns, trials.run, **how, **given)
        bidsdecode.decode(X, trials.columns, trials.run, selector="lddr", **given)
        Stack.of(X, trials, np.arange(len(X))).stabilities([()])


if __name__ == "__main__":
    build_all()
