"""The road shared by every kind that a pretrained encoder reads: cells, cache, decoding, damage, batches."""

import hashlib
import os
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Mapping
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from dataclasses import dataclass, field, replace
from functools import partial
from statistics import median
from typing import Any, ClassVar, Self

import numpy as np

from fusewise import progress
from fusewise.encoders.base import Architecture, Custom, Encoder, EncoderChoice, Pretrained
from fusewise.encoders.runtime import Runtime
from fusewise.errors import InputError
from fusewise.modalities import sources
from fusewise.modalities.base import Corruption, Encoded, Modality, Status
from fusewise.modalities.sources import Unreadable
from fusewise.table.table import Table
from fusewise.table.values import unfilled

Job = list[tuple[bytes, Any]]  # sources to encode together, each with the digest of its content
Result = np.ndarray | Unreadable | None  # None: the source is sound but holds nothing of this kind

_BATCH_BYTES = 128 * 2**20  # of decoded inputs that wait for the encoder
_JOB_ROWS = 256
_THREADS = min(8, os.cpu_count() or 1)


@dataclass
class Media(Modality):
    is_media = True
    architecture: ClassVar[Architecture]  # its network maps a list of decoded inputs to vectors
    default_encoders: ClassVar[Mapping[str, str]]  # by preset
    batch: ClassVar[int] = 32
    slow_to_decode: ClassVar[bool] = True  # if so, threads decode while the encoder runs

    encoder: Encoder = field(kw_only=True)

    @classmethod
    def fit(cls, name: str, columns: list[str], table: Table, encoder: EncoderChoice | None, preset: str) -> Self:
        if callable(encoder):
            return cls(name, columns, encoder=Custom.adopt(encoder))
        found = Pretrained.find(cls.architecture, encoder or cls.default_encoders[preset])
        settings = cls.settings(found, table, columns[0], preset)
        return cls(name, columns, encoder=replace(found, settings=settings))

    @classmethod
    def settings(cls, encoder: Pretrained, table: Table, column: str, preset: str) -> dict[str, Any]:
        """The preprocessing for this encoder and column, as JSON: the network's keyword arguments."""
        raise NotImplementedError

    @staticmethod
    def typical(table: Table, column: str, measure: Callable[[Any], float | None]) -> float | None:
        """The median of a measure over a few of the column's sources; None if none of them has it."""
        cells, values = table.column(column), []
        filled = cells[~unfilled(cells)]
        for cell in filled[:: max(1, len(filled) // 12)]:
            with suppress(Unreadable):
                values.append(measure(sources.locate(cell, table)))
        return median(found) if (found := [value for value in values if value is not None]) else None

    def source(self, cell: Any, table: Table) -> Any:
        """What a filled cell stands for: a file's path, bytes or an object in memory."""
        return sources.locate(cell, table)

    def decode(self, source: Any) -> Any:
        """The encoder's input, or None if a sound source has nothing of this kind. Raises `Unreadable`."""
        raise NotImplementedError

    def read(self, table: Table) -> list[Any]:
        return [self.decode(self.source(cell, table)) for cell in table.column(self.columns[0])]

    def encode(self, table: Table, runtime: Runtime, corruption: Corruption | None = None) -> Encoded:
        digests, unique, problems = self._identify(table)
        results = self._results(unique, runtime, corruption)
        found = {row: results[digest] for row, digest in digests.items()}
        problems |= {row: str(result) for row, result in found.items() if isinstance(result, Unreadable)}
        good = {row: result for row, result in found.items() if isinstance(result, np.ndarray)}

        width = len(next(iter(good.values()))) if good else self.width
        if self.width and width != self.width:
            raise InputError(f"The encoder of {self.name!r} gives {width} numbers; at fit it gave {self.width}.")
        vectors = np.zeros((len(table), width), np.float32)
        for row, vector in good.items():
            vectors[row] = vector
        status = np.full(len(table), Status.MISSING, np.int8)
        status[list(good)], status[list(problems)] = Status.OK, Status.UNREADABLE
        import torch

        return Encoded(torch.from_numpy(vectors), status, dict(sorted(problems.items())))

    def _identify(self, table: Table) -> tuple[dict[int, bytes], dict[bytes, Any], dict[int, str]]:
        """Each filled row's content digest, a source for each digest, and the rows that have none."""
        digests, unique, problems = {}, {}, {}
        if table.find(self.columns[0]) is not None:
            cells = table.column(self.columns[0])
            if cells.ndim != 1:
                raise InputError(f"{self.columns[0]!r} holds vectors, but is read as {self.kind}.")
            for row in np.flatnonzero(~unfilled(cells)).tolist():
                try:
                    source = self.source(cells[row], table)
                    digests[row] = sources.digest(source)
                    unique[digests[row]] = source
                except Unreadable as problem:
                    problems[row] = str(problem)
        return digests, unique, problems

    def _results(
        self, unique: dict[bytes, Any], runtime: Runtime, corruption: Corruption | None
    ) -> dict[bytes, Result]:
        """Encode what the cache lacks, storing each batch as it ends so that an interrupted run keeps its work."""
        cache = runtime.cache if self.encoder.fingerprint else None
        damages = [(name, damage.levels) for name, damage in self.damages.items()] if corruption else None
        recipe = repr((self.kind, self.encoder.fingerprint, runtime.dtype, corruption, damages)).encode()
        keys = {digest: hashlib.sha256(recipe + digest).digest() for digest in unique} if cache else {}
        cached = cache.get(list(keys.values())) if cache and keys else {}
        results: dict[bytes, Result] = {digest: cached[key] for digest, key in keys.items() if key in cached}

        todo = [(digest, source) for digest, source in unique.items() if digest not in results]
        if not todo:
            return results
        if runtime.cluster:
            size = min(self.batch, _JOB_ROWS)
            jobs = (todo[start : start + size] for start in range(0, len(todo), size))
            shipped = ([(digest, sources.portable(source)) for digest, source in job] for job in jobs)
            batches = runtime.cluster(partial(self._compute_job, corruption), shipped)
        else:
            batches = self._compute(todo, runtime, corruption)
        with progress.task(f"Encoding {'damaged ' if corruption else ''}{self.name}", len(todo)) as advance:
            for batch in batches:
                results |= batch
                if cache:
                    cache.put({keys[d]: result for d, result in batch.items() if isinstance(result, np.ndarray)})
                advance(len(batch))
        return results

    def _compute_job(self, corruption: Corruption | None, job: Job, runtime: Runtime) -> dict[bytes, Result]:
        return {digest: result for batch in self._compute(job, runtime, corruption) for digest, result in batch.items()}

    def _compute(self, job: Job, runtime: Runtime, corruption: Corruption | None) -> Iterator[dict[bytes, Result]]:
        """Decode and encode batch by batch, so that little decoded media is ever held."""
        prepare = partial(self._prepare, corruption)
        decoded = _ahead(prepare, job) if self.slow_to_decode and len(job) > 1 else map(prepare, job)
        waiting, size = {}, 0
        for (digest, _), item in zip(job, decoded):
            waiting[digest] = item
            size += getattr(item, "nbytes", 0)
            if len(waiting) == self.batch or size > _BATCH_BYTES or digest == job[-1][0]:
                yield self._run(waiting, runtime)
                waiting, size = {}, 0

    def _prepare(self, corruption: Corruption | None, entry: tuple[bytes, Any]) -> Any:
        digest, source = entry
        try:
            item = self.decode(source)
        except Unreadable as problem:
            return Unreadable(str(problem))  # a fresh one, which holds no frames of decoded media
        if corruption is None or item is None:
            return item
        rng = np.random.default_rng([corruption.seed, *digest[:8]])  # by content, so that a copy can be cached
        damage = self.damages[corruption.damage or rng.choice(list(self.damages))]
        return damage.apply(item, damage.level(rng.random()) if corruption.level is None else corruption.level, rng)

    def _run(self, items: dict[bytes, Any], runtime: Runtime) -> dict[bytes, Result]:
        good = {d: item for d, item in items.items() if item is not None and not isinstance(item, Unreadable)}
        vectors: Iterable[np.ndarray] = self.encoder.run(list(good.values()), runtime) if good else ()
        failed = Unreadable("the encoder gave values that are not finite")
        return items | {d: vector if np.isfinite(vector).all() else failed for d, vector in zip(good, vectors)}


def _ahead(function: Callable[[Any], Any], items: Iterable[Any]) -> Iterator[Any]:
    """`map` in threads, only a few items ahead of the consumer."""
    with ThreadPoolExecutor(_THREADS) as pool:
        pending: deque[Any] = deque()
        for item in items:
            pending.append(pool.submit(function, item))
            if len(pending) > _THREADS:
                yield pending.popleft().result()
        while pending:
            yield pending.popleft().result()
