"""Prevalence inference with the minimum statistic (Allefeld, Görgen and Haynes 2016).

An accuracy cannot truly be below chance, so a test of the mean shows only that somebody has the
effect. This asks what share of the population has it.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from bidsdecode.data.arrays import Floats, Ints
from bidsdecode.data.p_values import TIE, p_value

ALPHA = 0.05


@dataclass(frozen=True)
class Prevalence:
    """Each is (places,). ``_fwe`` is corrected over places.

    p_global: that nobody has the effect. p_majority: that at most half do.
    bound: the share that has it, at least, with 95% confidence; NaN if none can be shown.
    """

    minimum: Floats
    p_global: Floats
    p_global_fwe: Floats
    p_majority: Floats
    p_majority_fwe: Floats
    bound: Floats
    bound_fwe: Floats


def prevalence(values: Sequence[Floats], draws: Ints) -> Prevalence:
    """values: for each participant (labelings, places), the true labeling first; NaN if absent.

    draws: (participants, draws), the labelings that make up each second-level permutation.
    """
    minimum = np.fmin.reduce(np.array([own[0] for own in values]))
    count = np.sum([~np.isnan(own[0]) for own in values], axis=0)
    # Participants are independent, so the uncorrected p needs no sampling.
    shares = (np.where(np.isnan(own[0]), 1, (own >= minimum - TIE).mean(axis=0)) for own in values)
    root = np.exp(sum(np.log(share) for share in shares) / count)
    step = max(1, 2**22 // len(minimum))
    highest = []
    for start in range(0, draws.shape[1], step):
        lowest = np.full((min(step, draws.shape[1] - start), len(minimum)), np.nan, values[0].dtype)
        for own, picks in zip(values, draws):
            np.fmin(lowest, own[picks[start : start + step]], out=lowest)
        highest.append(np.nanmax(lowest, axis=1))
    p_global = root**count
    corrected = np.maximum(p_value(minimum, np.concatenate(highest)), p_global)
    majority = ((1 + root) / 2) ** count

    def bound(alpha: Floats | float) -> Floats:
        share = (np.maximum(alpha, 0) ** (1 / count) - root) / np.maximum(1 - root, 1e-300)
        return np.where(p_global <= alpha, share, np.nan)

    spare = (ALPHA - corrected) / np.maximum(1 - corrected, 1e-300)
    majority_fwe = corrected + (1 - corrected) * majority
    return Prevalence(
        minimum, p_global, corrected, majority, majority_fwe, bound(ALPHA), bound(spare)
    )
