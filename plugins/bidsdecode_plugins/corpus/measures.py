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
}  # fmt: skip


def words(text: str) -> list[str]:
    return re.findall(_WORD, text.lower())


def verb_forms(verb: str) -> set[str]:
    """The English forms of a verb. Forms that do not exist never occur, and do no harm."""
    stem, doubled = verb.removesuffix("e"), verb + verb[-1]
    regular = {
        verb + "s",
        verb + "es",
        verb + "ing",
        stem + "ed",
        stem + "ing",
        doubled + "ed",
        doubled + "ing",
    }
    return {verb, *regular, *_IRREGULAR.get(verb, "").split()}


def cooccurrence(
    passages: Iterable[str], items: Sequence[str], verbs: Sequence[str], window: int
) -> Floats:
    """(items, verbs): counts within ``window`` words, each item's scaled to unit length."""
    row = {item: number for number, item in enumerate(items)}
    column = {form: number for number, verb in enumerate(verbs) for form in verb_forms(verb)}
    counts = np.zeros((len(items), len(verbs)))
    for tokens in map(words, passages):
        for place in (place for place, token in enumerate(tokens) if token in row):
            for near in (
                *tokens[max(place - window, 0) : place],
                *tokens[place + 1 : place + window + 1],
            ):
                if near in column:
                    counts[row[tokens[place]], column[near]] += 1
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
