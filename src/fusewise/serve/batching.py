"""Answers together all the requests that arrived while the model was busy."""

import asyncio
import time
from collections import defaultdict
from collections.abc import AsyncIterator, Callable
from concurrent.futures import ThreadPoolExecutor
from contextlib import asynccontextmanager
from typing import Any, NamedTuple, TypeVar

import numpy as np

from fusewise.diagnostics.reasons import find_reasons
from fusewise.encoders.runtime import Runtime
from fusewise.inference.decisions import Decisions
from fusewise.inference.predictor import Answers, Predictor
from fusewise.serve.options import Options
from fusewise.table.table import Table

Records = list[dict[str, Any]]
_Result = TypeVar("_Result")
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
    decisions: Decisions
    answer: "asyncio.Future[Answered]"


class Batcher:
    """A queue of requests, and the worker that answers them in batches."""

    def __init__(self, predictor: Predictor, runtime: Runtime) -> None:
        self.predictor = predictor
        self.runtime = runtime
        self._thread = ThreadPoolExecutor(1)  # always the same one, since each would start its own OpenMP threads
        self._worker: asyncio.Task[None] | None = None

    @asynccontextmanager
    async def running(self) -> AsyncIterator[None]:
        """The app's lifespan. An app that is mounted in another has none, and loads its encoders on first use."""
        await self._in_thread(self._load_encoders)
        try:
            yield
        finally:
            if self._worker:
                self._worker.cancel()

    async def _in_thread(self, function: Callable[..., _Result], *arguments: Any) -> _Result:
        return await asyncio.get_running_loop().run_in_executor(self._thread, function, *arguments)

    def _load_encoders(self) -> None:
        """So that a missing one stops the start, and not the first request."""
        for modality in self.predictor.modalities:
            if modality.encoder:
                modality.encoder.loaded(self.runtime)

    async def predict(self, table: Table, options: Options) -> Answered:
        """A record for each row of a table."""
        if len(table) == 0:
            return Answered([], [])
        if self._worker is None or self._worker.done():
            self._queue: asyncio.Queue[_Request] = asyncio.Queue()
            self._worker = asyncio.create_task(self._work())
        request = _Request(table, options.decisions, asyncio.get_running_loop().create_future())
        self._queue.put_nowait(request)
        answered = await request.answer
        if options.reasons:  # apart from the batch, which need not wait for them
            await self._in_thread(self._add_reasons, answered.records, table, options)
        return answered

    async def _work(self) -> None:
        expected_requests, longest_wait = 0, 0.0
        while True:
            batch = await self._next_batch(expected_requests, longest_wait)
            began = time.monotonic()
            results = await self._in_thread(self._answer_or_fail, batch)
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
        ends = np.cumsum([len(request.table) for request in batch])
        places = np.split(np.arange(len(rows)), ends[:-1])  # of each request's rows

        # Requests with the same options, as most are, share the work of making their records.
        alike: dict[Decisions, list[int]] = defaultdict(list)
        for request, own in zip(batch, places):
            alike[request.decisions] += own.tolist()
        records: dict[int, dict[str, Any]] = {}
        for decisions, some in alike.items():
            records |= zip(some, self._records(answers.take(np.array(some)), decisions))

        return [
            Answered([records[row] for row in own], list(broken.values())) for own, broken in zip(places, rows.warnings)
        ]

    def _records(self, answers: Answers, decisions: Decisions) -> Records:
        columns = {name: _json_values(cells) for name, cells in decisions.columns(self.predictor, answers).items()}
        return [_record(columns, row) for row in range(len(answers.estimates))]

    def _add_reasons(self, records: Records, table: Table, options: Options) -> None:
        rows = self.predictor.encode([table], self.runtime)
        decided = options.decisions.decide(self.predictor.task, self.predictor.estimate(rows))
        found = find_reasons(self.predictor, table, rows, self.runtime, options.reasons, decided)
        for record, own in zip(records, found):
            record["reasons"] = [reason._asdict() for reason in own]


def _record(columns: dict[str, list[Any]], row: int) -> dict[str, Any]:
    return {name: values[row] for name, values in columns.items()}


def _json_values(values: np.ndarray) -> list[Any]:
    """JSON has neither NaN nor infinity, so they become null."""
    plain = values.astype(object)
    if values.dtype.kind == "f":
        plain[~np.isfinite(values)] = None
    return plain.tolist()
