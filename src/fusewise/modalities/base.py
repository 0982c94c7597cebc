"""The Modality seam: all that differs from one kind of input to another."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from enum import IntEnum
from typing import Any, ClassVar, NamedTuple, Self

import numpy as np

from fusewise.encoders.base import Encoder, EncoderChoice
from fusewise.encoders.runtime import Runtime
from fusewise.table.table import Table

Inputs = dict[str, np.ndarray]  # a modality's representations by name, each with one entry a row
VECTORS = "vectors"  # (n, width) the representation that every modality has
COLUMNS = "columns"  # (n, k) a table's raw values, NaN for a gap; `Modality.column_layout` describes them
TEXTS = "texts"  # (n,) strings
INSTANT = "instant"  # the preset under which text has no encoder


def take_inputs(inputs: Inputs, rows: np.ndarray | slice) -> Inputs:
    """Some rows of each representation."""
    return {name: values[rows] for name, values in inputs.items()}


def concat_inputs(parts: Sequence[Inputs]) -> Inputs:
    """The rows of several parts, one after another."""
    return {name: np.concatenate([part[name] for part in parts]) for name in parts[0]}


class Column(NamedTuple):
    """One column of the representation COLUMNS."""

    name: str  # of the user's column that it comes from
    type: str  # "number", "date" (or a part of one) or "category"
    levels: int = 0  # a category's cells are codes below this; any other code is an unknown category


class Status(IntEnum):
    """The state of one modality in one row."""

    OK = 0
    MISSING = 1
    UNREADABLE = 2
    SUSPECT = 3
    SKIPPED = 4  # it is there, but a lazy prediction did without its encoder


def is_present(status: np.ndarray) -> np.ndarray:
    """Where a modality can be used, as it is even if it is suspect."""
    return (status == Status.OK) | (status == Status.SUSPECT)


@dataclass(frozen=True)
class Encoded:
    """One modality of n rows."""

    vectors: np.ndarray  # (n, width) float32 and finite; zero where the status is not OK
    status: np.ndarray  # (n,) of Status
    problems: dict[int, str] = field(default_factory=dict)  # why each unreadable row is so
    representations: Inputs = field(default_factory=dict)  # any besides the vectors
    settled: dict[str, str] = field(default_factory=dict)  # formats that these rows showed: see `Table.settled`

    @property
    def inputs(self) -> Inputs:
        """All its representations."""
        return {VECTORS: self.vectors, **self.representations}

    def take(self, rows: np.ndarray | slice) -> "Encoded":
        """Some rows, without the reasons for unreadable ones."""
        return Encoded(self.vectors[rows], self.status[rows], {}, take_inputs(self.representations, rows))

    def absent(self) -> "Encoded":
        """As many rows, all of them missing."""
        status = np.full_like(self.status, Status.MISSING)
        return Encoded(np.zeros_like(self.vectors), status, {}, self.representations)

    def with_rows(self, rows: np.ndarray, others: "Encoded") -> "Encoded":
        """With the rows at these places replaced by others."""
        places = np.arange(len(self.status))
        places[rows] = len(places) + np.arange(len(rows))
        problems = self.problems | {int(rows[row]): why for row, why in others.problems.items()}
        return replace(Encoded.concat([self, others]).take(places), problems=dict(sorted(problems.items())))

    @staticmethod
    def concat(parts: Sequence["Encoded"]) -> "Encoded":
        """The rows of several parts, one after another, without the reasons for unreadable ones."""
        representations = concat_inputs([part.representations for part in parts])
        vectors = np.concatenate([part.vectors for part in parts])
        return Encoded(vectors, np.concatenate([part.status for part in parts]), {}, representations)


@dataclass(frozen=True)
class Damage:
    """One way in which an input goes bad.

    Parameters
    ----------
    apply : callable
        From an input, a level and a NumPy generator to a damaged copy of the input.
    levels : tuple of float
        From mild to ruinous.
    unit : str
        What a level measures, for reports.
    """

    apply: Callable[[Any, Any, np.random.Generator], Any]
    levels: tuple[float, ...]
    unit: str

    def level(self, severity: Any) -> Any:
        """The level at a severity from 0 to 1."""
        return np.interp(severity, np.linspace(0, 1, len(self.levels)), self.levels)


@dataclass(frozen=True)
class Corruption:
    """A request to damage rows. With no name or level, each row draws its own, as in training."""

    damage: str | None = None
    level: float | None = None
    seed: int = 0


class Part(NamedTuple):
    """A piece of one row's input that can be a reason for its answer, such as a column, a word or a region."""

    row: int
    name: str  # as a reader is told it
    place: dict[str, Any]  # where a page finds it, as plain JSON; docs/reasons.md lists the keys
    key: Any = None  # whatever its kind needs to remove it


class Originals(NamedTuple):
    """One modality of the n rows whose parts are to be removed."""

    table: Table
    encoded: Encoded
    runtime: Runtime
    background: np.ndarray | None = None  # (draws, k) each column of COLUMNS at evenly spaced training quantiles


class Copies(NamedTuple):
    """Rows of one modality that each lack a part. A part that can be replaced in several ways has several copies."""

    encoded: Encoded
    part: np.ndarray  # (copies,) which of the parts each one lacks
    weight: np.ndarray  # (copies,) those of one part sum to 1

    @classmethod
    def one_each(cls, encoded: Encoded) -> "Copies":
        """From one row for each part, in the parts' order."""
        count = len(encoded.status)
        return cls(encoded, np.arange(count), np.ones(count))


