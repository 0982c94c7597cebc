"""The routes."""

import math
import mimetypes
from dataclasses import replace
from pathlib import Path
from typing import Any

from fastapi import FastAPI, HTTPException, Request, Response
from fastapi.responses import FileResponse, JSONResponse
from fastapi.staticfiles import StaticFiles
from starlette.requests import ClientDisconnect

from fusewise import __version__, limits
from fusewise.errors import InputError
from fusewise.estimators.base import FusionEstimator
from fusewise.serve.budget import OverBudget
from fusewise.serve.form import describe_form
from fusewise.serve.options import openapi_parameters
from fusewise.serve.requests import RequestReader
from fusewise.serve.scheduling import Scheduler
from fusewise.table.objects import as_table

_PAGES = Path(__file__).with_name("pages")
_ANSWER = """Each row gets a `prediction`, a `confidence` (for a number, a `spread`) and an `alpha`, and for each \
modality a weight, a prediction and a status. A column that is absent or null is a missing modality. \
`warnings` names each field that the model does not know, and each column that matters and arrived broken."""
_REFUSALS: dict[int | str, dict[str, Any]] = {
    413: {"description": "The request is too large, or asks for too much work. `detail` gives the limit."},
    422: {"description": "The request or an option cannot be used. `detail` gives the reason."},
    503: {"description": "Too many large requests are waiting. Try again later."},
}
# A page may load the server's own files, and show those that its user picks. It can reach nothing else.
_PAGE_HEADERS = {
    "Content-Security-Policy": "default-src 'self'; img-src 'self' blob: data:; media-src blob:; base-uri 'none'"
}


def create_app(
    model: FusionEstimator, max_bytes: int = limits.MAX_REQUEST_BYTES, choices: Any = None, budget: float = 1
) -> FastAPI:
    """Build the ASGI app that `fusewise serve` runs. What clients send is never written to the cache.

    Parameters
    ----------
    model : FusionClassifier or FusionRegressor
        A fitted or loaded model.
    max_bytes : int
        A larger request gets the status 413.
    choices : data frame or dict of columns, optional
        Rows whose categories and tags the page offers to everyone who opens it. A model does not hold their names,
        so without this they must be typed.
    budget : float, default=1
        Multiplies the work that one request may ask for, in tokens, pixels, seconds of sound and values.

    Returns
    -------
    FastAPI
        An app with `POST /predict`, a page to try the model on at `/`, and its routes' description at `/docs`.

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
    if not 0 < budget < math.inf:
        raise InputError(f"budget must be a positive number, not {budget!r}.")
    predictor = model.answering()
    form = describe_form(predictor, None if choices is None else as_table(choices)) | {"max_bytes": max_bytes}
    runtime = replace(model.runtime(), cache=None)
    for modality in predictor.modalities:
        if modality.encoder:  # now, since a mounted app has no start, and a later save may replace the model's files
            modality.encoder.loaded(runtime)
    reader = RequestReader(predictor, budget)
    scheduler = Scheduler(reader, runtime, max_bytes)

    app = FastAPI(title="fusewise", version=__version__, docs_url=None, redoc_url=None)
    mimetypes.add_type("text/javascript", ".js")  # Windows may call it plain text, which no browser runs as a module
    app.mount("/assets", StaticFiles(directory=_PAGES))

    @app.get("/", include_in_schema=False)
    async def page() -> FileResponse:
        return FileResponse(_PAGES / "try.html", headers=_PAGE_HEADERS)

    @app.get("/docs", include_in_schema=False)
    async def docs() -> FileResponse:
        return FileResponse(_PAGES / "docs.html", headers=_PAGE_HEADERS)

    takes = {"parameters": openapi_parameters(predictor.task), "requestBody": reader.openapi()}

    @app.post("/predict", description=_ANSWER, responses=_REFUSALS, openapi_extra=takes)
    async def predict(request: Request) -> Response:
        try:
            return Response(await scheduler.answer(request), media_type="application/json")
        except OverBudget as error:
            raise HTTPException(413, str(error)) from error
        except (InputError, ClientDisconnect) as error:
            raise HTTPException(422, str(error).encode(errors="replace").decode()) from error

    @app.get("/form", description="What the page is built from: the task, and how to ask for each column.")
    async def get_form() -> JSONResponse:
        return JSONResponse(form)

    @app.get("/health", description="The model's task, modalities and classes.")
    async def health() -> dict[str, Any]:
        classes = getattr(predictor.task, "labels", None)
        return {"status": "ok", "task": predictor.task.name, "modalities": model.modalities_, "classes": classes}

    return app
