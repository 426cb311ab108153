import pytest
from hypothesis import given
from hypothesis import strategies as st

from bidsdecode import UsageError
from bidsdecode.config.specs import parse_named_path, parse_values
from bidsdecode.plugin.spec import parse_spec

names = st.from_regex(r"[a-z][a-z0-9_]{0,6}", fullmatch=True)
values = st.text(st.characters(exclude_characters='"', exclude_categories=["C", "Z"]), min_size=1)


@given(names, st.dictionaries(names, values, max_size=4))
def test_a_written_spec_reads_back(name, options):
    text = ", ".join(f'{key}="{v}"' if "," in v else f"{key} = {v}" for key, v in options.items())
    spec = parse_spec(f"{name}:{text}")
    assert (spec.name, spec.options) == (name, options)


@given(st.text())
def test_any_text_is_read_or_refused(text):
    try:
        assert parse_spec(text).name in text
        assert parse_values(text, "--include")[1]
    except UsageError as error:
        assert str(error)


@pytest.mark.parametrize("text", ["", ":k=1", "svm:C", "svm:C=", "svm:C=1,C=2", "svm;rm -rf"])
def test_malformed_specs_are_refused(text):
    with pytest.raises(UsageError):
        parse_spec(text)


def test_values_stay_text():
    assert parse_values('word=__import__("os"), "a,b",01', "") == (
        "word",
        ['__import__("os")', "a,b", "01"],
    )


def test_an_equals_sign_in_a_folder_is_not_a_name():
    assert parse_named_path("V1=masks/a.nii") == ("V1", "masks/a.nii")
    assert parse_named_path("/data/x=1/a.nii") == (None, "/data/x=1/a.nii")
