"""Sums over many overlapping sets of features, each from the one before."""

import numpy as np

from bidsdecode import Floats, Ints
from bidsdecode.compiled import kernel

#: A running sum starts afresh this often, so that rounding errors cannot build up.
_FRESH_START = 64


@kernel
def plan_steps(starts: Ints, members: Ints, n_features: int) -> tuple[Ints, Ints]:
    """From each set to the next: the features to add and to take away.

    Returns the features, and for each set where its additions and removals end, and whether the
    sum starts afresh.
    """
    features, plan = np.empty(2 * len(members), np.int32), np.zeros((len(starts) - 1, 3), np.int64)
    last_in, at = np.full(n_features, -2), 0
    for number in range(len(plan)):
        own = members[starts[number] : starts[number + 1]]
        before = members[starts[max(number - 1, 0)] : starts[number]]
        common = 0
        for feature in own:
            common += last_in[feature] == number - 1
        fresh = number % _FRESH_START == 0 or len(before) >= 2 * common
        for feature in own:
            if fresh or last_in[feature] != number - 1:
                features[at] = feature
                at += 1
            last_in[feature] = number
        plan[number, 0] = at
        for feature in before:
            if not fresh and last_in[feature] != number:
                features[at] = feature
                at += 1
        plan[number, 1], plan[number, 2] = at, fresh
    return features, plan


@kernel
def running_sums(
    tested: Floats, slopes: Floats, intercepts: Floats, features: Ints, plan: Ints
) -> Floats:
    """Each set's sum of slope × value + intercept, as (sets, classes × trials).

    tested: (features, trials). slopes, intercepts: (classes, features). The rest is from ``plan_steps``.
    """
    trials = tested.shape[1]
    width = len(slopes) * trials
    terms = np.empty((len(tested), width), tested.dtype)
    for feature in range(len(tested)):
        values = tested[feature]
        for k in range(len(slopes)):
            slope = slopes[k, feature]
            intercept = intercepts[k, feature]
            row = terms[feature, k * trials :]
            for i in range(trials):
                row[i] = slope * values[i] + intercept
    sums, at = np.zeros((len(plan), width), tested.dtype), 0
    for number in range(len(plan)):
        total = sums[number]
        if not plan[number, 2]:
            before = sums[number - 1]
            for i in range(width):
                total[i] = before[i]
        for side in range(2):
            sign, end = tested.dtype.type(1 - 2 * side), plan[number, side]
            # Four at a time, so that the total is loaded and stored less often.
            while at + 4 <= end:
                a, b = terms[features[at]], terms[features[at + 1]]
                c, d = terms[features[at + 2]], terms[features[at + 3]]
                for i in range(width):
                    total[i] += sign * (a[i] + b[i] + c[i] + d[i])
                at += 4
            while at < end:
                a = terms[features[at]]
                for i in range(width):
                    total[i] += sign * a[i]
                at += 1
    return sums
