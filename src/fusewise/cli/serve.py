"""`fusewise serve`."""

import sys
from pathlib import Path
from typing import Annotated

from typer import Option

from fusewise.cli import options
from fusewise.errors import require_extra
from fusewise.limits import MAX_REQUEST_MEGABYTES

# Seconds that a thread waits for Python's lock while another computes. A small request waits for it hundreds of times,
# so the default of 0.005 would add seconds.
_SWITCH_INTERVAL = 0.0005


def serve(
    model: options.Model,
    port: Annotated[int, Option(min=0, max=65_535, metavar="N", help="The port to listen on.")] = 8000,
    host: Annotated[str, Option(metavar="ADDRESS", help="0.0.0.0 opens it to other machines.")] = "127.0.0.1",
    max_mb: Annotated[
        int, Option(min=1, metavar="N", help="The largest request, in megabytes.")
    ] = MAX_REQUEST_MEGABYTES,
    budget: Annotated[
        float, Option(metavar="N", help="Multiplies the tokens, pixels and seconds that one request may hold.")
    ] = 1,
    choices: Annotated[
        Path | None, Option(metavar="DATA", help="A table whose categories and tags the page offers to pick from.")
    ] = None,
    lazy: options.Lazy = None,
    device: options.Device = "auto",
) -> None:
    """Serve a model over HTTP: POST /predict, a page to try it on at /, and /docs."""
    require_extra("serve", "fastapi", "uvicorn", "python_multipart")
    import uvicorn

    from fusewise import load
    from fusewise.io.files import read_table
    from fusewise.serve import create_app

    loaded = load(model, device=device)
    if lazy is not None:
        loaded.set_params(lazy=lazy)
    app = create_app(loaded, max_mb * 2**20, read_table([choices]) if choices else None, budget)
    sys.setswitchinterval(_SWITCH_INTERVAL)
    uvicorn.run(app, host=host, port=port, access_log=False)
