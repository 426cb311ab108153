"""A methods paragraph, written from the record of what was done."""

from collections import defaultdict

import numpy as np

from bidsdecode.data.scores import Score
from bidsdecode.outputs.reader import Saved
from bidsdecode.outputs.verdicts import joined
from bidsdecode.report.wording import Wording, span


def methods(saved: Saved) -> tuple[str, list[str]]:
    """The paragraph, and its references."""
    manifest, scores, wording = saved.manifest, saved.scores(), Wording()
    records = [*manifest.participant_records, manifest.record]
    steps = defaultdict(list)
    for record in records:
        for step in record.steps:
            steps[step.name, record is manifest.record].append(step)

    libraries = ", ".join(f"{name} {version}" for name, version in manifest.libraries.items())
    space = "each participant's own" if manifest.space == "native" else manifest.space
    sentences = [
        f"Data were analysed in {space} space with bidsdecode {manifest.version} ({libraries})"
    ]
    ordinary = not steps or any(own[0].uses_ordinary_patterns for own in steps.values())
    sentences += wording.patterns([one.patterns for one in records if one.patterns], ordinary)
    for (name, _), own in steps.items():
        first, *rest = wording.step(own)
        sentences += [f"Step {name}: {first}" if len(steps) > 1 else first, *rest]
        sentences += _of_scores([score for score in scores if score.step == name])
    if saved.participant:
        sentences += _of_participant(scores)
    else:
        sentences += _of_group(scores, wording.tests(manifest.record.tests))
    if not all(record.complete for record in records):
        sentences.append(
            "An earlier version made some of these results and recorded less, so this text may "
            "lack their normalisation, folds, model and permutations"
        )
    return ". ".join(sentences) + ".", sorted(wording.references)


def _of_scores(scores: list[Score]) -> list[str]:
    """What one step's scores show of how they were made."""
    sentences = []
    if sizes := [score.n_features for score in scores if score.n_features > 0]:
        sentences.append(f"On average {np.mean(sizes):,.0f} features were used in a fit")
    if controls := [name for score in scores for name in score.controls]:
        sentences.append(f"The target was checked for confounds with {joined(controls)}")
    if any(score.p_fwe > score.p for score in scores if score.participant_id != "mean"):
        sentences.append("A participant's p was corrected by the maximum over regions and times")
    return sentences


def _of_participant(scores: list[Score]) -> list[str]:
    if all(np.isnan(score.ci_low) for score in scores):
        return []
    return [
        "Intervals of accuracy are Wilson's, widened for the dependence between cross-validated "
        "trials and within blocks, runs and items"
    ]


def _of_group(scores: list[Score], tests: list[str]) -> list[str]:
    sentences = []
    if counts := [score.n_participants for score in scores if score.n_participants]:
        sentences.append(f"Scores were averaged over {span(counts)} participants")
        if any(score.n_participants and not np.isnan(score.ci_low) for score in scores):
            sentences[0] += ", with 95% t intervals"
    sentences += tests
    if floors := [score.p_min for score in scores if score.p_min > 0]:
        sentences.append(f"The smallest attainable p was {max(floors):.3g}")
    return sentences
