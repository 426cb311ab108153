"""What the core asks of each kind of plugin, and all that a plugin may declare besides.

A plugin need not inherit from these Protocols. Splitters do inherit, from ``Splitter``.
"""

from __future__ import annotations

from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass, fields
from pathlib import Path
from typing import TYPE_CHECKING, Any, Protocol, runtime_checkable

if TYPE_CHECKING:
    from bidsdecode import (
        Batch,
        Design,
        Floats,
        Gathered,
        Ints,
        Need,
        Problem,
        Results,
        Series,
        SetBatch,
        Size,
        Study,
    )


@runtime_checkable
class Estimator(Protocol):
    """Turns one run's time series into patterns, without any label."""

    def operator(self, design: Design) -> Floats:
        """(patterns, volumes), with a row of NaN for a pattern that cannot be estimated.

        design: the run's events, volume times and nuisance terms.
        """


@dataclass(frozen=True, eq=False)
class Adaptation:
    """What an estimator that ``adapts`` makes of a participant's series.

    estimators: those that make the patterns. group: (features,), which of them serves each feature;
    None if there is one. peak: (features,), seconds to the peak of each one's HRF, for a map.
    """

    estimators: Sequence[Estimator]
    group: Ints | None = None
    peak: Floats | None = None


@runtime_checkable
class Analysis(Protocol):
    """One step of a recipe."""

    def run(self, study: Study) -> Results:
        """The scores, tables, maps and figures to save, from the data and services of ``study``."""


@runtime_checkable
class HasFolds(Protocol):
    """How the rooms below ``evaluation`` know a ``Splitter``."""

    conditions: tuple[str, ...]


class Learner(Protocol):
    """A scikit-learn estimator, which is cloned and fitted anew in each fold."""

    def get_params(self, deep: bool = True) -> dict[str, Any]:
        """The arguments of the constructor."""

    def fit(self, X: Floats, y: Floats) -> Any:
        """X: (training trials, features). y: (training trials,), class numbers or values.

        It gets more by naming any of these arguments:

        trials: the ``Trials`` of the rows of X, with their runs, participants and items.
        geometry: the ``Geometry`` of the columns of X; None once a selector has mixed them.
        others: the ``TrainingParticipants``, with the same columns as X.
        continuous: whether y holds the values of a continuous target.
        groups: (training trials,), the number of each one's run; of its participant, if several train.
        residuals: the ``Residuals`` of the runs that only train, with the columns of X; or None.
        """


@runtime_checkable
class Selector(Learner, Protocol):
    """A scikit-learn transformer. With ``get_support``, maps can be drawn through it."""

    def transform(self, X: Floats) -> Floats:
        """(trials, the features that it keeps or makes), from X, (trials, features)."""


@runtime_checkable
class Decoder(Learner, Protocol):
    """A scikit-learn classifier or regressor.

    ``decision_function`` or ``predict_proba`` ranks the classes, and ``coef_`` gives weight maps.
    """

    def predict(self, X: Floats) -> Floats:
        """(trials,), class numbers or values, for X, (trials, features)."""


class FastSelector(Selector, Protocol):
    """A selector whose class has "select_batch" among its ``fast_paths``."""

    def select_batch(self, batch: Batch) -> Sequence[Sequence[Ints | None]]:
        """By labeling and then by fold, the sorted columns that ``fit`` keeps, or None for all.

        batch: the patterns, with the folds and labelings to select in.
        """


class FastDecoder(Decoder, Protocol):
    """A decoder whose class has "batch" among its ``fast_paths``."""

    def batch(self, X: Floats) -> Scorer:
        """Do what all folds and labelings of X, (trials, features), can share."""


class FastSearchlight(Decoder, Protocol):
    """A decoder whose class has "batch_sets" among its ``fast_paths``."""

    def batch_sets(self, batch: SetBatch) -> Floats | None:
        """The class scores that ``fit`` leads to, or None to decline.

        Their shape is (classes of one labeling after another, test trials of one fold after
        another, sets).
        batch: the patterns, with the folds, labelings and sets of features to score.
        """


