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
from itertools import count
from pathlib import Path
from typing import Any

import numpy as np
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
    connection.request("POST", "/predict", body, {"Content-Type": "application/json"})
    response = connection.getresponse()
    return response.status, json.loads(response.read())


def request_body(X: pd.DataFrame) -> bytes:
    files = {kind: [base64.b64encode(Path(p).read_bytes()).decode() for p in X[kind]] for kind in _files(X)}
    return X.assign(**files).to_json(orient="records").join(['{"rows":', "}"]).encode()


def _files(X: pd.DataFrame) -> list[str]:
    return [kind for kind in ("image", "audio", "video") if kind in X]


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
                replies = [reply for client in clients for reply in client]
            taken, statuses = time.perf_counter() - began, Counter(status // 100 for _, status, _ in replies)
            answered = [
                (n * size + k, a) for n, s, body in replies if s == 200 for k, a in enumerate(body["predictions"])
            ]
            given, wanted = pd.DataFrame([a for _, a in answered]), expected.iloc[[row for row, _ in answered]]
            yield {
                "rows a request": size,
                "seconds": duration,
                **{f"{hundreds}xx": statuses[hundreds] for hundreds in (2, 4, 5)},
                "other labels": int(
                    np.not_equal(given["prediction"].to_numpy(), wanted["prediction"].to_numpy()).sum()
                ),
                "largest gap in confidence": np.abs(
                    given["confidence"].to_numpy() - wanted["confidence"].to_numpy()
                ).max(),
                "rows/s": len(given) / taken,
                "`predict` rows/s": batch,
                "share": len(given) / taken / batch,
            }


def _client(port: int, bodies: list[bytes], end: float, client: int) -> list[tuple[int, int, Any]]:
    connection, replies = HTTPConnection("127.0.0.1", port), []
    for turn in count():
        if time.perf_counter() > end:
            break
        place = (client + turn * CLIENTS) % len(bodies)
        body = _BAD[turn % len(_BAD)] if (turn + client) % 20 == 0 else bodies[place]
        replies.append((place, *post(connection, body)))
    return replies
