"""One target made ready to decode: its trials, classes and folds, checked from the table alone."""

import logging
from collections import defaultdict
from dataclasses import dataclass, replace

import numpy as np

from bidsdecode import limits
from bidsdecode.config.settings import Settings
from bidsdecode.config.specs import parse_values, values_flag
from bidsdecode.data.arrays import Floats, Ints, Texts
from bidsdecode.data.trials import Trials, codes, is_continuous, levels, numbers
from bidsdecode.errors import DataError, listing
from bidsdecode.evaluation.folds import Fold, Splitter
from bidsdecode.evaluation.normalize import obstacle_to_centring, obstacle_to_regression_centring
from bidsdecode.evaluation.trend import shared_trend

log = logging.getLogger(__name__)

_NORMALIZATIONS = {
    "run": "each feature is centred within its run",
    "zscore": "each feature is z-scored within its run",
    "pattern": "each pattern is standardised across features",
    "none": "patterns are not normalised",
}


class TooFewClassesError(DataError):
    """The target does not vary."""


class SingleRunError(DataError):
    """The splitter cannot make folds of a task's only run."""


@dataclass(frozen=True, eq=False)
class Problem:
    """rows: which of the study's trials take part. y: their class numbers; -1 is unlabelled.

    strata: a number for each run × condition, within which patterns are centred and permuted.
    """

    target: str
    rows: Ints
    trials: Trials
    classes: list[str]
    y: Ints
    folds: list[Fold]
    strata: Ints
    conditions: tuple[str, ...]
    normalize: str
    #: For each of ``rows``, the mean pattern that it becomes part of, if trials are merged.
    merged: Ints | None = None
    #: Parts of runs, such as presentations, that permutations also stay within.
    parts: Ints | None = None
    #: The trials before they were merged.
    unmerged: Trials | None = None
    #: A continuous target's values. It then has no classes, and ``y`` numbers its distinct values.
    values: Floats | None = None
    #: (trials, terms): the time in each run, if the target follows it. It is removed from the patterns.
    trend: Floats | None = None
    #: What made the folds, as it was suited to this target.
    splitter: Splitter | None = None

    @property
    def is_centred(self) -> bool:
        """Whether each run's mean pattern is removed."""
        return self.normalize in ("run", "zscore")

    @property
    def truth(self) -> Floats:
        """What is fitted: the class numbers, or the continuous values."""
        return self.y if self.values is None else self.values

    def relabelled(self, target: str, labels: Texts, classes: list[str] | None = None) -> "Problem":
        """The same patterns and test trials with other labels. Those that are "" do not train.

        target: the new name. labels: (trials,), text. classes: in order; by default those in use.
        """
        classes = classes or levels(labels)
        y, item = class_numbers(labels, classes), self.trials.item
        item = labels if np.array_equal(item, self.trials.label) else item
        folds = [replace(fold, train=fold.train[y[fold.train] >= 0]) for fold in self.folds]
        trials = replace(self.trials, label=labels, item=item)
        return replace(self, target=target, trials=trials, classes=classes, y=y, folds=folds)


def class_numbers(labels: Texts, classes: list[str]) -> Ints:
    """Each label's place among the classes; -1 for any other."""
    number = {name: k for k, name in enumerate(classes)}
    return np.array([number.get(name, -1) for name in labels.tolist()], dtype=np.intp)


