"""Python objects in place of plugins' names, such as ``decoder=LinearSVC(C=10)``."""

import copyreg
import hashlib
import sys
from collections.abc import Iterator
from types import CodeType, FunctionType, ModuleType
from typing import Any

from bidsdecode.errors import UsageError

_PLAIN = (str, bytes, int, float, type(None))


class ObjectSpec(str):
    """``Class:object=DIGEST``: the text that stands for ``value`` in the settings.

    The digest covers the object's state and its code, so equal texts give equal results.
    """

    value: Any


def spec_of(value: Any) -> ObjectSpec:
    """The spec of an unfitted copy of ``value``."""
    from sklearn.base import clone

    if isinstance(value, type):
        raise UsageError(f"{value.__name__} is a class. Pass an object of it: {value.__name__}().")
    try:
        copy = clone(value, safe=False)
        digest = hashlib.sha256(repr(list(_content(copy))).encode()).hexdigest()[:16]
    except (TypeError, RuntimeError) as error:
        raise UsageError(
            f"{type(value).__name__} cannot be copied for each fold: {error}"
        ) from None
    spec = ObjectSpec(f"{type(value).__name__.lstrip('_')}:object={digest}")
    spec.value = copy
    return spec


def _content(value: Any, within: tuple[int, ...] = ()) -> Iterator[Any]:
    """All that ``value`` consists of, as plain values that are the same in every session."""
    if isinstance(value, _PLAIN):
        yield value
    elif id(value) not in within:
        yield "("
        for part in _parts(value):
            yield from _content(part, (*within, id(value)))
        yield ")"


def _parts(value: Any) -> Any:
    if type(value) in (list, tuple):
        return value
    if type(value) is dict:
        return value.items()
    if isinstance(value, set | frozenset):
        return sorted(value, key=repr)
    if isinstance(value, ModuleType):
        return [value.__name__]
    if isinstance(value, CodeType):
        return value.co_code, value.co_names, value.co_consts
    if isinstance(value, property):
        return [value.fget]
    if isinstance(value, staticmethod | classmethod):
        return [value.__func__]
    if isinstance(value, type | FunctionType):
        return value.__qualname__, _version(value) or _code_of(value)
    # What pickle would save: how to make the object, and its state.
    reducer = copyreg.dispatch_table.get(type(value))
    saved = reducer(value) if reducer else value.__reduce_ex__(2)
    return [list(part) if isinstance(part, Iterator) else part for part in saved]


def _version(value: Any) -> str:
    """Of the package that defines a class or function; "" for a script's, whose code may change."""
    module = str(value.__module__)
    package = module.partition(".")[0]
    if not hasattr(sys.modules.get(module), value.__qualname__.partition(".")[0]):
        return ""
    if package in sys.stdlib_module_names:
        return package
    version = getattr(sys.modules.get(package), "__version__", "")
    return version and f"{module} {version}"


def _code_of(value: Any) -> list[Any]:
    """A class's methods and constants, or a function's code with the outer values that it names."""
    from numpy import ndarray

    followed: tuple[type, ...] = (*_PLAIN, tuple, list, dict, ndarray, type, FunctionType)
    if isinstance(value, type):
        followed += property, staticmethod, classmethod
        named = [pair for pair in vars(value).items() if pair[0][:2] != "__" or callable(pair[1])]
        fixed: Any = value.__bases__
    else:
        named = [(name, value.__globals__.get(name)) for name in value.__code__.co_names]
        cells = [cell.cell_contents for cell in value.__closure__ or ()]
        fixed = value.__code__, value.__defaults__, cells
    return [fixed, *(pair for pair in named if isinstance(pair[1], followed))]
