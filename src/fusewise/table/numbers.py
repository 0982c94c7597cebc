"""Parsing one cell as a number, with either decimal mark."""

import re
import unicodedata
from decimal import Decimal
from math import inf, nan
from numbers import Real
from typing import Any

from fusewise.table.currencies import CURRENCY

DECIMAL_MARKS = (".", ",")

_NUMBER = re.compile(
    rf"(?P<open>\()?(?P<sign>[+-])? ?(?:{CURRENCY} ?)?"  # accountants write -5 as (5)
    r"(?P<inner_sign>[+-]|\()?"  # after the currency, as in $-5
    r"(?P<digits>[\d.,](?:[\d.,' ]*[\d.,])?)"
    r"(?:[eE](?P<exponent>[+-]?\d{1,3}))?"
    rf"(?P<last_sign>-)? ?(?:(?P<percent>%)|{CURRENCY})?(?P<close>\))?"
    r"(?: ?/-)?"  # as prices end in India
)
# By decimal mark. Groups of digits have one separator throughout, and may be pairs, as in India's 12,34,567.
_DIGITS = {
    ".": re.compile(r"(?P<whole>\d*|[1-9]\d{0,2}(?P<group>[,' ])(?:\d{2,3}(?P=group))*\d{3})(?:\.(?P<fraction>\d*))?"),
    ",": re.compile(r"(?P<whole>\d*|[1-9]\d{0,2}(?P<group>[.' ])(?:\d{2,3}(?P=group))*\d{3})(?:,(?P<fraction>\d*))?"),
}
_TO_ASCII = str.maketrans("−–’", "--'")


def clean_text(text: str) -> str:
    """Text with ASCII spaces, digits and signs, and without a spreadsheet's leading apostrophe."""
    if not text.isascii():
        text = unicodedata.normalize("NFKC", text).translate(_TO_ASCII)
    return text.strip().removeprefix("'")


def parse_number(cell: Any) -> tuple[float, ...]:
    """A cell's value under each of DECIMAL_MARKS, or NaN where it has none.

    >>> parse_number("1.234"), parse_number("$1,234.50")
    ((1.234, 1234.0), (1234.5, nan))
    """
    if isinstance(cell, Real | Decimal) and not isinstance(cell, bool):
        return float(cell), float(cell)
    if not isinstance(cell, str):
        return nan, nan
    text = clean_text(cell)
    if text.lower().lstrip("+-") in ("inf", "infinity", "∞"):
        return (-inf, -inf) if text.startswith("-") else (inf, inf)
    number = _NUMBER.fullmatch(text)
    if not number or bool(number["close"]) != ("(" in text):
        return nan, nan
    return tuple(_value(number, mark) for mark in DECIMAL_MARKS)


def _value(number: re.Match[str], mark: str) -> float:
    """The value of a match of _NUMBER under one decimal mark, or NaN."""
    digits = _DIGITS[mark].fullmatch(number["digits"])
    if not digits:
        return nan
    whole, group, fraction = digits.group("whole", "group", "fraction")
    if not (whole or fraction) or (group and number["exponent"]):
        return nan
    if group:
        whole = whole.replace(group, "")
    negative = number["close"] or "-" in number.group("sign", "inner_sign", "last_sign")
    exponent = int(number["exponent"] or 0) - (2 if number["percent"] else 0)
    magnitude = float(f"{whole}.{fraction or 0}e{exponent}")
    return -magnitude if negative else magnitude