def make_problem(
    trials: Trials,
    target: str,
    splitter: Splitter,
    settings: Settings,
    labels: Texts | None = None,
    complete: bool = True,
    numeric: bool = False,
) -> Problem:
    """Set up the decoding of ``target``, or say why the design cannot support it."""
    continuous = labels is None and _is_regressed(trials[target], target, settings.target_type)
    if continuous and not numeric:
        raise DataError(
            f'"{target}" is continuous, and this analysis needs classes. If its numbers are codes, '
            "pass --target-type classes."
        )
    labels = trials[target] if labels is None else labels
    trials = replace(
        trials,
        label=labels,
        item=trials[settings.item] if settings.item else labels,
        presentation=trials[settings.presentation]
        if settings.presentation
        else trials.presentation,
    )
    rows = np.flatnonzero(splitter.wanted(trials))
    if unlabelled := int((trials.label == "").sum() - (trials.label[rows] == "").sum()):
        log.info("%s: %d trials are n/a, and are modelled but not decoded.", target, unlabelled)
    trials = trials.take(rows)
    splitter = splitter.suited_to(trials, continuous)
    merged, unmerged = splitter.merged(trials), trials
    if merged is not None:
        if codes(merged, trials.label).max() > merged.max():
            raise DataError(f'An item has several values of "{target}", so it cannot be averaged.')
        trials = trials.means(merged)
    classes = [] if continuous else _classes(trials, target)
    y = class_numbers(trials.label, classes or levels(trials.label))
    values = numbers(trials.label) if continuous else None
    folds = _split(splitter, trials)
    _check_folds(folds, trials, y)
    if classes and complete:
        _require_every_class(folds, trials, classes, target, settings)
    counts = np.bincount(y[y >= 0])
    if classes:
        sizes = (f"{name} ({count})" for name, count in zip(classes, counts))
        log.info("%s: the %d classes are %s.", target, len(classes), listing(sizes, 20))
    if classes and complete and counts.max() > 1.5 * counts.min():
        log.info(
            "%s: classes are unequal (%d to %d trials). Decoders weigh them equally, as balanced "
            "accuracy does.",
            *(target, counts.min(), counts.max()),
        )

    strata, holds_items_out = trials.runs(*splitter.conditions), any(f.held_out for f in folds)
    if values is None:
        conditions = codes(np.zeros(len(y)), *(trials[name] for name in splitter.conditions))
        obstacle = obstacle_to_centring(y, strata, holds_items_out, conditions)
    else:
        obstacle = obstacle_to_regression_centring(values, strata, holds_items_out)
    how, trend = _normalization(settings.normalize, obstacle, target), None
    if settings.normalize == "auto" and not holds_items_out:
        trend = shared_trend(trials, y, values, strata)
    if trend is not None:
        log.info(
            "%s changes over the course of each run, so each feature's trend of degree %d is "
            "removed within its run.",
            *(target, trend.shape[1]),
        )
    return Problem(
        *(target, rows, trials, classes, y, folds, strata, splitter.conditions, how),
        merged=merged,
        parts=splitter.parts(trials),
        unmerged=None if merged is None else unmerged,
        values=values,
        trend=trend,
        splitter=splitter,
    )


def _is_regressed(texts: Texts, target: str, asked: str) -> bool:
    distinct, counts = np.unique(texts[texts != ""], return_counts=True)
    values = numbers(distinct)
    if not np.isfinite(values).all():
        if asked == "continuous":
            raise DataError(
                f'"{target}" cannot be continuous: it has "{distinct[~np.isfinite(values)][0]}".'
            )
        return False
    if asked != "auto" or len(distinct) < 2:
        return asked == "continuous" and len(distinct) > 1
    continuous = is_continuous(texts)
    if (
        not continuous
        and len(distinct) > 10
        and (len(distinct) > 100 or counts.max() > 1.5 * counts.min())
    ):
        raise DataError(
            f'"{target}" has {len(distinct)} different whole numbers, which could be codes or '
            "measurements. Say which with --target-type classes or --target-type continuous."
        )
    way = "as continuous" if continuous else "as classes"
    log.info(
        "%s: its %d different numbers are taken %s; --target-type changes that.",
        target,
        len(distinct),
        way,
    )
    return continuous


