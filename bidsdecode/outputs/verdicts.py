"""What a score allows its reader to say, in the same words for the console and the report."""

from collections.abc import Iterable

import numpy as np

from bidsdecode.data.scores import Score

ABOVE_CHANCE = "above chance"


def verdict(score: Score, p: float) -> str:
    """p: the score's own, or the corrected one where it is one of several."""
    if p > 0.05:
        return "not shown to be above chance"
    if score.confounded:
        return f"confounded with {joined(score.confounded)}"
    return "not tested" if np.isnan(p) else ABOVE_CHANCE


def checks_sentence(scores: list[Score]) -> str:
    """Which controls ran for these scores, and what they found."""
    ran = [name for score in scores for name in score.controls]
    flagged = [name for score in scores for name in score.confounded]
    if not ran:
        return "No check for confounds ran."
    found = f"The labels can be predicted from {joined(flagged)}." if flagged else "None was found."
    return f"Checked for confounds with {joined(ran)}. {found}"


def joined(names: Iterable[str]) -> str:
    """The distinct names, as in "a, b and c"."""
    *first, last = dict.fromkeys(names)
    return f"{', '.join(first)} and {last}" if first else last
