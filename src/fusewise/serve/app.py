"""The routes."""

from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from dataclasses import replace
from importlib.metadata import version
from typing import Any

from fastapi import FastAPI, HTTPException, Request
from fastapi.responses import JSONResponse
from starlette.requests import ClientDisconnect
from starlette.types import Message

from fusewise import limits
from fusewise.errors import InputError
from fusewise.estimators.base import FusionEstimator
from fusewise.serve.batching import Batcher
from fusewise.serve.requests import RequestReader

_ANSWER = """Each row gets a `prediction`, a `confidence` (for a number, a `spread`) and an `alpha`, and for each
modality a weight, a prediction and a status. A column that is absent or null is a missing modality.
`?coverage=0.9` adds a prediction `set`, or for a number the `low` and `high` ends of an interval.
`warnings` names each field that the model does not know, and each column that matters and arrived broken."""


def create_app(model: FusionEstimator, max_bytes: int = limits.MAX_REQUEST_BYTES) -> FastAPI:
    """Build the ASGI app that `fusewise serve` runs. What clients send is never written to the cache.

    Parameters
    ----------
    model : FusionClassifier or FusionRegressor
        A fitted or loaded model.
    max_bytes : int
        A larger request gets the status 413.

    Returns
    -------
    FastAPI
        An app with the routes `POST /predict`, `GET /health` and `GET /docs`.

    Examples
    --------
    >>> from fastapi.testclient import TestClient
    >>> from fusewise import FusionClassifier
    >>> from sklearn.datasets import load_iris
    >>> X, y = load_iris(return_X_y=True)
    >>> app = create_app(FusionClassifier().fit({"petal": X[:, 2:]}, y))
    >>> with TestClient(app) as client:
    ...     answer = client.post("/predict", json={"rows": [{"petal": [1.4, 0.2]}]}).json()
    >>> answer["predictions"][0]["prediction"]
    0
    """
    predictor = model.fitted()
    reader = RequestReader(predictor)
    batcher = Batcher(predictor, replace(model.runtime(), cache=None))

    @asynccontextmanager
    async def lifespan(app: FastAPI) -> AsyncIterator[None]:
        async with batcher.running():
            yield

    app = FastAPI(title="fusewise", version=version("fusewise"), lifespan=lifespan, redoc_url=None)

    @app.get("/health")
    async def health() -> dict[str, Any]:
        classes = getattr(predictor.task, "labels", None)
        return {"status": "ok", "task": predictor.task.name, "modalities": model.modalities_, "classes": classes}

    @app.post("/predict", description=_ANSWER, openapi_extra={"requestBody": reader.openapi()})
    async def predict(request: Request) -> JSONResponse:
        try:
            parsed = await reader.read(_capped(request, max_bytes))
            answered = await batcher.predict(parsed.table, parsed.coverage)
            return JSONResponse({"predictions": answered.records, "warnings": parsed.warnings + answered.warnings})
        except (InputError, ClientDisconnect) as error:
            raise HTTPException(422, str(error).encode(errors="replace").decode()) from error

    return app


def _capped(request: Request, max_bytes: int) -> Request:
    """The request, refused as soon as it declares or sends more than the limit."""
    received = 0
    declared = int(request.headers.get("content-length", 0))

    async def receive() -> Message:
        nonlocal received
        message = await request.receive()
        received += len(message.get("body", b""))
        if max(received, declared) > max_bytes:
            raise HTTPException(413, f"The request is over the limit of {max_bytes:,} bytes. Send fewer rows at once.")
        return message

    return Request(request.scope, receive)
