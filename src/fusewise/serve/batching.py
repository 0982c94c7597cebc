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
_BATCH_ROWS = 2048
_LONGEST_WAIT = 0.03  # seconds


class _Waiting(NamedTuple):
    table: Table
    coverage: float | None
    answer: "asyncio.Future[Records]"


class Batcher:
    def __init__(self, fitted: Predictor, runtime: Runtime) -> None:
        self.fitted, self.runtime = fitted, runtime

    @asynccontextmanager
    async def running(self) -> AsyncIterator[None]:
        """The model always runs in the same thread, since each new one would start its own team of OpenMP threads."""
        self._queue: asyncio.Queue[_Waiting] = asyncio.Queue()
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
        for modality in self.fitted.modalities:
            if modality.encoder:
                modality.encoder.loaded(self.runtime)

    async def predict(self, table: Table, coverage: float | None) -> Records:
        if len(table) == 0:
            return []
        waiting = _Waiting(table, coverage, asyncio.get_running_loop().create_future())
        self._queue.put_nowait(waiting)
        return await waiting.answer

    async def _work(self) -> None:
        crowd, patience = 0, 0.0
        while True:
            batch = [await self._queue.get()]
            # Clients that were just answered are about to ask again. Without them, two half batches would alternate.
            deadline = time.monotonic() + patience
            while self._queue.qsize() + 1 < crowd and time.monotonic() < deadline:
                await asyncio.sleep(0.001)
            # Two clients may use one name for different dialogues, so those requests are never joined.
            room = 0 if self.fitted.model.uses_context else _BATCH_ROWS - len(batch[0].table)
            while room > 0 and not self._queue.empty():
                batch.append(self._queue.get_nowait())
                room -= len(batch[-1].table)
            began = time.monotonic()
            results = await self._in_thread(partial(self._isolating, batch))
            crowd, patience = len(batch) + self._queue.qsize(), min(_LONGEST_WAIT, (time.monotonic() - began) / 4)
            for waiting, result in zip(batch, results):
                if waiting.answer.cancelled():
                    continue
                if isinstance(result, Exception):
                    waiting.answer.set_exception(result)
                else:
                    waiting.answer.set_result(result)

    def _isolating(self, batch: list[_Waiting]) -> list[Records | Exception]:
        """A bad request fails alone: a batch that fails is tried again in halves."""
        try:
            return [*self._answer(batch)]
        except Exception as error:
            half = len(batch) // 2
            return self._isolating(batch[:half]) + self._isolating(batch[half:]) if half else [error]

    def _answer(self, batch: list[_Waiting]) -> list[Records]:
        fitted, tables = self.fitted, [waiting.table for waiting in batch]
        answers = fitted.answer(fitted.encode(tables, self.runtime))
        columns = {name: _plain(values) for name, values in fitted.columns(answers).items()}
        records = [dict(zip(columns, values)) for values in zip(*columns.values())]
        sets = {c: fitted.sets(answers, c) for c in {waiting.coverage for waiting in batch} if c is not None}

        stops = np.cumsum([len(part) for part in tables]).tolist()
        for waiting, start, stop in zip(batch, [0, *stops], stops):
            if waiting.coverage is not None:
                for row in range(start, stop):
                    records[row]["set"] = sets[waiting.coverage][row]
        return [records[start:stop] for start, stop in zip([0, *stops], stops)]


def _plain(values: np.ndarray) -> list[Any]:
    """JSON has no NaN."""
    return (np.where(np.isnan(values), None, values) if values.dtype.kind == "f" else values).tolist()  # type: ignore[call-overload]
