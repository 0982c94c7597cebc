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

_TRIAL_TEXT = "Some words to try a window with. " * 64
_POOLINGS = {  # by their names in sentence-transformers: from (windows, tokens, width) to (windows, width)
    "cls": lambda states: states[:, 0],
    "lasttoken": lambda states: states[:, -1],
    "max": lambda states: states.amax(1),
    "mean": lambda states: states.mean(1),
    "mean_sqrt_len_tokens": lambda states: states.sum(1) / states.shape[1] ** 0.5,
    "weightedmean": lambda states: _mean_weighted_by_position(states),
}


class _Window(NamedTuple):
    text: int  # the place of its text in the input
    tokens: list[int]


class TextNetwork(nn.Module):
    """The mean over the tokens in each of some layers, scaled to unit length. A long text is read in windows.

    A model of sentence-transformers may ask for other pooling and for dense layers. They apply to its last layer.
    Nothing is padded, which saves work and keeps a text's vector from depending on its batch.
    """

    def __init__(self, folder: Path, settings: Mapping[str, Any]) -> None:
        """`settings` come from `Text.settings`."""
        super().__init__()
        self.settings = settings
        self.tokenizer = hub.load_tokenizer(folder)
        self.window = settings["window"] - self.tokenizer.num_special_tokens_to_add(False)
        self.layers = settings["layers"]
        model = hub.load_model(folder)
        self.model = model.get_encoder() if model.config.is_encoder_decoder or hasattr(model, "decoder") else model
        self.packs = model.config.model_type in _FIRST_POSITION and not settings["unpacked"]
        if self.packs:
            self.first_position = _FIRST_POSITION[model.config.model_type]
            use_unmasked_attention(self.model)
            self.model.pooler = None
        self.dense = nn.Sequential(*[_dense_layer(**layer) for layer in settings["dense"] or []])

    def forward(self, texts: list[str]) -> Tensor:
        """Vectors (texts, width), in which each layer's part has a length of 1."""
        by_length = sorted(self._windows(texts), key=lambda window: len(window.tokens))
        pooled = torch.cat([self._pool([window.tokens for window in batch]) for batch in self._batches(by_length)])
        places = torch.tensor([window.text for window in by_length], device=pooled.device)
        lengths = torch.tensor([[len(window.tokens)] for window in by_length], device=pooled.device)
        sums = pooled.new_zeros(len(texts), pooled.shape[1]).index_add(0, places, lengths * pooled)
        means = sums / lengths.new_zeros(len(texts), 1).index_add(0, places, lengths)

        *earlier, last = means.tensor_split([self.model.config.hidden_size * n for n in range(1, len(self.layers))], 1)
        if self.dense:
            last = self.dense(last.to(self.model.dtype)).float()
        return torch.cat([nn.functional.normalize(part, dim=1) for part in (*earlier, last)], 1)

    def trial(self) -> Tensor:
        """The vector of a text that fills a window. Raises `ValueError` for a tokenizer that is not this model's."""
        tokens = self.tokenizer.get_vocab_size(with_added_tokens=False)
        embeddings = self.model.config.vocab_size
        if tokens > embeddings:
            raise ValueError(f"its tokenizer has {tokens:,} tokens and its model only {embeddings:,}.")
        longest = max(self._windows([_TRIAL_TEXT]), key=lambda window: len(window.tokens))
        return self._pool([longest.tokens])

    def _windows(self, texts: list[str]) -> Iterator[_Window]:
        if self.settings["prompt"]:
            texts = [self.settings["prompt"] + text for text in texts]
        if self.settings["lower_case"]:
            texts = [text.lower() for text in texts]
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

    def _pool(self, windows: list[list[int]]) -> Tensor:
        """Each window's pooled layers, side by side: (windows, width)."""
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
        pooled = [self._pool_run(part.unflatten(0, run)) for part, run in zip(parts, runs)]
        return torch.cat(pooled)[:count]  # without the filler

    def _pool_run(self, states: Tensor) -> Tensor:
        """From (windows, tokens, layers, width) to (windows, width)."""
        earlier = states[:, :, :-1].mean(1).flatten(1)
        last = [_POOLINGS[mode](states[:, :, -1]) for mode in self.settings["pooling"] or ["mean"]]
        return torch.cat([earlier, *last], 1)

    def _packed(self, windows: list[list[int]]) -> dict[str, Any]:
        """The model's arguments for windows that lie end to end in one sequence. `runs` keeps their attention apart."""
        tokens = list(chain.from_iterable(windows))
        positions = np.concatenate([np.arange(len(window)) for window in windows]) + self.first_position
        return {
            "input_ids": torch.tensor([tokens], device=self.model.device),
            "position_ids": torch.from_numpy(positions)[None].to(self.model.device),
            "runs": _runs(windows),
        }


def _dense_layer(inputs: int, outputs: int, bias: bool, activation: str) -> nn.Module:
    return nn.Sequential(nn.Linear(inputs, outputs, bias), getattr(nn, activation)())


def _mean_weighted_by_position(states: Tensor) -> Tensor:
    weights = torch.arange(1, states.shape[1] + 1, device=states.device, dtype=states.dtype)
    return weights @ states / weights.sum()


def _with_filler(windows: list[list[int]]) -> list[list[int]]:
    """The windows, and if need be one more that rounds up their total length."""
    lacking = -sum(map(len, windows)) % _PACKED_MULTIPLE
    return [*windows, [0] * lacking] if lacking else windows


def _runs(windows: list[list[int]]) -> list[tuple[int, int]]:
    """(number, length) for each run of windows of one length."""
    return [(len(list(run)), length) for length, run in groupby(map(len, windows))]
