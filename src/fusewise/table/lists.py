"""Cells that hold several values: tags or the numbers of a vector, in a list or written out as text."""

import re
from collections import Counter
from collections.abc import Callable
from itertools import chain
from numbers import Real
from typing import Any

import numpy as np

from fusewise.table.numbers import clean_text, parse_number
from fusewise.table.tags import COLLECTIONS, SEPARATORS, is_bracketed, split_tags, tag_separator

MOST_TAGS = 256  # of a column's commonest tags are read

_RARER_SEPARATORS = ("、", "\n")  # of Chinese and Japanese lists, and of lists in a spreadsheet's cell
_LEAST_JOINED = 0.1  # share of a column's texts that hold several tags
_TAG_WORDS = 2.5  # on average, at most
_MENTIONS_PER_TAG = 3  # on average, at least
_LEAST_READ = 0.8  # share of the mentions that are of the commonest tags; below it, the cells are better read as text
_SENTENCE_ENDS = (".", "!", "?", "。")

_NUMERAL = re.compile(r"[-+]?(?:(?:\d+(?:\.\d*)?|\.\d+)(?:e[-+]?\d+)?|nan|inf)|null|none|\.\.\.", re.IGNORECASE)
_VECTOR_START = re.compile(r"\s*(?:[-+.\d\[({]|nan|array|tensor)")
_DECIMAL = re.compile(r"\.\d")
_WRAPPING = re.compile(r"np\.\w+|array|tensor|(?:dtype|device)=[\w.:']+|[\[\](){}]")  # as in array([1.], dtype=float32)
_DECIMAL_COMMAS = re.compile(r"[-+]?\d+(,\d+)?((\s*[;|]\s*|\s+)[-+]?\d+(,\d+)?)+")  # 0,5 1,25
_BETWEEN_NUMBERS = str.maketrans(",;|", "   ")
_SAME_LENGTH = 0.9  # share of a column's vectors
_ZERO_PADDED = re.compile(r"0\d")
_FEWEST_BARE_INTEGERS = 6  # with no brackets, fewer may be a telephone number or a card's


def is_empty_list(cell: Any) -> bool:
    """Whether a cell is a list with nothing in it, also as text."""
    if isinstance(cell, str):
        return cell.strip() in ("[]", "{}", "()", "set()")
    return isinstance(cell, COLLECTIONS) and getattr(cell, "ndim", 1) == 1 and len(cell) == 0


def is_vector(cell: Any) -> bool:
    """Whether a cell is a list of numbers, or a text that can only be one."""
    if isinstance(cell, np.ndarray) and cell.dtype.kind in "OUST":
        cell = cell.tolist()
    if hasattr(cell, "shape"):
        return len(cell.shape) == 1 and not isinstance(cell, memoryview)
    if isinstance(cell, list | tuple):
        return all(value is None or isinstance(value, Real) for value in cell)
    if not isinstance(cell, str) or not _VECTOR_START.match(cell):
        return False
    numerals = _numerals(cell)
    if not numerals or not all(map(_NUMERAL.fullmatch, numerals)):
        return False
    if "[" in cell:
        return cell.count("[") == 1
    if len(numerals) < 2 or any(map(_ZERO_PADDED.match, numerals)) or not np.isnan(parse_number(cell)).all():
        return False
    has_decimals = any(map(_DECIMAL.search, numerals))
    return has_decimals or len(numerals) >= _FEWEST_BARE_INTEGERS or cell.strip().endswith((")", "}"))


def to_vector(cell: Any) -> np.ndarray:
    """A cell's numbers. Raises ValueError or TypeError if it holds anything else.

    >>> to_vector("[1, null]"), to_vector("0,5; 2"), to_vector("[np.float32(0.5), np.float32(2.0)]")
    (array([ 1., nan]), array([0.5, 2. ]), array([0.5, 2. ]))
    """
    if isinstance(cell, str):
        cell = [None if numeral.lower() in ("null", "none") else numeral for numeral in _numerals(cell)]
        if "..." in cell:
            raise ValueError("it was cut short with '...', as NumPy prints a long array; save it with .tolist()")
    return np.asarray(cell, np.float64).ravel()


