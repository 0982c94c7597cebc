"""The kind `series`: a sensor's recording for each row, of any length and with gaps allowed."""

import zlib
from dataclasses import dataclass
from pathlib import PurePath
from typing import Any, Self

import numpy as np

from fusewise import limits, progress
from fusewise.encoders.base import EncoderChoice
from fusewise.encoders.runtime import Runtime
from fusewise.errors import InputError
from fusewise.modalities.base import Corruption, Encoded, Modality, Originals, Parts, Status
from fusewise.modalities.features import LARGEST, centre_and_spread
from fusewise.modalities.media.sources import Unreadable
from fusewise.modalities.series import recordings
from fusewise.modalities.series.damages import SERIES_DAMAGES
from fusewise.modalities.series.kernels import RandomKernels
from fusewise.modalities.series.layout import FEWEST_STEPS, Layout, OtherChannels
from fusewise.modalities.series.parts import SeriesStretches
from fusewise.modalities.series.recognition import holds_series
from fusewise.modalities.series.recordings import Recording
from fusewise.table.table import Table, cell_array, is_sparse
from fusewise.table.values import blank_or_null

_FIT_ROWS, _FIT_VALUES = 256, 2**23  # at most so many series, with about so many values, set the scales and the kernels
_USUAL_ZEROS = 0.5  # of one training series' values; with so many, a series of zeros may be real
_ROUNDING = 1e-10  # of a channel's mean; a smaller spread is only the error of summing equal values
_LARGEST_SCORE = 1e6  # standard scores are clipped here, so that every output is a finite float32


@dataclass
class Series(Modality):
    """One column of recordings. Each channel is standardised, and random kernels turn a recording into a vector."""

    kind = "series"
    damages = SERIES_DAMAGES
    slow_to_encode = True
    request_form = "series"
    stress_rows = 512

    layout: Layout
    centre: np.ndarray  # (channels,) over the training series
    spread: np.ndarray  # (channels,) 0 for a channel that never varied, which is then not read
    kernels: RandomKernels
    zero_is_missing: bool  # a recording of nothing but zeros is a dead sensor

    @classmethod
    def recognises(cls, table: Table, column: str) -> bool:
        """See `holds_series`."""
        return holds_series(table, column)

    @classmethod
    def fit(cls, name: str, columns: list[str], table: Table, encoder: EncoderChoice | None, preset: str) -> Self:
        """Learn the layout, each channel's scale and the kernels from a sample of the rows."""
        if encoder is not None:
            raise InputError(f"{name!r} is a series, which takes no encoder. To use your own, give its vectors.")
        sample, problems = _sample(table, columns[0])
        layout = Layout.fit(list(sample.values())) if sample else Layout(0)
        if layout.count > limits.MAX_SERIES_CHANNELS:
            raise InputError(
                f"{name!r} has {layout.count:,} channels, and the limit is {limits.MAX_SERIES_CHANNELS:,}. "
                "An array of series is (rows, channels, time), and a file has a line for each step."
            )
        examples = []
        for row, recording in sample.items():
            try:
                examples.append(_checked(layout.channels(recording)))
            except Unreadable as problem:
                problems[row] = str(problem)
        if not examples:
            why = f"{table.where(min(problems))}: {problems[min(problems)]}" if problems else "it is empty"
            raise InputError(f"{name!r} holds no readable series ({why}). Correct the column, or leave it out.")
        centre, spread = centre_and_spread(np.concatenate(examples, axis=1).T)
        spread[spread <= _ROUNDING * np.abs(centre)] = 0
        kernels = RandomKernels.fit([fill_gaps(_standardise(series, centre, spread)) for series in examples])
        zero_is_missing = all(np.mean(series == 0) < _USUAL_ZEROS for series in examples)
        return cls(name, columns, layout, centre, spread, kernels, zero_is_missing)

    def encode(self, table: Table, runtime: Runtime, corruption: Corruption | None = None) -> Encoded:
        """Each row's vector and status. An array with other channels raises, as a vector of another width does."""
        vectors = np.zeros((len(table), self.kernels.width), np.float32)
        status, problems = np.full(len(table), Status.MISSING, np.int8), {}
        filled = _filled_cells(table, self.columns[0])
        with progress.task(f"Encoding {'damaged ' if corruption else ''}{self.name}", len(filled)) as advance:
            for row, cell in filled.items():
                try:
                    series = self._standard_scores(cell, table, corruption)
                except Unreadable as problem:
                    status[row], problems[row] = Status.UNREADABLE, str(problem)
                    if isinstance(problem, OtherChannels) and not _is_file(cell):
                        raise InputError(f"{table.where(row)}: {self.name!r} cannot be used: {problem}.") from None
                else:
                    if series is not None:
                        status[row], vectors[row] = Status.OK, self.kernels(fill_gaps(series))
                advance(1)
        return Encoded(vectors, status, problems)

    def describe(self, column: str) -> str:
        """Its channels: by name, or else their number and whether time comes first."""
        if self.layout.names:
            return f"series of {', '.join(self.layout.names)}"
        transposed = ", time first" if self.layout.time_first and self.layout.places is None else ""
        return f"series of {self.layout.count} channel{'s' * (self.layout.count != 1)}{transposed}"

    def parts(self, originals: Originals) -> Parts:
        """Stretches of time."""
        table = originals.table
        cells = _filled_cells(table, self.columns[0])

        def read(row: int) -> np.ndarray:
            values = self.layout.channels(recordings.load(cells[row], table))
            return _standardise(np.where(np.isfinite(values), values, np.nan), self.centre, self.spread)

        return SeriesStretches(self, originals, read, lambda series: self.kernels(fill_gaps(series)))

    def _standard_scores(self, cell: Any, table: Table, corruption: Corruption | None) -> np.ndarray | None:
        """A cell as (channels, steps) with its gaps, or None if it holds nothing else. Raises `Unreadable`."""
        recording = recordings.load(cell, table)
        if not np.isfinite(recording.values).any():
            return None
        values = self.layout.channels(recording)
        known = values[np.isfinite(values)]
        if len(known) == 0 or (self.zero_is_missing and not known.any()):
            return None
        series = _standardise(_checked(values), self.centre, self.spread)
        if corruption:
            series = self._damaged(series, corruption)
        return None if np.isnan(series).all() else series

    def _damaged(self, series: np.ndarray, corruption: Corruption) -> np.ndarray:
        """The damage is seeded by the content, so that it does not depend on the batch."""
        rng = np.random.default_rng([corruption.seed, zlib.crc32(series.tobytes())])
        damage = self.damages[corruption.damage or rng.choice(list(self.damages))]
        level = damage.level(rng.random()) if corruption.level is None else corruption.level
        return np.where(self.spread[:, None] > 0, damage.apply(series, level, rng), series)


