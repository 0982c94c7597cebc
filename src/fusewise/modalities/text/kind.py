"""The kind `text`."""

from dataclasses import dataclass
from typing import Any, ClassVar

import numpy as np

from fusewise import limits
from fusewise.encoders.base import Architecture, Pretrained
from fusewise.errors import InputError
from fusewise.modalities import sources
from fusewise.modalities.base import TEXTS, Corruption, Inputs
from fusewise.modalities.media import Media
from fusewise.modalities.sources import Unreadable
from fusewise.modalities.text.damages import TEXT_DAMAGES
from fusewise.table.table import Table

# Strings are text, and not categories, if they are long on average.
_SENTENCE_WORDS = 3
_SENTENCE_CHARACTERS = 30
# Short strings are text if they seldom repeat: many distinct values, or phrases that are nearly all distinct.
_MANY_VALUES = 20
_MANY_VALUES_SHARE = 0.5
_PHRASE_WORDS = 2
_DISTINCT_PHRASES_SHARE = 0.9

_LONGEST_WINDOW = 256  # tokens that are read together
_WINDOW_STEP = 32  # a model with fewer positions gets a multiple of this
_USUAL_POSITIONS = 512  # for a model whose configuration states none
_RESERVED_POSITIONS = 2  # RoBERTa does not use its first two
_DEPTH_KEYS = ("num_hidden_layers", "n_layers", "num_layers", "n_layer")  # as families of models spell it


@dataclass
class Text(Media):
    """A column of free text, read by a pretrained language model."""

    kind = "text"
    architecture = Architecture("text", "fusewise.modalities.text.network:TextNetwork")
    default_encoders: ClassVar = {
        "fast": "sentence-transformers/all-MiniLM-L6-v2",
        "default": "intfloat/e5-small-v2",
        "best": "sentence-transformers/all-mpnet-base-v2",
    }
    damages = TEXT_DAMAGES
    request_form = "scalar"
    stress_rows = 256
    batch_size = 2048  # the network sorts them by length and forms smaller batches
    slow_to_decode = False

    @classmethod
    def recognises(cls, table: Table, column: str) -> bool:
        """Sentences, or short strings that seldom repeat. Short ones that repeat are categories."""
        if not sources.mostly(table, column, lambda cell: isinstance(cell, str)):
            return False
        texts = [str(cell).strip().casefold() for cell in table.column(column)]
        words = np.mean([len(text.split()) for text in texts])
        characters = np.mean([len(text) for text in texts])
        distinct = len(set(texts))

        sentences = words >= _SENTENCE_WORDS or characters > _SENTENCE_CHARACTERS
        many_values = distinct > max(_MANY_VALUES, _MANY_VALUES_SHARE * len(texts))
        distinct_phrases = words >= _PHRASE_WORDS and distinct > _DISTINCT_PHRASES_SHARE * len(texts)
        return bool(sentences or many_values or distinct_phrases)

    @classmethod
    def settings(cls, encoder: Pretrained, table: Table, column: str, preset: str) -> dict[str, Any]:
        """The tokens in a `window`, and the `layers` to pool: the first, the middle one and the last."""
        config = encoder.read_json("config.json")
        depth = next((config[key] for key in _DEPTH_KEYS if key in config), 0)
        if not depth or "vocab_size" not in config:
            raise InputError(f"{encoder.name!r} is not a text encoder.")
        positions = config.get("max_position_embeddings", _USUAL_POSITIONS) - _RESERVED_POSITIONS
        whole_steps = positions // _WINDOW_STEP or 1
        middle = (depth + 1) // 2
        return {"window": min(_LONGEST_WINDOW, whole_steps * _WINDOW_STEP), "layers": sorted({1, middle, depth})}

    def source(self, cell: Any, table: Table) -> str:
        """The cell's text. Runs of white space, which differ between systems and editors, become one space."""
        text = cell.decode(errors="replace") if isinstance(cell, bytes) else str(cell)
        if len(text) > limits.MAX_CHARACTERS:
            raise Unreadable(f"the text has {len(text):,} characters, and the limit is {limits.MAX_CHARACTERS:,}")
        valid = text.encode(errors="replace").decode()  # without lone surrogates, which tokenisers refuse
        return " ".join(valid.split())

    def decode(self, source: str) -> str:
        """The text itself: the network tokenises it."""
        return source

    def representations(
        self, sources: dict[int, tuple[bytes, Any]], rows: int, corruption: Corruption | None
    ) -> Inputs:
        """The texts themselves, for n-grams."""
        texts = np.full(rows, "", object)
        for row, (digest, source) in sources.items():
            texts[row] = self.prepare(corruption, digest, source)
        return {TEXTS: texts}

    def noise_at(self, epsilon: float, style: str) -> tuple[str, float, float]:
        """The PDF paper's noise for text, in every style: a tenth of the words is blanked for each unit of epsilon."""
        return "blanked words", min(1.0, epsilon / 10), 1.0

    def preview(self, row: Table) -> dict[str, str]:
        """The text of a table's one row."""
        return {"text": str(row.column(self.columns[0])[0])}
