"""The kind `text`."""

import string
from collections import defaultdict
from dataclasses import dataclass
from pathlib import Path
from typing import Any, ClassVar

import numpy as np
import torch
from torch import Tensor, nn

from fusewise.data.table import Table
from fusewise.errors import InputError
from fusewise.modalities import hub, sources
from fusewise.modalities.base import Damage
from fusewise.modalities.encoder import Pretrained
from fusewise.modalities.media import Media
from fusewise.modalities.sources import Unreadable

MAX_CHARACTERS = 1_000_000
_BATCH_TOKENS = 2048


class TextNetwork(nn.Module):
    """Means over the tokens of some layers, each at unit length. A long text is read in windows."""

    def __init__(self, folder: Path, window: int, layers: list[int]) -> None:
        super().__init__()
        tokenizer = hub.from_pretrained("AutoTokenizer", folder)
        self.padding = tokenizer.pad_token_id or 0
        self.tokenizer = tokenizer.backend_tokenizer
        self.tokenizer.no_padding()
        self.tokenizer.no_truncation()
        self.window = window - self.tokenizer.num_special_tokens_to_add(False)
        model = hub.from_pretrained("AutoModel", folder, dtype=torch.float32)
        self.model = model.get_encoder() if model.config.is_encoder_decoder else model
        self.layers = layers

    def forward(self, texts: list[str]) -> Tensor:
        # A window's padding depends on its own length alone, and so does its rounding.
        buckets = defaultdict(list)
        for row, encoding in enumerate(self.tokenizer.encode_batch_fast(texts, add_special_tokens=False)):
            encoding.truncate(self.window)
            for part in (encoding, *encoding.overflowing):
                ids = self.tokenizer.post_process(part).ids or [self.padding]
                step = 32 if self.training else 4 if len(ids) <= 64 else 8
                buckets[-(-len(ids) // step) * step].append((row, ids))
        rows, sums = [], []
        for length, windows in buckets.items():
            count = max(1, _BATCH_TOKENS // length)
            for start in range(0, len(windows), count):
                rows += [row for row, _ in windows[start : start + count]]
                sums.append(self._sum_tokens([ids for _, ids in windows[start : start + count]], length))
        parts = torch.cat(sums)
        totals = parts.new_zeros(len(texts), *parts.shape[1:])
        totals.index_add_(0, torch.tensor(rows, device=parts.device), parts)
        return nn.functional.normalize(totals, dim=-1).flatten(1)

    def _sum_tokens(self, windows: list[list[int]], length: int) -> Tensor:
        device = self.model.device
        ids = torch.tensor([ids + [self.padding] * (length - len(ids)) for ids in windows], device=device)
        mask = torch.arange(length, device=device) < torch.tensor([[len(ids)] for ids in windows], device=device)
        states = self.model(input_ids=ids, attention_mask=mask, output_hidden_states=True).hidden_states
        return torch.stack([(states[i] * mask[..., None]).sum(1, dtype=torch.float32) for i in self.layers], 1)


_WORDS = """the a of in on with after before near and but because while every some their this that our was were has
will can should report river council engine garden train market window teacher winter bridge village kitchen court
museum planet battery recipe airport committee harvest library server mountain invoice football weather station
opened carried measured painted delayed repaired announced crossed stored approved counted planted described moved
northern weekly wooden electric quiet annual local ancient narrow digital second public slowly today again""".split()  # noqa: SIM905

_ASIDES = (
    "The {} will be closed on Tuesday for routine maintenance.",
    "Please see the attached file for details about the {}.",
    "In the last century, the region was known for its {} and its trade in grain.",
    "Preheat the oven, then stir the flour into the {} until it is smooth.",
    "Officials said that the {} had been reviewed, and that a decision is expected next month.",
    "An error occurred while loading the {}. Try again later.",
    "Water boils at a lower temperature near the {} because the air is thinner.",
    "The match ended in a draw after the {} was moved to another ground.",
)


def blank_words(text: str, share: float, rng: np.random.Generator) -> str:
    return " ".join("_" if rng.random() < share else word for word in text.split(" "))


def wrong_words(text: str, share: float, rng: np.random.Generator) -> str:
    return " ".join(_WORDS[rng.integers(len(_WORDS))] if rng.random() < share else w for w in text.split(" "))


def wrong_characters(text: str, share: float, rng: np.random.Generator) -> str:
    alphabet = string.ascii_lowercase + "0123456789 #?" * (rng.random() < 0.5)
    hit, drawn = rng.random(len(text)) < share, rng.integers(len(alphabet), size=len(text))
    return "".join(alphabet[d] if h and c != " " else c for c, h, d in zip(text, hit, drawn))


def truncate(text: str, share: float, rng: np.random.Generator) -> str:
    return text[: max(1, round(len(text) * (1 - share)))]


def off_topic(text: str, share: float, rng: np.random.Generator) -> str:
    aside = _ASIDES[rng.integers(len(_ASIDES))].format(_WORDS[rng.integers(24, 53)])
    words = text.split(" ")
    return " ".join([*words[: int(len(words) * (1 - share))], aside])


@dataclass
class Text(Media):
    kind = "text"
    network = TextNetwork
    batch = 2048
    slow_to_decode = False
    default_encoders: ClassVar = {
        "fast": "sentence-transformers/all-MiniLM-L6-v2",
        "default": "sentence-transformers/all-MiniLM-L6-v2",
        "best": "sentence-transformers/all-mpnet-base-v2",
    }
    damages: ClassVar = {
        "blanked words": Damage(blank_words, (0.2, 0.5, 1, 1), "share of words"),
        "wrong characters": Damage(wrong_characters, (0.05, 0.25, 0.8), "share of characters"),
        "wrong words": Damage(wrong_words, (0.2, 0.6, 1), "share of words"),
        "truncation": Damage(truncate, (0.3, 0.7, 0.95), "share cut off"),
        "off-topic": Damage(off_topic, (0.3, 1, 1), "share replaced"),
    }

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
        if len(text) > MAX_CHARACTERS:
            raise Unreadable(f"the text has {len(text):,} characters, and the limit is {MAX_CHARACTERS:,}")
        return " ".join(text.encode(errors="replace").decode().split())

    def decode(self, source: str) -> str:
        return source
