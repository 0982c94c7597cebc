"""The base of the kinds that a pretrained encoder reads: text, image, audio and video.

A cell becomes a vector in three steps:

1. `source` turns each of the cell's `items`, usually one, into a source: a file's path, bytes or an object in memory.
2. `decode` turns the source into the encoder's input, which is then damaged if that was asked for.
3. The encoder turns a batch of inputs into vectors. `encoding` forms the batches and uses the cache.

A cell with several items gets the mean of their vectors.
"""

from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass, field, replace
from functools import partial
from statistics import median
from typing import Any, ClassVar, Self

import numpy as np

from fusewise import limits
from fusewise.encoders.base import Architecture, Custom, Encoder, EncoderChoice, Pretrained
from fusewise.encoders.runtime import Runtime
from fusewise.errors import InputError
from fusewise.modalities.base import INSTANT, Corruption, Encoded, Inputs, Modality, Status
from fusewise.modalities.features import LARGEST
from fusewise.modalities.media import sources
from fusewise.modalities.media.encoding import Pipeline, Result
from fusewise.modalities.media.sources import Unreadable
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
    batch_size: ClassVar[int] = 32
    usual_tokens: ClassVar[int] = 256  # that the encoder reads for one input
    slow_to_decode: ClassVar[bool] = True  # if so, threads decode while the encoder runs

    encoder: Encoder = field(kw_only=True)

    @classmethod
    def fit(cls, name: str, columns: list[str], table: Table, encoder: EncoderChoice | None, preset: str) -> Self:
        """Find the user's encoder or else the preset's, and choose its settings for this column."""
        decoding = cls.decoding(table, columns[0])
        if callable(encoder):
            return cls(name, columns, encoder=Custom.adopt(encoder, decoding))
        preset = "fast" if preset == INSTANT else preset  # only text can do without an encoder
        found = Pretrained.find(cls.architecture, encoder or cls.default_encoders[preset])
        settings = decoding | cls.settings(found, table, columns[0], preset)
        return cls(name, columns, encoder=replace(found, settings=settings, is_untried=not cls.is_preset(found)))

    @classmethod
    def is_preset(cls, encoder: Encoder) -> bool:
        """Whether a preset may choose this encoder, which is then known to work."""
        return isinstance(encoder.choice, str) and encoder.choice in cls.default_encoders.values()

    @classmethod
    def decoding(cls, table: Table, column: str) -> dict[str, Any]:
        """The settings that `decode` needs with any encoder, the user's own included, as JSON."""
        return {}

    @classmethod
    def settings(cls, encoder: Pretrained, table: Table, column: str, preset: str) -> dict[str, Any]:
        """Every further constant that shapes a pretrained encoder's vectors for this column, as JSON.

        They are saved with the model. `decode` and the network read the saved ones, so a later release may choose
        others without changing an old model's answers.
        """
        raise NotImplementedError

    @property
    def fitted_settings(self) -> Mapping[str, Any]:
        """The settings that `decode` must follow."""
        return self.encoder.settings

    @classmethod
    def items(cls, cell: Any, table: Table) -> list[Any]:
        """The pictures, sounds or clips that a filled cell holds."""
        return sources.items(cell, table)

    @classmethod
    def measures(cls, table: Table, column: str, measure: Callable[[Any], Any], count: int) -> Iterator[Any]:
        """A measure of the first source in each of `count` cells. Those that fail or give None are left out."""
        for cell in sample_cells(table, column, count):
            for item in cls.items(cell, table)[:1]:
                with suppress(Unreadable):
                    value = measure(sources.locate(item, table))
                    if value is not None:
                        yield value

    @classmethod
    def median_measure(cls, table: Table, column: str, measure: Callable[[Any], float | None]) -> float | None:
        """The median of a measure over a few of a column's sources; None if none of them has it."""
        values = list(cls.measures(table, column, measure, _MEASURED_CELLS))
        return median(values) if values else None

    def source(self, cell: Any, table: Table) -> Any:
        """What one of a cell's items stands for: a file's path, bytes or an object in memory. Raises `Unreadable`."""
        return sources.locate(cell, table)

    def decode(self, source: Any) -> Any:
        """The encoder's input, or None if a valid source has nothing of this kind. Raises `Unreadable`."""
        raise NotImplementedError

    def is_suspect(self, source: Any) -> bool:
        """Whether the encoder is known to make little of this source, although it gives a vector."""
        return False

    def read(self, table: Table) -> list[Any]:
        """The encoder's input for each row, from its first readable item. Every row must have one."""
        return [self._first_input(cell, table) for cell in table.column(self.columns[0])]

    def _first_input(self, cell: Any, table: Table) -> Any:
        *others, last = self.items(cell, table)
        for item in others:
            with suppress(Unreadable):
                if (decoded := self.decode(self.source(item, table))) is not None:
                    return decoded
        return self.decode(self.source(last, table))

    def encode(self, table: Table, runtime: Runtime, corruption: Corruption | None = None) -> Encoded:
        """Each row's vector and status. Items with the same content are encoded once.

        A row that has lost only some of its items is answered from the others, and is suspect.
        """
        found, distinct = self._find_sources(table)
        return self._by_row(table, found, distinct, self._encode_sources(distinct, runtime, corruption), corruption)

    def skim(self, table: Table, corruption: Corruption | None = None) -> Encoded:
        """All that `encode` can tell without decoding. Each vector is zero, and SKIPPED takes the place of OK."""
        found, distinct = self._find_sources(table)
        zeros: dict[bytes, Result] = dict.fromkeys(distinct, np.zeros(self.width, np.float32))
        skimmed = self._by_row(table, found, distinct, zeros, corruption)
        skimmed.status[skimmed.status == Status.OK] = Status.SKIPPED
        return skimmed

    def cost(self, encoded: Encoded) -> float:
        """About how many tokens the encoder reads in one of these rows. It orders a lazy prediction's encoders."""
        return self.usual_tokens

    def _by_row(
        self,
        table: Table,
        found: dict[int, list[bytes | Unreadable]],
        distinct: dict[bytes, Any],
        results: dict[bytes, Result],
        corruption: Corruption | None,
    ) -> Encoded:
        """From what `_find_sources` gave, and the result for each source."""
        status = np.full(len(table), Status.MISSING, np.int8)
        readable, problems, first_sources = {}, {}, {}
        for row, entries in found.items():
            digests = [entry for entry in entries if isinstance(entry, bytes)]
            outcomes = [results[entry] if isinstance(entry, bytes) else entry for entry in entries]
            vectors = [outcome for outcome in outcomes if isinstance(outcome, np.ndarray)]
            failures = [outcome for outcome in outcomes if isinstance(outcome, Unreadable)]
            if digests:
                first_sources[row] = digests[0], distinct[digests[0]]
            if vectors:
                readable[row] = vectors[0] if len(vectors) == 1 else np.mean(vectors, 0)
                status[row] = Status.SUSPECT if failures or self.is_suspect(distinct[digests[0]]) else Status.OK
            elif failures:
                problems[row] = str(failures[0])
                status[row] = Status.UNREADABLE
        representations = self.representations(first_sources, len(table), corruption)
        return Encoded(self._stack(readable, len(table)), status, problems, representations)

    def representations(
        self, sources: dict[int, tuple[bytes, Any]], rows: int, corruption: Corruption | None
    ) -> Inputs:
        """Any besides the vectors, for so many rows, from each filled row's digest and source."""
        return {}

    def _find_sources(self, table: Table) -> tuple[dict[int, list[bytes | Unreadable]], dict[bytes, Any]]:
        """For each filled row, the digest of each item's content or why it failed. Then a source for each digest."""
        column = self.columns[0]
        if table.find(column) is None:
            return {}, {}
        cells = table.column(column)
        if cells.ndim != 1:
            raise InputError(f"{column!r} holds vectors, but is read as {self.kind}.")
        found: dict[int, list[bytes | Unreadable]] = defaultdict(list)
        distinct = {}
        for row in np.flatnonzero(~blank_or_null(cells)).tolist():
            items = self.items(cells[row], table)
            if len(items) > limits.MAX_ITEMS:
                found[row].append(Unreadable(f"the cell has {len(items):,} items, and the limit is {limits.MAX_ITEMS}"))
                continue
            for item in items:
                try:
                    source = self.source(item, table)
                    digest = sources.digest(source)
                except Unreadable as problem:
                    found[row].append(problem)
                else:
                    found[row].append(digest)
                    distinct[digest] = source
        return found, distinct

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


def sample_cells(table: Table, column: str, count: int) -> np.ndarray:
    """At most `count` of a column's filled cells, always the same ones. None of a matrix, which is not media."""
    cells = table.column(column)
    if cells.ndim != 1:
        return np.zeros(0, object)
    filled = cells[~blank_or_null(cells)]
    return filled[sample_rows(len(filled), count)]
