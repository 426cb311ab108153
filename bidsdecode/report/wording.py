"""Sentences that say what a record holds, for the console and the methods paragraph."""

from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Sequence
from dataclasses import replace
from typing import TypeVar

from bidsdecode.data.record import (
    Choices,
    Fit,
    Folds,
    GroupTest,
    Method,
    Normalized,
    PatternRecord,
    Permuted,
    StepRecord,
    Value,
    are_numbers,
    distinct,
)
from bidsdecode.errors import listing
from bidsdecode.outputs.verdicts import joined

F = TypeVar("F", Normalized, Folds, Permuted)

_FILTERS = {"include": "only", "exclude": "without", "relabel": "merging"}
_NORMALIZATIONS = {
    "run": "Each feature was centred within its run",
    "zscore": "Each feature was z-scored within its run",
    "pattern": "Each pattern was standardised across features",
    "none": "Patterns were not normalised",
}
_NICHOLS = "Nichols and Holmes (2002), Human Brain Mapping 15, 1–25"
#: Each test's sentence, and its reference.
_TESTS = {
    GroupTest.SIGN_FLIPS: (
        "Means were tested against chance by flipping the signs of participants' effects, "
        "one-sided, and corrected over regions and times by the step-down maximum of the "
        "studentised mean",
        _NICHOLS,
    ),
    GroupTest.SHARED_TRAINING: (
        "As participants trained each other's models, the variance of the mean was multiplied by "
        "2(n − 1)/(n − 2)",
        "",
    ),
    GroupTest.NO_SMALLER_THAN_P_ANY: (
        "Where participants could agree without an effect, as through shared items or training "
        "data, p was the larger of the sign-flip test's and the permutation test's",
        "",
    ),
    GroupTest.SOMEBODY: (
        "That at least one participant has the effect (p_any) was tested by combining the "
        "participants' permutations",
        "Stelzer, Chen and Turner (2013), NeuroImage 65, 69–82",
    ),
    GroupTest.PREVALENCE: (
        "Prevalence was inferred from the minimum statistic",
        "Allefeld, Görgen and Haynes (2016), NeuroImage 141, 378–392",
    ),
    GroupTest.MAP_MAXIMUM: (
        "Maps were tested by sign flips over participants, corrected by the maximum statistic",
        _NICHOLS,
    ),
    GroupTest.MAP_TFCE: (
        "Maps were tested by sign flips over participants, corrected by threshold-free cluster "
        "enhancement",
        "Smith and Nichols (2009), NeuroImage 44, 83–98",
    ),
    GroupTest.PAIRED: ("Paired differences were tested by sign flips, two-sided", ""),
}


class Wording:
    """Makes lists of sentences without full stops, and collects the ``references`` they cite.

    ``patterns`` and ``step`` take a record of each participant.
    What only some of them did is said of those.
    """

    def __init__(self) -> None:
        self.references: set[str] = set()

    def patterns(self, records: Sequence[PatternRecord], ordinary: bool) -> list[str]:
        """ordinary: some step used the estimator's patterns, and not only the time series."""
        first = records[0]
        sentences = _of_each(_series(record) for record in records)
        if censored := sum(record.censored for record in records):
            sentences.append(f"In all, {censored} volumes were censored")
        shifts = span([shift for record in records for shift in record.hrf_shifts])
        if ordinary:
            sentences.append(f"Each {first.per} gave one pattern: {self._named([first.estimator])}")
            sentences += _of_each(_safeguards(record) for record in records)
            sentences += _chosen(_merged(record.choices for record in records))
        if ordinary and first.shift_was_estimated:
            text = "A shift of the Glover HRF was estimated from the mean response, without labels"
            sentences.append(f"{text} ({shifts} s)" if shifts else text)
        elif not first.shift_was_estimated and any(first.hrf_shifts):
            sentences.append(f"Onsets were shifted by {shifts} s")
        return sentences

    def step(self, records: Sequence[StepRecord]) -> list[str]:
        """What one step analysed, how, and with which tests."""
        first, choices = records[0], _merged(record.choices for record in records)
        options = {
            name: span(choices.pop(name)) if name in choices else value
            for name, value in first.analysis.options.items()
        }
        subject = joined(first.targets)
        filters = [f"{_FILTERS[key]} {text}" for key, own in first.filters.items() for text in own]
        if filters:
            subject += f" ({'; '.join(filters)})"
        analysis = self._named([replace(first.analysis, options=options)])
        return [
            f"The analysis of {subject} was: {analysis}",
            *_of_each(self._work(record) for record in records),
            *_chosen(choices),
            *self.tests(first.tests),
        ]

    def summary(self, step: StepRecord) -> str:
        """What a step did, for the console."""
        return ". ".join(self.step([step])) + "."

    def tests(self, tests: Sequence[GroupTest]) -> list[str]:
        """The tests over participants."""
        sentences = []
        for text, reference in (_TESTS[test] for test in GroupTest if test in tests):
            sentences.append(f"{text} ({self._cite(reference)})" if reference else text)
        return sentences

    def _work(self, step: StepRecord) -> list[str]:
        sentences = []
        if estimators := [one.estimator for one in step.estimates if one.estimator]:
            which = "Further" if step.uses_ordinary_patterns else "All its"
            sentences.append(
                f"{which} patterns were taken from the time series by {self._named(estimators)}"
            )
        sentences += _by_target(step.normalizations, _normalization)
        sentences += _by_target(step.folds, self._folds)
        sentences += self._fits(step.fits)
        sentences += _by_target(step.permutations, _permutations)
        if step.permutations and step.fits and all(fit.permuted for fit in step.fits):
            sentences.append("Everything that saw labels was fitted again under each permutation")
        return sentences

    def _folds(self, folds: Folds) -> list[str]:
        if folds.leaves_one_out:
            sentences = [
                f"Cross-validation was leave-one-{folds.apart}-out, in {folds.count:,} folds"
            ]
        else:
            sentences = [f"The number of folds was {folds.count:,}"]
            if folds.splitter:
                sentences.append(f"The splitter was: {self._named([folds.splitter])}")
            if folds.apart:
                sentences.append(f"No fold trained on a {folds.apart} that it tested")
        if any(folds.items_held_out):
            sentences.append(f"Each fold left {span(folds.items_held_out)} items out of training")
        if folds.tests_averaged:
            sentences.append("Test patterns were averages of several trials")
        if folds.standardized:
            sentences.append("Each feature was z-scored in the training and the test set apart")
        return sentences

    def _fits(self, fits: Sequence[Fit]) -> list[str]:
        sentences = []
        if selectors := [selector for fit in fits for selector in fit.selectors]:
            is_chain = len({fit.selectors for fit in fits}) == 1
            kept = self._named(selectors)
            if is_chain:
                kept = ", then ".join(self._named([one]) for one in fits[0].selectors)
            sentences.append(f"Within each training fold, features were selected: {kept}")
        elif fits:
            sentences.append("No selector was used")
        for role, regression in (("decoder", False), ("regressor", True)):
            own = [fit for fit in fits if fit.regression == regression]
            if len(own) < len(fits):
                role += f" for {listing(dict.fromkeys(fit.target for fit in own))}"
            if decoders := [fit.decoder for fit in own if fit.decoder]:
                sentences.append(f"The {role} was: {self._named(decoders)}")
        return sentences

    def _named(self, methods: Sequence[Method]) -> str:
        """Each kind of method once, with all the values that its options had."""
        kinds = defaultdict(list)
        for method in methods:
            kinds[method.name].append(method)
        texts = []
        for name, own in kinds.items():
            options = _merged({key: [value] for key, value in one.options.items()} for one in own)
            details = [f"{key} = {span(values)}" for key, values in options.items()]
            if own[0].reference:
                details.append(self._cite(own[0].reference))
            if own[0].summary:
                name, details = own[0].summary, [name, *details]
            texts.append(f"{name} ({', '.join(details)})" if details else name)
        return joined(texts)

    def _cite(self, reference: str) -> str:
        """Its authors and year."""
        self.references.add(reference)
        return reference.partition(")")[0].replace(" (", " ")