def fill_gaps(series: np.ndarray) -> np.ndarray:
    """Bridge each gap with a straight line, and hold the nearest value at the ends. An empty channel becomes 0."""
    gaps = np.isnan(series)
    filled, steps = np.where(gaps, 0, series), np.arange(series.shape[1])
    for channel in np.flatnonzero(gaps.any(1) & ~gaps.all(1)):
        known = ~gaps[channel]
        filled[channel] = np.interp(steps, steps[known], series[channel, known])
    return filled


def _checked(series: np.ndarray) -> np.ndarray:
    """A series with infinities as gaps, and without the empty steps that pad its ends. Raises `Unreadable`."""
    finite = np.isfinite(series)
    steps = np.flatnonzero(finite.any(0))
    if len(steps) < FEWEST_STEPS:
        raise Unreadable(f"it is too short: {len(steps)} step(s) hold a value, and a series needs {FEWEST_STEPS}")
    return np.where(finite, series.clip(-LARGEST, LARGEST), np.nan)[:, steps[0] : steps[-1] + 1]


def _standardise(series: np.ndarray, centre: np.ndarray, spread: np.ndarray) -> np.ndarray:
    precision = np.divide(1, spread, out=np.zeros_like(spread), where=spread > 0)
    return ((series - centre[:, None]) * precision[:, None]).clip(-_LARGEST_SCORE, _LARGEST_SCORE)


def _is_file(cell: Any) -> bool:
    return isinstance(cell, str | PurePath | bytes) and not recordings.is_written_list(cell)


def _filled_cells(table: Table, column: str) -> dict[int, Any]:
    """By row. Each row of a matrix is a series of one channel."""
    if table.find(column) is None:
        return {}
    cells = table.column(column)
    if cells.ndim == 2:
        cells = cell_array(cells.toarray() if is_sparse(cells) else cells)
    return {row: cells[row] for row in np.flatnonzero(~blank_or_null(cells)).tolist()}


def _sample(table: Table, column: str) -> tuple[dict[int, Recording], dict[int, str]]:
    """By row: some recordings that hold values, and why the others that were tried cannot be read."""
    cells = _filled_cells(table, column)
    sample: dict[int, Recording] = {}
    problems, values = {}, 0
    for row in np.random.default_rng(0).permutation(list(cells)).tolist():
        try:
            recording = recordings.load(cells[row], table)
        except Unreadable as problem:
            problems[row] = str(problem)
        else:
            if np.isfinite(recording.values).any():
                sample[row], values = recording, values + recording.values.size
        if len(sample) + len(problems) == _FIT_ROWS or values > _FIT_VALUES:
            break
    return sample, problems
