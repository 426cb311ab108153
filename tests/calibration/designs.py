"""Simulated studies of ordinary designs, in which most regions hold no code and a few do.

Every trial shows one of 24 items: 3 kinds × 2 sizes × 4 exemplars, each with a rating. Runs belong
to two sessions and two forms, so that any splitter applies. A planted region responds in
proportion to an item's kind, size and rating, alike in everyone. Every region also has the trouble
that the design is named for.
"""

import json
from dataclasses import dataclass

import nibabel as nib
import numpy as np
import pandas as pd
from scipy.signal import lfilter
from scipy.stats import gamma

from tests.support import write_tsv

DESIGNS = {
    "random": "Random order",
    "cue": "A cue that carries the code, 2 to 4 s before each trial",
    "unequal": "Classes of 4:1:1",
    "blocks": "Mini-blocks of one class",
    "one order": "One order in all runs, with adaptation",
    "trend": "A trend in the target and in the voxels",
    "repeats": "Repeated stimuli with patterns of their own",
    "one-back": "One-back repeats",
    "two tasks": "Two conditions with an offset; one lacks a class",
    "unrelated": "A code of its own in each participant and condition",
}
ITEMS = np.arange(24)
KIND, SIZE = ITEMS % 3, ITEMS // 3 % 2
NAMES = np.array([f"item{number:02}" for number in ITEMS])
SPACE = "MNI152NLin2009cAsym"
#: A region is a slab of 2 × 3 × 2 voxels, and an empty slab lies between any two.
REGION = (2, 3, 2)
TR = 2.0


@dataclass(frozen=True)
class Size:
    participants: int = 8
    empty: int = 10
    planted: int = 2
    runs: int = 6
    effect: float = 0.25

    @property
    def regions(self):
        return [f"empty{k}" for k in range(self.empty)] + [
            f"planted{k}" for k in range(self.planted)
        ]


def write_study(root, design, size, seed):
    """A BIDS dataset of preprocessed images, with ``atlas.nii.gz`` and ``features.tsv`` beside it."""
    rng = np.random.default_rng([seed, list(DESIGNS).index(design), size.runs])
    rating = rng.permutation(np.linspace(-1.7, 1.7, len(ITEMS))).round(3)
    features = np.column_stack([np.eye(3)[KIND] * 1.5, SIZE - 0.5, 0.5 * rating])
    voxels = len(size.regions) * np.prod(REGION)
    is_planted = np.arange(voxels) >= size.empty * np.prod(REGION)
    code = features @ rng.normal(0, size.effect, (features.shape[1], voxels)) * is_planted
    (root / "bids").mkdir(parents=True)
    about = {"Name": design, "BIDSVersion": "1.9.0"}
    (root / "bids" / "dataset_description.json").write_text(json.dumps(about))
    (root / "bids" / "task-main_bold.json").write_text(json.dumps({"RepetitionTime": TR}))
    for participant in range(size.participants):
        _write_participant(
            root / "bids", f"sub-{participant:02}", design, size, rng, features, rating, code
        )
    numbers = np.arange(1, len(size.regions) + 1)
    _save(root / "atlas.nii.gz", np.repeat(numbers, np.prod(REGION))[None], single=True)
    write_tsv(root / "atlas.tsv", pd.DataFrame({"index": numbers, "name": size.regions}))
    table = {"item": NAMES, "animal": 1 * (KIND == 0), "tool": 1 * (KIND == 1), "value": rating}
    write_tsv(root / "features.tsv", pd.DataFrame(table))
    model = pd.DataFrame(1 * (KIND[:, None] != KIND), NAMES, NAMES)
    write_tsv(root / "kind.tsv", model.reset_index(names="item"))


