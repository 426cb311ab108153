import pytest

from bidsdecode_plugins.corpus.measures import cooccurrence, verb_forms


@pytest.mark.parametrize(
    "forms",
    [
        "see sees seeing saw seen",
        "run runs running ran",
        "rub rubs rubbing rubbed",
        "ride rides riding rode ridden",
        "say says saying said",
        "push pushes pushing pushed",
        "taste tastes tasting tasted",
        "hear hears hearing heard",
        "clean cleans cleaning cleaned",
        "hop hops hopping hopped",
        "carry carries carrying carried",
        "tie ties tying tied",
        "travel travels traveling travelling traveled travelled",
    ],
)
def test_a_verb_has_its_forms_and_no_others(forms):
    assert verb_forms(forms.split()[0]) == set(forms.split())


def test_nouns_that_look_like_a_verb_do_not_count():
    passages = ["a plank and a saw", "corn seed", "runes on a stone", "we saw the cow run"]
    counts = cooccurrence(passages, ["plank", "corn", "stone", "cow"], ["see", "run"], 5)
    assert (counts > 0).tolist() == [[False, False]] * 3 + [[True, True]]
