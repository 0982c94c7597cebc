"""A request's rows as a table. No value in one is ever opened as a path or a URL."""

import base64
from collections import defaultdict
from collections.abc import Collection
from typing import Any, NamedTuple

from starlette.datastructures import QueryParams

from fusewise import limits
from fusewise.errors import InputError, nearest, suggest
from fusewise.inference.predictor import Predictor
from fusewise.modalities.media.base import Media
from fusewise.modalities.series.recordings import is_written_list
from fusewise.serve.budget import BYTES, Budget
from fusewise.serve.options import OPTIONS, Options, read_options
from fusewise.serve.parsing import check_rows, parse_form, parse_json
from fusewise.table.matching.fields import flatten, is_field_of
from fusewise.table.table import Table, cell_array, normalise_text

_FEW_COLUMNS = 100  # each row gets a cell for every column, even if it was sent empty
_MAX_INTEGER_BITS = 1000  # a float holds little more
_NAME_LENGTH = 80  # of a client's field name in a message
_FIELDS_NAMED = 10  # unknown fields that get a warning each; one more warning counts the rest
_LIST_LENGTH = 300  # of a list of columns in a message


class _Form(NamedTuple):
    """One way to write a cell in a request."""

    json_types: list[str]
    python_types: tuple[type, ...]
    description: str


_FORMS = {
    "scalar": _Form(["string", "number", "boolean"], (str, int, float), "a string or a number"),
    "vector": _Form(["array"], (list,), "a list of numbers"),
    "tags": _Form(["array", "string"], (list, str), "a list of tags, or a string that joins them"),
    "series": _Form(["array", "string"], (list, str, bytes), "a list of numbers for each channel, or a file in base64"),
    "file": _Form(["string"], (str, bytes), "a file's content in base64"),
    "files": _Form(["string", "array"], (str, bytes, list), "a file's content in base64, or a list of them"),
}
_FILE_FORMS = ("file", "files", "series")  # that can be a file's content
_ITEM_TYPES = {"vector": ["number", "null"], "tags": ["string", "number"], "files": ["string"]}  # in JSON's lists


class ParsedRequest(NamedTuple):
    """What a client asked for."""

    table: Table
    options: Options
    warnings: list[str]  # about fields that were not used
    seconds: float  # roughly how long it takes to answer


