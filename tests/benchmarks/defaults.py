"""Why the default pipeline is the default: its accuracy beside the alternatives, by simulation.

Run as ``python -m tests.benchmarks.defaults``.
"""

import numpy as np
import pandas as pd
from scipy.ndimage import gaussian_filter1d

import bidsdecode

# name: features, informative share, effect, whether effects vary, classes, trials a class and run
SCENES = {
    "region of 300, all informative": (300, 1.0, 0.10, False, 4, 4),
    "region of 3,000, all informative": (3000, 1.0, 0.06, False, 4, 4),
    "region of 3,000, 10% informative": (3000, 0.1, 0.13, True, 4, 4),
    "40,000, 0.1% informative": (40_000, 0.001, 0.30, False, 3, 8),
    "40,000, 1% informative": (40_000, 0.01, 0.14, False, 3, 8),
    "40,000, 1% informative, 8 classes": (40_000, 0.01, 0.30, True, 8, 1),
    "40,000, 10% informative": (40_000, 0.1, 0.07, True, 3, 8),
    "200,000, 1% informative": (200_000, 0.01, 0.11, False, 3, 8),
    "200,000, 1% informative, uneven": (200_000, 0.01, 0.09, True, 3, 8),
}
PIPELINES = {
    "default": {},
    "fisher, lda": {"selector": "fisher"},
    "lda, 100": {"selector": "fisher:k=100"},
    "lda, all": {"selector": "none"},
}


def scene(seed, features, share, effect, uneven, classes, repeats, runs=8):
    """Patterns whose noise is partly smooth and partly shared by all features."""
    rng = np.random.default_rng(seed)
    y = np.tile(np.arange(classes), repeats * runs)
    X = rng.standard_normal((len(y), features), np.float32)
    X = 0.7 * X + 1.3 * gaussian_filter1d(rng.permuted(X, axis=1), 1.0, axis=1)
    X += (rng.normal(size=(len(y), 5)) @ rng.normal(0, 0.2, (5, features))).astype(np.float32)
    count = round(share * features)
    strength = rng.exponential(size=count) / np.sqrt(2) if uneven else 1
    X[:, :count] += (effect * strength * rng.normal(size=(classes, count)))[y]
    return X, y, np.repeat(np.arange(runs), classes * repeats)


def main(seeds=3):
    rows = {}
    for name, shape in SCENES.items():
        scores = {pipeline: [] for pipeline in PIPELINES}
        for seed in range(seeds):
            data = scene(seed, *shape)
            for pipeline, settings in PIPELINES.items():
                results = bidsdecode.decode(*data, permutations=0, **settings)
                scores[pipeline].append(results.score().value)
        rows[name] = {pipeline: np.mean(values) for pipeline, values in scores.items()}
    table = pd.DataFrame(rows).T
    table.loc["mean"] = table.mean()
    print(table.round(2).to_string())


if __name__ == "__main__":
    main()
