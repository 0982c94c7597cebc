"""Which of a recording's numbers are its channels: learnt from the training cells, then applied to every cell."""

import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np

from fusewise.modalities.media.sources import Unreadable
from fusewise.modalities.series.recordings import Recording, is_few_beside
from fusewise.table.naming import is_label_name
from fusewise.table.table import normalise_text

FEWEST_STEPS = 3  # that hold a value
USUAL_SHARE = 0.9  # of cells with one size, from which the others are mistakes
_CLOCK_NAME = re.compile(r"(t|ts|index|step|frame|ms|millis\w*|sec(ond)?s?|date)([\W_].*)?|.*(time|stamp|elapsed).*")
_STEADY_SHARE, _JITTER = 0.9, 0.5  # so many of a clock's ticks lie within this share of the usual tick


class OtherChannels(Unreadable):
    """A recording does not have the training recordings' channels."""


@dataclass(frozen=True)
class Layout:
    """How a column's recordings are arranged."""

    count: int  # of the channels
    time_first: bool = False  # arrays come as (time, channels)
    names: list[str] | None = None  # of the channels, if the training recordings had a header
    places: list[int] | None = None  # of the channels among a table's columns of numbers
    columns: int = 0  # how many of those a table has

    @classmethod
    def fit(cls, recordings: Sequence[Recording]) -> Self:
        """The layout that most of these recordings have."""
        tables = [one for one in recordings if one.is_table]
        if len(tables) > len(recordings) / 2:
            return cls._of_tables(tables)
        shapes = [one.values.shape for one in recordings if not one.is_table]
        first, first_count = Counter(shape[0] for shape in shapes).most_common(1)[0]
        last, last_count = Counter(shape[1] for shape in shapes).most_common(1)[0]
        looks_transposed = last < FEWEST_STEPS <= first or is_few_beside(last, first)
        # Only time varies from cell to cell. A few cells with a wrong shape must not decide.
        first_varies, last_varies = (count < USUAL_SHARE * len(shapes) for count in (first_count, last_count))
        time_first = first_varies if first_varies != last_varies else looks_transposed
        return cls(last if time_first else first, time_first)

    @classmethod
    def _of_tables(cls, tables: Sequence[Recording]) -> Self:
        headers = [(len(one.values), tuple(one.names or ())) for one in tables]
        usual = Counter(headers).most_common(1)[0][0]
        alike = [one.values for one, header in zip(tables, headers) if header == usual]
        columns, names = usual
        signals = [i for i in range(columns) if _is_signal(names[i] if names else "", [one[i] for one in alike])]
        places = signals or list(range(columns))
        return cls(len(places), True, [names[i] for i in places] if names else None, places, columns)

    def channels(self, recording: Recording) -> np.ndarray:
        """A recording as (channels, steps). Raises `OtherChannels`."""
        values = recording.values
        if self.names and recording.names:
            return values[self._find(recording.names)]
        if self.time_first and not recording.is_table:
            values = values.T
        for reading in [values] if recording.is_table else [values, values.T]:  # an array may lie the other way
            if len(reading) == self.count:
                return reading
            if self.places and len(reading) == self.columns:
                return reading[self.places]
        given = len(values) if recording.is_table or not self.time_first else min(values.shape)
        raise OtherChannels(f"it has {given} channel(s), and the training series have {self.count}")

    def _find(self, given: list[str]) -> list[int]:
        """Where each channel is among the given names, which may differ in case and spacing."""
        places = {normalise_text(name): place for place, name in enumerate(given)}
        places |= {name: place for place, name in enumerate(given)}
        found = []
        for name in self.names or ():
            place = places.get(name, places.get(normalise_text(name)))
            if place is None:
                raise OtherChannels(f"it has no channel {name!r} that holds numbers")
            found.append(place)
        return found


def _is_signal(name: str, examples: Sequence[np.ndarray]) -> bool:
    """False for a table's clock, label or identifier, any of which could give the target away."""
    key = normalise_text(name)
    if is_label_name(name) and key != "y":  # y is more often an axis
        return False
    ticks = [np.diff(values[np.isfinite(values)]) for values in examples]
    every_tick = np.concatenate(ticks)
    if not every_tick.any():  # constant within each recording
        return False
    if (every_tick < 0).any():
        return True
    steady = [np.abs(own - np.median(own)) < _JITTER * np.median(own) for own in ticks if len(own)]
    return not (_CLOCK_NAME.fullmatch(key) or np.concatenate(steady).mean() >= _STEADY_SHARE)
