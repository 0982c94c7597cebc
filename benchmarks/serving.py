"""The server, on loopback."""

import base64
import json
import socket
import time
from collections import Counter
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress
from functools import partial
from http.client import HTTPConnection
from itertools import chain, count
from pathlib import Path
from typing import Any

import pandas as pd

from benchmarks import inputs
from benchmarks.measure import Row, seconds, start, watching
from fusewise import FusionClassifier

CLIENTS = 32
_BAD = [b"{", b'{"rows": 3}', b'{"rows": [{"text": {"a": 1}}]}', b""]


@contextmanager
def server(model: Path) -> Iterator[tuple[int, list[float]]]:
    """Its port, and its peak memory."""
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    with start("serve", model, "--port", port) as process, watching(process.pid) as peak:
        try:
            for _ in range(600):
                with suppress(ConnectionError), socket.create_connection(("127.0.0.1", port)):
                    break
                time.sleep(0.1)
            yield port, peak
        finally:
            process.terminate()


def post(connection: HTTPConnection, body: bytes) -> tuple[int, Any]:
    """The status and the JSON of the answer to one request."""
    connection.request("POST", "/predict", body, {"Content-Type": "application/json"})
    response = connection.getresponse()
    return response.status, json.loads(response.read())


def request_body(X: pd.DataFrame) -> bytes:
    """The rows as JSON, with each file's content in place of its path."""
    contents = {kind: X[kind].map(_base64) for kind in ("image", "audio", "video") if kind in X}
    rows = X.assign(**contents).to_json(orient="records")
    return f'{{"rows": {rows}}}'.encode()


def _base64(path: str) -> str:
    return base64.b64encode(Path(path).read_bytes()).decode()


def under_load(scratch: Path, data: list[Path]) -> Iterator[Row]:
    """Each client sends one request after another, and one request in twenty is bad."""
    model = FusionClassifier(cache=False).fit(*inputs.table(["text"], 500, scratch))
    model.save(scratch / "model")
    X = inputs.table(["text"], 4096, scratch, seed=1)[0]
    batch, expected = len(X) / seconds(partial(model.predict, X)), model.explain(X)
    with server(scratch / "model") as (port, _):
        for size, duration in ((1, 60), (16, 15)):
            bodies = [request_body(X[start : start + size]) for start in range(0, len(X), size)]
            began = time.perf_counter()
            with ThreadPoolExecutor(CLIENTS) as pool:
                clients = pool.map(partial(_client, port, bodies, began + duration), range(CLIENTS))
                replies = list(chain.from_iterable(clients))
            taken = time.perf_counter() - began
            statuses = Counter(status // 100 for _, status, _ in replies)
            given, wanted = _answered(replies, expected, size)
            yield {
                "rows a request": size,
                "seconds": duration,
                **{f"{hundreds}xx": statuses[hundreds] for hundreds in (2, 4, 5)},
                "other labels": int((given["prediction"] != wanted["prediction"]).sum()),
                "largest gap in confidence": (given["confidence"] - wanted["confidence"]).abs().max(),
                "rows/s": len(given) / taken,
                "`predict` rows/s": batch,
                "share": len(given) / taken / batch,
            }


def _answered(
    replies: list[tuple[int, int, Any]], expected: pd.DataFrame, size: int
) -> tuple[pd.DataFrame, pd.DataFrame]:
    """The server's answers, and those of `explain` for the same rows."""
    answers, rows = [], []
    for place, status, body in replies:
        if status == 200:
            answers += body["predictions"]
            rows += range(place * size, (place + 1) * size)
    return pd.DataFrame(answers), expected.iloc[rows].reset_index(drop=True)


def _client(port: int, bodies: list[bytes], end: float, client: int) -> list[tuple[int, int, Any]]:
    connection, replies = HTTPConnection("127.0.0.1", port), []
    for turn in count():
        if time.perf_counter() > end:
            break
        place = (client + turn * CLIENTS) % len(bodies)
        body = _BAD[turn % len(_BAD)] if (turn + client) % 20 == 0 else bodies[place]
        replies.append((place, *post(connection, body)))
    return replies
