"""Inference on participants' maps, corrected over features."""

import warnings
from collections.abc import Sequence

import numpy as np

from bidsdecode.arrays import Floats
from bidsdecode.errors import UsageError
from bidsdecode.geometry import Volume
from bidsdecode.group.gathered import Gathered
from bidsdecode.group.means import second_level_draws
from bidsdecode.group.prevalence import prevalence
from bidsdecode.group.signs import sign_flips
from bidsdecode.inference import p_value
from bidsdecode.results import Map

DRAWS = 999
_DRAWS_AT_ONCE = 100


def map_inference(
    gathered: Gathered, entities: dict[str, str], effects: Floats, labelings: Sequence[Floats] = ()
) -> list[Map]:
    """Maps of p, corrected p and, given permuted maps, prevalence.

    effects: (participants, features), with chance subtracted.
    labelings: for each participant (labelings, features), the true one first. Without them, the
        null comes from flipping the signs of participants' effects.
    """
    seed, count = gathered.settings.random_seed, len(effects)
    if count < 2:
        return []
    if labelings:
        draws = second_level_draws([len(own) for own in labelings], seed, DRAWS)
        observed, how = sum(own[0] for own in labelings), "permuted maps"
        parts = np.array_split(draws, -(-DRAWS // _DRAWS_AT_ONCE), axis=1)
        nulls = (sum(own[picks] for own, picks in zip(labelings, part)) for part in parts)
    else:
        flips = sign_flips(count, seed, DRAWS).astype(effects.dtype)
        observed, how = effects.sum(axis=0), "sign flips"
        nulls = (part @ effects for part in np.array_split(flips, -(-len(flips) // _DRAWS_AT_ONCE)))
    # Maps are stored in float32, so equal sums differ by more than scores in tables do.
    observed, higher, highest = np.asarray(observed) - 1e-5, 0, []
    for null in map(np.asarray, nulls):
        higher += (null >= observed).sum(axis=0)
        highest.append(null.max(axis=1))
    maxima = np.concatenate(highest)
    corrected, by = p_value(observed, maxima), f"the maximum statistic over {how}"
    if gathered.settings.map_correction == "tfce":
        corrected, by = _tfce(gathered, effects), "TFCE over sign flips"

    def one(stat: str, values: Floats, text: str, fill: float = 1.0) -> Map:
        return Map(stat, np.asarray(values), text, dict(entities), fill=fill)

    maps = [
        one(
            "p",
            (np.asarray(higher) + 1) / (len(maxima) + 1),
            f"Uncorrected p of the mean, from {how}.",
        ),
        one("pfwe", corrected, f"Family-wise corrected p, by {by}."),
    ]
    if labelings:
        found = prevalence(labelings, draws)
        text = (
            "The share of the population that has the effect, at least; corrected, 95% confidence."
        )
        maps.append(one("prevalence", np.nan_to_num(found.bound_fwe), text, 0.0))
        maps.append(
            one("pmajority", found.p_majority_fwe, "Corrected p that at most half have it.")
        )
    return maps


def _tfce(gathered: Gathered, effects: Floats) -> Floats:
    from nilearn.maskers import NiftiMasker
    from nilearn.mass_univariate import permuted_ols

    geometry = gathered.geometry
    if not isinstance(geometry, Volume):
        raise UsageError("--map-correction tfce needs volumes. Use max on surfaces.")
    masker = NiftiMasker(geometry.image(np.ones(len(geometry), bool))).fit()
    # nilearn counts voxels in C order.
    order = np.lexsort(geometry.voxels.T[::-1])
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        found = permuted_ols(
            np.ones((len(effects), 1)),
            effects[:, order].astype(float),
            model_intercept=False,
            n_perm=DRAWS,
            two_sided_test=False,
            random_state=gathered.settings.random_seed,
            masker=masker,
            tfce=True,
        )
    corrected = np.empty(len(order))
    corrected[order] = 10 ** -found["logp_max_tfce"][0]
    return corrected
