"""The mean of each score over participants, with its interval, p-value and prevalence."""

import logging
from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import asdict, replace

import numpy as np
import pandas as pd

from bidsdecode.data import journal
from bidsdecode.data.arrays import Floats, Ints
from bidsdecode.data.p_values import p_value
from bidsdecode.data.record import GroupTest
from bidsdecode.data.results import Results, Table
from bidsdecode.data.scores import Score, mean_score
from bidsdecode.errors import listing
from bidsdecode.stats.population import Family, infer_means
from bidsdecode.stats.prevalence import prevalence
from bidsdecode.stats.signs import DRAWS

log = logging.getLogger(__name__)

#: The classes of each participant and target.
Classes = Mapping[tuple[str, str], tuple[str, ...]]


def summarise(
    scores: Mapping[str, Sequence[Score]], seed: int, classes: Classes | None = None
) -> Results:
    """``scores`` is keyed by participant. Returns their rows, the means, and prevalence."""
    results, rows = Results(), []
    families: dict[tuple[str, ...], Family] = defaultdict(lambda: defaultdict(dict))
    for who, own in scores.items():
        for score in (replace(one, participant_id=who, scope="within") for one in own):
            results.scores.append(replace(score, null=None))
            if not np.isnan(score.value):
                family = families[score.step, score.target, score.model, score.metric]
                family[score.place][who] = score
    for key, family in families.items():
        family = _same_classes(family, key[1], classes or {})
        means = [
            mean_score([replace(score, null=None) for score in region.values()])
            for region in family.values()
        ]
        results.scores += means
        values = _labelings(family, key[1])
        if values and any(s.shared_null for own in family.values() for s in own.values()):
            # Everyone underwent the same permutations of items, which must stay together.
            _test(means, values, np.tile(np.arange(1, min(map(len, values))), (len(values), 1)))
        elif values:
            draws = second_level_draws([len(own) for own in values], seed)
            _test(means, values, draws)
            journal.add(GroupTest.PREVALENCE)
            found = asdict(prevalence(values, draws))
            rows += [
                dict(zip(("step", "target", "model", "metric", "roi"), (*key, roi)))
                | dict(times)
                | {name.replace("bound", "prevalence"): column[i] for name, column in found.items()}
                for i, (roi, times) in enumerate(family)
            ]
        infer_means(means, list(family.values()), seed)
    if rows:
        text = "Prevalence inference with the minimum statistic (Allefeld et al. 2016)."
        results.tables.append(Table("prevalence", pd.DataFrame(rows), text))
    return results


def second_level_draws(sizes: Sequence[int], seed: int, count: int = DRAWS) -> Ints:
    """(participants, count): one of each participant's labelings for each group permutation."""
    return np.random.default_rng(seed).integers(np.array(sizes)[:, None], size=(len(sizes), count))


def _same_classes(family: Family, target: str, classes: Classes) -> Family:
    """Scores among other classes than most participants have are unlike, and are not averaged."""
    sizes = {
        who: score.n_classes or 0 for region in family.values() for who, score in region.items()
    }
    size = max(Counter(sizes.values()).items(), key=lambda pair: pair[::-1])[0]
    names = {who: classes.get((who, target), ()) for who in sizes if sizes[who] == size}
    usual, count = Counter(names.values()).most_common(1)[0]
    if 2 * count <= len(names):
        log.warning("%s: participants have equally many classes, but not the same ones.", target)
    unlike = [w for w in sizes if w not in names or (names[w] != usual and 2 * count > len(names))]
    if unlike:
        log.warning(
            "%s: the mean leaves out %s, whose classes differ.", target, listing(unlike, 200)
        )
    kept = {roi: {w: s for w, s in own.items() if w not in unlike} for roi, own in family.items()}
    return {roi: own for roi, own in kept.items() if own}


def _labelings(family: Family, target: str) -> list[Floats]:
    """For each participant (labelings, regions); nothing unless all have a null distribution."""
    everyone = dict.fromkeys(who for region in family.values() for who in region)
    tested = {
        who: len(score.null)
        for region in family.values()
        for who, score in region.items()
        if score.null is not None
    }
    if lacking := [who for who in everyone if who not in tested]:
        if tested:
            log.warning(
                "%s: the group's p_any is n/a, since there is no permutation test for %s.",
                *(target, listing(lacking)),
            )
        return []
    values = [np.full((tested[who] + 1, len(family)), np.nan) for who in everyone]
    for own, who in zip(values, everyone):
        for column, region in zip(own.T, family.values()):
            if who in region and (null := region[who].null) is not None:
                column[:] = np.append(region[who].value, null)
    return values


def _test(means: list[Score], values: list[Floats], draws: Ints) -> None:
    """The permutation test that somebody has the effect (Stelzer, Chen and Turner 2013).

    Each draw takes one labeling from each participant, the same for all regions.
    """
    journal.add(GroupTest.SOMEBODY)
    total, count = np.zeros((draws.shape[1], len(means))), np.zeros(len(means))
    for own, picks in zip(values, draws):
        total += np.nan_to_num(own)[picks]
        count += ~np.isnan(own[0])
    null = total / count
    highest = null.max(axis=1)
    for mean, column in zip(means, null.T):
        mean.p, mean.p_fwe = (float(p_value(mean.value, of)) for of in (column, highest))
        mean.null = column[:1000].copy()
