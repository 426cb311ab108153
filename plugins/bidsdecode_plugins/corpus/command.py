"""The command line of ``bidsdecode-features``."""

import argparse
import sys
from collections.abc import Sequence
from pathlib import Path

#: The probes of Just et al. (2010), and the verbs of Mitchell et al. (2008).
PROBES = (
    "eating=food,vegetable,meat,utensil,eat,drink,dish",
    "manipulation=tool,manipulate,handle,grip,utensil",
    "shelter=building,dwelling,residence,shelter,indoor,enter,entry,drive,travel",
)
VERBS = """taste eat smell touch rub lift manipulate run push fill move ride say fear open approach
near enter see hear listen drive wear break clean"""


def main(argv: Sequence[str] | None = None) -> int:
    parser = argparse.ArgumentParser(
        "bidsdecode-features", description="Build a --features table from a corpus."
    )
    parser.add_argument("corpus", type=Path, help="UTF-8 text, with a passage on each line")
    parser.add_argument(
        "items",
        type=Path,
        help="table of items: its first column of distinct words; the others are kept",
    )
    parser.add_argument("output", type=Path, help="the TSV file to write; it must not exist")
    parser.add_argument(
        "--probe",
        nargs="+",
        default=PROBES,
        metavar="NAME=WORD,WORD",
        help="for the lsa_NAME columns",
    )
    parser.add_argument(
        "--verbs", nargs="+", default=VERBS.split(), help="for the verb_VERB columns"
    )
    parser.add_argument(
        "--window", type=int, default=5, help="words on each side that count as near"
    )
    parser.add_argument("--dimensions", type=int, default=300, help="of the latent semantic space")
    options = parser.parse_args(argv)

    from bidsdecode import BidsdecodeError

    try:
        _build(options)
    except (BidsdecodeError, OSError, ValueError) as error:
        print(f"error: {error}", file=sys.stderr)
        return getattr(error, "exit_code", 1)
    return 0


def _build(options: argparse.Namespace) -> None:
    import numpy as np
    import pandas as pd

    from bidsdecode import UsageError, numbers, read_table, write_table
    from bidsdecode_plugins.corpus.measures import cooccurrence, latent_semantics, words

    if options.output.exists():
        raise UsageError(f"{options.output} exists. Name a new file.")
    frame = pd.DataFrame(read_table(options.items).cells)
    worded = [name for name in frame if np.isnan(numbers(frame[name].to_numpy(str))).any()]
    key = next((name for name in worded if frame[name].is_unique), frame.columns[0])
    frame.insert(0, key, frame.pop(key))
    items = frame[key].str.lower().tolist()
    passages = [
        line for line in options.corpus.read_text(encoding="utf-8-sig").splitlines() if line.strip()
    ]
    probes = {
        name: words(text) for name, _, text in (probe.partition("=") for probe in options.probe)
    }
    cosines, counts = latent_semantics(passages, items, probes, options.dimensions)
    made = {"length": [len(item) for item in items], "frequency": np.log10(counts)}
    made |= dict(zip((f"lsa_{name}" for name in probes), cosines.T))
    verbs = cooccurrence(passages, items, [verb.lower() for verb in options.verbs], options.window)
    made |= dict(zip((f"verb_{verb}" for verb in options.verbs), verbs.T))
    frame = frame.assign(**{name: values for name, values in made.items() if name not in frame})
    write_table(options.output, frame)
