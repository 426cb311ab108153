"""One spelling for each label, and the guard that keeps labels from running as formulas."""

import re
import unicodedata

_WHOLE_FLOAT = re.compile(r"(-?(?:0|[1-9]\d*))\.0+")
_ODD_SPACE = re.compile("[\u00a0\u2000-\u200a\u202f\u3000]")
_INVISIBLE = re.compile("[\u00ad\u200b\u2060\ufeff]")
# A spreadsheet computes a cell that begins so. Signed numbers and a lone sign are harmless.
_FORMULA = re.compile(r"'*\s*(?:[=@]|[-+](?!(?:[\d.,]*(?:[eE][-+]?\d+)?%?|inf)\Z))")


def tidy(text: str) -> str:
    """Text that looks the same is the same: accents are composed, and spaces are plain."""
    if text.isascii():
        return text
    return unicodedata.normalize("NFC", _INVISIBLE.sub("", _ODD_SPACE.sub(" ", text)))


def as_label(text: str) -> str:
    """As ``tidy``; also ``1.0`` is ``1``, and ``TRUE`` is ``True``."""
    if text.lower() in ("true", "false"):
        return text.capitalize()
    whole = _WHOLE_FLOAT.fullmatch(text)
    return whole[1] if whole else tidy(text)


def escaped(text: str) -> str:
    """``=1+1`` becomes ``'=1+1``, and that becomes ``''=1+1``, so that each can be undone."""
    return f"'{text}" if _FORMULA.match(text) else text


def unescaped(text: str) -> str:
    return text[1:] if text.startswith("'") and _FORMULA.match(text) else text
