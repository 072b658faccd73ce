"""The type of each column of a CSV file: numbers, booleans, lists or text."""

import json
import re
from collections import Counter
from collections.abc import Iterable, Mapping
from contextlib import suppress
from typing import Any, NamedTuple
from unicodedata import normalize

CODE_DIGITS = 12  # whole numbers of this length and more are bar codes and serial numbers
BOOLEANS = {"true": True, "false": False}
_NO_VALUE = re.compile(r"[-–—?]+|n/?a|nan|null|none|#.*[!?]|#n/a", re.IGNORECASE)  # as people and spreadsheets put it
_CURRENCY = re.compile(r"^([-−]?)((?:[A-Z]{1,2}\$|[$¢-¥₠-⃀￥]))\s?|\s?([$¢-¥₠-⃀￥])$")
_FROM_FULL_WIDTH = {code: code - 0xFEE0 for code in range(0xFF01, 0xFF5F)}  # NFKC would also make 52 of 5²
_CODE = re.compile(r"0\d+")
_NUMBERS = {
    mark: re.compile(
        rf"(?P<sign>[-−]?)(?P<whole>0|(?!0)(?:\d{{1,20}}|\d{{1,3}}(?:[{other}\s'’]\d{{3}}){{1,5}})|(?=[{mark}]\d))"
        rf"(?:[{mark}](?P<fraction>\d{{1,30}}))?(?P<exponent>[eE][-+]\d\d?|(?(fraction)[eE]\d\d?|$))?"
    )
    for mark, other in (".,", ",.")
}


class NumberCell(NamedTuple):
    """A cell as a number."""

    by_mark: dict[str, int | float]  # for each decimal mark with which it is one
    currency: str

    @property
    def is_ambiguous(self) -> bool:
        return len(set(self.by_mark.values())) > 1


def read_numbers(cells: Iterable[str]) -> dict[str, NumberCell]:
    """The distinct cells that are numbers. Empty unless half are, and none is a code, and all have one currency."""
    readings, numbers, texts = dict[str, NumberCell](), 0, 0
    uses = Counter(filter(None, cells))
    half = uses.total() / 2
    for cell, number in uses.items():
        plain = cell if cell.isascii() else cell.translate(_FROM_FULL_WIDTH)
        if (reading := _read_number(plain)).by_mark:
            readings[cell], numbers = reading, numbers + number
            continue
        texts += 0 if _NO_VALUE.fullmatch(plain) else number
        if texts > half or _CODE.fullmatch(plain):
            return {}
    has_codes = any(cell.isdecimal() and len(cell) >= CODE_DIGITS for cell in readings)
    currencies = {reading.currency for reading in readings.values()} - {""}
    return {} if numbers < texts or has_codes or len(currencies) > 1 else readings


def decimal_mark(readings: Iterable[NumberCell]) -> str | None:
    """The one that these numbers show, if they agree."""
    marks = {mark for reading in readings if len(reading.by_mark) == 1 for mark in reading.by_mark}
    return marks.pop() if len(marks) == 1 else None


def read_others(cells: Iterable[str]) -> Mapping[str, Any]:
    """The value of each distinct cell of a column that holds no numbers."""
    distinct = set(cells) - {""}
    if all(cell.lower() in BOOLEANS for cell in distinct):
        return {cell: BOOLEANS[cell.lower()] for cell in distinct}
    if all(cell.startswith("[") for cell in distinct):
        with suppress(ValueError, RecursionError):
            return {cell: json.loads(normalize("NFC", cell)) for cell in distinct}
    return {}


def _read_number(cell: str) -> NumberCell:
    currency = ""
    if len(cell) < 64 and (symbol := _CURRENCY.search(cell)):
        cell, currency = cell.replace(symbol[0], symbol[1] or "", 1), symbol[2] or symbol[3]
    matches = ((mark, pattern.fullmatch(cell)) for mark, pattern in _NUMBERS.items())
    return NumberCell({mark: _as_number(match) for mark, match in matches if match}, currency)


def _as_number(match: re.Match[str]) -> int | float:
    whole = "-" * bool(match["sign"]) + ("".join(filter(str.isdecimal, match["whole"])) or "0")
    if match["fraction"] or match["exponent"]:
        return float(f"{whole}.{match['fraction'] or 0}{match['exponent'] or ''}")
    return int(whole)
