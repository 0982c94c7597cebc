"""Counts the work that a request asks for, before it is done, and refuses a request that asks for too much."""

import math
import re
from collections import defaultdict
from collections.abc import Iterator
from contextlib import suppress
from typing import Any, NamedTuple

from fusewise import limits
from fusewise.errors import InputError
from fusewise.inference.predictor import Predictor
from fusewise.modalities.audio import sounds
from fusewise.modalities.audio.kind import Audio
from fusewise.modalities.base import Modality
from fusewise.modalities.image import pictures
from fusewise.modalities.image.kind import Image
from fusewise.modalities.media.base import Media
from fusewise.modalities.media.sources import Unreadable
from fusewise.modalities.series import recordings
from fusewise.modalities.series.kind import Series
from fusewise.modalities.text.kind import Text
from fusewise.modalities.video import frames
from fusewise.modalities.video.kind import Video
from fusewise.table.table import Table

# Near enough to any encoder's tokens, and the same for all: up to six letters, three digits or one other character.
_TOKEN = re.compile(r"[A-Za-z]{1,6}|[0-9]{1,3}|\S")


class Unit(NamedTuple):
    """One measure of work."""

    name: str  # in the plural, for a message
    limit: float  # for one request
    seconds: float  # roughly what one takes on one core, with a default encoder. It only chooses the request's queue
    with_reasons: int = 10  # how many times it counts in a row with reasons, which encode copies that each lack a part


TOKENS = Unit("tokens of text", limits.MAX_REQUEST_TOKENS, 4e-4)
PICTURES = Unit("pictures and frames to encode", limits.MAX_REQUEST_PICTURES, 0.1)
PIXELS = Unit("pixels in pictures", limits.MAX_REQUEST_PIXELS, 1e-8, with_reasons=2)
VIDEO_PIXELS = Unit("pixels of video to decode", limits.MAX_REQUEST_VIDEO_PIXELS, 2e-9, with_reasons=2)
SOUND = Unit("seconds of sound", limits.MAX_REQUEST_SOUND_SECONDS, 0.01)
FILES = Unit("files", limits.MAX_REQUEST_FILES, 5e-3, with_reasons=2)
VALUES = Unit("values of series, tables and answers", limits.MAX_REQUEST_VALUES, 5e-7)
JSON_VALUES = Unit("values in JSON", limits.MAX_REQUEST_VALUES, 0)
JSON_CONTAINERS = Unit("lists and objects in JSON", limits.MAX_REQUEST_CONTAINERS, 0)
# The limits on a request's rows and size bound these.
ROWS = Unit("rows", math.inf, 2e-4)
BYTES = Unit("bytes", math.inf, 2e-8)
CHARACTERS = Unit("characters and tags in a table's cells", math.inf, 2e-6)


class OverBudget(Exception):
    """A request asks for more work than one may."""


class Budget:
    """The work of one request so far. `scale` multiplies every limit."""

    def __init__(self, scale: float = 1) -> None:
        self.scale = scale
        self.spent: dict[Unit, float] = defaultdict(float)

    @property
    def seconds(self) -> float:
        """Roughly how long the work takes."""
        return sum(amount * unit.seconds for unit, amount in self.spent.items())

    def spend(self, unit: Unit, amount: float, reasons: bool = False) -> None:
        """Count some work, several times over if it is for `reasons`. Raises `OverBudget` past the unit's limit."""
        self.spent[unit] += amount * (unit.with_reasons if reasons else 1)
        limit = self.scale * unit.limit
        if self.spent[unit] > limit:
            counted = f", where a row with reasons counts {unit.with_reasons} times" if reasons else ""
            raise OverBudget(
                f"The request is over the limit of {limit:,.0f} {unit.name}{counted}. "
                "Send less at once, or raise the server's --budget."
            )

    def spend_on_rows(self, predictor: Predictor, rows: int, reasons: bool) -> None:
        """Count what rows cost even if they are empty: a value for each column, feature and class."""
        features = sum(getattr(modality, "features", len(modality.columns)) for modality in predictor.modalities)
        classes = len(getattr(predictor.task, "labels", []))
        self.spend(ROWS, rows, reasons)
        self.spend(VALUES, rows * (features + classes), reasons)

    def spend_on_cells(self, predictor: Predictor, table: Table, reasons: bool) -> None:
        """Count the work that depends on what the cells hold. It stops at the first cell that passes a limit."""
        for modality in predictor.modalities:
            for unit, amount in _work(modality, table):
                self.spend(unit, amount, reasons)


def count_tokens(text: str) -> int:
    """The tokens in a text, as the budget counts them.

    >>> count_tokens("Unbelievably late: 14 days!")
    7
    """
    return _TOKEN.subn("", text)[1]


def _work(modality: Modality, table: Table) -> Iterator[tuple[Unit, float]]:
    for column in modality.columns:
        cells = [cell for cell in table.column(column) if cell is not None]
        if isinstance(modality, Media | Series):
            for cell in cells:
                yield from _work_on_cell(modality, cell, table)
        elif modality.form_of(column) == "file":  # of a user's own kind
            yield FILES, len(cells)
        elif modality.form_of(column) != "vector":
            lengths = [len(cell) for cell in cells if isinstance(cell, str | list)]
            if max(lengths, default=0) > limits.MAX_CHARACTERS:
                raise InputError(f"A cell of {column!r} is over the limit of {limits.MAX_CHARACTERS:,} characters.")
            yield CHARACTERS, sum(lengths)


def _work_on_cell(modality: Media | Series, cell: Any, table: Table) -> Iterator[tuple[Unit, float]]:
    if isinstance(modality, Series):
        yield FILES, isinstance(cell, bytes)
        yield VALUES, _series_values(cell, table)
        return
    for item in modality.items(cell, table)[: limits.MAX_ITEMS]:
        yield FILES, modality.request_form == "file"
        with suppress(Unreadable):  # the encoder will pass over it too
            yield from _work_on_source(modality, modality.source(item, table))


def _work_on_source(modality: Modality, source: Any) -> Iterator[tuple[Unit, float]]:
    """A file is measured by its header or its packets, and is not decoded."""
    if isinstance(modality, Text):
        yield TOKENS, count_tokens(source)
    elif isinstance(modality, Image):
        width, height = pictures.size(source)
        yield PICTURES, 1
        yield PIXELS, width * height
    elif isinstance(modality, Audio):
        if isinstance(source, bytes):
            yield SOUND, sounds.duration(source)
        elif isinstance(source, sounds.Waveform):
            yield SOUND, len(source.samples) / source.rate
    elif isinstance(modality, Video):
        count = modality.fitted_settings["frames"]
        if isinstance(source, bytes):
            yield VIDEO_PIXELS, frames.decoded_pixels(source, count)
        yield PICTURES, count


def _series_values(cell: Any, table: Table) -> int:
    """A file is read to count them, since it may be compressed."""
    if isinstance(cell, list):
        return sum(len(item) if isinstance(item, list) else 1 for item in cell)
    try:
        return recordings.load(cell, table).values.size
    except recordings.TooManyValues:
        return limits.MAX_SERIES_VALUES
    except Unreadable:
        return 0
