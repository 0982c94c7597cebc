"""The kind `text`."""

from dataclasses import dataclass
from typing import Any, ClassVar

import numpy as np

from fusewise import limits
from fusewise.encoders.base import Architecture, Pretrained
from fusewise.errors import InputError
from fusewise.modalities import sources
from fusewise.modalities.media import Media
from fusewise.modalities.sources import Unreadable
from fusewise.modalities.text.damages import TEXT_DAMAGES
from fusewise.table.table import Table


@dataclass
class Text(Media):
    kind = "text"
    architecture = Architecture("text", "fusewise.modalities.text.network:TextNetwork")
    batch = 2048
    slow_to_decode = False
    default_encoders: ClassVar = {
        "fast": "sentence-transformers/all-MiniLM-L6-v2",
        "default": "intfloat/e5-small-v2",
        "best": "sentence-transformers/all-mpnet-base-v2",
    }
    damages = TEXT_DAMAGES

    @classmethod
    def recognises(cls, table: Table, column: str) -> bool:
        """Sentences, or short strings that seldom repeat. Short ones that repeat are categories."""
        if not sources.mostly(table, column, lambda cell: isinstance(cell, str)):
            return False
        texts = [str(cell).strip().casefold() for cell in table.column(column)]
        words, letters = np.mean([len(t.split()) for t in texts]), np.mean([len(t) for t in texts])
        distinct = len(set(texts))
        varied = distinct > 0.5 * len(texts) and (distinct > 20 or (words >= 2 and distinct > 0.9 * len(texts)))
        return bool(words >= 3 or letters > 30 or varied)

    @classmethod
    def settings(cls, encoder: Pretrained, table: Table, column: str, preset: str) -> dict[str, Any]:
        config = encoder.read_json("config.json")
        depth = next((config[k] for k in ("num_hidden_layers", "n_layers", "num_layers", "n_layer") if k in config), 0)
        if not depth or "vocab_size" not in config:
            raise InputError(f"{encoder.name!r} is not a text encoder.")
        positions = config.get("max_position_embeddings", 512) - 2  # RoBERTa's first two are reserved
        return {"window": min(256, positions // 32 * 32 or 32), "layers": sorted({1, (depth + 1) // 2, depth})}

    def source(self, cell: Any, table: Table) -> str:
        """Runs of white space, which differ between systems and editors, become one space."""
        text = cell.decode(errors="replace") if isinstance(cell, bytes) else str(cell)
        if len(text) > limits.MAX_CHARACTERS:
            raise Unreadable(f"the text has {len(text):,} characters, and the limit is {limits.MAX_CHARACTERS:,}")
        return " ".join(text.encode(errors="replace").decode().split())

    def decode(self, source: str) -> str:
        return source
