"""Whether any one feature follows the labels more than noise would.

If none does, there is nothing to select. This is all that most permutations need to find out, so
it is one matrix product for many of them.
"""

import numpy as np
from scipy.special import betainccinv

from bidsdecode import Flags, Floats, Ints
from bidsdecode_plugins.decoders.basis import Scaled
from bidsdecode_plugins.kernels.grouping import indicators

#: The share of studies of pure noise in which some feature stands out.
_FALSE_ALARMS = 0.01
#: The best feature must exceed the best in the replica of the noise by this factor.
_BEYOND_REPLICA = 1.2
_CONTRASTS_AT_ONCE, _FEATURES_AT_ONCE = 512, 512


def stands_out(
    X: Floats, train: Ints, labels: Floats, n_classes: int, groups: Ints, half: Flags
) -> Flags:
    """(labelings,), whether the best feature passes a Bonferroni-corrected F test.

    Trials of one block share noise, which inflates every F. The difference between the two halves'
    effects has the same noise and none of the signal, so it sets the scale where that is larger.
    labels: (labelings, training trials); values if ``n_classes`` is 0.
    groups: (training trials,), the runs. half: (training trials,), one half of those runs.
    """
    contrasts, count = max(n_classes - 1, 1), len(train)
    # Each run may have been centred, which costs it a degree of freedom.
    freedom = count - len(np.unique(groups))
    if freedom <= contrasts:
        return np.zeros(len(labels), bool)
    Z = Scaled.zscored(X, np.concatenate([train[half], train[~half]]), train[:0]).train
    first, second = np.split(Z, [half.sum()])
    effect, replica, inflation = np.zeros((3, len(labels)))
    step = max(1, _CONTRASTS_AT_ONCE // contrasts)
    for rows in (slice(start, start + step) for start in range(0, len(labels), step)):
        weights = _contrasts(labels[rows], n_classes).reshape(-1, count) / np.sqrt(count)
        of_first, of_second = (weights[:, own].astype(Z.dtype) for own in (half, ~half))
        for at in range(0, Z.shape[1], _FEATURES_AT_ONCE):
            a = of_first @ first[:, at : at + _FEATURES_AT_ONCE]
            b = of_second @ second[:, at : at + _FEATURES_AT_ONCE]
            shares, noise = (_summed_squares(one, contrasts) for one in (a + b, a - b))
            effect[rows] = np.maximum(effect[rows], shares.max(axis=1))
            replica[rows] = np.maximum(replica[rows], noise.max(axis=1))
            inflation[rows] += noise.sum(axis=1) / Z.shape[1] * freedom / contrasts
    least = betainccinv(contrasts / 2, (freedom - contrasts) / 2, _FALSE_ALARMS / Z.shape[1])
    return (effect > least * np.maximum(inflation, 1)) & (effect > _BEYOND_REPLICA * replica)


def _contrasts(labels: Floats, n_classes: int) -> Floats:
    """(contrasts, labelings, trials): orthonormal weights that span the differences of the classes."""
    if not n_classes:
        weights = (labels - labels.mean(axis=1, keepdims=True))[None]
    else:
        # Helmert's contrasts: each class against all those before it.
        member = indicators(labels, n_classes).swapaxes(0, 1)
        before = np.cumsum(member[:-1], axis=0)
        weights = member[1:] / member[1:].sum(axis=2, keepdims=True)
        weights -= before / before.sum(axis=2, keepdims=True)
    return weights / np.maximum(np.linalg.norm(weights, axis=2, keepdims=True), 1e-300)


def _summed_squares(products: Floats, contrasts: int) -> Floats:
    """(labelings, features), from (contrasts × labelings, features)."""
    return np.square(products, out=products).reshape(contrasts, -1, products.shape[1]).sum(axis=0)
