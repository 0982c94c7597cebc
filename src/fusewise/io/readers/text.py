"""Opening a text file in its own encoding."""

import io
import re
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from fusewise.io.readers.compression import open_bytes

_BLOCK_BYTES = 100_000
_UNICODE = ["utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "utf-32"]
_WINDOWS = ["cp1250", "cp1251", "cp1252", "cp1253", "cp1254", "cp1255", "cp1256", "cp932", "cp949", "gb18030", "big5"]
_OTHER_ALPHABETS = ["cp1251", "cp1253", "cp1255", "cp1256"]  # Cyrillic, Greek, Hebrew and Arabic

# The detector judges by letters, so symbols mislead it: the byte of £ is Ł in Central Europe and Ј in Cyrillic.
_WESTERN_SYMBOL = re.compile(
    (
        r"(?<![A-Za-z\x80-\xff])[£¥¢¼½¾¹²³](?![A-Za-z.\x80-\xff])"  # £5, 2½, price (£); but not the initial Ł.
        r"|(?<=\d)[½¼¾]|(?<=[\s(_])£[km]\b|(?<![A-Za-z\x80-\xff])[ckm]?m[²³](?![A-Za-z\x80-\xff])"  # £m, m³
    ).encode("latin-1")
)
_SHARED_SYMBOL = re.compile(r"(?<![\x80-\xff])[\x80°±µ§©®×](?![\x80-\xff])".encode("latin-1"))  # \x80 is €

_ACCENTED = re.compile(rb"(?<![\x80-\xff])[A-Za-z][\x80-\xff]|[\x80-\xff][A-Za-z]{2}")  # as café and Århus are

_WORD = re.compile(rb"[^\s,;]+")
_NUMBER = re.compile(rb"[-+]?\.?\d[-+.:\de]*|nan", re.IGNORECASE)
_PEEKED_BYTES, _FEWEST_NUMBERS, _NUMBERS_SHARE = 4096, 8, 0.6  # the share allows for a header and a column of words


class NotText(Exception):
    """A file's bytes are no text in any encoding."""


@contextmanager
def open_text(path: Path) -> Iterator[io.TextIOWrapper]:
    """A text file, perhaps compressed, opened for reading with its line ends untouched. Raises `NotText`."""
    encoding = _encoding(path)
    if encoding is None:
        raise NotText
    with open_bytes(path) as file:
        yield io.TextIOWrapper(file, encoding, newline="")


def holds_numbers(path: Path) -> bool:
    """Whether a file starts as text that is mostly numbers, and several of them, as a sensor's log does."""
    with suppress(OSError), path.open("rb") as file:
        words = _WORD.findall(file.read(_PEEKED_BYTES))
        numbers = sum(bool(_NUMBER.fullmatch(word)) for word in words)
        return numbers >= max(_FEWEST_NUMBERS, _NUMBERS_SHARE * len(words))
    return False


def _encoding(path: Path) -> str | None:
    """The encoding of the first block that is not plain ASCII, or None if it is not text."""
    with open_bytes(path) as file:
        while block := file.read(_BLOCK_BYTES) + file.readline(_BLOCK_BYTES):
            if not block.isascii() or b"\0" in block:  # zero bytes are ASCII, but suggest UTF-16
                return _likeliest_encoding(block)
    return "utf-8"


def _likeliest_encoding(block: bytes) -> str | None:
    """The detector gets each word once, since a table's repeats and numbers mislead it."""
    import chardet

    words = [word for word in dict.fromkeys(_WORD.findall(block)) if not _NUMBER.fullmatch(word)]
    foreign = [word for word in words if not word.isascii()]
    pages = _code_pages(block)
    longer = [word for word in foreign if len(word) > 1]  # a lone letter, such as à, shows no script
    if sum(bool(_ACCENTED.search(word)) for word in longer) > len(longer) / 2:
        pages = [page for page in pages if page not in _OTHER_ALPHABETS]
    else:  # words in ASCII show the language of accents, but would drown a few words of another script
        words = foreign
    sample = block if b"\0" in block else b" ".join(words)
    return chardet.detect(sample, include_encodings=_UNICODE + pages)["encoding"]


def _code_pages(block: bytes) -> list[str]:
    """The Windows code pages in which a text's symbols are symbols."""
    if _SHARED_SYMBOL.sub(b"", _WESTERN_SYMBOL.sub(b"", block)).isascii():
        return ["cp1252"]
    if _WESTERN_SYMBOL.search(block):
        return [page for page in _WINDOWS if page not in ("cp1250", "cp1251")]
    return _WINDOWS
