"""What typed numbers mean: decimal commas, thousands, percentages, units and NA.

A column is judged whole, since ``1.200`` alone could be either of two numbers.
"""

import re
from collections import Counter
from collections.abc import Collection, Iterable, Sequence
from statistics import median
from typing import NamedTuple

UNITS = r"%|°|[$€£¥]|[mcµk]?m|[mk]?g|ms|s|sec|min|k?Hz|dB|deg|px"
_TIMES = ("onset", "duration")
_NOT_AVAILABLE = {"na", "n/a", "nan", "n.a.", "<na>"}
# These can be a class beside codes such as 1 and 2, but not beside measurements.
_NOTHING = {"none", "null", "-", "--", "–", "—", ".", "?"}
_ERROR = re.compile(r"#[A-Z/0]+[!?]|#N/?[AV]|#{3,}|Err:\d+")
_PLAIN_SIGNS = str.maketrans("−–’０１２３４５６７８９．，－％", "--'0123456789.,-%")
_NUMERAL = re.compile(
    r"(?P<sign>[-+]?)(?P<currency>[$€£¥]?) ?(?P<digits>[.,]?[0-9](?:[0-9.,' ]*[0-9])?\.?)"
    rf"(?P<exponent>[eE][-+]?[0-9]+)? ?(?P<unit>{UNITS})?"
)
_ACCOUNTANTS_MINUS = re.compile(r"\(([\d.,]+)\)|(\d+[.,][\d.,]+)-")
_DIGITS = {
    ".": re.compile(r"(\d*|[1-9]\d{0,2}(?:[,' ]\d{3})+)(?:\.(\d*))?"),
    ",": re.compile(r"(\d*|[1-9]\d{0,2}(?:[.' ]\d{3})+)(?:,(\d+))?"),
}
_OTHER = {".": ",", ",": "."}
_ONLY_PLAIN_SIGNS = re.compile(r"[-+.0-9eE\n]*")
_SURE_POINT = re.compile(r"\.(?!\d{3}(?!\d))|(?<!\d)0\.")


class Numeral(NamedTuple):
    """A cell's plain spelling under each decimal mark that it allows, and its unit."""

    readings: dict[str, str]
    unit: str
    marks: str

    @property
    def is_ambiguous(self) -> bool:
        return len(set(self.readings.values())) > 1

    @property
    def plain(self) -> str:
        return next(iter(self.readings.values()))

    @property
    def sure_mark(self) -> str:
        """The decimal mark that this cell proves, if any."""
        return next(iter(self.readings)) if len(self.readings) == 1 else ""


def numeral(text: str) -> Numeral | None:
    text = text.translate(_PLAIN_SIGNS)
    if negative := _ACCOUNTANTS_MINUS.fullmatch(text):
        text = f"-{negative[1] or negative[2]}"
    if not (found := _NUMERAL.fullmatch(text)):
        return None
    readings = {}
    for mark, pattern in _DIGITS.items():
        if parts := pattern.fullmatch(found["digits"]):
            whole = re.sub(r"\D", "", parts[1])
            fraction = "" if parts[2] is None else f".{parts[2]}"
            readings[mark] = f"{found['sign']}{whole}{fraction}{found['exponent'] or ''}"
    marks = "".join(mark for mark in ".," if mark in found["digits"])
    if found["exponent"] and marks in readings:
        readings = {marks: readings[marks]}
    return Numeral(readings, found["currency"] + (found["unit"] or ""), marks) if readings else None


def value_of(text: str) -> float | None:
    """The number in one cell, however it is spelt; with a decimal point where there is doubt."""
    found = numeral(text)
    return float(found.plain) if found else None


def is_plain(cells: Iterable[str]) -> bool:
    """A quick test for the columns that programs write, which need no closer look."""
    text = "\n".join(cells) + "\n"
    if not _ONLY_PLAIN_SIGNS.fullmatch(text) or "-\n" in text or ".\n" in text:
        return False
    return "." not in text or bool(_SURE_POINT.search(text))


def are_measurements(values: Collection[float]) -> bool:
    """Whether numbers are more than a few whole codes."""
    return len(set(values)) > 10 or any(value % 1 for value in values)


def gaps_among(cells: Collection[str]) -> set[str]:
    """The cells, such as ``NA``, that mean "missing" because the others are numbers."""
    values = {cell: value_of(cell) for cell in set(cells) if cell}
    numbers = [value for value in values.values() if value is not None]
    spellings = _NOT_AVAILABLE | _NOTHING if are_measurements(numbers) else _NOT_AVAILABLE
    gaps = {cell for cell in values if cell.lower() in spellings}
    words = [cell for cell, value in values.items() if value is None and cell not in gaps]
    return gaps if numbers and _are_slips(words, numbers) else set()


