"""The base of the kinds that a pretrained encoder reads: text, image, audio and video.

A cell becomes a vector in three steps:

1. `source` turns the cell into a source: a file's path, bytes or an object in memory.
2. `decode` turns the source into the encoder's input, which is then damaged if that was asked for.
3. The encoder turns a batch of inputs into vectors. `media_encoding` forms the batches and uses the cache.
"""

from collections.abc import Callable, Mapping
from contextlib import suppress
from dataclasses import dataclass, field, replace
from functools import partial
from statistics import median
from typing import Any, ClassVar, Self

import numpy as np

from fusewise.encoders.base import Architecture, Custom, Encoder, EncoderChoice, Pretrained
from fusewise.encoders.runtime import Runtime
from fusewise.errors import InputError
from fusewise.modalities import sources
from fusewise.modalities.base import Corruption, Encoded, Inputs, Modality, Status
from fusewise.modalities.features import LARGEST
from fusewise.modalities.media_encoding import Pipeline, Result
from fusewise.modalities.sources import Unreadable
from fusewise.sampling import sample_rows
from fusewise.table.table import Table
from fusewise.table.values import blank_or_null

_MEASURED_CELLS = 12  # so many cells are opened to find a column's typical size
_SEED_BYTES = 8  # of a source's digest, which seed its damage


@dataclass
class Media(Modality):
    """One column that an encoder reads. A subclass names its network, and defines `settings` and `decode`."""

    is_media = True
    request_form = "file"
    architecture: ClassVar[Architecture]  # its network maps a list of decoded inputs to vectors
    default_encoders: ClassVar[Mapping[str, str]]  # by preset
    custom_settings: ClassVar[Mapping[str, Any]] = {}  # how to decode for the user's own encoder
    batch_size: ClassVar[int] = 32
    slow_to_decode: ClassVar[bool] = True  # if so, threads decode while the encoder runs

    encoder: Encoder = field(kw_only=True)

    @classmethod
    def fit(cls, name: str, columns: list[str], table: Table, encoder: EncoderChoice | None, preset: str) -> Self:
        """Find the user's encoder or else the preset's, and choose its settings for this column."""
        if callable(encoder):
            return cls(name, columns, encoder=Custom.adopt(encoder))
        found = Pretrained.find(cls.architecture, encoder or cls.default_encoders[preset])
        settings = cls.settings(found, table, columns[0], preset)
        return cls(name, columns, encoder=replace(found, settings=settings))

    @classmethod
    def settings(cls, encoder: Pretrained, table: Table, column: str, preset: str) -> dict[str, Any]:
        """Every constant that shapes this column's vectors, as JSON.

        They are saved with the model. `decode` and the network read the saved ones, so a later release may choose
        others without changing an old model's answers.
        """
        raise NotImplementedError

    @property
    def fitted_settings(self) -> Mapping[str, Any]:
        """The settings that `decode` must follow."""
        return self.encoder.settings if isinstance(self.encoder, Pretrained) else self.custom_settings

    def source(self, cell: Any, table: Table) -> Any:
        """What a filled cell stands for: a file's path, bytes or an object in memory. Raises `Unreadable`."""
        return sources.locate(cell, table)

    def decode(self, source: Any) -> Any:
        """The encoder's input, or None if a valid source has nothing of this kind. Raises `Unreadable`."""
        raise NotImplementedError

    def read(self, table: Table) -> list[Any]:
        """The encoder's input for each row. All of them must be present and readable."""
        return [self.decode(self.source(cell, table)) for cell in table.column(self.columns[0])]

    def encode(self, table: Table, runtime: Runtime, corruption: Corruption | None = None) -> Encoded:
        """Each row's vector and status. Rows with the same content are encoded once."""
        digests, distinct, problems = self._find_sources(table)
        results = self._encode_sources(distinct, runtime, corruption)
        readable = {}
        for row, digest in digests.items():
            result = results[digest]
            if isinstance(result, Unreadable):
                problems[row] = str(result)
            elif result is not None:
                readable[row] = result

        status = np.full(len(table), Status.MISSING, np.int8)
        status[list(readable)] = Status.OK
        status[list(problems)] = Status.UNREADABLE
        vectors = self._stack(readable, len(table))
        found = {row: (digest, distinct[digest]) for row, digest in digests.items()}
        return Encoded(
            vectors, status, dict(sorted(problems.items())), self.representations(found, len(table), corruption)
        )

    def representations(
        self, sources: dict[int, tuple[bytes, Any]], rows: int, corruption: Corruption | None
    ) -> Inputs:
        """Any besides the vectors, for so many rows, from each filled row's digest and source."""
        return {}

    def _find_sources(self, table: Table) -> tuple[dict[int, bytes], dict[bytes, Any], dict[int, str]]:
        """The digest of each filled row's content, a source for each digest, and why the other filled rows failed."""
        column = self.columns[0]
        if table.find(column) is None:
            return {}, {}, {}
        cells = table.column(column)
        if cells.ndim != 1:
            raise InputError(f"{column!r} holds vectors, but is read as {self.kind}.")
        digests, distinct, problems = {}, {}, {}
        for row in np.flatnonzero(~blank_or_null(cells)).tolist():
            try:
                source = self.source(cells[row], table)
                digest = sources.digest(source)
            except Unreadable as problem:
                problems[row] = str(problem)
            else:
                digests[row] = digest
                distinct[digest] = source
        return digests, distinct, problems

    def _encode_sources(
        self, distinct: dict[bytes, Any], runtime: Runtime, corruption: Corruption | None
    ) -> dict[bytes, Result]:
        levels = {name: damage.levels for name, damage in self.damages.items()} if corruption else None
        pipeline = Pipeline(
            title=f"Encoding damaged {self.name}" if corruption else f"Encoding {self.name}",
            prepare=partial(self.prepare, corruption),
            preparation=repr((self.kind, corruption, levels)),
            encoder=self.encoder,
            batch_size=self.batch_size,
            threaded=self.slow_to_decode,
        )
        return pipeline.encode(distinct, runtime)

    def prepare(self, corruption: Corruption | None, digest: bytes, source: Any) -> Any:
        """Decode a source and damage it. The damage is seeded by the content, so that a damaged copy can be cached."""
        decoded = self.decode(source)
        if corruption is None or decoded is None:
            return decoded
        rng = np.random.default_rng([corruption.seed, *digest[:_SEED_BYTES]])
        name = corruption.damage or rng.choice(list(self.damages))
        damage = self.damages[name]
        level = damage.level(rng.random()) if corruption.level is None else corruption.level
        return damage.apply(decoded, level, rng)

    def _stack(self, vectors: dict[int, np.ndarray], rows: int) -> np.ndarray:
        """Vectors by row as one array (rows, width), with zeros for the rows that have none."""
        width = len(next(iter(vectors.values()))) if vectors else self.width
        if self.width and width != self.width:
            raise InputError(f"The encoder of {self.name!r} gives {width} numbers; at fit it gave {self.width}.")
        stacked = np.zeros((rows, width), np.float32)
        for row, vector in vectors.items():
            stacked[row] = vector
        return stacked.clip(-LARGEST, LARGEST, out=stacked)


def median_measure(table: Table, column: str, measure: Callable[[Any], float | None]) -> float | None:
    """The median of a measure over a few of a column's sources; None if none of them has it."""
    cells = table.column(column)
    filled = cells[~blank_or_null(cells)]
    values = []
    for cell in filled[sample_rows(len(filled), _MEASURED_CELLS)]:
        with suppress(Unreadable):
            value = measure(sources.locate(cell, table))
            if value is not None:
                values.append(value)
    return median(values) if values else None
