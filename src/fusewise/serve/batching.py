"""Answers together all the requests of one queue that arrived while its thread was busy."""

import time
from collections import defaultdict, deque
from concurrent.futures import Future, ThreadPoolExecutor
from typing import Any, NamedTuple

import numpy as np

from fusewise.diagnostics.reasons import find_reasons
from fusewise.encoders.runtime import Runtime
from fusewise.inference.decisions import Decisions
from fusewise.inference.predictor import Answers, Predictor
from fusewise.serve.options import Options
from fusewise.serve.requests import ParsedRequest
from fusewise.table.table import Table

Records = list[dict[str, Any]]
_BATCH_SECONDS = 1  # a batch takes no request that would bring its estimated work past this
_LONGEST_WAIT = 0.03  # seconds that a batch waits for more requests
_WAIT_SHARE = 0.25  # nor does it wait longer than this share of the time that the last batch took
_POLL_INTERVAL = 0.001  # seconds


class Answered(NamedTuple):
    """One request's answer."""

    records: Records
    warnings: list[str]  # of columns that arrived broken


class _Request(NamedTuple):
    parsed: ParsedRequest
    answer: Future[Answered]


class Batcher:
    """A queue of requests, and the thread that answers them in batches. It belongs to no event loop."""

    def __init__(self, predictor: Predictor, runtime: Runtime) -> None:
        self.predictor = predictor
        self.runtime = runtime
        self._queue: deque[_Request] = deque()
        self._thread = ThreadPoolExecutor(1)  # always the same one, since each would start its own OpenMP threads
        self._expected_requests, self._longest_wait = 0, 0.0  # for the next batch

    def submit(self, parsed: ParsedRequest) -> Future[Answered]:
        """The answer to a request with at least one row. If it is cancelled while it waits, the work is not done."""
        request = _Request(parsed, Future())
        self._queue.append(request)
        self._thread.submit(self._answer_next_batch)
        return request.answer

    def _answer_next_batch(self) -> None:
        batch = [request for request in self._next_batch() if request.answer.set_running_or_notify_cancel()]
        if not batch:
            return
        began = time.monotonic()
        results = self._answer_or_fail([request.parsed for request in batch])
        self._expected_requests = len(batch) + len(self._queue)
        self._longest_wait = min(_LONGEST_WAIT, _WAIT_SHARE * (time.monotonic() - began))
        for request, result in zip(batch, results):
            if isinstance(result, Exception):
                request.answer.set_exception(result)
            else:
                request.answer.set_result(result)

    def _next_batch(self) -> list[_Request]:
        if not self._queue:  # an earlier batch took them all
            return []
        # Clients that were just answered are about to ask again. Without them, two half batches would alternate.
        deadline = time.monotonic() + self._longest_wait
        while len(self._queue) < self._expected_requests and time.monotonic() < deadline:
            time.sleep(_POLL_INTERVAL)
        batch = [self._queue.popleft()]
        if self.predictor.model.uses_context:  # two clients may use one name for different dialogues
            return batch
        seconds = batch[0].parsed.seconds
        while self._queue and seconds + self._queue[0].parsed.seconds <= _BATCH_SECONDS:
            batch.append(self._queue.popleft())
            seconds += batch[-1].parsed.seconds
        return batch

    def _answer_or_fail(self, batch: list[ParsedRequest]) -> list[Answered | Exception]:
        """A bad request fails alone: a batch that fails is tried again in halves."""
        try:
            return [*self._answer(batch)]
        except Exception as error:
            if len(batch) == 1:
                return [error]
            half = len(batch) // 2
            return self._answer_or_fail(batch[:half]) + self._answer_or_fail(batch[half:])

    def _answer(self, batch: list[ParsedRequest]) -> list[Answered]:
        """Each request's answer."""
        rows = self.predictor.encode([request.table for request in batch], self.runtime)
        answers = self.predictor.answer(rows)
        ends = np.cumsum([len(request.table) for request in batch])
        places = np.split(np.arange(len(rows)), ends[:-1])  # of each request's rows

        # Requests with the same options, as most are, share the work of making their records.
        alike: dict[Decisions, list[int]] = defaultdict(list)
        for request, own in zip(batch, places):
            alike[request.options.decisions] += own.tolist()
        records: dict[int, dict[str, Any]] = {}
        for decisions, some in alike.items():
            records |= zip(some, self._records(answers.take(np.array(some)), decisions))

        answered = []
        for request, own, broken in zip(batch, places, rows.warnings):
            answered.append(Answered([records[row] for row in own], list(broken.values())))
            if request.options.reasons:
                self._add_reasons(answered[-1].records, request.table, request.options)
        return answered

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
