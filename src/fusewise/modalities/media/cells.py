"""Unpacks a media cell: the several items that it may list, and a file's content in whatever form it comes."""

import ast
import base64
import io
import json
import math
import re
from contextlib import suppress
from numbers import Number
from typing import Any
from urllib.parse import unquote_to_bytes

import numpy as np

_DATA_URI = re.compile(r"data:[\w.+/-]*(;[^,]*)?,", re.IGNORECASE)
_BASE64 = re.compile(r"[\w+/\r\n-]{44,}=?=?", re.ASCII)  # no picture or sound is shorter
_QUOTED = re.compile(r"""b?(?:'(?:[^'\\]|\\.)*+'|"(?:[^"\\]|\\.)*+")""")
_QUOTED_ITEMS = re.compile(rf"(?:(?:{_QUOTED.pattern}|None|nan)[\s,]*)++")
_VALUE = rf"(?:{_QUOTED.pattern}|None)"
_RECORDS = re.compile(rf"\[?(?:\{{'bytes': {_VALUE}, 'path': {_VALUE}\}}(?:, )?)++\]?")  # of Hugging Face, as printed
_LISTED = re.compile(r"[\[({](.*)[\])}]", re.DOTALL)
_SEPARATOR = re.compile(r"(\.[a-zA-Z]\w{1,3})[\s,;|]+(?=[^\s,;|])")  # it follows a file's suffix


def items(cell: Any) -> list[Any]:
    """The items that a cell lists, without blank ones. Any other cell is its own only item.

    >>> items("front.jpg; back.jpg"), items("['a, b.png', 'c.png']"), items("a, b.png"), items([])
    (['front.jpg', 'back.jpg'], ['a, b.png', 'c.png'], ['a, b.png'], [])
    """
    if isinstance(cell, str):
        listed = _items_in_text(cell.strip())
    elif isinstance(cell, np.ndarray) and cell.ndim == 1 and cell.dtype.kind in "OUST":
        listed = cell.tolist()
    elif isinstance(cell, list | tuple | set) and not any(map(_is_data, cell)):
        listed = list(cell)
    else:
        return [cell]
    return [item for item in listed if not _is_blank(item)]


def _is_data(item: Any) -> bool:
    """Whether an item of a list is a pixel, a row of them or a sound's rate, so that the list is one whole."""
    return isinstance(item, Number | list) and not _is_blank(item)


def _is_blank(item: Any) -> bool:
    if isinstance(item, str):
        return not item.strip()
    return item is None or (isinstance(item, float) and math.isnan(item))


def _items_in_text(text: str) -> list[Any]:
    """JSON, a list or array as Python prints it, or names between separators."""
    bracketed = _LISTED.fullmatch(text)
    if bracketed is None:
        return [text] if content(text) is not None else _SEPARATOR.sub("\\1\0", text).split("\0")
    with suppress(ValueError, RecursionError):
        parsed = json.loads(text)
        return parsed if isinstance(parsed, list) else [parsed]
    inside = bracketed[1].strip()
    with suppress(ValueError, SyntaxError):
        if _QUOTED_ITEMS.fullmatch(inside):
            return [ast.literal_eval(quoted) for quoted in _QUOTED.findall(inside)]
        if _RECORDS.fullmatch(text):
            parsed = ast.literal_eval(text)
            return parsed if isinstance(parsed, list) else [parsed]
    return [name.strip() for name in inside.split(",")]


def content(cell: Any) -> bytes | None:
    """The bytes of the file that a cell holds, in any type or as text. None for a path or a decoded object.

    >>> content("data:image/gif;base64,R0lGODlh"), content(io.BytesIO(b"GIF89a")), content("photo.gif")
    (b'GIF89a', b'GIF89a', None)
    """
    if isinstance(cell, dict):  # as Hugging Face data sets hold media
        return content(cell.get("bytes")) or None
    if isinstance(cell, str):
        return _content_of_text(cell.strip())
    if isinstance(cell, io.IOBase) and not cell.closed and cell.seekable():
        position = cell.tell()
        cell.seek(0)
        whole = cell.read()
        cell.seek(position)
        return content(whole)
    if isinstance(cell, bytes | bytearray | memoryview | np.void) or _is_arrow_buffer(cell):
        raw = bytes(cell)
        return (raw.isascii() and _content_of_text(raw.decode().strip())) or raw  # `b64encode` gives bytes
    return None


def _is_arrow_buffer(cell: Any) -> bool:
    """Told by name, since the light install has no PyArrow."""
    return type(cell).__module__ == "pyarrow.lib" and type(cell).__name__.endswith("Buffer")


def _content_of_text(text: str) -> bytes | None:
    with suppress(ValueError, SyntaxError):
        if header := _DATA_URI.match(text):
            body = unquote_to_bytes(text[header.end() :])
            return _from_base64(body.decode()) if header[0].lower().endswith(";base64,") else body
        if text.startswith(("b'", 'b"')) and _QUOTED.fullmatch(text):  # as pandas writes bytes to a CSV
            return content(ast.literal_eval(text))
        if text.startswith("\\x"):  # as PostgreSQL writes them
            return bytes.fromhex(text[2:])
        if _BASE64.fullmatch(text) and not (text.islower() or text.isupper()):  # hashes and DNA have one case
            return _from_base64(text)
    return None


def _from_base64(text: str) -> bytes:
    """In either alphabet, with or without line breaks and padding."""
    return base64.urlsafe_b64decode(text + "==")
