"""The built-in methods. They register through the same hooks as a lab's plugins."""

from functools import partial
from typing import Any

from bidsdecode import Plugin, hookimpl
from bidsdecode import __version__ as __version__
from bidsdecode_plugins.unused import unused_settings

_JUST = "Just et al. (2010), PLoS ONE 5, e8622"
_BARBU = "Barbu et al. (2014), The compositional nature of event representations in the human brain"
_REFERENCES = {
    **dict.fromkeys(("stability", "factor-stability", "factors", "generative"), _JUST),
    **dict.fromkeys(("compositional", "regions"), _BARBU),
    **dict.fromkeys(("lss", "lsa"), "Mumford et al. (2012), NeuroImage 59, 2636–2643"),
    "stacked": "Breiman (1996), Machine Learning 24, 49–64",
    "lda": "Ledoit and Wolf (2004), Journal of Multivariate Analysis 88, 365–411",
    "rsa": "Walther et al. (2016), NeuroImage 137, 188–200",
    "lddr": "Gu, Li and Han (2011), Linear discriminant dimensionality reduction, ECML PKDD",
    "correlation": "Haxby et al. (2001), Science 293, 2425–2430",
    "searchlight": "Kriegeskorte, Goebel and Bandettini (2006), PNAS 103, 3863–3868",
}
_DEFAULT_FOR: dict[str, Any] = {
    "adaptive": "time series",
    "stacked": "selecting and decoding",
    "betas": "ready-made patterns",
    "auto": "items",
    "five": "atlases",
}
_WHOLE_SPHERES = {"defaults": {"selector": "none"}}


def _plugins(*rows: tuple[str, str, str], **more: dict[str, Any]) -> list[Plugin]:
    """Each row is a name, its ``module:factory`` and a summary. Modules load when first used."""
    return [
        Plugin(
            name,
            summary,
            f"{__name__}.{factory}",
            reference=_REFERENCES.get(name, ""),
            unused=partial(unused_settings, name),
            default_for=_DEFAULT_FOR.get(name, ""),
            **more.get(name, {}),
        )
        for name, factory, summary in rows
    ]


@hookimpl
def bidsdecode_estimators() -> list[Plugin]:
    return _plugins(
        (
            "adaptive",
            "estimators.adaptive:Adaptive",
            "a prewhitened model with each voxel's HRF, and shrinkage where trials overlap",
        ),
        (
            "lss",
            "estimators.glm:LSS",
            "a model of its own, with the other events as one regressor",
        ),
        ("lsa", "estimators.glm:LSA", "one model with a regressor for each pattern"),
        ("window", "estimators.sampling:Window", "the mean of a window after each onset"),
        ("volume", "estimators.sampling:NthVolume", "the n-th volume after each onset"),
        ("betas", "estimators.ready_made:Betas", "ready-made patterns"),
    )


@hookimpl
def bidsdecode_selectors() -> list[Plugin]:
    return _plugins(
        (
            "fisher",
            "selectors.fisher:Fisher",
            "the k features with the highest Fisher score (ANOVA F)",
        ),
        (
            "stability",
            "just2010.stability:Stability",
            "the k features whose item profiles repeat best",
        ),
        (
            "factor-stability",
            "just2010.factor_stability:FactorStability",
            "stable voxels that follow a factor, near its locations",
        ),
        ("lddr", "selectors.lddr:LDDR", "the features that a sparse discriminant uses"),
    )


@hookimpl
def bidsdecode_decoders() -> list[Plugin]:
    return _plugins(
        (
            "stacked",
            "decoders.stacked:Stacked",
            "linear discriminants on the best features and on all, mixed on held-out training data",
        ),
        ("lda", "decoders.lda:LDA", "linear discriminant with one shrunk covariance"),
        ("gnb", "decoders.gnb:GNB", "Gaussian naive Bayes with pooled variance"),
        ("svm", "decoders.svm:SVM", "linear support vector machine"),
        (
            "logistic",
            "decoders.logistic:Logistic",
            "multinomial logistic regression with an L2 penalty",
        ),
        ("ridge", "decoders.ridge:Ridge", "ridge regression on class indicators"),
        ("knn", "decoders.knn:KNN", "the vote of the k nearest training patterns"),
        ("correlation", "decoders.correlation:Correlation", "the class mean that correlates best"),
    )


@hookimpl
def bidsdecode_splitters() -> list[Plugin]:
    return _plugins(
        ("run", "splitters.leave_one_out:ByRun", "leave one run out"),
        ("session", "splitters.leave_one_out:BySession", "leave one session out"),
        (
            "subject",
            "splitters.leave_one_out:BySubject",
            "leave one participant out, at the group level",
        ),
        (
            "subject-run",
            "splitters.subject_run:BySubjectAndRun",
            "test one participant's run; train on neither",
        ),
        (
            "presentations",
            "splitters.presentations:Presentations",
            "test on the mean of some presentations of each item",
        ),
        ("item", "splitters.item:ByItem", "hold out items and runs together"),
        (
            "auto",
            "splitters.item:ByRunOrItem",
            "leave one run out, and hold out items too if the target is a property of them",
        ),
        (
            "cross",
            "splitters.cross:Cross",
            "train in one condition, task or session, and test in another",
        ),
        (
            "contiguous",
            "splitters.contiguous:Contiguous",
            "stretches of a single run, with gaps between",
        ),
    )


@hookimpl
def bidsdecode_analyses() -> list[Plugin]:
    return _plugins(
        ("decode", "analyses.decode:Decode", "cross-validated decoding in each region"),
        (
            "searchlight",
            "analyses.searchlight:Searchlight",
            "decoding in the neighbourhood of every voxel",
        ),
        (
            "compositional",
            "barbu2014.compositional:Compositional",
            "constituents alone, jointly and combined",
        ),
        (
            "regions",
            "barbu2014.overlap:SearchlightOverlap",
            "the overlap of constituents' searchlight regions",
        ),
        ("factors", "just2010.factors:Factors", "two-level factor analysis, at the group level"),
        (
            "each-factor",
            "just2010.each_factor:EachFactor",
            "decoding with each factor alone, and without it",
        ),
        (
            "generative",
            "just2010.generative:Generative",
            "predicts the images of unseen items from their features",
        ),
        (
            "rsa",
            "analyses.rsa:RSA",
            "distances between conditions, and their agreement with models",
        ),
        ("timecourse", "analyses.timecourse:TimeCourse", "the score at each delay after onset"),
        rsa=_WHOLE_SPHERES,
        generative={"defaults": {"selector": "stability", "cv": "auto"}},
        searchlight=_WHOLE_SPHERES,
        regions=_WHOLE_SPHERES,
    )


@hookimpl
def bidsdecode_presets() -> list[Plugin]:
    return _plugins(
        ("just2010", "just2010:preset", "every analysis of Just et al. (2010)"),
        ("barbu2014", "barbu2014:preset", "every analysis of Barbu et al. (2014)"),
    )


@hookimpl
def bidsdecode_lobes() -> list[Plugin]:
    return _plugins(("five", "just2010.lobes:five_lobes", "the lobes of Just et al. (2010)"))
