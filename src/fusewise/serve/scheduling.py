"""Takes a request through its steps, in threads that are chosen by its size, so that small ones pass large ones."""

import asyncio
import json
from bisect import bisect
from collections.abc import AsyncIterator
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import asynccontextmanager
from functools import partial
from typing import Any

from fastapi import HTTPException, Request
from starlette.requests import ClientDisconnect

from fusewise import limits
from fusewise.encoders.runtime import Runtime
from fusewise.serve.batching import Answered, Batcher
from fusewise.serve.requests import ParsedRequest, RequestReader

_QUEUE_SECONDS = (0.5, 10)  # of estimated work: the bounds between the short, the medium and the long queue
_TINY_BYTES, _TINY_ROWS = 2**12, 16  # so little is quicker to read or to write at once than to hand to a thread
_SMALL_BYTES = 2**20  # a larger body counts towards those that are held
_LARGE_BYTES = 2**23
_READING_THREADS = (8, 2, 1)  # for small, medium and large bodies; parsing takes several times their size in memory
_RETRY_SECONDS = 10

_to_json = json.JSONEncoder(ensure_ascii=False, allow_nan=False, separators=(",", ":")).encode


class Scheduler:
    """Answers the requests for one model."""

    def __init__(self, reader: RequestReader, runtime: Runtime, max_bytes: int) -> None:
        self.reader, self.max_bytes = reader, max_bytes
        self._batchers = [Batcher(reader.predictor, runtime) for _ in range(len(_QUEUE_SECONDS) + 1)]
        self._readers = [ThreadPoolExecutor(threads) for threads in _READING_THREADS]
        self._held_bytes = 0

    async def answer(self, request: Request) -> bytes:
        """The JSON of the answer. A refusal raises `InputError`, `OverBudget` or `HTTPException`."""
        async with self._body(request) as body:
            parsed = await self._read(body, request)
            answered = await self._predict(parsed, request) if len(parsed.table) else Answered([], [])
        write = partial(_write, answered, parsed.warnings)
        return write() if len(parsed.table) <= _TINY_ROWS else await asyncio.to_thread(write)

    @asynccontextmanager
    async def _body(self, request: Request) -> AsyncIterator[bytes]:
        """It is refused as soon as it declares or sends too much, or the server holds too much of others."""
        self._check_size(int(request.headers.get("content-length", 0)))
        chunks, size, held = [], 0, 0
        try:
            async for chunk in request.stream():
                chunks.append(chunk)
                size += len(chunk)
                self._check_size(size)
                if size > _SMALL_BYTES:
                    self._hold(size - held)
                    held = size
            body = b"".join(chunks)
            chunks.clear()
            yield body
        finally:
            self._held_bytes -= held

    def _check_size(self, size: int) -> None:
        if size > self.max_bytes:
            message = f"The request is over the limit of {self.max_bytes:,} bytes. Send fewer rows at once."
            raise HTTPException(413, message)

    def _hold(self, size: int) -> None:
        if self._held_bytes + size > limits.MAX_HELD_REQUESTS * self.max_bytes:
            message = "The server holds too many large requests. Try again later."
            raise HTTPException(503, message, {"Retry-After": str(_RETRY_SECONDS)})
        self._held_bytes += size

    async def _read(self, body: bytes, request: Request) -> ParsedRequest:
        read = partial(self.reader.read, body, request.headers.get("content-type", ""), request.query_params)
        if len(body) <= _TINY_BYTES and self.reader.is_quick:
            return read()
        readers = self._readers[bisect((_SMALL_BYTES, _LARGE_BYTES), len(body))]
        return await asyncio.wrap_future(readers.submit(read))

    async def _predict(self, parsed: ParsedRequest, request: Request) -> Answered:
        queue = bisect(_QUEUE_SECONDS, parsed.seconds)
        if parsed.options.reasons:  # even for one row of a table, they take hundreds of predictions
            queue = max(queue, 1)
        answer = self._batchers[queue].submit(parsed)
        return await (asyncio.wrap_future(answer) if queue == 0 else _unless_client_leaves(answer, request))


async def _unless_client_leaves(answer: Future[Answered], request: Request) -> Answered:
    """Work that has not begun is dropped, or a client that gives up and asks again would fill the queue."""
    answered = asyncio.wrap_future(answer)
    left = asyncio.ensure_future(request.receive())  # after the body, the only message is that the client has gone
    try:
        either: list[asyncio.Future[Any]] = [answered, left]
        await asyncio.wait(either, return_when=asyncio.FIRST_COMPLETED)
        if not answered.done():
            raise ClientDisconnect
        return answered.result()
    finally:
        answered.cancel()
        left.cancel()


def _write(answered: Answered, warnings: list[str]) -> bytes:
    """One record at a time, since a single call for a large answer would hold Python's lock for long."""
    records = ",".join([_to_json(record) for record in answered.records])
    return f'{{"predictions":[{records}],"warnings":{_to_json(warnings + answered.warnings)}}}'.encode()