class Scorer(Protocol):
    """Fits and tests a decoder under many labelings of one fold. It never gets a test label.

    Like ``Learner.fit``, it gets ``trials``, ``groups``, ``residuals`` and the rest by naming
    them as further arguments. Items move with the labels, so ``trials`` is a list with a table for
    each labeling, whose rows are those of ``train``.
    """

    def __call__(
        self, train: Ints, test: Ints, labels: Ints, n_classes: int, weigh: bool
    ) -> tuple[Floats, Floats | None]:
        """train, test: rows of X. labels: (labelings, training trials), each with every class.

        For a continuous target, ``labels`` are its values, ``n_classes`` is 0, and the predicted
        value is the only score.

        Returns the class scores, (labelings, test trials, classes), and if ``weigh`` is set and
        the decoder is linear, the weights under the first labeling, (classes, features).
        """


@dataclass(frozen=True)
class Traits:
    """What a plugin may declare, each as an attribute or method of the same name.

    Any plugin:
        ignores: the settings that it has no use for. An analysis may also name "selectors",
            "decoder" and "splitter"; without a decoder there are no controls.
        across_participants: its step runs at the group level, on everyone's patterns.
        needs_lobes: its step is refused at the start unless an atlas names lobes.
        companion_files(): files that it reads besides those in its ``Path`` options.
    Estimators:
        uses_hrf: ``--hrf-shift`` applies. ready_made: the images are patterns already.
        separate: it takes each trial's neighbours out of its pattern.
        scale(design, series): (features,), by which to scale a run's patterns.
        residuals(design, series): (volumes that are not censored, features), the series less the
            fitted responses. Their root mean square is the scale, and decoders may ask for them.
        adapts: it looks at all of a participant's series first. ``survey(design, series)`` returns
            what one run shows, as anything that can be added with ``+``. ``adapt(sum)`` then
            returns an ``Adaptation``. Its own ``operator`` serves the checks of the design.
    Selectors and decoders:
        fast_paths: any of "select_batch", "batch" and "batch_sets", which are then called in
            place of ``fit``. A subclass does not inherit them, as it may fit otherwise. They get
            one fold at a time, without its test labels. Add "shared_folds" to get all folds at
            once, and with them every label; ``bidsdecode.testing`` checks that none leaks.
        uses_stability: a map of stability explains its selection.
        regressor(): the twin that stands in for a classifier when the target is continuous.
    Analyses:
        motion_control: check whether motion alone predicts the labels.
        problems(study): what it will decode. The patterns may have no features yet.
        memory(size): the bytes that it needs beyond the patterns.
        summarise(gathered): further results at the group level, from the participants' own.
    """

    ignores: Collection[str] = ()
    across_participants: bool = False
    needs_lobes: bool = False
    companion_files: Callable[[], list[Path]] | None = None
    uses_hrf: bool = False
    ready_made: bool = False
    separate: bool = False
    scale: Callable[[Design, Series], Floats] | None = None
    residuals: Callable[[Design, Series], Floats] | None = None
    adapts: bool = False
    fast_paths: Collection[str] = ()
    uses_stability: bool = False
    regressor: Callable[[], Decoder] | None = None
    motion_control: bool = True
    problems: Callable[[Study], list[Problem]] | None = None
    memory: Callable[[Size], Need] | None = None
    summarise: Callable[[Gathered], Results] | None = None


def traits_of(plugin: object) -> Traits:
    """What ``plugin``, an object that a factory built, declares; the defaults for the rest."""
    declared: dict[str, Any] = {}
    for trait in fields(Traits):
        value = getattr(plugin, trait.name, trait.default)
        # An option may share its name with a method, as in scale=True.
        if trait.default is not None or callable(value):
            declared[trait.name] = value
    declared["fast_paths"] = vars(type(plugin)).get("fast_paths", ())
    return Traits(**declared)
