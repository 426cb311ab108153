"""Collects the facts of a record from wherever the work is done, in any thread or process."""

import math
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from pathlib import Path
from typing import Any, TypeVar

import numpy as np

from bidsdecode.data.record import Chosen, Fact, Value

T = TypeVar("T")
R = TypeVar("R")

#: Distinct facts in order, as the keys of a dict.
Facts = dict[Fact, None]
_open: ContextVar[Facts | None] = ContextVar("journal", default=None)


def record_choice(name: str, value: Any) -> None:
    """Put something that was chosen from the data in the manifest and the methods text.

    Call it from an estimator's ``operator``, a selector's or decoder's ``fit``, or an analysis.
    ``record_choice("the penalty", 0.1)`` gives "The penalty was 0.1." Numbers that differ between
    runs, fits (permuted ones too) or participants are stated as a range.

    name: the subject of that sentence. The name of one of the analysis's options replaces that
        option's value instead.
    value: a number, a truth value or a few words.
    """
    add(Chosen(name, plain(value)))


def plain(value: Any) -> Value:
    """The value as JSON can hold it. A file is known by its name, and an object by its class."""
    if isinstance(value, np.generic):
        value = value.item()
    if isinstance(value, float) and not math.isfinite(value):
        return str(value)
    if isinstance(value, Value):
        return value
    if isinstance(value, tuple | list):
        return " + ".join(str(plain(one)) for one in value)
    if hasattr(value, "get_params"):
        return " ".join(repr(value).split())
    return value.name if isinstance(value, Path) else type(value).__name__


def add(*facts: Fact) -> None:
    """Add facts to the innermost ``collect``, if there is one."""
    if (journal := _open.get()) is not None:
        journal.update(dict.fromkeys(facts))


@contextmanager
def collect() -> Iterator[Facts]:
    """Gather the facts that are added inside the block. An outer block does not get them."""
    facts: Facts = {}
    token = _open.set(facts)
    try:
        yield facts
    finally:
        _open.reset(token)


def with_facts(job: Callable[[T], R], task: T) -> tuple[R, Facts]:
    """In a worker: ``job(task)``, and the facts that it added."""
    with collect() as facts:
        return job(task), facts


def receive(done: Iterable[tuple[R, Facts]]) -> Iterator[R]:
    """The results of ``with_facts``, whose facts are added here."""
    for result, facts in done:
        add(*facts)
        yield result
