"""What the parts of media share: a cell is decoded once, and its altered copies are encoded but never cached."""

from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import lru_cache
from itertools import pairwise
from typing import Any, ClassVar

import numpy as np

from fusewise.modalities.base import Copies, Encoded, Originals, Part, Parts, Status
from fusewise.modalities.features import LARGEST
from fusewise.modalities.media.base import Media
from fusewise.modalities.media.encoding import Pipeline
from fusewise.modalities.media.sources import Unreadable

MOST_COPIES = 7  # of one cell, so that reasons cost less than ten predictions


class MediaParts(Parts):
    """A subclass writes `cut` and `remove`. In a cell that holds several items, each whole item is a part instead."""

    may_repeat = True
    item_name: ClassVar[str]  # what one item is called, such as "picture"
    modality: Media

    def __init__(self, modality: Media, originals: Originals) -> None:
        super().__init__(modality, originals)
        self._decoded = lru_cache(maxsize=1)(self._decode)  # a row's parts come one after another

    def cut(self, row: int, source: Any) -> list[Part]:
        """The parts of the one source in a row."""
        raise NotImplementedError

    def remove(self, decoded: Any, key: Any) -> Any:
        """A copy of the encoder's input without the part that has this key."""
        raise NotImplementedError

    def of_row(self, row: int) -> list[Part]:
        """The pieces of a cell's one item, or else its items."""
        items = self._items(row)
        if len(items) == 1:
            return self.cut(row, self.modality.source(items[0], self.originals.table))
        return [Part(row, f"{self.item_name} {item + 1}", {"item": item}) for item in range(len(items))]

    def without(self, parts: Sequence[Part]) -> Copies:
        """Each part's row without that piece or item. A copy with nothing left to read is unreadable."""
        vectors = {part.row: self._item_vectors(part.row) for part in _one_for_each_row(parts) if "item" in part.place}
        pieces = [part for part in parts if "item" not in part.place]
        altered = iter(encode_uncached(self.modality, self.originals, pieces, self._altered))
        found = []
        for part in parts:
            found.append(_mean_without(vectors[part.row], part.place["item"]) if part.row in vectors else next(altered))
        return Copies.one_each(with_vectors(self.unchanged(parts), found))

    def decoded(self, row: int) -> Any:
        """The encoder's input for a row that has one item."""
        return self._decoded(row, 0)

    def _altered(self, part: Part) -> Any:
        return self.remove(self.decoded(part.row), part.key)

    def _items(self, row: int) -> list[Any]:
        table = self.originals.table
        return self.modality.items(table.column(self.modality.columns[0])[row], table)

    def _decode(self, row: int, item: int) -> Any:
        with suppress(Unreadable):
            return self.modality.decode(self.modality.source(self._items(row)[item], self.originals.table))
        return None

    def _item_vectors(self, row: int) -> list[np.ndarray | None]:
        items = range(len(self._items(row)))
        return encode_uncached(self.modality, self.originals, items, lambda item: self._decode(row, item))


def encode_uncached(
    modality: Media, originals: Originals, things: Sequence[Any], prepare: Callable[[Any], Any]
) -> list[np.ndarray | None]:
    """The vector of each thing, which `prepare` makes the encoder's input; None where that gives None or fails."""
    pipeline = Pipeline(
        title=f"Encoding parts of {modality.name}",
        prepare=lambda _, thing: prepare(thing),
        preparation="",
        encoder=modality.encoder,
        batch_size=modality.batch_size,
        threaded=False,
    )
    numbered = {str(number).encode(): thing for number, thing in enumerate(things)}
    results = pipeline.encode(numbered, replace(originals.runtime, cache=None, cluster=None))
    return [result if isinstance(result, np.ndarray) else None for result in map(results.get, numbered)]


def with_vectors(rows: Encoded, vectors: Sequence[np.ndarray | None]) -> Encoded:
    """The rows with other vectors. A row that gets None is unreadable."""
    stacked = np.stack([np.zeros(rows.vectors.shape[1], np.float32) if own is None else own for own in vectors])
    status = np.where([own is None for own in vectors], np.int8(Status.UNREADABLE), rows.status)
    return replace(rows, vectors=stacked.clip(-LARGEST, LARGEST), status=status)


def stretches(length: int, most: int = MOST_COPIES) -> list[tuple[int, int]]:
    """The start and the stop of at most so many equal stretches of a sequence. None is empty."""
    edges = np.unique(np.linspace(0, length, most + 1).round().astype(int)).tolist()
    return list(pairwise(edges))


def stretch_in_seconds(row: int, start: float, stop: float, key: Any) -> Part:
    """The part of a sound or a clip between two times."""
    start, stop = round(start, 3), round(stop, 3)
    return Part(row, f"{start:.2f} to {stop:.2f} s", {"seconds": [start, stop]}, key)


def _one_for_each_row(parts: Sequence[Part]) -> list[Part]:
    return list({part.row: part for part in parts}.values())


def _mean_without(vectors: list[np.ndarray | None], removed: int) -> np.ndarray | None:
    others = [vector for item, vector in enumerate(vectors) if item != removed and vector is not None]
    return np.mean(others, 0) if others else None
