"""The default's balanced accuracy on each real dataset, beside two scripts, on the same folds.

Run as ``python -m tests.benchmarks.real_data [NAME ...]``.
"""

import json
import os
import sys
import tempfile
import warnings
from dataclasses import replace
from functools import reduce
from pathlib import Path

import nibabel as nib
import numpy as np
from nilearn.decoding import Decoder
from nilearn.glm.first_level import FirstLevelModel
from sklearn.feature_selection import SelectPercentile
from sklearn.metrics import balanced_accuracy_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.svm import LinearSVC

import bidsdecode
from bidsdecode.outputs.reader import find_saved
from bidsdecode.plugin.registry import Registry
from tests.benchmarks.inputs import saved_patterns
from tests.support import REPOSITORY

DATA = Path(os.environ.get("BIDSDECODE_TEST_DATA", REPOSITORY.parent / "shared" / "data"))
PAIN = {"betas": DATA / "pain" / "betas.tsv", "space": "MNI152NLin6Asym", "cv": "subject"}
#: name: folder, settings
ROWS = {
    "haxby-slice": ("haxby-slice", {}),
    "rapid, 2.5 s apart": ("rapid", {"participant_label": "fast"}),
    "rapid, 5 s apart": ("rapid", {"participant_label": "medium"}),
    "pictures": ("pictures", {}),
    "localizer": ("localizer", {"target": "modality", "cv": "contiguous"}),
    "fingers, which finger": ("fingers", {"target": "finger"}),
    "fingers, how many presses": ("fingers", {"target": "presses"}),
    "pain": ("pain", PAIN),
}
QUICK = {"permutations": 0, "skip_reports": True, "nprocs": 1}


def ours(root, out, settings):
    scores = bidsdecode.run(root, out, **settings, **QUICK).frame()
    if settings.get("cv") == "subject":
        scores = (
            bidsdecode.run(root, out, "group", **QUICK).frame().query("participant_id == 'mean'")
        )
    return scores.query("metric == 'balanced_accuracy'")["value"].mean()


def nilearn_z_maps(root, saved, trials, geometry):
    """A z-map for each trial, from ``FirstLevelModel`` as it comes."""
    mask, rows = geometry.image(np.ones(len(geometry), bool)), []
    (repetition,) = {
        json.loads(path.read_text())["RepetitionTime"] for path in root.glob("*_bold.json")
    }
    for entry in saved.entries("patterns"):
        sidecar = saved.file(entry).with_name(saved.file(entry).name.partition(".")[0] + ".json")
        source = json.loads(sidecar.read_text())["Sources"][0]
        (path,) = root.glob(f"derivatives/**/{source.rpartition('/')[2]}")
        own = trials.take(trials.run == entry.run).frame()[["onset", "duration"]].astype(float)
        own["trial_type"] = [f"trial{row}" for row in own.index]
        model = FirstLevelModel(repetition, mask_img=mask).fit(nib.load(path), own)
        maps = (model.compute_contrast(name).get_fdata() for name in own["trial_type"])
        rows += [volume[tuple(geometry.voxels.T)] for volume in maps]
    return np.array(rows, np.float32)


def nilearn_decoder(X, y, train, test, geometry):
    mask = geometry.image(np.ones(len(geometry), bool))
    decoder = Decoder(mask=mask).fit(geometry.image(X[train]), y[train])
    return decoder.predict(geometry.image(X[test]))


def expert_decoder(X, y, train, test, geometry):
    share = 20 if X.shape[1] > 1000 else 100
    model = make_pipeline(
        SelectPercentile(percentile=share), StandardScaler(), LinearSVC(class_weight="balanced")
    )
    return model.fit(X[train], y[train]).predict(X[test])


def accuracy(predict, X, trials, geometry, settings):
    y = trials[settings.get("target", "trial_type")]
    splitter = Registry().choose("splitter", settings.get("cv", "run")).build()
    folds = list(splitter.split(replace(trials, label=y)))
    guesses = [predict(X, y, fold.train, fold.test, geometry) for fold in folds]
    return balanced_accuracy_score(
        np.concatenate([y[f.test] for f in folds]), np.concatenate(guesses)
    )


def peers(root, out, settings):
    """The accuracies of nilearn's defaults and of the expert's script."""
    has_series = any(root.glob("*_bold.json"))
    estimator = {"estimator": "lss:separate=false"} if has_series else {}
    bidsdecode.run(root, out, selector="none", **settings, **estimator, **QUICK)
    people, found = saved_patterns(out), []
    if settings.get("cv") == "subject":
        shared = people[0][2].at(reduce(np.intersect1d, [own.sites for _, _, own in people]))
        X = np.vstack([values[:, np.isin(own.sites, shared.sites)] for values, _, own in people])
        people = [(X, bidsdecode.Trials.concatenate([p[1] for p in people]), shared)]
    for saved, (X, trials, geometry) in zip(find_saved(out), people):
        plain = nilearn_z_maps(root, saved, trials, geometry) if has_series else X
        runs = trials.runs()
        centred = X - bidsdecode.group_means(X, runs, runs.max() + 1)[runs]
        scripts = (nilearn_decoder, plain), (expert_decoder, centred)
        found.append([accuracy(*script, trials, geometry, settings) for script in scripts])
    return np.mean(found, axis=0)


def main(words):
    warnings.simplefilter("ignore")
    print("| Data | bidsdecode | nilearn's defaults | An expert's script |\n|---|--:|--:|--:|")
    for name, (folder, settings) in ROWS.items():
        if not words or any(word in name for word in words):
            with tempfile.TemporaryDirectory() as scratch:
                own = ours(DATA / folder, Path(scratch, "ours"), settings)
                others = peers(DATA / folder, Path(scratch, "peers"), settings)
            print(f"| {name} | {own:.3f} | {others[0]:.3f} | {others[1]:.3f} |", flush=True)


if __name__ == "__main__":
    main(sys.argv[1:])
