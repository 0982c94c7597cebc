"""A request's rows as a table. No value in one is ever opened as a path or a URL."""

import base64
import json
from contextlib import suppress
from typing import Any

from fastapi import Request

from fusewise import limits
from fusewise.errors import InputError, suggest
from fusewise.inference.conformal import check_coverage
from fusewise.inference.predictor import Predictor
from fusewise.table.table import Table, cell_array, normalise_text

_JSON_TYPES = {"scalar": ["string", "number", "boolean"], "vector": ["array"], "file": ["string"]}
_PYTHON_TYPES = {"scalar": (str, int, float), "vector": (list,), "file": (str, bytes)}
_WANTED = {"scalar": "a string or a number", "vector": "a list of numbers", "file": "a file's content in base64"}


class Columns:
    """The columns that a model reads, and the shape of a value in each: a scalar, a vector or a file."""

    def __init__(self, fitted: Predictor) -> None:
        self.shapes = dict.fromkeys(fitted.roles.values(), "scalar")
        self.shapes |= {c: m.request_form for m in fitted.modalities for c in m.columns}
        self.descriptions = {c: m.describe(c) for m in reversed(fitted.modalities) for c in m.columns}
        self.descriptions |= {column: f"the {role}" for role, column in fitted.roles.items()}
        self._folded = {normalise_text(column): column for column in self.shapes}

    async def read(self, request: Request) -> tuple[Table, float | None]:
        """The rows, and the coverage if one is asked for."""
        multipart = request.headers.get("content-type", "").lower().startswith("multipart/")
        rows = await self._form_rows(request) if multipart else _json_rows(await request.body())
        if len(rows) > limits.MAX_REQUEST_ROWS:
            raise InputError(f"The request has {len(rows):,} rows, and the limit is {limits.MAX_REQUEST_ROWS:,}.")
        named = [{self._column(key): value for key, value in row.items()} for row in rows]
        if (keys := [key for row in rows for key in row]) and not any(key for row in named for key in row):
            raise InputError(f"The model has no column {keys[0][:80]!r}. {suggest(keys[0][:80], self.shapes)}")
        cells = {c: cell_array(self._cell(c, row.get(c), n) for n, row in enumerate(named)) for c in self.shapes}
        return Table(cells, source="The request", opens_paths=False), _coverage(request.query_params.get("coverage"))

    def openapi(self) -> dict[str, Any]:
        in_json, in_form = {}, {}
        for column, shape in self.shapes.items():
            about = {"description": f"{self.descriptions[column]}: {_WANTED[shape]}"}
            items = {"items": {"type": ["number", "null"]}} if shape == "vector" else {}
            in_json[column] = {"type": [*_JSON_TYPES[shape], "null"], **items, **about}
            in_form[column] = {"type": "string", **({"format": "binary"} if shape == "file" else about)}
        rows = {
            "type": "array",
            "maxItems": limits.MAX_REQUEST_ROWS,
            "items": {"type": "object", "properties": in_json},
        }
        return {
            "required": True,
            "content": {
                "application/json": {"schema": {"type": "object", "required": ["rows"], "properties": {"rows": rows}}},
                "multipart/form-data": {"schema": {"type": "object", "properties": in_form}},
            },
        }

    def _column(self, key: str) -> str | None:
        return key if key in self.shapes else self._folded.get(normalise_text(key))

    def _cell(self, column: str, value: Any, row: int) -> Any:
        shape = self.shapes[column]
        if value is None or value in ("", b""):
            return None
        if not isinstance(value, _PYTHON_TYPES[shape]) or _unusable(value):
            raise InputError(f"Row {row}: {column!r} must be {_WANTED[shape]}.")
        if shape == "file" and isinstance(value, str):
            with suppress(ValueError):  # what is not base64 stays a string, which is unreadable
                return base64.b64decode("".join(value.rpartition("base64,")[2].split()), validate=True)
        return value

    async def _form_rows(self, request: Request) -> list[dict[str, Any]]:
        """Each field is a column of one row. Fields that are repeated equally often make several rows."""
        columns: dict[str, list[Any]] = {}
        async with request.form(max_part_size=2**24) as form:
            for key, part in form.multi_items():
                if (column := self._column(key)) is None:
                    continue
                value: Any = part if isinstance(part, str) else await part.read()
                if self.shapes[column] != "file" and isinstance(value, bytes):
                    value = value.decode("utf-8-sig", errors="replace")
                if self.shapes[column] == "vector" and value:
                    value = _parse(value, f"The field {column!r}")
                columns.setdefault(column, []).append(value)
        if len({len(values) for values in columns.values()}) != 1:
            raise InputError(f"Send one field per column, or each equally often: {', '.join(self.shapes)[:300]}.")
        return [dict(zip(columns, values)) for values in zip(*columns.values())]


def _unusable(value: Any) -> bool:
    """A list of anything but numbers, or an integer that no float can hold."""
    if isinstance(value, list):
        return any(not (item is None or type(item) in (int, float)) or _unusable(item) for item in value)
    return type(value) is int and value.bit_length() > 1000


def _json_rows(body: bytes) -> list[dict[str, Any]]:
    content = _parse(body, "The body")
    rows = content.get("rows") if isinstance(content, dict) else None
    if not isinstance(rows, list) or not all(isinstance(row, dict) for row in rows):
        raise InputError('The body must be {"rows": [{column: value, ...}, ...]}.')
    return rows


def _parse(text: str | bytes, what: str) -> Any:
    try:
        return json.loads(text)
    except (ValueError, RecursionError) as error:
        raise InputError(f"{what} is not JSON: {error}") from error


def _coverage(typed: str | None) -> float | None:
    if typed is None:
        return None
    coverage: Any = typed
    with suppress(ValueError):
        coverage = float(typed)
    check_coverage(coverage)
    return coverage
