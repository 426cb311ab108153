"""The answers at the top of a report."""

import numpy as np

from bidsdecode.outputs.verdicts import verdict
from bidsdecode.report.rows import Row, metric_name, number, p_text, ranked

MOST_CARDS = 9


def cards(rows: list[Row]) -> list[dict[str, str]]:
    """The texts of a card for each result, or for the best if they are many."""
    return [_card(row, rows) for row in (rows if len(rows) <= MOST_CARDS else _headlines(rows))]


def _headlines(rows: list[Row]) -> list[Row]:
    """The best of each step, and then the best of the rest."""
    # A map's peak is above chance even in noise, so an untested one is no headline.
    telling = [r for r in rows if not (r.score.is_peak and np.isnan(r.score.p))]
    rows = telling or rows
    steps = dict.fromkeys(row.score.step for row in rows)
    best = [ranked([row for row in rows if row.score.step == step])[0] for step in steps]
    first = [row for row in best if not np.isnan(row.score.chance)]
    return [*first, *(row for row in ranked(rows) if row not in best)][:MOST_CARDS]


def _card(row: Row, among: list[Row]) -> dict[str, str]:
    score, (low, high) = row.score, row.interval
    family = (
        r.score for r in among if (r.score.step, r.score.target) == (score.step, score.target)
    )
    corrected = any(other.place != score.place for other in family)
    p = score.p_fwe if corrected else score.p
    limit = "" if np.isnan(score.p_min) else f" (the smallest attainable is {p_text(score.p_min)})"
    tests = f"{score.n_trials:,} tests" if score.n_trials else ""
    return {
        "label": row.label(among),
        "metric": metric_name(score.metric),
        "value": number(score.value),
        "chance": number(score.chance),
        "interval": "" if np.isnan(low) else f"{number(low)} to {number(high)}",
        "p": f"{'corrected p' if corrected else 'p'} = {p_text(p)}{limit}",
        "verdict": verdict(score, p),
        "basis": f"{len(row.people)} participants" if row.people else tests,
    }
