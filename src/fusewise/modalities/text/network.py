"""A pretrained language model, from texts of any length to one vector each."""

from collections.abc import Iterator, Mapping
from itertools import chain, groupby
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import torch
from torch import Tensor, nn

from fusewise.encoders import hub
from fusewise.encoders.fast_layers import use_unmasked_attention

_BATCH_TOKENS = 1024  # larger batches spill out of a processor's cache
_CUDA_BATCH_TOKENS = 16_384
_PACKED_MULTIPLE = 16  # packed batches come in few sizes, since oneDNN compiles a kernel for each
# The families that can read many windows packed end to end, and the number that each gives its first position.
_FIRST_POSITION = {"bert": 0, "roberta": 2, "xlm-roberta": 2}


class _Window(NamedTuple):
    text: int  # the place of its text in the input
    tokens: list[int]


class TextNetwork(nn.Module):
    """The mean over the tokens in each of some layers, scaled to unit length. A long text is read in windows.

    Nothing is padded, which saves work and keeps a text's vector from depending on its batch.
    """

    def __init__(self, folder: Path, settings: Mapping[str, Any]) -> None:
        """`settings` come from `Text.settings`."""
        super().__init__()
        self.tokenizer = hub.from_pretrained("AutoTokenizer", folder).backend_tokenizer
        self.tokenizer.no_padding()
        self.tokenizer.no_truncation()
        self.window = settings["window"] - self.tokenizer.num_special_tokens_to_add(False)
        self.layers = settings["layers"]
        model = hub.from_pretrained("AutoModel", folder, dtype=torch.float32)
        self.model = model.get_encoder() if model.config.is_encoder_decoder else model
        self.packs = model.config.model_type in _FIRST_POSITION
        if self.packs:
            self.first_position = _FIRST_POSITION[model.config.model_type]
            use_unmasked_attention(self.model)
            self.model.pooler = None

    def forward(self, texts: list[str]) -> Tensor:
        """Vectors (texts, layers x width)."""
        device = self.model.device
        sums = torch.zeros(len(texts), len(self.layers), self.model.config.hidden_size, device=device)
        by_length = sorted(self._windows(texts), key=lambda window: len(window.tokens))
        for batch in self._batches(by_length):
            places = torch.tensor([window.text for window in batch], device=device)
            sums.index_add_(0, places, self._sum_states([window.tokens for window in batch]))
        return nn.functional.normalize(sums, dim=-1).flatten(1)

    def _windows(self, texts: list[str]) -> Iterator[_Window]:
        encodings = self.tokenizer.encode_batch_fast(texts, add_special_tokens=False)
        for place, encoding in enumerate(encodings):
            encoding.truncate(self.window)  # the rest goes to `overflowing`, in windows
            first = self.tokenizer.post_process(encoding)  # adds the special tokens to each
            for part in (first, *first.overflowing):
                yield _Window(place, part.ids or [0])  # a model needs at least one token

    def _batches(self, windows: list[_Window]) -> Iterator[list[_Window]]:
        """A model that cannot read packed windows gets batches of one length."""
        most_tokens = _CUDA_BATCH_TOKENS if self.model.device.type == "cuda" else _BATCH_TOKENS
        batch: list[_Window] = []
        tokens = 0
        for window in windows:
            length = len(window.tokens)
            if batch:
                full = tokens + length > most_tokens
                uneven = not self.packs and length != len(batch[0].tokens)
                if full or uneven:
                    yield batch
                    batch, tokens = [], 0
            batch.append(window)
            tokens += length
        yield batch

    def _sum_states(self, windows: list[list[int]]) -> Tensor:
        """The sum of each window's hidden states: (windows, layers, width)."""
        count = len(windows)
        if self.packs:
            windows = _with_filler(windows)
            inputs = self._packed(windows)
        else:
            inputs = {"input_ids": torch.tensor(windows, device=self.model.device)}
        hidden = self.model(**inputs, output_hidden_states=True).hidden_states
        states = torch.stack([hidden[layer].flatten(0, 1) for layer in self.layers], 1).float()  # (tokens, ...)

        runs = _runs(windows)
        parts = states.split([number * length for number, length in runs])
        sums = [part.unflatten(0, run).sum(1) for part, run in zip(parts, runs)]
        return torch.cat(sums)[:count]  # without the filler

    def _packed(self, windows: list[list[int]]) -> dict[str, Any]:
        """The model's arguments for windows that lie end to end in one sequence. `runs` keeps their attention apart."""
        tokens = list(chain.from_iterable(windows))
        positions = np.concatenate([np.arange(len(window)) for window in windows]) + self.first_position
        return {
            "input_ids": torch.tensor([tokens], device=self.model.device),
            "position_ids": torch.from_numpy(positions)[None].to(self.model.device),
            "runs": _runs(windows),
        }


def _with_filler(windows: list[list[int]]) -> list[list[int]]:
    """The windows, and if need be one more that rounds up their total length."""
    lacking = -sum(map(len, windows)) % _PACKED_MULTIPLE
    return [*windows, [0] * lacking] if lacking else windows


def _runs(windows: list[list[int]]) -> list[tuple[int, int]]:
    """(number, length) for each run of windows of one length."""
    return [(len(list(run)), length) for length, run in groupby(map(len, windows))]
