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
from fusewise.estimators.classifier import FusionClassifier
from fusewise.serve.batching import Batcher
from fusewise.serve.requests import Columns

_ANSWER = """Each row gets a `prediction`, a `confidence` and an `alpha`, and for each modality a weight, a prediction
and a status. A column that is absent or null is a missing modality. `?coverage=0.9` adds a prediction `set`."""


def create_app(model: FusionClassifier, max_bytes: int = limits.MAX_REQUEST_BYTES) -> FastAPI:
    """An ASGI app. What clients send is never written to the cache."""
    fitted, runtime = model.fitted(), replace(model.runtime(), cache=None)
    columns, batcher = Columns(fitted), Batcher(fitted, runtime)

    @asynccontextmanager
    async def lifespan(app: FastAPI) -> AsyncIterator[None]:
        async with batcher.running():
            yield

    app = FastAPI(title="fusewise", version=version("fusewise"), lifespan=lifespan, redoc_url=None)

    @app.get("/health")
    async def health() -> dict[str, Any]:
        return {"status": "ok", "modalities": model.modalities_, "classes": model.classes_.tolist()}

    @app.post("/predict", description=_ANSWER, openapi_extra={"requestBody": columns.openapi()})
    async def predict(request: Request) -> JSONResponse:
        try:
            table, coverage = await columns.read(_capped(request, max_bytes))
            return JSONResponse({"predictions": await batcher.predict(table, coverage)})
        except (InputError, ClientDisconnect) as error:
            raise HTTPException(422, str(error).encode(errors="replace").decode()) from error

    return app


def _capped(request: Request, max_bytes: int) -> Request:
    """The request, refused as soon as it declares or sends more than the limit."""
    received, declared = 0, int(request.headers.get("content-length", 0))

    async def receive() -> Message:
        nonlocal received
        message = await request.receive()
        received += len(message.get("body", b""))
        if max(received, declared) > max_bytes:
            raise HTTPException(413, f"The request is over the limit of {max_bytes:,} bytes. Send fewer rows at once.")
        return message

    return Request(request.scope, receive)
