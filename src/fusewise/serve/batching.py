"""Answers together all the requests that arrived while the model was busy."""

import asyncio
import time
from collections.abc import AsyncIterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import asynccontextmanager
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from fusewise.encoders.runtime import Runtime
from fusewise.inference.predictor import Predictor
from fusewise.table.table import Table

Records = list[dict[str, Any]]
_BATCH_ROWS = 2048  # a batch takes no further request once it has this many
_LONGEST_WAIT = 0.03  # seconds that a batch waits for more requests
_WAIT_SHARE = 0.25  # nor does it wait longer than this share of the time that the last batch took
_POLL_INTERVAL = 0.001  # seconds


class Answered(NamedTuple):
    """One request's answer."""

    records: Records
    warnings: list[str]  # of columns that arrived broken


class _Request(NamedTuple):
    table: Table
    coverage: float | None
    answer: "asyncio.Future[Answered]"


class Batcher:
    """A queue of requests, and the worker that answers them in batches."""

    def __init__(self, predictor: Predictor, runtime: Runtime) -> None:
        self.predictor = predictor
        self.runtime = runtime

    @asynccontextmanager
    async def running(self) -> AsyncIterator[None]:
        """The model always runs in the same thread, since each new one would start its own pool of OpenMP threads."""
        self._queue: asyncio.Queue[_Request] = asyncio.Queue()
        with ThreadPoolExecutor(1) as thread:
            self._in_thread = partial(asyncio.get_running_loop().run_in_executor, thread)
            await self._in_thread(self._load_encoders)
            worker = asyncio.create_task(self._work())
            try:
                yield
            finally:
                worker.cancel()

    def _load_encoders(self) -> None:
        """So that a missing one stops the start, and not the first request."""
        for modality in self.predictor.modalities:
            if modality.encoder:
                modality.encoder.loaded(self.runtime)

    async def predict(self, table: Table, coverage: float | None) -> Answered:
        """A record for each row of a table, with its prediction set or interval if a coverage is given."""
        if len(table) == 0:
            return Answered([], [])
        request = _Request(table, coverage, asyncio.get_running_loop().create_future())
        self._queue.put_nowait(request)
        return await request.answer

    async def _work(self) -> None:
        expected_requests, longest_wait = 0, 0.0
        while True:
            batch = await self._next_batch(expected_requests, longest_wait)
            began = time.monotonic()
            results = await self._in_thread(partial(self._answer_or_fail, batch))
            expected_requests = len(batch) + self._queue.qsize()
            longest_wait = min(_LONGEST_WAIT, _WAIT_SHARE * (time.monotonic() - began))
            for request, result in zip(batch, results):
                if request.answer.cancelled():
                    continue
                if isinstance(result, Exception):
                    request.answer.set_exception(result)
                else:
                    request.answer.set_result(result)

    async def _next_batch(self, expected_requests: int, longest_wait: float) -> list[_Request]:
        batch = [await self._queue.get()]
        # Clients that were just answered are about to ask again. Without them, two half batches would alternate.
        deadline = time.monotonic() + longest_wait
        while self._queue.qsize() + 1 < expected_requests and time.monotonic() < deadline:
            await asyncio.sleep(_POLL_INTERVAL)
        if self.predictor.model.uses_context:  # two clients may use one name for different dialogues
            return batch
        rows = len(batch[0].table)
        while rows < _BATCH_ROWS and not self._queue.empty():
            batch.append(self._queue.get_nowait())
            rows += len(batch[-1].table)
        return batch

    def _answer_or_fail(self, batch: list[_Request]) -> list[Answered | Exception]:
        """A bad request fails alone: a batch that fails is tried again in halves."""
        try:
            return [*self._answer(batch)]
        except Exception as error:
            if len(batch) == 1:
                return [error]
            half = len(batch) // 2
            return self._answer_or_fail(batch[:half]) + self._answer_or_fail(batch[half:])

    def _answer(self, batch: list[_Request]) -> list[Answered]:
        """Each request's answer."""
        rows = self.predictor.encode([request.table for request in batch], self.runtime)
        answers = self.predictor.answer(rows)
        columns = _json_columns(self.predictor.columns(answers))
        coverages = {request.coverage for request in batch if request.coverage is not None}
        sets = {coverage: _json_columns(self.predictor.set_columns(answers, coverage)) for coverage in coverages}

        results = []
        start = 0
        for request, broken in zip(batch, rows.warnings):
            shown = columns if request.coverage is None else columns | sets[request.coverage]
            stop = start + len(request.table)
            records = [_record(shown, row) for row in range(start, stop)]
            results.append(Answered(records, list(broken.values())))
            start = stop
        return results


def _record(columns: dict[str, list[Any]], row: int) -> dict[str, Any]:
    return {name: values[row] for name, values in columns.items()}


def _json_columns(columns: dict[str, np.ndarray]) -> dict[str, list[Any]]:
    return {name: _json_values(values) for name, values in columns.items()}


def _json_values(values: np.ndarray) -> list[Any]:
    """JSON has neither NaN nor infinity, so they become null."""
    plain = values.astype(object)
    if values.dtype.kind == "f":
        plain[~np.isfinite(values)] = None
    return plain.tolist()
