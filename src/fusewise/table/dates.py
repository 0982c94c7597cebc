"""Parsing one cell as a date, with day, month and year in each order. pandas parses the time of day."""

import re
from datetime import date, time
from math import nan
from numbers import Real
from typing import Any

import numpy as np
import pandas as pd

from fusewise.table.numbers import clean_text

DATE_ORDERS = ("dmy", "mdy", "ymd")

_FIRST_YEAR = 1950  # of the hundred years in which a year of two digits lies
_SECONDS_A_DAY = 86_400
_MONTHS = ["jan", "feb", "mar", "apr", "may", "jun", "jul", "aug", "sep", "oct", "nov", "dec"]

_MONTH = rf"(?P<month>{'|'.join(_MONTHS)})[a-z]{{0,6}}\.?"
_DAY = r"(?P<day>\d\d?)(?:st|nd|rd|th|\.)?"
_YEAR = r"(?P<year>\d{4}|\d\d)"
_WEEKDAY = r"(?:(?:mon|tue|wed|thu|fri|sat|sun)[a-z]*\.?,? )?"
_CLOCK = r"(?:(?:T|,? +|,? at )(?P<clock>\d\d?:\d\d[\d:.,]* ?(?:[ap]m)? ?(?:Z|UTC|GMT)? ?(?:[+-][\d:]{1,5})?))?"
_YEAR_AND_MONTH = re.compile(r"(19|20)\d\d-\d\d")
_TIME_OF_DAY = re.compile(r"\d\d?:\d\d(:\d\d)? ?([ap]m)?", re.IGNORECASE)

# No library: of 70 formats, pandas silently misreads 22 and dateutil 13 (all with "GMT+2"), and both accept 1.2.3.
_PATTERNS = (
    r"(?P<year>\d{4})(?P<dash>[-/.]?)(?P<month>\d\d)(?P=dash)(?P<day>\d\d)",  # 2024-01-31, 20240131
    r"(?P<year>\d{4})[-/.年] ?(?P<month>\d\d?)[-/.月] ?(?P<day>\d\d?)[.日]?",  # 2024/1/31, 2024年1月31日
    r"(?P<day>\d\d?)\. ?(?P<month>\d\d?)\. ?(?P<year>\d{4})",  # 31.1.2024
    r"(?P<day>\d\d)\.(?P<month>\d\d)\.(?P<year>\d\d)",  # 31.01.24
    rf"(?P<first>\d\d?)(?P<dash>[-/])(?P<second>\d\d?)(?P=dash){_YEAR}",  # 1/2/2024: only here is the order open
    rf"{_DAY}[-/ ]?{_MONTH},?[-/ ]?{_YEAR}",  # 31-Jan-24
    rf"{_MONTH}[-/ ]{_DAY},?[-/ ]{_YEAR}",  # January 31, 2024
    rf"(?P<year>\d{{4}})[-/ ]{_MONTH}[-/ ]{_DAY}",  # 2024 Jan 31
)
_DATES = [re.compile(_WEEKDAY + pattern + _CLOCK, re.IGNORECASE) for pattern in _PATTERNS]


def parse_date(cell: Any) -> tuple[float, ...]:
    """A cell's days since 1970 (UTC) under each of DATE_ORDERS, or NaN where it has none.

    >>> parse_date("01/02/1970"), parse_date("1970-01-02 12:00")
    ((31.0, 1.0, nan), (1.5, 1.5, 1.5))
    """
    if isinstance(cell, pd.Period):
        cell = cell.start_time
    if isinstance(cell, date | np.datetime64):
        return (_days_since_1970(cell),) * len(DATE_ORDERS)
    fields = _fields(str(cell)) if isinstance(cell, str | Real | time) else None
    if fields is None:
        return nan, nan, nan
    year, clock = fields["year"], fields["clock"]
    if "day" in fields:
        return (_days(year, fields["month"], fields["day"], clock),) * len(DATE_ORDERS)
    first, second, last = fields["first"], fields["second"], year
    year_may_lead = fields["dash"] == "-" and len(first) == len(last) == 2
    return (
        _days(year=last, month=second, day=first, clock=clock),
        _days(year=last, month=first, day=second, clock=clock),
        _days(year=first, month=second, day=last, clock=clock) if year_may_lead else nan,
    )


def _fields(text: str) -> dict[str, str] | None:
    """The named groups of the first pattern that matches the text."""
    text = clean_text(text)
    if _YEAR_AND_MONTH.fullmatch(text):
        text += "-01"
    elif _TIME_OF_DAY.fullmatch(text):
        text = f"1970-01-01 {text}"
    for pattern in _DATES:
        if match := pattern.fullmatch(text):
            return match.groupdict()
    return None


def _days(year: str, month: str, day: str, clock: str | None) -> float:
    """Days since 1970, or NaN if there is no such date or time."""
    full_year = _FIRST_YEAR + (int(year) - _FIRST_YEAR) % 100 if len(year) == 2 else int(year)
    try:
        month_number = int(month) if month.isdigit() else _MONTHS.index(month.lower()) + 1
        calendar_day = date(full_year, month_number, int(day))
        if not clock:
            return _days_since_1970(calendar_day)
        # "GMT+2" is two hours ahead to people and two hours behind to pandas, so only the offset is kept.
        clock = re.sub("(?i)utc|gmt", "", clock)
        return _days_since_1970(f"{calendar_day} {clock}")
    except ValueError:
        return nan


def _days_since_1970(moment: Any) -> float:
    return pd.Timestamp(moment).timestamp() / _SECONDS_A_DAY
