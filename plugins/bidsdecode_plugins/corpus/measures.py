"""Measures of words in a corpus: latent semantic analysis, and co-occurrence with verbs."""

import re
from collections.abc import Iterable, Mapping, Sequence

import numpy as np
from sklearn.feature_extraction.text import CountVectorizer
from sklearn.preprocessing import normalize
from sklearn.utils.extmath import randomized_svd

from bidsdecode import DataError, Floats

_WORD = r"[^\W\d_]+"
_IRREGULAR = {
    "eat": "ate eaten", "run": "ran", "ride": "rode ridden", "say": "said", "see": "saw seen",
    "hear": "heard", "drive": "drove driven", "wear": "wore worn", "break": "broke broken",
    "smell": "smelled smelt",
}  # fmt: skip
#: Forms that are also unrelated nouns. They count only straight after one of the subjects.
_ALSO_NOUNS = {"saw", "smelt"}
_SUBJECTS = {"i", "you", "he", "she", "it", "we", "they", "who"}


def words(text: str) -> list[str]:
    return re.findall(_WORD, text.lower())


def verb_forms(verb: str) -> set[str]:
    """A verb's forms by the rules of English spelling. Looser guesses hit other words, such as
    "seed", "runes" and "hoped" for see, run and hop."""
    stems = [verb]
    if re.search(r"(^|[^aeiou]|qu)[aeiou][^aeiouwxy]$", verb):
        # In longer verbs, doubling depends on the stress and on the country.
        is_long = len(re.findall(r"(?<!q)u+|[aeio]+", verb)) > 1
        stems = [verb, verb + verb[-1]] if is_long else [verb + verb[-1]]
    present = verb + ("es" if re.search(r"([sxzo]|[cs]h)$", verb) else "s")
    past, ongoing = {stem + "ed" for stem in stems}, {stem + "ing" for stem in stems}
    if re.search(r"[^aeiou]y$", verb):
        present, past = verb[:-1] + "ies", {verb[:-1] + "ied"}
    elif verb.endswith("e"):
        past = {verb + "d"}
        if verb.endswith("ie"):
            ongoing = {verb[:-2] + "ying"}
        elif not verb.endswith(("ee", "oe", "ye")):
            ongoing = {verb[:-1] + "ing"}
    if verb in _IRREGULAR:
        past = set(_IRREGULAR[verb].split())
    return {verb, present, *past, *ongoing}


def _verbs_in(tokens: Sequence[str], column: Mapping[str, int]) -> list[int]:
    """For each token, the column of the verb that it is a form of, or -1."""
    return [
        -1 if token in _ALSO_NOUNS and before not in _SUBJECTS else column.get(token, -1)
        for before, token in zip(["", *tokens], tokens)
    ]


def cooccurrence(
    passages: Iterable[str], items: Sequence[str], verbs: Sequence[str], window: int
) -> Floats:
    """(items, verbs): counts within ``window`` words, each item's scaled to unit length."""
    row = {item: number for number, item in enumerate(items)}
    column = {form: number for number, verb in enumerate(verbs) for form in verb_forms(verb)}
    counts = np.zeros((len(items), len(verbs)))
    for tokens in map(words, passages):
        places = [place for place, token in enumerate(tokens) if token in row]
        found = _verbs_in(tokens, column) if places else []
        for place in places:
            before = found[max(place - window, 0) : place]
            after = found[place + 1 : place + window + 1]
            for verb in before + after:
                if verb >= 0:
                    counts[row[tokens[place]], verb] += 1
    return normalize(counts)


def latent_semantics(
    passages: Sequence[str],
    items: Sequence[str],
    probes: Mapping[str, Sequence[str]],
    dimensions: int,
) -> tuple[Floats, Floats]:
    """Each item's cosine with each probe's words (Landauer and Dumais 1997), and its count."""
    vectorizer = CountVectorizer(token_pattern=_WORD, dtype=np.float64)
    counts = vectorizer.fit_transform(passages).T.tocsr()
    number, totals = vectorizer.vocabulary_, np.asarray(counts.sum(axis=1)).ravel()
    if absent := [item for item in items if item not in number]:
        raise DataError(
            f"The corpus never has {', '.join(absent[:20])}. Use a larger one, with single words as items."
        )
    # Log-entropy weights: a word that is spread evenly over passages says little about any.
    shares = normalize(counts, "l1")
    shares.data *= np.log(shares.data)
    weights = 1 + np.asarray(shares.sum(axis=1)) / np.log(max(counts.shape[1], 2))
    left, strengths, _ = randomized_svd(
        counts.log1p().multiply(weights).tocsr(), min(dimensions, *counts.shape), random_state=0
    )
    vectors, targets = left * strengths, []
    for name, probe in probes.items():
        known = [number[word] for word in probe if word in number and word not in items]
        if not known:
            raise DataError(
                f'The corpus has no word of the probe "{name}", items aside. Give other --probe words.'
            )
        targets.append(vectors[known].sum(axis=0))
    rows = [number[item] for item in items]
    return normalize(vectors[rows]) @ normalize(np.array(targets)).T, totals[rows]
