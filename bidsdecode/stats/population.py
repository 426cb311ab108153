"""Gives the mean rows of scores their test over participants, and says what limits it."""

import logging
from collections import defaultdict
from collections.abc import Mapping, Sequence

import numpy as np

from bidsdecode.data import journal
from bidsdecode.data.arrays import Floats
from bidsdecode.data.p_values import interval
from bidsdecode.data.record import GroupTest
from bidsdecode.data.scores import Place, Score
from bidsdecode.errors import listing
from bidsdecode.stats.signs import Studentised, above_chance, overlap, sign_flips, skew_of

log = logging.getLogger(__name__)

#: A smallest attainable p above this is worth stating.
COARSE = 0.01
#: Scores of one step, target, model and metric, by place and then by participant.
Family = dict[Place, dict[str, Score]]


def infer_pooled(scores: Sequence[Score], seed: int, across: bool) -> None:
    """Test the mean rows of a step that ran on several participants at once.

    across: each participant was tested with a model that the others trained.
    """
    families: dict[tuple[str, ...], Family] = defaultdict(lambda: defaultdict(dict))
    for score in scores:
        if who := score.participant_id:
            families[score.target, score.model, score.metric][score.place][who] = score
    for family in families.values():
        means = {place: own.pop("mean") for place, own in family.items() if "mean" in own}
        if means:
            infer_means(list(means.values()), [family[place] for place in means], seed, across)


def infer_means(
    means: Sequence[Score], people: Sequence[Mapping[str, Score]], seed: int, across: bool = False
) -> None:
    """Set ``p`` and ``p_fwe`` of one family's means. Their permutation test becomes ``p_any``.

    people: for each mean, the scores that it is the mean of, by participant.
    """
    everyone = list(dict.fromkeys(who for own in people for who in own))
    effects = np.full((len(everyone), len(means)), np.nan)
    for mean, own, column in zip(means, people, effects.T):
        mean.p_any, mean.p_any_fwe = mean.p, mean.p_fwe
        mean.p = mean.p_fwe = np.nan
        column[:] = [_effect(own[who]) if who in own else np.nan for who in everyone]
        lacking = [who for who, s in own.items() if np.isnan(_effect(s)) and not np.isnan(s.value)]
        if lacking and not np.isnan(column).all():
            # A test of the others would not be one of this mean.
            column[:] = np.nan
            log.warning(
                "%s: the group's p is n/a, since there is no chance level for %s. Leave them out "
                "with --participant-label.",
                *(mean.target, listing(lacking)),
            )
        if across and not np.isnan(mean.ci_low):
            values = np.array([score.value for score in own.values()])
            values = values[~np.isnan(values)]
            mean.ci_low, mean.ci_high, mean.sd = interval(values, float(overlap(len(values))))
    counts = (~np.isnan(effects)).sum(axis=0)
    places = np.flatnonzero(counts > 1).tolist()
    if not places:
        return
    scores = [score for place in places for score in people[place].values()]
    chance = float(np.mean([score.chance for score in scores]))
    # Shares of trials have one scale in all regions. Distances, whose chance is 0, do not.
    statistic = Studentised.of(
        effects[:, places], across, chance > 0, skew_of(scores, scores[0].metric, chance)
    )
    found = statistic.test(sign_flips(len(everyone), seed))
    journal.add(GroupTest.SIGN_FLIPS)
    if across:
        journal.add(GroupTest.SHARED_TRAINING)
    guarded = across or needs_guard(scores)
    for place, p, corrected in zip(places, *found):
        mean = means[place]
        mean.p, mean.p_fwe, least = float(p), float(corrected), 0.5 ** counts[place]
        if guarded and mean.null is not None:
            journal.add(GroupTest.NO_SMALLER_THAN_P_ANY)
            mean.p = max(mean.p, mean.p_any)
            mean.p_fwe = max(mean.p_fwe, mean.p_any_fwe)
            if across or scores[0].shared_null:
                least = max(least, 1 / (len(mean.null) + 1))
        if least > COARSE:
            mean.p_min = least
    best = means[places[np.argmax(counts[places])]]
    note_smallest_p(np.nan_to_num(best.p_min), int(counts.max()))


def needs_guard(scores: Sequence[Score]) -> bool:
    """Whether participants could agree without an effect, so that p must not fall below p_any."""
    return _items_can_be_tested(scores) or _chance_is_too_low(scores)


def _items_can_be_tested(scores: Sequence[Score]) -> bool:
    """Whether participants share items, whose quirks would make all of them agree by accident.

    Their mean must then also beat the permutations of those items. The exception is a model of a
    few conditions. Its orders are too few to test, so those conditions are taken as given.
    """
    if not any(score.shared_null for score in scores):
        return False
    nulls = [score.null - score.value for score in scores if score.null is not None]
    if len(nulls) == len(scores):
        count = min(map(len, nulls))
        # An order that leaves the model as it is gives everybody their own score again. One such
        # order may turn up in any sample.
        unchanged = np.all([np.abs(null[:count]) < 1e-6 for null in nulls], axis=0).sum()
        if scores[0].n_classes or unchanged - 1 <= COARSE * count:
            return True
    log.info(
        "%s: the group's p holds for these conditions or items, and not for others like them, "
        "since they have too few permutations.",
        scores[0].target,
    )
    return False


def _effect(score: Score) -> float:
    """The score less chance; without a chance level, less the mean of its own null."""
    chance = score.chance
    if np.isnan(chance) and score.null is not None:
        chance = float(np.nanmean(score.null))
    return float(above_chance(score.value, chance))


def _chance_is_too_low(scores: Sequence[Score]) -> bool:
    """Whether permuted labels beat the stated chance, by far more than their sampling explains."""
    excess: list[Floats] = [s.null - s.chance for s in scores if s.null is not None]
    if len(excess) < len(scores) or any(np.isnan(own).all() for own in excess):
        return False
    variance = sum(np.nanvar(own) / len(own) for own in excess)
    return bool(sum(np.nanmean(own) for own in excess) > 5 * np.sqrt(variance) + 1e-6)


def note_smallest_p(least: float, count: int) -> None:
    """Say so if ``count`` participants, or their permutations, allow no small p."""
    if least <= COARSE:
        return
    cause = f"{count} participants" if least == 0.5**count else f"{1 / least - 1:.0f} permutations"
    log.log(
        logging.WARNING if least > 0.05 else logging.INFO,
        "With %s, the smallest attainable p of the group is %.3g.",
        *(cause, least),
    )
