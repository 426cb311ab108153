"""The pluggy hooks through which built-in and lab plugins alike are registered."""

from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any, Literal

import pluggy

if TYPE_CHECKING:
    from bidsdecode.config.settings import Settings

hookspec = pluggy.HookspecMarker("bidsdecode")
hookimpl = pluggy.HookimplMarker("bidsdecode")


@dataclass(frozen=True)
class Plugin:
    """One method that users can choose by name.

    factory: a class or function, or its ``"module:name"`` so that it is imported only when used.
        Its keyword arguments are the plugin's options, typed by their annotations or defaults.
    defaults: for an analysis, settings that it prefers to the global defaults.
    version: recorded in the outputs and in cache keys; by default the package's.
    reference: a publication for the report's methods, as "Authors (year), where".
    unused: given what the factory built and the step's ``Settings``, the names of those that it
        has no use for. The core refuses a setting that no step uses.
    default_for: the case in which it is chosen if the user names none: an estimator for a kind of
        images, a decoder for a step that names neither selector nor decoder, a splitter for a step
        with ``--item``, or the lobes of atlases. Each case has one.
    """

    name: str
    summary: str
    factory: Callable[..., Any] | str
    defaults: Mapping[str, Any] = field(default_factory=dict)
    version: str = ""
    reference: str = ""
    unused: Callable[[Any, "Settings"], Iterable[str]] | None = None
    default_for: Literal[
        "", "time series", "ready-made patterns", "selecting and decoding", "items", "atlases"
    ] = ""


class Hooks:
    """Each hook returns the plugins of one kind."""

    @hookspec
    def bidsdecode_estimators(self) -> Iterable[Plugin]:
        """From time series to patterns: objects with ``operator(design)``."""
        return ()

    @hookspec
    def bidsdecode_selectors(self) -> Iterable[Plugin]:
        """Scikit-learn transformers, fitted inside each fold."""
        return ()

    @hookspec
    def bidsdecode_decoders(self) -> Iterable[Plugin]:
        """Scikit-learn classifiers."""
        return ()

    @hookspec
    def bidsdecode_splitters(self) -> Iterable[Plugin]:
        """Subclasses of ``Splitter``."""
        return ()

    @hookspec
    def bidsdecode_analyses(self) -> Iterable[Plugin]:
        """Objects with ``run(study)``, which returns ``Results``."""
        return ()

    @hookspec
    def bidsdecode_presets(self) -> Iterable[Plugin]:
        """Factories that return the path of a settings file."""
        return ()

    @hookspec
    def bidsdecode_lobes(self) -> Iterable[Plugin]:
        """Factories that return ``Lobes``. The one that is the default for atlases is used."""
        return ()
