"""A new file is of another period than training. That is no fault of its dates, nor of columns such as `month`."""

import re
from dataclasses import replace

import numpy as np

from fusewise.learners.tables.checks import ColumnChecks
from fusewise.methods.examples import Detector
from fusewise.modalities.base import Modality
from fusewise.modalities.features import Features

_CALENDAR = {  # the least and the greatest value of each part of a date
    "year": (1900, 2100),
    "yr": (1900, 2100),
    "season": (0, 4),
    "quarter": (0, 4),
    "month": (0, 12),
    "mnth": (0, 12),
    "week": (0, 53),
    "weekday": (0, 7),
    "day": (0, 31),
}
_CALENDAR_NAME = re.compile(rf"(?:.*? )??({'|'.join(_CALENDAR)})(?: ?of ?(?:year|month|week))?(?: (?:number|name))?")
_AMOUNT_WORDS = {"per", "a", "each", "last", "this", "next"}  # as in `visits_per_month`
_DATE_SPREADS, _LEAST_DATE_MARGIN = 10, 3653  # a date further from training's mean is a stand-in; the second is in days


def for_any_period(detector: Detector, modality: Modality) -> Detector:
    """A table's checks, which allow a part of a date all its values, and a date any but such as 1970-01-01."""
    if not isinstance(detector, ColumnChecks) or not isinstance(modality, Features):
        return detector
    ranges = detector.ranges
    low, high, near_zero = ranges.low.copy(), ranges.high.copy(), ranges.near_zero.copy()
    for place, (least, greatest) in calendar_parts(detector).items():
        low[place], high[place], near_zero[place] = min(low[place], least), max(high[place], greatest), 0
    for place, (column, centre, spread) in enumerate(zip(modality.column_layout(), modality.centre, modality.spread)):
        if column.type == "date":
            margin = max(_DATE_SPREADS * spread, _LEAST_DATE_MARGIN)
            low[place], high[place] = centre - margin, centre + margin
    return replace(detector, ranges=replace(ranges, low=low, high=high, near_zero=near_zero))


def calendar_parts(checks: ColumnChecks) -> dict[int, tuple[int, int]]:
    """By place, the least and the greatest value of each column whose name and training values fit a part of a date."""
    parts = {}
    for place, name in enumerate(checks.names):
        words = [word.lower() for word in re.findall(r"[A-Z]?[a-z]+|[A-Z]+|\d+", name)]
        named = _CALENDAR_NAME.fullmatch(" ".join(words))
        if not named or _AMOUNT_WORDS.intersection(words):
            continue
        least, greatest = _CALENDAR[named[1]]
        tails = checks.ranges.tails[:, place]
        if checks.ranges.levels[place] > 0 or np.all((least <= tails) & (tails <= greatest)):
            parts[place] = (least, greatest)
    return parts
