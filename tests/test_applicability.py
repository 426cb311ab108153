"""A setting that cannot apply is refused by name, and one that is accepted is read."""

import nibabel as nib
import pytest

import bidsdecode
from bidsdecode import UsageError
from bidsdecode.config.recipe import make_recipe
from bidsdecode.config.settings import FIELDS, flag
from bidsdecode.plugin.registry import Registry
from bidsdecode.workflow.applicability import Situation, require_applicable
from tests.support import one, planted

#: For every setting, a value that asks for something.
VALUES = {
    "participant_label": "01", "session_label": "1", "task_id": "a", "space": "T1w",
    "bids_filter_file": "f.json", "derivatives": "d", "mesh": "m.surf.gii", "use_raw": True,
    "betas": "b.tsv", "skip_bids_validation": True, "target": "half", "target_type": "continuous",
    "item": "exemplar", "presentation": "half", "category": "half", "include": "half=0",
    "exclude": "half=0", "relabel": "0=0,1", "features": "f.tsv", "mask": "m.nii",
    "mask_threshold": 0.5, "atlas": "a.nii", "atlas_as": "mask", "estimator": "lsa",
    "per": "condition", "confounds": "motion", "high_pass": 0.02, "hrf_shift": 2, "smoothing": 4,
    "normalize": "zscore", "selector": "fisher:k=5", "decoder": "gnb", "cv": "session",
    "permutations": 7, "random_seed": 1, "source": "other", "map_correction": "tfce",
    "compare": ["roi=a", "roi=b"], "name": "mine", "overwrite": True, "nprocs": 2, "mem_mb": 900,
    "work_dir": "w", "dask_scheduler": "unused", "reports_only": True, "skip_reports": True,
    "dry_run": True,
}  # fmt: skip
#: These make the steps, and so always apply.
RECIPE = {"analysis", "preset", "config", "skip_step", "plugin_dir"}
RARE = "category presentation map_correction"
#: What each analysis cannot use, with the default splitter and its default selector.
REFUSED = {
    "decode": "presentation map_correction",
    "searchlight": "category presentation",
    "regions": "category presentation",
    "compositional": RARE,
    "each-factor": RARE,
    "timecourse": RARE,
    "rsa": f"{RARE} target_type selector decoder permutations",
    "rsa:radius=6,models=m.tsv": "category presentation target_type selector decoder",
    "rsa:distance=correlation,models=m.tsv": f"{RARE} target_type selector decoder cv",
    "generative": "category map_correction target_type decoder",
    "factors": "map_correction target_type selector decoder cv permutations",
}


def refused(level, **fixed):
    """The settings that are refused when each is added by itself."""
    found = set()
    for name in VALUES.keys() - fixed.keys():
        try:
            require_applicable(Situation(make_recipe(fixed | {name: VALUES[name]}), level))
        except UsageError as error:
            assert str(error).startswith(f"{name if level == 'arrays' else flag(name)} cannot")
            found.add(name)
    return found


def test_the_tables_cover_every_setting_and_analysis():
    assert VALUES.keys() | RECIPE == FIELDS.keys()
    assert {spec.partition(":")[0] for spec in REFUSED} == set(Registry().plugins["analysis"])


@pytest.mark.parametrize("analysis", REFUSED)
def test_every_setting_with_every_analysis(analysis):
    expected = {"mask_threshold", *REFUSED[analysis].split()}
    assert refused("participant", analysis=analysis) == expected


def test_every_setting_with_betas_and_without_an_hrf():
    usual = refused("participant")
    assert refused("participant", betas="b.tsv") - usual == {"confounds", "high_pass", "hrf_shift"}
    for estimator in ("window", "volume"):
        assert refused("participant", estimator=estimator) - usual == {"hrf_shift"}


def test_every_setting_with_arrays():
    accepted = """target target_type item category include exclude relabel features mask atlas
        normalize selector decoder cv permutations random_seed nprocs work_dir dask_scheduler
        skip_reports skip_bids_validation"""
    assert VALUES.keys() - refused("arrays") == set(accepted.split())
    with pytest.raises(UsageError, match="dry_run"):
        bidsdecode.decode(*planted(), dry_run=True)


