"""A model over HTTP."""

from fusewise.serve.app import create_app

__all__ = ["create_app"]
