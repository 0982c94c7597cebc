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
_RATE_SPREAD = 0.05  # of the usual tick, by which the clocks of recordings differ at most
_ANNOTATION_NAME = re.compile(r".*(activity|action|gesture|exercise|annotation|label|class(?![a-z])).*")
_RARE_CHANGES = 0.1  # share of the steps, at most, at which an annotation changes
_ROUGHER = 3  # times: a picture changes about as fast in both directions, and a series far faster across its channels
_SMOOTH = 0.7  # of the mean difference between any two rows or columns; a picture's neighbouring ones differ by less


class OtherChannels(Unreadable):
    """A recording does not have the training recordings' channels."""


@dataclass(frozen=True)
class Layout:
    """How a column's recordings are arranged."""

    count: int  # of the channels
    time_first: bool = False  # arrays come as (time, channels)
    names: list[str] | None = None  # of the channels, if the training recordings had a header
    places: list[int] | None = None  # of the channels among a table's columns of numbers, or an array's lines
    columns: int = 0  # how many of those there are

    @classmethod
    def fit(cls, recordings: Sequence[Recording]) -> Self:
        """The layout that most of these recordings have."""
        tables = [one for one in recordings if one.is_table]
        if len(tables) > len(recordings) / 2:
            return cls._of_tables(tables)
        grids = [one.values for one in recordings if not one.is_table]
        shapes = [grid.shape for grid in grids]
        first, first_count = Counter(shape[0] for shape in shapes).most_common(1)[0]
        last, last_count = Counter(shape[1] for shape in shapes).most_common(1)[0]
        few_last = last < FEWEST_STEPS <= first or is_few_beside(last, first)
        looks_transposed = few_last or (last < first and have_channels_on_short_side(grids))
        # Only time varies from cell to cell. A few cells with a wrong shape must not decide.
        first_varies, last_varies = (count < USUAL_SHARE * len(shapes) for count in (first_count, last_count))
        time_first = first_varies if first_varies != last_varies else looks_transposed
        return cls._of_arrays([grid.T if time_first else grid for grid in grids], time_first)

    @classmethod
    def _of_arrays(cls, grids: Sequence[np.ndarray], time_first: bool) -> Self:
        """The layout of grids (channels, steps), less any clock or code, which could give the target away."""
        count = Counter(map(len, grids)).most_common(1)[0][0]
        alike = [grid for grid in grids if len(grid) == count]
        clocks = [i for i in range(count) if _is_shared_clock([grid[i] for grid in alike])]
        codes = [i for i in range(count) if _is_code([grid[i] for grid in alike])]
        passed_over = codes + clocks if len(clocks) == 1 else codes  # several that rise steadily are measurements
        places = [i for i in range(count) if i not in passed_over]
        if len(places) in (0, count):
            return cls(count, time_first)
        return cls(len(places), time_first, None, places, count)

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


def have_channels_on_short_side(grids: Sequence[np.ndarray]) -> bool:
    """Whether, in most grids, neighbours differ far more along the short side than along the long one."""
    rougher = 0
    for grid in grids:
        if grid.shape[0] != grid.shape[1]:
            short_axis = int(np.argmin(grid.shape))
            rougher += _mean_step(grid, short_axis) > _ROUGHER * _mean_step(grid, 1 - short_axis)
    return rougher > len(grids) / 2


def are_smooth_both_ways(grids: Sequence[np.ndarray]) -> bool:
    """Whether, in most grids, neighbouring rows are far more alike than any two, and so are columns, as in a picture.

    Channels that follow one signal are alike too, but in any order.
    """
    rng, smooth = np.random.default_rng(0), 0
    for grid in grids:
        shuffled = rng.permutation(rng.permutation(grid), axis=1)
        smooth += all(_mean_step(grid, axis) < _SMOOTH * _mean_step(shuffled, axis) for axis in (0, 1))
    return smooth > len(grids) / 2


def _mean_step(grid: np.ndarray, axis: int) -> float:
    steps = np.abs(np.diff(np.where(np.isfinite(grid), grid, np.nan), axis=axis))
    filled = steps[~np.isnan(steps)]
    return float(filled.mean()) if filled.size else np.nan


def _is_signal(name: str, examples: Sequence[np.ndarray]) -> bool:
    """False for a table's clock, label or identifier, any of which could give the target away."""
    key = normalise_text(name)
    if is_label_name(name) and key != "y":  # y is more often an axis
        return False
    changes = np.concatenate([_ticks(values) != 0 for values in examples])
    if not changes.any() or (_ANNOTATION_NAME.fullmatch(key) and changes.mean() <= _RARE_CHANGES):
        return False
    return not _is_code(examples) and not _is_clock(key, examples)


def _is_code(examples: Sequence[np.ndarray]) -> bool:
    """Whether most recordings hold one whole number throughout, and not all the same one, as with an activity's code.

    Some recordings may run into the next activity, and 0 may stand for none. A switch, which has only 0 and 1, is
    a code only if it mostly stays as it is.
    """
    distinct = [np.unique(values[np.isfinite(values)]) for values in examples]
    codes = np.unique(np.concatenate(distinct))
    if (codes != codes.round()).any():
        return False
    if np.count_nonzero(codes) > 1 and _come_in_stretches(np.concatenate(examples)):
        distinct = [own[own != 0] if own.any() else own for own in distinct]
    held = [own[0] for own in distinct if len(own) == 1]
    return len(held) > len(examples) / 2 and len(set(held)) > 1


def _come_in_stretches(values: np.ndarray) -> bool:
    """Whether a value other than 0 mostly stays for the next step, as a code does and a rare count does not."""
    is_set = np.nan_to_num(values[:-1]) != 0
    stays = values[:-1] == values[1:]
    return bool(stays[is_set].sum() > is_set.sum() / 2)


def _is_clock(name: str, examples: Sequence[np.ndarray]) -> bool:
    """Whether a channel never falls, and either is named as a clock is or rises steadily."""
    if any((_ticks(values) < 0).any() for values in examples):
        return False
    ticks = [own for own in map(_ticks, examples) if len(own)]
    steady = [np.abs(own - np.median(own)) < _JITTER * np.median(own) for own in ticks]
    return bool(_CLOCK_NAME.fullmatch(name) or (steady and np.concatenate(steady).mean() >= _STEADY_SHARE))


def _is_shared_clock(examples: Sequence[np.ndarray]) -> bool:
    """Whether a channel with no name rises steadily, and equally fast in all recordings, as no measurement would."""
    if not _is_clock("", examples):
        return False
    rates = [np.median(own) for own in map(_ticks, examples) if len(own)]
    return bool(np.ptp(rates) < _RATE_SPREAD * np.median(rates))


def _ticks(values: np.ndarray) -> np.ndarray:
    return np.diff(values[np.isfinite(values)])
