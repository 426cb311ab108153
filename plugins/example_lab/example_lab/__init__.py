"""A lab's plugins. Factories are named as text, so that nothing is imported until it is used."""

from pathlib import Path

from bidsdecode import Plugin, hookimpl


@hookimpl
def bidsdecode_selectors() -> list[Plugin]:
    summary = "the k features whose neighbourhoods have the highest mean F"
    return [Plugin("clustered", summary, "example_lab.clustered:Clustered")]


@hookimpl
def bidsdecode_decoders() -> list[Plugin]:
    return [
        Plugin("pls", "a discriminant on partial least squares components", "example_lab.pls:PLS")
    ]


@hookimpl
def bidsdecode_analyses() -> list[Plugin]:
    summary = "the score as more and more runs are trained on"
    return [Plugin("learning-curve", summary, "example_lab.learning_curve:LearningCurve")]


@hookimpl
def bidsdecode_presets() -> list[Plugin]:
    return [
        Plugin(
            "pilot",
            "is this design worth more runs?",
            lambda: Path(__file__).with_name("pilot.toml"),
        )
    ]