def span(values: Iterable[Value]) -> str:
    """Numbers as their range, and other values as alternatives; "" if there are none."""
    values = list(values)
    if not values:
        return ""
    return (" to " if are_numbers(values) else " or ").join(map(_text, distinct(values)))


def _text(value: Value) -> str:
    if isinstance(value, bool):
        return str(value).lower()
    return f"{value:g}" if isinstance(value, float) else str(value)


def _merged(choices: Iterable[Choices]) -> Choices:
    merged: Choices = defaultdict(list)
    for own in choices:
        for name, values in own.items():
            merged[name] += values
    return dict(merged)


def _chosen(choices: Choices) -> list[str]:
    return [f"{name[:1].upper()}{name[1:]} was {span(values)}" for name, values in choices.items()]


def _of_each(sentences: Iterable[list[str]]) -> list[str]:
    """The participants' sentences, each once, with a count where it does not hold for all."""
    people = list(sentences)
    counts = Counter(text for own in people for text in dict.fromkeys(own))
    return [
        text if count == len(people) else f"{text}, for {count} of {len(people)} participants"
        for text, count in counts.items()
    ]


def _by_target(facts: Sequence[F], say: Callable[[F], list[str]]) -> list[str]:
    """The facts' sentences, each once, naming its targets where it does not hold for all."""
    targets: dict[str, dict[str, None]] = defaultdict(dict)
    for fact in facts:
        for text in say(fact):
            targets[text][fact.target] = None
    count = len({fact.target for fact in facts})
    return [
        text if len(own) == count or "" in own else f"{text} (for {listing(own)})"
        for text, own in targets.items()
    ]


def _series(record: PatternRecord) -> list[str]:
    sentences = []
    if record.smoothing:
        sentences.append(f"Images were smoothed by {record.smoothing:g} mm (FWHM)")
    if record.high_pass:
        sentences.append(f"Drift was modelled by cosines below {record.high_pass:g} Hz")
    elif record.high_pass is not None:
        sentences.append("Drift was modelled by a linear trend")
    if names := record.confounds:
        sentences.append(f"The model included {len(names)} confounds ({listing(names, 8)})")
    return sentences


def _safeguards(record: PatternRecord) -> list[str]:
    sentences = []
    if record.neighbours and record.per == "condition":
        sentences.append("Other conditions had regressors of their own")
    elif record.neighbours:
        sentences.append(f"Up to {record.neighbours} events on each side had their own regressors")
    if record.trend:
        sentences.append(f"A trend of degree {record.trend} in the response's size was fitted")
    if record.levelled:
        sentences.append("Quieter patterns were topped up with noise, to level it between classes")
    return sentences


def _normalization(fact: Normalized) -> list[str]:
    sentences = [_NORMALIZATIONS[fact.how]]
    if fact.conditions and fact.how in ("run", "zscore"):
        sentences[0] += f" and level of {joined(fact.conditions)}"
    if fact.trend:
        sentences.append(f"Each feature's trend of degree {fact.trend} over its run was removed")
    if fact.averaged:
        sentences.append("Trials were averaged into mean patterns")
    return sentences


def _permutations(fact: Permuted) -> list[str]:
    which = "all " if fact.exact else ""
    what = f" of {fact.of}" if fact.of else ""
    return [f"The null distribution came from {which}{fact.count:,} permutations{what}"]
