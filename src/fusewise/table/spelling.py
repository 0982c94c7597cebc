"""The ways in which one cell can spell a number or a date.

Each reader gives a cell's value under every convention, with NaN where that convention cannot read it.
"""

import re
import unicodedata
from datetime import date
from datetime import time as time_of_day
from decimal import Decimal
from numbers import Real
from typing import Any

import numpy as np
import pandas as pd

MARKS = (".", ",")
ORDERS = ("dmy", "mdy", "ymd")
NAN = float("nan")

_CURRENCY = r"(?:[A-Z]{0,2}[$¢£¥₠-₿]|USD|EUR|GBP|CHF|JPY|CNY|INR|CAD|AUD|SEK|NOK|DKK|PLN|kr\.?|zł)"
_DRESSED = re.compile(
    rf"(?P<open>\()?(?P<sign>[+-])? ?(?:{_CURRENCY} ?)?(?P<inner>[+-]|\()?"
    r"(?P<digits>[\d.,](?:[\d.,' ]*[\d.,])?)(?:[eE](?P<power>[+-]?\d{1,3}))?"
    rf"(?P<after>-)? ?(?:(?P<percent>%)|{_CURRENCY})?(?P<close>\))?"
)
_DIGITS = [
    re.compile(rf"(\d*|[1-9]\d{{0,2}}([{group}' ])(?:\d{{2,3}}\2)*\d{{3}})(?:[{mark}](\d*))?")
    for mark, group in (".,", ",.")
]
_LOOKALIKES = str.maketrans("−–’", "--'")


def tidy(text: str) -> str:
    """Text with plain spaces, digits and signs, and without a spreadsheet's leading apostrophe."""
    if not text.isascii():
        text = unicodedata.normalize("NFKC", text).translate(_LOOKALIKES)
    return text.strip().removeprefix("'")


def read_number(cell: Any) -> tuple[float, ...]:
    """A cell's value with each of MARKS as the decimal mark."""
    if not isinstance(cell, str):
        return (float(cell) if isinstance(cell, Real | Decimal) and not isinstance(cell, bool) else NAN,) * 2
    text = tidy(cell)
    if text.lower().lstrip("+-") in ("inf", "infinity", "∞"):
        return (-np.inf if text[0] == "-" else np.inf,) * 2
    parts = _DRESSED.fullmatch(text)
    if not parts or bool(parts["close"]) != ("(" in text):
        return NAN, NAN
    sign = "-" if parts["close"] or "-" in (parts["sign"], parts["inner"], parts["after"]) else ""
    power = int(parts["power"] or 0) - (2 if parts["percent"] else 0)
    values = []
    for pattern in _DIGITS:
        digits = pattern.fullmatch(parts["digits"])
        if digits and (digits[1] or digits[3]) and not (digits[2] and parts["power"]):
            whole = digits[1].replace(digits[2], "") if digits[2] else digits[1]
            values.append(float(f"{sign}{whole}.{digits[3] or 0}e{power}"))
        else:
            values.append(NAN)
    return tuple(values)


_MONTHS = ["jan", "feb", "mar", "apr", "may", "jun", "jul", "aug", "sep", "oct", "nov", "dec"]
_MONTH = rf"(?P<m>{'|'.join(_MONTHS)})[a-z]{{0,6}}\.?"
_DAY = r"(?P<d>\d\d?)(?:st|nd|rd|th|\.)?"
_YEAR = r"(?P<y>\d{4}|\d\d)"
_WEEKDAY = r"(?:(?:mon|tue|wed|thu|fri|sat|sun)[a-z]*\.?,? )?"
_TIME = r"(?:(?:T|,? +|,? at )(?P<time>\d\d?:\d\d[\d:.,]* ?(?:[ap]m)? ?(?:Z|UTC|GMT)? ?(?:[+-][\d:]{1,5})?))?"
_YEAR_AND_MONTH = re.compile(r"(19|20)\d\d-\d\d")
_TIME_OF_DAY = re.compile(r"\d\d?:\d\d(:\d\d)? ?([ap]m)?", re.IGNORECASE)
_DATES = [
    re.compile(_WEEKDAY + shape + _TIME, re.IGNORECASE)
    for shape in (
        r"(?P<y>\d{4})(?P<s>[-/.]?)(?P<m>\d\d)(?P=s)(?P<d>\d\d)",
        r"(?P<y>\d{4})[-/.年] ?(?P<m>\d\d?)[-/.月] ?(?P<d>\d\d?)[.日]?",
        r"(?P<d>\d\d?)\. ?(?P<m>\d\d?)\. ?(?P<y>\d{4})",
        r"(?P<d>\d\d)\.(?P<m>\d\d)\.(?P<y>\d\d)",
        rf"(?P<a>\d\d?)(?P<s>[-/])(?P<b>\d\d?)(?P=s){_YEAR}",
        rf"{_DAY}[-/ ]?{_MONTH},?[-/ ]?{_YEAR}",
        rf"{_MONTH}[-/ ]{_DAY},?[-/ ]{_YEAR}",
        rf"(?P<y>\d{{4}})[-/ ]{_MONTH}[-/ ]{_DAY}",
    )
]


def read_date(cell: Any) -> tuple[float, ...]:
    """A cell's days since 1970 with its fields in each of ORDERS."""
    if isinstance(cell, date | np.datetime64 | pd.Period):
        return (_days(getattr(cell, "start_time", cell)),) * 3
    text = tidy(str(cell)) if isinstance(cell, str | Real | time_of_day) else ""
    if _YEAR_AND_MONTH.fullmatch(text):
        text += "-01"
    elif _TIME_OF_DAY.fullmatch(text):
        text = f"1970-01-01 {text}"
    match = next(filter(None, (pattern.fullmatch(text) for pattern in _DATES)), None)
    if not match:
        return NAN, NAN, NAN
    parts = match.groupdict()
    year, time = parts["y"], parts["time"]
    if "d" in parts:
        return (_on(year, parts["m"], parts["d"], time),) * 3
    a, b = parts["a"], parts["b"]
    year_first = parts["s"] == "-" and len(a) == len(year) == 2
    return _on(year, b, a, time), _on(year, a, b, time), _on(a, b, year, time) if year_first else NAN


def _on(year: str, month: str, day: str, time: str | None) -> float:
    if len(year) == 2:
        year = ("20" if int(year) < 50 else "19") + year
    try:
        number = int(month) if month.isdigit() else _MONTHS.index(month.lower()) + 1
        named = date(int(year), number, int(day))
        # "GMT+2" means two hours ahead to people and behind to the parser, so only the offset is kept.
        return _days(f"{named} {re.sub('(?i)utc|gmt', '', time)}" if time else named)
    except ValueError:
        return NAN


def _days(moment: Any) -> float:
    return pd.Timestamp(moment).timestamp() / 86400
