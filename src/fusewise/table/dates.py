"""Parsing one cell as a date, with day, month and year in each order. pandas parses the time of day."""

import re
from collections.abc import Iterable
from contextlib import suppress
from datetime import date, datetime, time
from math import nan
from numbers import Real
from typing import Any

import numpy as np
import pandas as pd

from fusewise.table.numbers import clean_text

DATE_ORDERS = ("dmy", "mdy", "ymd")
UTC = "UTC"

_FIRST_YEAR = 1950  # of the hundred years in which a year of two digits lies
_SECONDS_A_DAY = 86_400
_MONTHS = ["jan", "feb", "mar", "apr", "may", "jun", "jul", "aug", "sep", "oct", "nov", "dec"]

_MONTH = rf"(?P<month>{'|'.join(_MONTHS)})[a-z]{{0,6}}\.?"
_DAY = r"(?P<day>\d\d?)(?:st|nd|rd|th|\.)?"
_YEAR = r"(?P<year>\d{4}|\d\d)"
_WEEKDAY = r"(?:(?:mon|tue|wed|thu|fri|sat|sun)[a-z]*\.?,? )?"
_TIME = r"(?P<clock>\d\d?:\d\d[\d:.,]* ?(?:[ap]m)? ?(?:Z|UTC|GMT)? ?(?:[+-][\d:]{1,5})?)"
_ZONE_NAME = r"(?: ?(?-i:[A-Z]{2,4}T|MSK|[A-Z]T)| ?\[[\w/+-]+\]| [a-z]+/[\w/-]+| \([\w ]+\))?"  # EST, [Europe/Oslo]
_CLOCK = rf"(?:(?:T|:|,? +|,? at ){_TIME}{_ZONE_NAME})?"
_MAY_HAVE_ZONE = re.compile(r":\d\d.*(?:[zZ+-]|UTC|GMT)")
_YEAR_AND_MONTH = re.compile(r"(19|20)\d\d-\d\d")
_TIME_OF_DAY = re.compile(r"\d\d?:\d\d(:\d\d)? ?([ap]m)?( ?Z|(?<=:\d\d:\d\d)[+-]\d\d:\d\d)?", re.IGNORECASE)
_PAST_MIDNIGHT = re.compile(r"(?P<hours>2[4-9]|[3-9]\d)(?P<rest>:\d\d(:\d\d)?)")  # 25:10, as timetables have it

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
_YEAR_LAST = rf"{_MONTH} +{_DAY} {_TIME}{_ZONE_NAME} (?P<year>\d{{4}})"  # Jan 31 14:00:00 +0100 2024
_DATES = [re.compile(_WEEKDAY + pattern + _CLOCK, re.IGNORECASE) for pattern in _PATTERNS]
_DATES.append(re.compile(_WEEKDAY + _YEAR_LAST, re.IGNORECASE))


def parse_date(cell: Any, zone: str | None = None) -> tuple[float, ...]:
    """A cell's days since 1970 under each of DATE_ORDERS, or NaN where it has none.

    A time counts as its own clock shows it. `zone` is the one that all times had at fit, if they had one. Since
    exports often turn times into UTC, a time is converted to that zone if either of the two is UTC.

    >>> parse_date("01/02/1970"), parse_date("1970-01-02 12:00")
    ((31.0, 1.0, nan), (1.5, 1.5, 1.5))
    """
    if isinstance(cell, pd.Period):
        cell = cell.start_time
    if isinstance(cell, date | np.datetime64):
        return (_days_since_1970(cell, zone),) * len(DATE_ORDERS)
    if isinstance(cell, float) and cell.is_integer():  # 20240131 in a column with gaps
        cell = int(cell)
    fields = _fields(str(cell)) if isinstance(cell, str | Real | time) else None
    if fields is None:
        return nan, nan, nan
    year, clock = fields["year"], fields["clock"]
    if "day" in fields:
        return (_days(year, fields["month"], fields["day"], clock, zone),) * len(DATE_ORDERS)
    first, second, last = fields["first"], fields["second"], year
    year_may_lead = fields["dash"] == "-" and len(first) == len(last) == 2
    return (
        _days(year=last, month=second, day=first, clock=clock, zone=zone),
        _days(year=last, month=first, day=second, clock=clock, zone=zone),
        _days(year=first, month=second, day=last, clock=clock, zone=zone) if year_may_lead else nan,
    )


def shared_zone(cells: Iterable[Any]) -> str | None:
    """The name or the offset of the zone that all of a column's times with a zone are in, if there is just one."""
    zones = set()
    for cell in cells:
        fields = _fields(cell) if isinstance(cell, str) and _MAY_HAVE_ZONE.search(cell) else None
        if fields and fields["clock"]:
            with suppress(ValueError):
                cell = _moment(date(2000, 1, 1), fields["clock"])
        if isinstance(cell, datetime) and cell.tzinfo:
            zones.add(_zone_name(cell))
        if len(zones) > 1:
            return None
    return zones.pop() if zones else None


def _zone_name(moment: datetime) -> str:
    """Such as "Europe/Oslo", "+01:00" or "UTC"."""
    name = getattr(moment.tzinfo, "key", None) or getattr(moment.tzinfo, "zone", None)  # of zoneinfo or of pytz
    offset = moment.strftime("%z")
    if name and not name.endswith(UTC):
        return str(name)
    return f"{offset[:3]}:{offset[3:5]}" if moment.utcoffset() else UTC


def _fields(text: str) -> dict[str, str] | None:
    """The named groups of the first pattern that matches the text."""
    text = clean_text(text)
    if _YEAR_AND_MONTH.fullmatch(text):
        text += "-01"
    elif late := _PAST_MIDNIGHT.fullmatch(text):
        days, hours = divmod(int(late["hours"]), 24)
        text = f"1970-01-{1 + days:02} {hours}{late['rest']}"
    elif _TIME_OF_DAY.fullmatch(text):
        text = f"1970-01-01 {text}"
    for pattern in _DATES:
        if match := pattern.fullmatch(text):
            return match.groupdict()
    return None


def _days(year: str, month: str, day: str, clock: str | None, zone: str | None) -> float:
    """Days since 1970, or NaN if there is no such date or time."""
    full_year = _FIRST_YEAR + (int(year) - _FIRST_YEAR) % 100 if len(year) == 2 else int(year)
    try:
        month_number = int(month) if month.isdigit() else _MONTHS.index(month.lower()) + 1
        calendar_day = date(full_year, month_number, int(day))
        return _days_since_1970(_moment(calendar_day, clock) if clock else calendar_day, zone)
    except ValueError:
        return nan


def _moment(day: date, clock: str) -> pd.Timestamp:
    # "GMT+2" is two hours ahead to people and two hours behind to pandas, so only the offset is kept.
    clock = re.sub("(?i)(utc|gmt) ?(?=[+-])", "", clock)
    clock = re.sub("(?i)utc|gmt", "+00:00", clock)
    return pd.Timestamp(f"{day} {clock}")


def _days_since_1970(cell: Any, zone: str | None) -> float:
    moment = pd.Timestamp(cell)
    if moment.tzinfo and zone and UTC in (zone, _zone_name(moment)):
        moment = moment.tz_convert(zone)
    on_its_clock = moment.tz_localize(None) if moment.tzinfo else moment
    return on_its_clock.timestamp() / _SECONDS_A_DAY