def _numerals(text: str) -> list[str]:
    text = _WRAPPING.sub(" ", clean_text(text)).strip()
    if _DECIMAL_COMMAS.fullmatch(text):
        text = text.replace(",", ".")
    return text.translate(_BETWEEN_NUMBERS).split()


def are_uneven(cells: np.ndarray) -> bool:
    """Whether the vectors among some cells differ in length more often than mistakes would explain."""
    lengths = [len(_numerals(cell) if isinstance(cell, str) else cell) for cell in filter(is_vector, cells)]
    return bool(lengths) and np.bincount(lengths).max() < _SAME_LENGTH * len(lengths)


def whole_vectors(cells: np.ndarray) -> list[np.ndarray]:
    """The vectors among some cells if they hold only whole numbers, as lists of codes do, or else none."""
    vectors = []
    for cell in filter(is_vector, cells):
        if not (isinstance(cell, str) and "..." in cell):
            vectors.append(to_vector(cell))
            if (vectors[-1] != vectors[-1].round()).any():
                return []
    return vectors


def is_word_list(cell: Any) -> bool:
    """Whether a cell is a list of strings, also as text."""
    if isinstance(cell, str):
        return is_bracketed(cell) and not is_vector(cell)
    is_flat = isinstance(cell, COLLECTIONS) and getattr(cell, "ndim", 1) == 1
    return is_flat and any(isinstance(item, str) for item in cell)


def find_separator(cells: np.ndarray) -> str:
    """What joins the tags in a column's filled cells: one of SEPARATORS, a rarer one, or a space between hashtags."""
    texts = [cell for cell in cells if isinstance(cell, str) and not is_bracketed(cell)]
    separator = tag_separator(texts)
    joined = "".join(text.strip() for text in texts)
    separator = next((mark for mark in (separator, *_RARER_SEPARATORS) if mark in joined), separator)
    are_hashtags = texts and all(text.lstrip().startswith("#") and separator not in text for text in texts)
    return " " if are_hashtags else separator


def cell_tags(cell: Any, separator: str, is_tag: Callable[[str], bool] = lambda text: True) -> list[Any]:
    """The tags in a filled cell. A text that lacks the separator, and is no tag itself, may be joined by another."""
    if not isinstance(cell, str):
        return [tag for tag in cell if tag is not None] if isinstance(cell, COLLECTIONS) else [cell]
    if is_empty_list(cell):
        return []
    if separator not in cell and any(other in cell for other in SEPARATORS) and not is_tag(cell):
        separator = tag_separator([cell])
    return split_tags(cell, separator)


def are_tags(cells: np.ndarray) -> bool:
    """Whether a column's filled cells list short items that recur, and in more combinations than categories would."""
    if len(cells) == 0:
        return False
    separator = find_separator(cells)
    listed = np.mean([is_word_list(cell) for cell in cells]) >= 0.5
    if not listed and not _look_joined(cells, separator):
        return False
    rows = [tuple(str(tag).casefold() for tag in cell_tags(cell, separator)) for cell in cells]
    mentions = Counter(chain.from_iterable(rows))
    total = mentions.total()
    words = sum(len(tag.split()) * count for tag, count in mentions.items())
    read = sum(count for _, count in mentions.most_common(MOST_TAGS))
    if total == 0 or words > _TAG_WORDS * total or read < _LEAST_READ * total:
        return False
    return bool(listed or (total >= _MENTIONS_PER_TAG * len(mentions) and len(set(rows)) > len(mentions)))


def _look_joined(cells: np.ndarray, separator: str) -> bool:
    """Whether enough of the cells hold the separator, and most do not end as sentences do."""
    texts = [cell.strip() for cell in cells if isinstance(cell, str)]
    joined = sum(separator in text for text in texts)
    sentences = sum(text.endswith(_SENTENCE_ENDS) for text in texts)
    return joined >= _LEAST_JOINED * len(cells) and sentences < len(cells) / 2
