import pytest

from bidsdecode import UsageError
from bidsdecode.config.recipe import make_layer, make_recipe

CONFIG = """
decoder = "gnb"
target = "colour"
mask = "V1=masks/a.nii"

[[step]]
name = "first"

[[step]]
name = "second"
decoder = "svm:C=10"
selector = ["fisher:k=50", "stability:k=10"]

[[step]]
name = "pooled"
cv = "subject"
"""


@pytest.fixture
def config(tmp_path):
    (tmp_path / "study.toml").write_text(CONFIG)
    return tmp_path / "study.toml"


def test_steps_override_shared_settings(config):
    first, second, pooled = make_recipe({"config": config}).steps
    assert (str(first.decoder), str(second.decoder)) == ("gnb", "svm:C=10.0")
    assert [str(selector) for selector in second.selectors] == ["fisher:k=50", "stability:k=10"]
    assert (first.level, pooled.level) == ("participant", "group")
    assert first.settings.mask == (f"V1={config.parent / 'masks' / 'a.nii'}",)


def test_flags_override_the_file_and_skip_steps(config):
    recipe = make_recipe({"config": config, "decoder": "ridge", "skip_step": "pooled"})
    assert [(s.name, str(s.decoder)) for s in recipe.steps] == [
        ("first", "ridge"),
        ("second", "ridge"),
    ]


def test_a_record_reads_back_as_the_same_recipe(config):
    record = make_recipe({"config": config, "hrf_shift": -2}).record()
    assert make_recipe({}, make_layer(record, "")).record() == record


def test_spelling_out_a_default_changes_nothing():
    assert make_recipe({"decoder": "svm:C=1"}).record() == make_recipe({"decoder": "svm"}).record()


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"decodr": "svm"}, 'Did you mean "decoder"'),
        ({"decoder": "smv"}, 'Did you mean "svm"'),
        ({"decoder": "svm:c0st=1"}, "Its options: C, loss"),
        ({"decoder": "svm:C=-1"}, "greater than 0"),
        ({"selector": "fisher:k=0"}, "greater than 0"),
        ({"cv": "cross"}, "cross:column="),
        ({"permutations": 10**9}, "from 0 to 100,000"),
        ({"hrf_shift": "nan"}, "--hrf-shift cannot be"),
        ({"normalize": "runs"}, "'run'"),
        ({"name": "../up"}, "letters and digits"),
        ({"include": "correct"}, "NAME=VALUE"),
        ({"skip_step": "decod"}, 'Did you mean "decode"'),
    ],
)
def test_wrong_settings_say_what_is_allowed(settings, message):
    with pytest.raises(UsageError, match=message):
        make_recipe(settings)


def test_a_step_cannot_have_its_own_patterns(config):
    config.write_text('[[step]]\nname = "a"\nestimator = "lsa"\n')
    with pytest.raises(UsageError, match="All steps share estimator"):
        make_recipe({"config": config})


@pytest.mark.parametrize(
    ("given", "model"),
    [
        ({}, ["stacked"]),
        ({"decoder": "stacked"}, ["stacked"]),
        ({"decoder": "svm"}, ["fisher", "svm"]),
        ({"selector": "fisher"}, ["fisher", "lda"]),
        ({"selector": "none"}, ["lda"]),
    ],
)
def test_a_named_selector_or_decoder_means_the_same_over_saved_defaults(given, model):
    saved = make_layer(make_recipe({}).record(), "")
    for (step,) in (make_recipe(given).steps, make_recipe(given, saved).steps):
        assert [str(one) for one in (*step.selectors, step.decoder)] == model
