"""Reads texts of any length in windows of tokens. PyTorch and ONNX Runtime share this, and each adds its network."""

from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from fusewise.encoders.graphs import Graph
from fusewise.encoders.pooling import grouped_means
from fusewise.fusion.arrays import Array, namespace

CPU_BATCH_TOKENS = 1024  # larger batches spill out of a processor's cache
POOL_FILE, FINISH_FILE, TOKENIZER_FILE = "pool.onnx", "finish.onnx", "tokenizer.json"  # of an exported encoder

_MADE_UP_TEXTS = [
    "Fine.",
    "The parcel came two days late, and the box was open.",
    "What a lovely evening! We will certainly be back next summer.",
    "Größe 38 passt nicht. 这个很好吃 😀",
    "The screen is bright and the battery lasts, but the keys stick. " * 30,  # several windows
]


class Window(NamedTuple):
    """Tokens that are read together."""

    text: int  # the place of its text in the input
    tokens: list[int]


class TextReader:
    """From texts to vectors. A subclass sets the attributes, and defines `pool` and `finish`.

    Nothing is padded, which saves work and keeps a text's vector from depending on its batch.
    """

    settings: Mapping[str, Any]  # from `Text.settings`
    tokenizer: Any  # of the library `tokenizers`
    packs = False  # whether `pool` takes windows of different lengths together

    def read(self, texts: list[str], most_tokens: int = CPU_BATCH_TOKENS) -> Array:
        """Vectors (texts, width). A window counts by its length, and a batch has about `most_tokens`."""
        by_length = sorted(self.windows(texts), key=lambda window: len(window.tokens))
        batches = [self.pool(batch) for batch in self._batches(by_length, most_tokens)]
        pooled = namespace(batches[0]).concat(batches)
        places = np.array([window.text for window in by_length])
        lengths = np.array([len(window.tokens) for window in by_length])
        return self.finish(grouped_means(pooled, places, lengths))

    def pool(self, windows: list[list[int]]) -> Array:
        """Each window's pooled layers, side by side: (windows, width)."""
        raise NotImplementedError

    def finish(self, means: Array) -> Array:
        """The texts' vectors, from the means (texts, width) of their pooled windows."""
        raise NotImplementedError

    def windows(self, texts: list[str]) -> Iterator[Window]:
        """Each text's windows in turn, with the special tokens that the model expects."""
        if self.settings["prompt"]:
            texts = [self.settings["prompt"] + text for text in texts]
        if self.settings["lower_case"]:
            texts = [text.lower() for text in texts]
        size = self.settings["window"] - self.tokenizer.num_special_tokens_to_add(False)
        encodings = self.tokenizer.encode_batch_fast(texts, add_special_tokens=False)
        for place, encoding in enumerate(encodings):
            encoding.truncate(size)  # the rest goes to `overflowing`, in windows
            first = self.tokenizer.post_process(encoding)  # adds the special tokens to each
            for part in (first, *first.overflowing):
                yield Window(place, part.ids or [0])  # a model needs at least one token

    def _batches(self, windows: list[Window], most_tokens: int) -> Iterator[list[list[int]]]:
        """A model that cannot read packed windows gets batches of one length."""
        batch: list[list[int]] = []
        tokens = 0
        for window in windows:
            length = len(window.tokens)
            if batch:
                full = tokens + length > most_tokens
                uneven = not self.packs and length != len(batch[0])
                if full or uneven:
                    yield batch
                    batch, tokens = [], 0
            batch.append(window.tokens)
            tokens += length
        yield batch


class ExportedText(TextReader):
    """What `TextNetwork.export` wrote, in ONNX Runtime."""

    def __init__(self, folder: Path, settings: Mapping[str, Any]) -> None:
        from tokenizers import Tokenizer

        self.settings = settings
        self.tokenizer = Tokenizer.from_file(str(folder / TOKENIZER_FILE))
        self._pool, self._finish = Graph(folder / POOL_FILE), Graph(folder / FINISH_FILE)

    def __call__(self, texts: list[str]) -> np.ndarray:
        return self.read(texts)

    def pool(self, windows: list[list[int]]) -> np.ndarray:
        return self._pool(np.array(windows, np.int64))

    def finish(self, means: np.ndarray) -> np.ndarray:
        return self._finish(means)

    def made_up_inputs(self) -> list[str]:
        """Texts from one word to several windows."""
        return _MADE_UP_TEXTS