class RequestReader:
    """Reads requests for one model. It knows the model's columns, and whether each is a scalar, a vector or a file."""

    def __init__(self, predictor: Predictor, budget_scale: float) -> None:
        self.predictor, self.budget_scale = predictor, budget_scale
        self.forms = dict.fromkeys(predictor.roles.values(), "scalar")
        self.descriptions = {column: f"the {role}" for role, column in predictor.roles.items()}
        for modality in predictor.modalities:
            for column in modality.columns:
                form = modality.form_of(column)
                self.forms[column] = "files" if form == "file" and isinstance(modality, Media) else form
                self.descriptions.setdefault(column, modality.describe(column))
        takes_files = any(form in _FILE_FORMS for form in self.forms.values())  # a tiny file may hold a great deal
        self.is_quick = len(self.forms) <= _FEW_COLUMNS and not takes_files  # to read a tiny request
        self._dotted = [column for column in self.forms if "." in column]  # they may be the fields of objects
        self._by_normal_name = {normalise_text(column): column for column in self.forms}

    def read(self, body: bytes, content_type: str, query: QueryParams) -> ParsedRequest:
        """Read JSON or a multipart form. A bad request raises `InputError`, and too costly a one `OverBudget`."""
        budget = Budget(self.budget_scale)
        budget.spend(BYTES, len(body))
        if content_type.lower().startswith("multipart/"):
            rows, fields = self._form_rows(parse_form(body, content_type), budget)
            beside_rows: list[str] = []
        else:
            rows, beside_rows = _json_rows(body, budget)
            rows = [self._with_fields(row) for row in rows]
            fields = list({field: None for row in rows for field in row})
        warnings = self._warnings(fields, beside_rows, query)
        options = read_options(query, self.predictor.task, len(rows))
        budget.spend_on_rows(self.predictor, len(rows), options.reasons > 0)
        table = self._table(rows)
        budget.spend_on_cells(self.predictor, table, options.reasons > 0)
        return ParsedRequest(table, options, warnings, budget.seconds)

    def _warnings(self, fields: list[str], beside_rows: list[str], query: QueryParams) -> list[str]:
        """Of unknown names. Raises `InputError` if the model knows none of the fields."""
        unknown = [field for field in fields if self._column(field) is None]
        if unknown and unknown == fields:
            name = unknown[0][:_NAME_LENGTH]
            raise InputError(f"The model has no column {name!r}. {suggest(name, self.forms)}")
        unknown_options = [name for name in query if name not in OPTIONS]
        return [
            *_ignored(unknown, "The model has no column", self.forms),
            *_ignored(beside_rows, "The body takes only 'rows', and not"),
            *_ignored(unknown_options, "There is no option", OPTIONS),
        ]

    def openapi(self) -> dict[str, Any]:
        """The OpenAPI description of a request's body."""
        in_json: dict[str, Any] = {}
        in_form: dict[str, Any] = {}
        for column, form in self.forms.items():
            about = {"description": f"{self.descriptions[column]}: {_FORMS[form].description}"}
            items = {"items": {"type": _ITEM_TYPES[form]}} if form in _ITEM_TYPES else {}
            in_json[column] = {"type": [*_FORMS[form].json_types, "null"], **items, **about}
            in_form[column] = {"type": "string", **({"format": "binary"} if form in _FILE_FORMS else about)}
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

    def _column(self, field: str) -> str | None:
        """The model's column that a field names, whatever its case and spacing."""
        return field if field in self.forms else self._by_normal_name.get(normalise_text(field))

    def _with_fields(self, row: dict[str, Any]) -> dict[str, Any]:
        """A row in which {"parent": {"child": 1}} is {"parent.child": 1}, if the model has such columns."""
        flat: dict[str, Any] = {}
        for name, value in row.items():
            is_parent = isinstance(value, dict | None) and len(name) <= _NAME_LENGTH and self._column(name) is None
            own_columns = [column for column in self._dotted if is_field_of(name, column)] if is_parent else []
            flat |= (flatten(name, value) or dict.fromkeys(own_columns)) if own_columns else {name: value}
        return flat

    def _table(self, rows: list[dict[str, Any]]) -> Table:
        by_column = []
        for row in rows:
            by_column.append({self._column(field): value for field, value in row.items()})
        columns = {}
        for column in self.forms:
            columns[column] = cell_array(self._cell(column, row.get(column), n) for n, row in enumerate(by_column))
        return Table(columns, source="The request", opens_paths=False)

    def _cell(self, column: str, value: Any, row: int) -> Any:
        form = self.forms[column]
        if value is None or value in ("", b""):
            return None
        if not _has_form(value, form):
            raise InputError(f"Row {row}: {column!r} must be {_FORMS[form].description}.")
        if form == "files" and isinstance(value, list):
            return [_from_base64(item) for item in value if item]
        if form == "series" and is_written_list(value):  # whole numbers between spaces can pass for base64
            return value
        return _from_base64(value) if form in _FILE_FORMS and isinstance(value, str) else value

    def _form_rows(self, form: dict[str, list[str | bytes]], budget: Budget) -> tuple[list[dict[str, Any]], list[str]]:
        """The rows, and the fields' names. Fields that are repeated equally often make several rows."""
        fields = list(form)
        columns: dict[str, list[Any]] = defaultdict(list)
        for field, parts in form.items():
            if (column := self._column(field)) is not None:
                columns[column] += [self._form_value(column, part, budget) for part in parts]
                check_rows(len(columns[column]))
        if not fields or len({len(values) for values in columns.values()}) > 1:
            names = ", ".join(self.forms)[:_LIST_LENGTH]
            raise InputError(f"Send one field per column, or each equally often: {names}.")
        rows: dict[int, dict[str, Any]] = defaultdict(dict)
        for column, values in columns.items():
            for row, value in enumerate(values):
                rows[row][column] = value
        return list(rows.values()), fields

    def _form_value(self, column: str, part: str | bytes, budget: Budget) -> Any:
        if self.forms[column] in _FILE_FORMS:
            return part
        text = part if isinstance(part, str) else part.decode("utf-8-sig", errors="replace")
        if self.forms[column] == "vector" and text:
            return parse_json(text.encode(), f"The field {column!r}", budget)
        return text


def _ignored(names: list[str], opening: str, known: Collection[str] = ()) -> list[str]:
    """A warning for each of the first few names, with the nearest known one. Their number and length are bounded."""
    warnings = []
    for name in names[:_FIELDS_NAMED]:
        shown = name[:_NAME_LENGTH]
        warnings.append(f"{opening} {shown!r}, so it was ignored. {nearest(shown, known)}".strip())
    if len(names) > _FIELDS_NAMED:
        warnings.append(f"{len(names) - _FIELDS_NAMED:,} more unknown names were ignored.")
    return warnings


def _has_form(value: Any, form: str) -> bool:
    if not isinstance(value, _FORMS[form].python_types):
        return False
    if form == "series":  # it checks its own lists
        return True
    is_strings = isinstance(value, list) and all(isinstance(item, str) for item in value)
    if form == "files":
        return is_strings or not isinstance(value, list)
    return (form == "tags" and is_strings) or not _unusable(value)


def _from_base64(text: str) -> bytes | str:
    """What is not base64 stays a string, which is unreadable."""
    encoded = text.rpartition("base64,")[2]  # a data URI has a prefix
    try:
        return base64.b64decode("".join(encoded.split()), validate=True)
    except ValueError:
        return text


def _unusable(value: Any) -> bool:
    """A list of anything but numbers, or an integer that no float can hold."""
    if isinstance(value, list):
        return any(not (item is None or type(item) in (int, float)) or _unusable(item) for item in value)
    return type(value) is int and value.bit_length() > _MAX_INTEGER_BITS


def _json_rows(body: bytes, budget: Budget) -> tuple[list[dict[str, Any]], list[str]]:
    """The rows, and the body's other keys."""
    content = parse_json(body, "The body", budget)
    rows = content.get("rows") if isinstance(content, dict) else None
    if not isinstance(rows, list) or not all(isinstance(row, dict) for row in rows):
        raise InputError('The body must be {"rows": [{column: value, ...}, ...]}.')
    check_rows(len(rows))
    return rows, [key for key in content if key != "rows"]
