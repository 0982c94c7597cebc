"""Encodes many sources: from the cache where it can, else in batches, on this machine or on a cluster."""

import hashlib
import os
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from fusewise import progress
from fusewise.encoders.base import Encoder
from fusewise.encoders.runtime import Runtime
from fusewise.modalities.media import sources
from fusewise.modalities.media.sources import Unreadable

Job = list[tuple[bytes, Any]]  # sources to encode, each after the digest of its content
Result = np.ndarray | Unreadable | None  # None: the source is valid but holds nothing of this kind

_BATCH_BYTES = 128 * 2**20  # of decoded inputs that wait for the encoder
_CLUSTER_JOB_SIZE = 256  # sources that one worker gets at a time, at most
_THREADS = min(8, os.cpu_count() or 1)  # that decode while the encoder runs


@dataclass(frozen=True, kw_only=True)
class Pipeline:
    """How one modality's sources become vectors. It is pickled for a cluster's workers."""

    title: str  # of its progress bar
    prepare: Callable[[bytes, Any], Any]  # (digest, source) to the encoder's input or None; raises `Unreadable`
    preparation: str  # says what `prepare` does, for the cache's keys
    encoder: Encoder
    batch_size: int
    threaded: bool  # whether to prepare in threads

    def encode(self, distinct: dict[bytes, Any], runtime: Runtime) -> dict[bytes, Result]:
        """The result for each source, by digest. Each batch is cached as it ends, so a stopped run keeps its work."""
        cache = runtime.cache if distinct and self.encoder.fingerprint else None
        keys = self._cache_keys(distinct, runtime) if cache else {}
        cached = cache.get(list(keys.values())) if cache else {}
        results: dict[bytes, Result] = {digest: cached[key] for digest, key in keys.items() if key in cached}

        todo = [(digest, source) for digest, source in distinct.items() if digest not in results]
        if not todo:
            return results
        if runtime.cluster:
            batches = self._encode_on_cluster(todo, runtime)
        else:
            batches = ((batch, True) for batch in self._encode_batches(todo, runtime))
        with progress.task(self.title, len(todo)) as advance:
            for batch, fits_keys in batches:
                results |= batch
                if cache and fits_keys:
                    vectors = {keys[digest]: found for digest, found in batch.items() if isinstance(found, np.ndarray)}
                    cache.put(vectors)
                advance(len(batch))
        return results

    def _cache_keys(self, digests: Iterable[bytes], runtime: Runtime) -> dict[bytes, bytes]:
        """A key covers all that decides a vector: the content, its preparation, the encoder and its precision."""
        recipe = repr((self.preparation, self.encoder.fingerprint, self.encoder.precision(runtime))).encode()
        return {digest: hashlib.sha256(recipe + digest).digest() for digest in digests}

    def _encode_on_cluster(self, todo: Job, runtime: Runtime) -> Iterator[tuple[dict[bytes, Result], bool]]:
        """Each job's results, and whether they have the caller's precision, by which the cache is keyed."""
        assert runtime.cluster
        wanted = self.encoder.precision(runtime)
        asked = replace(runtime, allow_bfloat16="bfloat16" in str(wanted))  # a worker may have what this machine lacks
        for job, done in runtime.cluster(self._encode_job, self._cluster_jobs(todo), asked):
            if done is None:
                problem = Unreadable("reading it killed the cluster's worker each time: it is damaged or too large")
                yield {digest: problem for digest, _ in job}, False
            else:
                results, precision = done
                yield results, precision == wanted

    def _cluster_jobs(self, todo: Job) -> Iterator[Job]:
        size = min(self.batch_size, _CLUSTER_JOB_SIZE)
        for start in range(0, len(todo), size):
            yield [(digest, sources.portable(source)) for digest, source in todo[start : start + size]]

    def _encode_job(self, job: Job, runtime: Runtime) -> tuple[dict[bytes, Result], Any]:
        """What a cluster's worker runs. It gives the results, and the precision that they were made in."""
        results: dict[bytes, Result] = {}
        for batch in self._encode_batches(job, runtime):
            results |= batch
        return results, self.encoder.precision(runtime)

    def _encode_batches(self, job: Job, runtime: Runtime) -> Iterator[dict[bytes, Result]]:
        """Prepare and encode batch by batch, so that little decoded media is ever held."""
        mapper = _map_in_threads if self.threaded and len(job) > 1 else map
        batch, batch_bytes = {}, 0
        for digest, prepared in mapper(self._try_to_prepare, job):
            batch[digest] = prepared
            batch_bytes += getattr(prepared, "nbytes", 0)
            if len(batch) == self.batch_size or batch_bytes > _BATCH_BYTES:
                yield self._encode_batch(batch, runtime)
                batch, batch_bytes = {}, 0
        if batch:
            yield self._encode_batch(batch, runtime)

    def _try_to_prepare(self, entry: tuple[bytes, Any]) -> tuple[bytes, Any]:
        digest, source = entry
        try:
            return digest, self.prepare(digest, source)
        except Unreadable as problem:
            return digest, Unreadable(str(problem))  # a new one, since the traceback would keep decoded media alive

    def _encode_batch(self, batch: dict[bytes, Any], runtime: Runtime) -> dict[bytes, Result]:
        """Replace each input with its vector. None and `Unreadable` stay as they are."""
        inputs = {digest: item for digest, item in batch.items() if not isinstance(item, Unreadable | None)}
        results = dict(batch)
        if inputs:
            vectors = self.encoder.run(list(inputs.values()), runtime)
            for digest, vector in zip(inputs, vectors):
                finite = np.isfinite(vector).all()
                results[digest] = vector if finite else Unreadable("the encoder gave values that are not finite")
        return results


def _map_in_threads(function: Callable[[Any], Any], items: Iterable[Any]) -> Iterator[Any]:
    """Like `Executor.map`, but only a few items ahead of the consumer, which bounds the memory."""
    with ThreadPoolExecutor(_THREADS) as pool:
        pending: deque[Future[Any]] = deque()
        for item in items:
            pending.append(pool.submit(function, item))
            if len(pending) > _THREADS:
                yield pending.popleft().result()
        while pending:
            yield pending.popleft().result()
