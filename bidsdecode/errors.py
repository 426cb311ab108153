"""Errors that are the user's to fix, each with its exit code from the BIDS execution draft."""

from collections.abc import Iterable
from difflib import get_close_matches


class BidsdecodeError(Exception):
    """A failure whose message says what went wrong and what to do next."""

    exit_code = 1


class InvalidBIDSError(BidsdecodeError):
    """A file that the analysis needs breaks the BIDS specification."""

    exit_code = 16


class UnknownLevelError(BidsdecodeError):
    """The analysis level is neither ``participant`` nor ``group``."""

    exit_code = 17


class NothingMatchedError(BidsdecodeError):
    """The filters leave nothing to analyse."""

    exit_code = 18


class UsageError(BidsdecodeError, ValueError):
    """A setting is wrong."""

    exit_code = 64


class DataError(BidsdecodeError, ValueError):
    """The data are malformed, or cannot support the analysis."""

    exit_code = 65


class MissingInputError(BidsdecodeError):
    """A file or folder is absent, empty or not fetched."""

    exit_code = 66


class CannotWriteError(BidsdecodeError):
    """The output cannot be written."""

    exit_code = 73


def suggestion(name: str, choices: Iterable[str]) -> str:
    """' Did you mean "x"?' for the nearest choice, or nothing when none is near."""
    folded = {choice.casefold(): choice for choice in choices}
    near = get_close_matches(name.casefold(), folded, n=1)
    return f' Did you mean "{folded[near[0]]}"?' if near else ""


def listing(values: Iterable[object], most: int = 12) -> str:
    """The values joined by commas, cut short after ``most``."""
    texts = [str(value) for value in values]
    more = f" and {len(texts) - most} more" if len(texts) > most else ""
    return ", ".join(texts[:most]) + more