def _are_slips(words: Collection[str], numbers: Collection[float]) -> bool:
    """Whether a column is one of numbers in spite of these distinct words."""
    words = [word for word in words if not is_error(word)]
    return not words or (are_measurements(numbers) and len(numbers) > 2 * len(words))


def is_error(text: str) -> bool:
    return bool(_ERROR.fullmatch(text))


def mostly_numbers(cells: Iterable[str]) -> bool:
    counts = Counter(cell for cell in cells if cell and not is_error(cell))
    return 2 * sum(count for cell, count in counts.items() if numeral(cell)) > counts.total()


def decimal_mark(columns: Iterable[Sequence[str]]) -> str:
    """The mark that most of a table's numbers prove; "" when none does."""
    votes: Counter[str] = Counter()
    for column in columns:
        found = [numeral(cell) for cell in column[:20] if cell]
        if 2 * sum(map(bool, found)) > len(found):
            votes.update(one.sure_mark for one in found if one and one.sure_mark)
    return max(".,", key=votes.__getitem__) if votes else ""


def respell(
    name: str, cells: Sequence[str], mark: str, of_trials: bool
) -> tuple[dict[str, str], dict[str, str]]:
    """The plain spelling of a column's numbers, and the doubt about each cell that has none.

    A column of labels gives neither.
    mark: the table's decimal mark.
    of_trials: whether the rows are trials, not items.
    """
    gaps = gaps_among(cells)
    found = {cell: numeral(cell) for cell in dict.fromkeys(cells) if cell and cell not in gaps}
    numerals = {cell: one for cell, one in found.items() if one}
    words = [cell for cell, one in found.items() if not one]
    if not numerals or not _are_slips(words, [float(one.plain) for one in numerals.values()]):
        return {}, {}
    units = {one.unit for one in numerals.values()} - {""}
    repeat = of_trials and 2 * len(numerals) <= len(cells)
    if units - {"%"} and name not in _TIMES and (repeat or name == "trial_type"):
        # "5 Hz" and "10 Hz", again and again, name conditions.
        return {}, {}
    plain = dict.fromkeys(gaps, "")
    doubts = dict.fromkeys(filter(is_error, words), "a spreadsheet's error. Write a number or n/a")
    doubts |= _unit_doubts(name, numerals)
    meant = {sign: _decimal_mark_meant(name, sign, numerals.values(), mark) for sign in ".,"}
    for cell, one in numerals.items():
        if one.is_ambiguous and not meant[one.marks]:
            either = " or ".join(f"{float(text):g}" for text in one.readings.values())
            doubts[cell] = f"which could be {either}. Write it so, without a thousands separator"
        elif cell not in doubts:
            plain[cell] = one.readings[meant[one.marks]] if one.is_ambiguous else one.plain
    return plain, doubts


def _unit_doubts(name: str, numerals: dict[str, Numeral]) -> dict[str, str]:
    """A unit can be left off where the whole column is plainly in that unit."""
    units = {one.unit for one in numerals.values()} - {""}
    bare = [abs(float(one.plain)) for one in numerals.values() if not one.unit]
    beside_fractions = units == {"%"} and 0 < max(bare, default=0) <= 1
    if len(units) < 2 and not beside_fractions and (name not in _TIMES or units <= {"s", "sec"}):
        return {}
    unit = "seconds" if name in _TIMES else "one unit"
    advice = f"whose unit does not fit the column. Write plain numbers, all in {unit}"
    return {cell: advice for cell, one in numerals.items() if one.unit}


def _decimal_mark_meant(name: str, sign: str, column: Collection[Numeral], usual: str) -> str:
    """The decimal mark to read ``1.200`` by, or ``1,200`` if ``sign`` is a comma; "" for doubt."""
    unsure = [one.readings[sign] for one in column if one.is_ambiguous and one.marks == sign]
    proved = {one.sure_mark for one in column if sign in one.marks} - {""}
    if not unsure or proved:
        return proved.pop() if len(proved) == 1 else ""
    if name == "onset":
        onsets = [float(one.readings.get(sign, one.plain)) for one in column]
        if onsets == sorted(onsets):
            return sign
    others = [abs(float(one.plain)) for one in column if not one.is_ambiguous]
    if _look_like_thousands(unsure, [value for value in others if value]):
        return usual if usual == _OTHER[sign] else ""
    return sign if name in _TIMES or sign == (usual or ".") else ""


def _look_like_thousands(unsure: list[str], others: list[float]) -> bool:
    if not others:
        return False
    # Halfway, on a log scale, between the two readings.
    if median(others) > 1000**0.5 * median(abs(float(text)) for text in unsure):
        return True
    # Whoever writes 25 without decimals would write 4.5, not 4.500.
    return any(text.endswith("0") for text in unsure) and max(others) >= 10