@pytest.mark.parametrize("analysis", ["decode", "searchlight", "timecourse", "rsa"])
def test_what_is_accepted_changes_the_results(simulated, tmp_path, analysis):
    names = {"estimator", "per", "confounds", "high_pass", "hrf_shift", "smoothing", "normalize"}
    names |= {"selector", "decoder", "permutations"}
    values = VALUES | {"confounds": "none", "normalize": "pattern"}
    spec = {"searchlight": "searchlight:radius=3", "timecourse": "timecourse:start=6,stop=6"}
    fixed = {"analysis": spec.get(analysis, analysis), "participant_label": "01", "permutations": 0}

    def outputs(name, **more):
        results = bidsdecode.run(simulated, tmp_path / name, **fixed | more)
        tables = [table.frame.to_csv() for table in results.tables]
        if analysis == "timecourse":
            # It samples the series itself, but the estimator's patterns are saved for later steps.
            tables.append(
                nib.load(one(tmp_path / name, "*run-1*betaseries.nii.gz")).get_fdata().sum()
            )
        return results.frame().to_csv(), tables, [own.values.tobytes() for own in results.maps]

    usual = outputs("usual")
    for name in sorted(names - refused("participant", analysis=analysis)):
        assert outputs(name, **{name: values[name]}) != usual, name


@pytest.mark.parametrize(
    "settings",
    [
        {"analysis": ["rsa", "decode"], "decoder": "svm"},
        {"analysis": ["rsa", "decode"], "decoder": "svm", "skip_step": "decode"},
        {"analysis": "rsa", "decoder": "lda", "selector": "none"},
        {"analysis": "rsa", "preset": "barbu2014"},
        {"betas": "b.tsv", "confounds": "none", "high_pass": 0, "hrf_shift": "auto"},
        {"mask": "m.nii", "mask_threshold": 0.5},
        {"presentation": "half", "cv": "presentations"},
        {"presentation": "half", "selector": "stability"},
    ],
    ids=str,
)
def test_what_some_step_uses_or_would_happen_anyway_is_accepted(settings):
    require_applicable(Situation(make_recipe(settings), "participant"))


def test_a_settings_file_is_checked_step_by_step(tmp_path):
    path = tmp_path / "study.toml"
    path.write_text('[[step]]\nname="a"\n[[step]]\nname="b"\nanalysis="rsa"\ndecoder="svm"')
    with pytest.raises(UsageError, match="--decoder cannot apply: rsa"):
        require_applicable(Situation(make_recipe({"config": path}), "participant"))
    path.write_text('confounds = "motion"')
    with pytest.raises(UsageError, match="confounds"):
        bidsdecode.decode(*planted(), config=path)


@pytest.mark.parametrize("more", [("--mesh", "a.surf.gii"), ("--atlas-as", "mask")], ids=str)
def test_what_the_data_rule_out_is_refused(cli, simulated, out, more):
    cli(simulated, out, "participant", *more).refused(64, more[0])


def test_both_levels_take_the_same_flags_and_the_group_refuses_what_is_too_late(
    cli, simulated, out
):
    flags = ["--decoder", "svm:C=1", "--confounds", "motion", "--permutations", 5, "--name", "a"]
    flags += ["--analysis", "decode", "searchlight:radius=1", "--map-correction", "tfce"]
    for level in ("participant", "group"):
        cli(simulated, out, level, *flags).ok()
        cli(simulated, out, level, *flags, "--reports-only").ok()
    cli(simulated, out, "participant", "--permutations", 5).ok()
    for more in (["--permutations", 50], ["--map-correction", "tfce"], ["--mesh", "a.surf.gii"]):
        cli(simulated, out, "group", "--name", "default", *more).refused(64, more[0])
    for more in (["--decoder", "knn"], ["--dry-run"], ["--skip-reports"]):
        cli(simulated, out, "participant", "--reports-only", *more).refused(64, more[0])
