"""One style for every figure, and figures as SVG."""

import io
import warnings
from collections.abc import Callable
from typing import Any

#: The palette of Okabe and Ito, which colour-blind readers can tell apart.
COLOURS = ("#0072B2", "#D55E00", "#009E73", "#CC79A7", "#E69F00", "#56B4E9", "#000000", "#999999")
_STYLE = {
    # Labels are the user's text: "$x$" is not mathematics.
    "text.parse_math": False,
    "axes.formatter.use_mathtext": False,
    "svg.fonttype": "none",
    "svg.hashsalt": "bidsdecode",
    "font.size": 9,
    "axes.titlesize": 10,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "legend.frameon": False,
}


def svg(drawing: Any) -> bytes:
    """From a matplotlib figure, or a function that draws on an empty one."""
    import matplotlib
    from matplotlib.figure import Figure

    stream = io.BytesIO()
    with matplotlib.rc_context(_STYLE), warnings.catch_warnings():  # type: ignore[arg-type]
        # The browser draws the text, with glyphs that matplotlib's own font may lack.
        warnings.filterwarnings("ignore", "Glyph|constrained_layout")
        figure = drawing
        if not isinstance(drawing, Figure):
            figure = Figure((6, 3), layout="constrained")
            drawing(figure)
        figure.savefig(stream, format="svg", metadata={"Date": None, "Creator": None}, dpi=110)
    return stream.getvalue()


def short(text: object, most: int = 42) -> str:
    text = str(text)
    return text if len(text) <= most else text[: most - 1] + "…"


Drawing = Callable[[Any], None]
