"""``--dry-run``: a plan in plain text."""

from collections import Counter

import numpy as np

from bidsdecode.data import notes
from bidsdecode.errors import listing
from bidsdecode.evaluation.permutations import permute
from bidsdecode.evaluation.problem import Problem
from bidsdecode.inputs.runs import run_names
from bidsdecode.runtime.files import absence
from bidsdecode.workflow.plan import Plan


def describe_plan(plan: Plan) -> str:
    lines = [plan.destination.title]
    for source, name in zip(plan.sources, run_names(plan.sources) if plan.sources else []):
        lines.append(f"  {name}")
        files = [("image", path) for path in source.images]
        files += [("events", source.events), ("mask", source.mask), ("confounds", source.confounds)]  # type: ignore[list-item]
        for role, path in files:
            if path:
                remark = f"  (note: {absence(path)})" if absence(path) else ""
                lines.append(f"    {role + ':':<11}{path.name}{remark}")
    with notes.collect(quiet=True) as more:
        for step, problems in plan.problems.items():
            for problem in problems:
                lines += _describe_problem(step, problem)
                permute(problem, 0, 0)
    lines += [
        f"  {'warning' if note.level == 'warning' else 'note'}: {note.text}"
        for note in plan.notes + more
    ]
    if plan.error:
        lines.append(f"  {'skipped' if plan.skipped else 'problem'}: {plan.error}")
    return "\n".join(lines)


def _describe_problem(step: str, problem: Problem) -> list[str]:
    counts = Counter(problem.trials.label.tolist())
    lines = [f"  step {step}, target {problem.target}: {len(problem.classes)} classes"]
    lines += [f"    {name}: {counts[name]} trials" for name in problem.classes]
    lines.append(f"    {len(problem.folds)} folds")
    for fold in problem.folds:
        tested = listing(np.unique(problem.trials.run[fold.test]), 4)
        lines.append(
            f"    fold {fold.name}: train on {len(fold.train)}, test on {len(fold.test)} of {tested}"
        )
    return lines
