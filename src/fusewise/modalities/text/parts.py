"""The parts of a text: its words.

To encode a text once without each word would cost as many predictions as it has words. So the words are first ranked
from an estimate of each such vector, and only the most promising are tried exactly.
"""

import re
import unicodedata
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from functools import cache
from typing import Any

import numpy as np

from fusewise.modalities.base import TEXTS, Copies, Originals, Part, Parts
from fusewise.modalities.media.base import Media
from fusewise.modalities.media.parts import encode_uncached, stretches, with_vectors
from fusewise.modalities.text.languages import script_of
from fusewise.modalities.text.ngrams import sketch

Span = tuple[int, int]  # a first character, and the end

_MOST_WORDS, _MOST_DISTINCT_WORDS = 1024, 256  # in a text; a longer one is cut into passages
_PASSAGES = 32
_LONGEST_NAME = 60  # characters
_WORD_PULL = 0.5  # how far a word draws its text's vector, where 1 is as far as in a plain mean of words

# Words are found in a string that has one letter for each character's class: see `_character_class`.
_CLASS_OF_SCRIPT = {"CJK": "c", **dict.fromkeys(["THAI", "LAO", "TIBETAN", "MYANMAR", "KHMER"], "t")}
_RUN = re.compile(r"w[wm]*(?:'w[wm]*)*|sm*|c[cm]*|t[tm]*")
_LETTER = re.compile(r"[ct]m*")
_PIECE_LETTERS = {"c": 2, "t": 4}  # about a word's length, in each class of scripts without spaces


class Words(Parts):
    """A word is deleted wherever it occurs, in any letter case."""

    is_screened = True
    modality: Media

    def __init__(self, modality: Media, originals: Originals, as_text: Callable[[Any], str]) -> None:
        """`as_text` gives the characters of a cell."""
        super().__init__(modality, originals)
        self.text = cache(lambda row: as_text(originals.table.column(modality.columns[0])[row]))
        self.alone: dict[str, np.ndarray] = {}  # each word's own vector

    def of_row(self, row: int) -> list[Part]:
        """Its distinct words, or passages if it is long."""
        text = self.text(row)
        spans = list(word_spans(text))
        by_word = defaultdict(list)
        for start, stop in spans:
            by_word[text[start:stop].casefold()].append([start, stop])
        groups = list(by_word.values())
        if len(spans) > _MOST_WORDS or len(groups) > _MOST_DISTINCT_WORDS:
            groups = [[[spans[first][0], spans[end - 1][1]]] for first, end in stretches(len(spans), _PASSAGES)]
        parts = []
        for own in groups or [[[0, len(text)]]]:
            written = text[slice(*own[0])]
            parts.append(Part(row, _shortened(written), {"spans": own}, written))
        return parts

    def without(self, parts: Sequence[Part]) -> Copies:
        """A text with no word left is unreadable."""
        texts = self._shorter_texts(parts)
        vectors = self._vectors(texts)
        return Copies.one_each(replace(with_vectors(self.unchanged(parts), vectors), representations={TEXTS: texts}))

    def roughly_without(self, parts: Sequence[Part]) -> Copies:
        """The n-grams are exact. The vector moves away from the word's own, as if it were the mean of its words'."""
        words = {row: self.of_row(row) for row in {part.row for part in parts}}
        self._encode_alone([word.key for own in words.values() for word in own])
        means = {row: np.mean([self.alone[word.key] for word in own], 0) for row, own in words.items()}
        copies = replace(self.unchanged(parts), representations={TEXTS: self._shorter_texts(parts)})
        for vector, part in zip(copies.vectors, parts):
            share = len(part.place["spans"]) / len(words[part.row])
            vector -= _WORD_PULL * share * (self.alone[part.key] - means[part.row])
        return Copies.one_each(copies)

    def _vectors(self, texts: np.ndarray) -> list[np.ndarray | None]:
        return encode_uncached(self.modality, self.originals, texts.tolist(), lambda text: text or None)

    def _encode_alone(self, words: list[str]) -> None:
        new = sorted(set(words) - set(self.alone))
        vectors = encode_uncached(self.modality, self.originals, new, self._source)
        self.alone |= {word: np.zeros(self.modality.width) if own is None else own for word, own in zip(new, vectors)}

    def _source(self, text: str) -> str:
        return self.modality.source(text, self.originals.table)

    def _shorter_texts(self, parts: Sequence[Part]) -> np.ndarray:
        texts = [_deleted(self.text(part.row), part.place["spans"]) for part in parts]
        return np.array([self._source(text) for text in texts], object)


class HashedWords(Words):
    """The words of a text that no encoder reads. Each costs so little that all are tried exactly."""

    is_screened = False

    def __init__(
        self, modality: Media, originals: Originals, as_text: Callable[[Any], str], common: np.ndarray
    ) -> None:
        """`common` is as for `sketch`."""
        super().__init__(modality, originals, as_text)
        self.common = common

    def _vectors(self, texts: np.ndarray) -> list[np.ndarray | None]:
        return [vector if text else None for text, vector in zip(texts, sketch(texts, self.common))]


def word_spans(text: str) -> Iterator[Span]:
    """Each word and emoji, without its punctuation. A script without spaces gives every run of about a word's length.

    >>> text = "Didn't fit: 外卖太慢 👎"
    >>> [text[start:stop] for start, stop in word_spans(text)]
    ["Didn't", 'fit', '外卖', '卖太', '太慢', '👎']
    """
    classes = "".join(map(_character_class, text))
    for run in _RUN.finditer(classes):
        letters = [letter.span() for letter in _LETTER.finditer(classes, *run.span())]
        length = _PIECE_LETTERS.get(run[0][0], 0)
        if len(letters) <= length:
            yield run.span()
        else:
            yield from ((first[0], last[1]) for first, last in zip(letters, letters[length - 1 :]))


@cache
def _character_class(character: str) -> str:
    """One of w (in a word), m (a mark on a letter), s (a symbol), an apostrophe, c or t (no spaces), or a space."""
    category = unicodedata.category(character)
    if category[0] in "LN":
        return _CLASS_OF_SCRIPT.get(script_of(character) or "", "w")
    if category[0] == "M" or category == "Cf" or (category == "Sk" and not character.isascii()):  # or a skin tone
        return "m"
    if category == "So":
        return "s"
    return "'" if character in "'\u2019" else " "


def _deleted(text: str, spans: Sequence[Span]) -> str:
    kept, position = [], 0
    for start, stop in spans:
        kept.append(text[position:start])
        position = stop
    return "".join(kept) + text[position:]


def _shortened(text: str) -> str:
    name = " ".join(text.split())
    return name if len(name) <= _LONGEST_NAME else f"{name[: _LONGEST_NAME - 1]}…"
