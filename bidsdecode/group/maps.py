"""Inference on participants' maps, corrected over features."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from bidsdecode.config.settings import Settings
from bidsdecode.data import journal
from bidsdecode.data.arrays import Floats, Ints, spread
from bidsdecode.data.geometry import Geometry
from bidsdecode.data.p_values import p_value
from bidsdecode.data.record import GroupTest
from bidsdecode.data.results import Map
from bidsdecode.data.scores import Score
from bidsdecode.group.gathered import Gathered
from bidsdecode.group.means import second_level_draws
from bidsdecode.runtime.workers import Workers
from bidsdecode.stats.population import needs_guard, note_smallest_p
from bidsdecode.stats.prevalence import prevalence
from bidsdecode.stats.signs import TIE, Studentised, sign_flips, skew_of
from bidsdecode.stats.tfce import tfce_p

DRAWS = 999
_DRAWS_AT_ONCE = 100


def map_inference(
    gathered: Gathered,
    entities: dict[str, str],
    effects: Floats,
    labelings: Sequence[Floats] = (),
    peaks: Sequence[Score] = (),
) -> list[Map]:
    """Maps of the test over participants; given permuted maps, also of p_any and prevalence.

    effects: (participants, features), with chance subtracted. Features where anyone has NaN are
        not tested.
    labelings: for each participant (labelings, features), the true one first.
    peaks: each participant's score for this map, which says how it was made.
    gathered: the participants' results. entities: those of the maps that are made.
    """
    tested = np.flatnonzero(~np.isnan(effects).any(axis=0))
    if len(effects) < 2 or not len(tested):
        return []
    geometry = gathered.geometry and gathered.geometry.take(tested)
    skew = 0.0
    if peaks:
        chance = float(np.mean([peak.map_chance for peak in peaks]))
        skew = skew_of(peaks, peaks[0].metric.removeprefix("peak_"), chance)
    statistic = Studentised.of(effects[:, tested], alike=True, skew=skew)
    maps = _over_participants(statistic, geometry, gathered.settings, gathered.workers)
    guarded = bool(peaks) and needs_guard(peaks)
    if labelings:
        own = [one.take(tested, axis=1) for one in labelings]
        journal.add(GroupTest.SOMEBODY)
        somebody = _somebody(own, any(p.shared_null for p in peaks), gathered.settings.random_seed)
        maps = (_no_smaller(maps, somebody) if guarded else maps) + somebody
    size = effects.shape[1]
    return [
        replace(one, values=spread(one.values, tested, size, one.fill), entities=dict(entities))
        for one in maps
    ]


def maps_across(
    effects: Floats, means: Floats, geometry: Geometry, settings: Settings, workers: Workers
) -> list[Map]:
    """The same tests, for participants who were tested with decoders that the others trained.

    effects: (participants, features), with chance subtracted.
    means: (labelings, features), their mean map under the true labels and each permutation.
    geometry: of the features. settings: give the seed and ``--map-correction``.
    workers: share out the sign flips.
    """
    journal.add(GroupTest.SHARED_TRAINING)
    statistic = Studentised.of(effects, across=True, alike=True)
    maps = _over_participants(statistic, geometry, settings, workers)
    if len(means) == 1:
        return maps
    somebody = _somebody([means], True, settings.random_seed)
    return _no_smaller(maps, somebody) + somebody


def _over_participants(
    statistic: Studentised, geometry: Geometry | None, settings: Settings, workers: Workers
) -> list[Map]:
    count = len(statistic.terms)
    flips = sign_flips(count, settings.random_seed, DRAWS)
    note_smallest_p(0.5**count, count)
    (p, corrected), by = statistic.test(flips), "the maximum statistic"
    if settings.map_correction == "tfce":
        corrected, by = tfce_p(statistic, flips, geometry, workers), "TFCE"
    journal.add(GroupTest.MAP_TFCE if by == "TFCE" else GroupTest.MAP_MAXIMUM)
    return [
        Map("p", p, "Uncorrected p of the mean over participants, from sign flips.", fill=1),
        Map("pfwe", corrected, f"Family-wise corrected p, by {by} over sign flips.", fill=1),
    ]


def _somebody(labelings: Sequence[Floats], in_step: bool, seed: int) -> list[Map]:
    """in_step: all underwent the same permutations, which must stay together."""
    sizes = [len(own) for own in labelings]
    if in_step:
        return _permutation_test(labelings, np.tile(np.arange(1, min(sizes)), (len(sizes), 1)))
    draws = second_level_draws(sizes, seed, DRAWS)
    journal.add(GroupTest.PREVALENCE)
    found = prevalence(labelings, draws)
    text = "The share of the population that has the effect, at least; corrected, 95% confidence."
    return [
        *_permutation_test(labelings, draws),
        Map("prevalence", np.nan_to_num(found.bound_fwe), text),
        Map("pmajority", found.p_majority_fwe, "Corrected p that at most half have it.", fill=1),
    ]


def _permutation_test(labelings: Sequence[Floats], draws: Ints) -> list[Map]:
    """draws: (participants, draws), the labelings that make up each permuted group map."""
    observed = np.sum([own[0] for own in labelings], axis=0) - TIE
    higher, highest = np.ones(len(observed)), []
    for part in np.array_split(draws, -(-draws.shape[1] // _DRAWS_AT_ONCE), axis=1):
        null = np.asarray(sum(own[picks] for own, picks in zip(labelings, part)))
        higher += (null >= observed).sum(axis=0)
        highest.append(null.max(axis=1))
    text = "p that nobody has the effect, from permuted maps."
    return [
        Map("pany", higher / (draws.shape[1] + 1), f"Uncorrected {text}", fill=1),
        Map("panyfwe", p_value(observed, np.concatenate(highest)), f"Corrected {text}", fill=1),
    ]


def _no_smaller(maps: list[Map], floors: list[Map]) -> list[Map]:
    journal.add(GroupTest.NO_SMALLER_THAN_P_ANY)
    return [
        replace(one, values=np.maximum(one.values, floor.values))
        for one, floor in zip(maps, floors)
    ]