def _classes(trials: Trials, target: str) -> list[str]:
    classes = levels(trials.label)
    if len(classes) < 2:
        found = f'only the class "{classes[0]}"' if classes else "no labelled trial"
        raise TooFewClassesError(
            f'"{target}" has {found}, and decoding needs two classes. '
            "Choose another --target, or check the filters."
        )
    limits.check(len(classes), limits.CLASSES, "classes", f'"{target}"')
    spellings = defaultdict(list)
    for name in classes:
        spellings[name.casefold()].append(name)
    for names in (names for names in spellings.values() if len(names) > 1):
        problem = f'"{target}" has labels that differ only in letter case: {listing(names)}.'
        merge = values_flag("--relabel", names[-1], names)
        runs = [set(trials.runs()[trials.label == name]) for name in names]
        # Stimuli such as the letters A and a share their runs; a slip of the keyboard does not.
        if 2 * len(set.intersection(*runs)) <= len(set.union(*runs)):
            raise DataError(
                f"{problem} If they are two classes, give one another name with --relabel. If "
                f"they are one, pass {merge}"
            )
        log.warning("%s They are kept apart; %s would merge them.", problem, merge)
    return classes


def _split(splitter: Splitter, trials: Trials) -> list[Fold]:
    try:
        return list(splitter.split(trials))
    except DataError as error:
        if trials.runs().any():
            raise
        raise SingleRunError(str(error)) from None


def _check_folds(folds: list[Fold], trials: Trials, y: Ints) -> None:
    if not folds:
        raise DataError("The splitter made no fold. Choose another --cv.")
    items, item = np.unique(trials.item, return_inverse=True)
    number = {name: index for index, name in enumerate(items.tolist())}
    for fold in folds:
        training = np.bincount(fold.train, minlength=len(y))
        if not len(fold.test) or training[fold.test].any():
            raise DataError(f"Fold {fold.name} tests no trial, or one that it trains on.")
        if (y[fold.train] < 0).any():
            raise DataError(f"Fold {fold.name} trains on unlabelled trials.")
        shown = np.bincount(item, training)
        if any(shown[number[name]] for name in fold.held_out if name in number):
            raise DataError(f"Fold {fold.name} trains on an item that it holds out.")


def _require_every_class(
    folds: list[Fold], trials: Trials, classes: list[str], target: str, settings: Settings
) -> None:
    """Refuse classes that some fold cannot train on, all at once."""
    y = class_numbers(trials.label, classes)
    absent = np.array([np.bincount(y[f.train], minlength=len(classes)) == 0 for f in folds])
    if not absent.any():
        return
    lacking = [name for name, in_folds in zip(classes, absent.T) if in_folds.any()]
    first = int(absent.any(axis=1).argmax())
    own = [name for name, rare in zip(classes, absent[first]) if rare]
    problem = f'Fold {folds[first].name} has no training trial of "{target}" {listing(own)}'
    if others := [name for name in lacking if name not in own]:
        problem += f", and other folds have none of {listing(others)}"
    if settings.per == "condition" and not trials.runs().any():
        raise DataError(
            f"{problem}, because a single run has one pattern of each condition. Use --per block "
            "or --per trial."
        )
    if len(classes) - len(lacking) < 2 or trials.find(target) is None:
        raise DataError(f"{problem}. Merge classes with --relabel, or choose another --cv.")
    leave_out = values_flag(
        "--exclude", target, _before_relabelling(lacking, trials, target, settings)
    )
    raise DataError(
        f"{problem}. Merge classes with --relabel, choose another --cv, or pass {leave_out}"
    )


def _before_relabelling(
    classes: list[str], trials: Trials, target: str, settings: Settings
) -> list[str]:
    """The labels of these classes as filters see them."""
    original = trials.columns.get(f"{trials.find(target)}_original")
    if original is None or not settings.relabel:
        return classes
    labels = original[np.isin(trials.label, classes)]
    found = levels(labels)
    if (labels == "").any():
        # A pattern that merges several labels keeps none of them.
        for new, old in (parse_values(text, "--relabel") for text in settings.relabel):
            found += old if new in classes else []
    return list(dict.fromkeys(found))


def _normalization(asked: str, obstacle: str, target: str) -> str:
    how = asked if asked != "auto" else "none" if obstacle else "run"
    if asked == "auto":
        reason = obstacle or "runs hold the same mix of labels"
        log.info("%s: %s, because %s.", target, _NORMALIZATIONS[how], reason)
    elif obstacle and how in ("run", "zscore"):
        log.warning(
            "%s: --normalize %s can erase or invent differences between classes here: %s.",
            *(target, how, obstacle),
        )
    return how