class Parts:
    """Cuts one modality's rows into parts, and encodes each row without each part. Here a row is all one part.

    A kind with finer parts writes `of_row` and `without`. If trying them all would cost too much, it also writes
    `roughly_without`, and only the most promising are then tried exactly.
    """

    is_screened: ClassVar[bool] = False  # it has `roughly_without`
    may_repeat: ClassVar[bool] = False  # the parts may all show the same, so that the whole matters and no part does

    def __init__(self, modality: "Modality", originals: Originals) -> None:
        self.modality, self.originals = modality, originals

    def of_row(self, row: int) -> list[Part]:
        """The parts of a row that has the modality."""
        return [Part(row, self.modality.name, {})]

    def without(self, parts: Sequence[Part]) -> Copies:
        """Each part's row with that part removed, as neutrally as the kind allows."""
        unknown = self.unchanged(parts).absent()
        # A missing modality can be evidence, and an unreadable one never is.
        return Copies.one_each(replace(unknown, status=np.full_like(unknown.status, Status.UNREADABLE)))

    def roughly_without(self, parts: Sequence[Part]) -> Copies:
        """A cheap estimate of `without`, good enough to rank a row's parts."""
        raise NotImplementedError

    def columns(self) -> dict[str, Any]:
        """The key of each named column that all rows share, whose worth `importance` measures. Most kinds have none."""
        return {}

    def with_column_from(self, key: Any, donors: np.ndarray) -> Encoded:
        """All the rows, each with one of those columns taken from the row that `donors` (n,) names."""
        raise NotImplementedError

    def unchanged(self, parts: Sequence[Part]) -> Encoded:
        """A new copy of each part's row, as it was encoded."""
        return self.originals.encoded.take(np.array([part.row for part in parts], int))


@dataclass
class Modality:
    """A named input of a model, and how its columns are read.

    A subclass is a kind. Most kinds extend `Features`, if their cells become numbers directly, or `Media`, if a
    pretrained encoder reads them. A subclass's fields are saved with the model, so they must hold arrays or plain JSON.

    Attributes
    ----------
    kind : str
        The kind's name, as `modalities={"column": kind}` takes it.
    damages : dict of str to Damage
        The ways in which its input goes bad. The gate is trained on them, and the stress test applies them.
    """

    kind: ClassVar[str]
    damages: ClassVar[Mapping[str, Damage]]
    is_media: ClassVar[bool] = False  # an encoder reads it, which is costly and hides how far a damaged input strays
    slow_to_encode: ClassVar[bool] = False  # though it is not media, so training makes as few damaged copies
    settles_formats: ClassVar[bool] = False  # how one cell is read can depend on the table's other rows
    request_form: ClassVar[str] = "scalar"  # its value in an HTTP request: "scalar", "vector", "series" or "file"
    stress_rows: ClassVar[int] = 2000  # rows for each damaged condition of the default stress test

    name: str
    columns: list[str]
    width: int = field(default=0, kw_only=True)  # of its vectors; 0 until the encoder has run
    encoder: Encoder | None = field(default=None, kw_only=True)

    @property
    def has_costly_encoder(self) -> bool:
        """Whether it is media that an encoder reads, which a lazy prediction may skip."""
        return self.is_media and self.encoder is not None

    @classmethod
    def recognises(cls, table: Table, column: str) -> bool:
        """Whether a column is of this kind, judged from a sample of the rows in which it is filled."""
        return False

    @classmethod
    def companions(cls, table: Table, column: str) -> list[str]:
        """Further kinds that a recognised column holds, each of which becomes `<column>_<kind>`."""
        return []

    @classmethod
    def encoder_among(cls, name: str, encoders: Mapping[str, EncoderChoice]) -> EncoderChoice | None:
        """The user's choice for this modality, or else for its kind."""
        return encoders.get(name, encoders.get(cls.kind))

    @classmethod
    def fit(cls, name: str, columns: list[str], table: Table, encoder: EncoderChoice | None, preset: str) -> Self:
        """Learn how to read these columns. It never sees the labels."""
        raise NotImplementedError

    def read(self, table: Table) -> Any:
        """What the encoder's network takes for these rows, all of which must be present and readable."""
        raise NotImplementedError

    def encode(self, table: Table, runtime: Runtime, corruption: Corruption | None = None) -> Encoded:
        """Each row's representations and status, after the corruption if one is given."""
        raise NotImplementedError

    def describe(self, column: str) -> str:
        """How one of its columns is read, in a few words."""
        return self.kind

    def form_of(self, column: str) -> str:
        """The form of one of its columns in an HTTP request: `request_form`, or "tags"."""
        return self.request_form

    def column_layout(self) -> list[Column]:
        """The columns of its representation COLUMNS; none if it has no such representation."""
        return []

    def noise_at(self, epsilon: float, style: str) -> tuple[str, float, float]:
        """The damage that stands for the PDF paper's noise: its name, its level, and the share of rows that get it."""
        return "noise", float(epsilon), 1.0

    def parts(self, originals: Originals) -> Parts:
        """How these rows divide into the parts that `reasons` tries. By default, the whole modality is one part."""
        return Parts(self, originals)

    def preview(self, row: Table) -> dict[str, str]:
        """What a report may show of one row: `{"text": ...}`, `{"picture": a data URI}` or nothing."""
        return {}
