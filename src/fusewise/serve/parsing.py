"""Parses JSON and forms in short steps. One long call would hold Python's lock, and so freeze the whole server."""

import json
import re
from collections import defaultdict
from typing import Any

from python_multipart import FormParser
from python_multipart.exceptions import FormParserError
from python_multipart.multipart import parse_options_header

from fusewise import limits
from fusewise.errors import InputError
from fusewise.serve.budget import JSON_CONTAINERS, JSON_VALUES, Budget

_STEP = 2**19  # characters that a parser takes in one call
_DECODER = json.JSONDecoder()
_SPACE = re.compile(r"[ \t\n\r]*")
_FLAT = re.compile(r'[\[{](?:[^\[\]{}"]++|"(?:[^"\\]++|\\.)*+")*+[\]}]')  # a list or an object with none inside it
_NUMBERS = re.compile(r'[-0-9][^\[\]{}"]*(?=,)')  # a run of a list's items, up to a comma
_CLOSING = {"[": "]", "{": "}"}


def parse_json(content: bytes, what: str, budget: Budget) -> Any:
    """As `json.loads`, once the budget allows it. An error calls the content `what`."""
    containers = content.count(b"[") + content.count(b"{")  # those within strings too, which matter little
    budget.spend(JSON_CONTAINERS, containers)
    budget.spend(JSON_VALUES, containers + content.count(b","))
    try:
        if len(content) <= _STEP:
            return json.loads(content)
        return _JSONReader(content.decode(json.detect_encoding(content), "surrogatepass")).read()
    except InputError:
        raise
    except (ValueError, RecursionError) as error:
        raise InputError(f"{what} is not JSON: {error}") from error


def parse_form(body: bytes, content_type: str) -> dict[str, list[str | bytes]]:
    """The values of each field of a multipart form: a string, or the bytes of a file. None is written to disk."""
    fields: dict[str, list[str | bytes]] = defaultdict(list)
    ends = []

    def add(name: bytes, value: str | bytes) -> None:
        values = fields[_as_text(name)]
        values.append(value)
        check_rows(len(values))

    def add_field(field: Any) -> None:
        add(field.field_name, _as_text(field.value or b""))

    def add_file(file: Any) -> None:
        add(file.field_name, file.file_object.getvalue())

    boundary = parse_options_header(content_type)[1].get(b"boundary")
    try:
        parser = FormParser(
            "multipart/form-data",
            on_field=add_field,
            on_file=add_file,
            on_end=lambda: ends.append(True),
            boundary=boundary,
            config={"MAX_MEMORY_FILE_SIZE": len(body)},
        )
        for start in range(0, len(body), _STEP):
            parser.write(body[start : start + _STEP])
    except FormParserError as error:
        raise InputError(f"The body is not a multipart form: {error!s:.200}") from error
    if not ends:
        raise InputError("The form was cut short: it lacks its closing boundary.")
    return fields


def check_rows(count: int) -> None:
    """Raise `InputError` if a request may not have so many rows."""
    if count > limits.MAX_REQUEST_ROWS:
        raise InputError(f"The request has more than the limit of {limits.MAX_REQUEST_ROWS:,} rows.")


def _as_text(content: bytes) -> str:
    try:
        return content.decode()
    except UnicodeDecodeError:
        return content.decode("latin-1")


class _JSONReader:
    """Walks through large and nested lists and objects itself, and leaves all else to the standard decoder."""

    def __init__(self, text: str) -> None:
        self.text, self.place = text, 0

    def read(self) -> Any:
        value = self._value(path=())
        if self._peek():
            raise self._error("Extra data")
        return value

    def _value(self, path: tuple[str | None, ...]) -> Any:
        """`path` holds the keys that lead to it, with None for a list."""
        opening = self._peek()
        if opening not in _CLOSING or _FLAT.match(self.text, self.place, self.place + _STEP):
            value, self.place = _DECODER.raw_decode(self.text, self.place)
            return value
        self.place += 1
        items: Any = [] if opening == "[" else {}
        while not self._skip(_CLOSING[opening]):
            if items and not self._skip(","):
                raise self._error("Expecting ',' delimiter")
            if opening == "{":
                key = self._key()
                items[key] = self._value((*path, key))
            else:
                items += self._numbers() or [self._value((*path, None))]
                if path == ("rows",):
                    check_rows(len(items))
        return items

    def _numbers(self) -> list[Any]:
        """Many of a long list's numbers at once, if any come next."""
        self._peek()
        run = _NUMBERS.match(self.text, self.place, self.place + _STEP)
        if run is None:
            return []
        self.place = run.end()
        return json.loads(f"[{run[0]}]")

    def _key(self) -> str:
        if self._peek() != '"':
            raise self._error("Expecting property name enclosed in double quotes")
        key, self.place = _DECODER.raw_decode(self.text, self.place)
        if not self._skip(":"):
            raise self._error("Expecting ':' delimiter")
        return key

    def _peek(self) -> str:
        """Pass over white space, and give the next character; none at the end."""
        space = _SPACE.match(self.text, self.place)
        assert space
        self.place = space.end()
        return self.text[self.place : self.place + 1]

    def _skip(self, character: str) -> bool:
        """Pass over this character, if it comes next."""
        found = self._peek() == character
        self.place += found
        return found

    def _error(self, message: str) -> json.JSONDecodeError:
        return json.JSONDecodeError(message, self.text, self.place)