def _write_participant(root, who, design, size, rng, features, rating, code):
    voxels, cycles = code.shape[1], max(1, 6 // size.runs)
    common, offset = rng.uniform(0.3, 1, voxels), rng.normal(0, 0.5, voxels)
    own = rng.normal(0, 0.5, (len(ITEMS), voxels))
    unrelated = features @ rng.normal(0, 0.35, (2, features.shape[1], voxels)) * ~code.any(axis=0)
    fixed = rng.permutation(np.tile(ITEMS, cycles))
    for run in range(size.runs):
        orders = (_order(design, rng, rating, run % 2) for _ in range(cycles))
        shown = fixed if design == "one order" else np.concatenate(list(orders))
        onsets, place = _onsets(design, rng, len(shown)), np.arange(len(shown))
        patterns = common + code[shown]
        if design in ("one order", "trend"):
            patterns += np.outer(3 * np.exp(-3 * place / len(shown)), common)
        elif design in ("repeats", "one-back"):
            patterns += own[shown]
        elif design == "two tasks":
            patterns += run % 2 * offset
        elif design == "unrelated":
            patterns += unrelated[run % 2, shown]
        columns = {"kind": np.array(["animal", "tool", "place"])[KIND], "size": SIZE, "item": NAMES}
        columns |= {"rating": rating, "stim_file": np.char.add(NAMES, ".png")}
        events = pd.DataFrame(columns).iloc[shown].assign(onset=onsets, duration=1.0, phase="trial")
        events["form"] = ["picture", "word"][run % 2]
        if design not in ("repeats", "one-back"):
            events = events.drop(columns="stim_file")
        if design == "cue":
            cues = events.assign(onset=onsets - rng.uniform(2, 4, len(shown)), phase="cue")
            events = pd.concat([events, cues])
            patterns = np.concatenate([patterns, common + unrelated[0, shown]])
        session = f"ses-{1 + 2 * run // size.runs}"
        stem = root / who / session / "func" / f"{who}_{session}_task-main_run-{run + 1}"
        stem.parent.mkdir(parents=True, exist_ok=True)
        write_tsv(f"{stem}_events.tsv", events.sort_values("onset"))
        _save(f"{stem}_bold.nii", _series(rng, events["onset"].to_numpy(), patterns))


def _order(design, rng, rating, is_second_form):
    """The items of one run."""
    order = rng.permutation(ITEMS)
    if design == "unequal":
        return rng.permutation(np.concatenate([ITEMS, *[ITEMS[KIND == 0]] * 3]))
    if design == "blocks":
        blocks = [half for kind in range(3) for half in np.split(order[KIND[order] == kind], 2)]
        return np.concatenate(rng.permutation(blocks))
    if design == "trend":
        return np.argsort(KIND + 0.6 * rating + rng.normal(0, 2, len(ITEMS)))
    if design == "one-back":
        return np.repeat(order, 1 + (rng.random(len(order)) < 0.4))
    if design == "two tasks" and is_second_form:
        return order[KIND[order] < 2]
    return order


def _onsets(design, rng, count):
    shortest, longest = {"blocks": (3, 4), "cue": (9, 12)}.get(design, (5, 9))
    pauses = 10 * (np.arange(count) // 4) * (design == "blocks")
    return (10 + np.cumsum(rng.uniform(shortest, longest, count)) + pauses).round(2)


def _series(rng, onsets, patterns):
    """(volumes, voxels): the responses, in noise with autocorrelation, a random walk and an offset."""
    times = np.arange(0, onsets.max() + 22, TR)
    lags = times[:, None] - onsets - 0.5
    responses = gamma.pdf(lags, 6.5, scale=0.9) - 0.35 * gamma.pdf(lags, 13, scale=0.9)
    shape = len(times), patterns.shape[1]
    noise = lfilter([0.95], [1, -0.3], rng.normal(size=shape), axis=0)
    noise += np.cumsum(rng.normal(0, 0.08, shape), axis=0) + rng.normal(0, 3, shape[1])
    return 1000 + noise + responses / responses.max() @ patterns


def _save(path, values, single=False):
    """values: (volumes, voxels). The gaps keep a searchlight within its region."""
    slabs = values.T.reshape(-1, *REGION, len(values))
    spaced = np.concatenate([slabs, np.zeros_like(slabs)], axis=1).reshape(-1, *slabs.shape[2:])
    image = nib.Nifti1Image(
        (spaced[..., 0] if single else spaced).astype("f4"), np.diag([3, 3, 3, 1.0])
    )
    image.header["pixdim"][4] = TR
    image.to_filename(path)
