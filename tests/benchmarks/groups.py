"""The group level, on copies of one full-size participant's results."""

import time

import numpy as np

from tests.benchmarks.commands import command
from tests.benchmarks.decoding import pipeline
from tests.benchmarks.harness import CORES, Race, Sampled, case
from tests.benchmarks.inputs import made_once, patterns, study
from tests.support import one, read_tsv, value


def one_participant():
    return made_once("reported", lambda out: command(study("full"), out, "participant"))


def cohort(size):
    source = one_participant()

    def make(root):
        (root / "dataset_description.json").hardlink_to(source / "dataset_description.json")
        for path in (source / "sub-01" / "func").iterdir():
            for who in (f"sub-{number:02d}" for number in range(1, size + 1)):
                copy = root / who / "func" / path.name.replace("sub-01", who)
                copy.parent.mkdir(parents=True, exist_ok=True)
                if path.suffix in (".json", ".tsv"):
                    text = path.read_text().replace("sub-01", who).replace('"01"', f'"{who[4:]}"')
                    copy.write_text(text.replace("\t01\t", f"\t{who[4:]}\t"))
                else:
                    copy.hardlink_to(path)

    return made_once(f"cohort{size}", make)


def group_mean(root, *options, **where):
    command(study("full"), root, "group", "--overwrite", *options)
    scores = read_tsv(one(root / "group", "*_scores.tsv"))
    return value(scores, participant_id="mean", **where)


@case("Group tables, maps and report", "100 × full", "ten times ours on 10", 0.9)
def group_growth():
    large, small = cohort(100), cohort(10)
    return Race(lambda: group_mean(large), lambda: group_mean(small), np.isclose, 0.1)


@case("Decoding across participants", "20 × full", "`SelectKBest`, shrinkage LDA")
def group_across():
    root, (X, y, _, _) = cohort(20), patterns("full")
    how = ("--cv", "subject", "--name", "across", "--source", "default", "--permutations", "0")
    how += ("--selector", "fisher")

    def peer():
        start = time.perf_counter()
        score = pipeline("lda", "fisher").fit(np.tile(X, (19, 1)), np.tile(y, 19)).score(X, y)
        # One fold is timed, with no reading, and credited with perfect use of the cores.
        return Sampled(score, (time.perf_counter() - start) * (20 / CORES - 1))

    return Race(lambda: group_mean(root, *how, scope="across"), peer, lambda a, b: min(a, b) > 0.5)
