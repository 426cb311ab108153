"""What a score allows its reader to say, in the same words for the console and the report."""

from collections.abc import Iterable

import numpy as np

from bidsdecode.data.results import Score

ABOVE_CHANCE = "above chance"


def verdict(score: Score, p: float) -> str:
    """p: the score's own, or the corrected one where it is one of several."""
    if p > 0.05:
        return "not shown to be above chance"
    if confounds := _names([score], "confounded"):
        return f"confounded with {_joined(confounds)}"
    return "not tested" if np.isnan(p) else ABOVE_CHANCE


def checks_sentence(scores: list[Score]) -> str:
    """Which controls ran for these scores, and what they found."""
    ran, flagged = _names(scores, "controls"), _names(scores, "confounded")
    if not ran:
        return "No check for confounds ran."
    found = (
        f"The labels can be predicted from {_joined(flagged)}." if flagged else "None was found."
    )
    return f"Checked for confounds with {_joined(ran)}. {found}"


def _names(scores: Iterable[Score], column: str) -> list[str]:
    texts = (score.extra.get(column) for score in scores)
    names = (name for text in texts if isinstance(text, str) for name in text.split("+"))
    return list(dict.fromkeys(filter(None, names)))


def _joined(names: list[str]) -> str:
    return " and ".join(filter(None, [", ".join(names[:-1]), names[-1]]))
