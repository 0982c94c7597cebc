"""A pretrained language model, from texts of any length to one vector each."""

from collections.abc import Mapping
from itertools import chain, groupby
from pathlib import Path
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from fusewise.encoders import hub
from fusewise.encoders.fast_layers import use_unmasked_attention
from fusewise.encoders.tracing import write_graph
from fusewise.modalities.text.windows import CPU_BATCH_TOKENS, FINISH_FILE, POOL_FILE, TOKENIZER_FILE, TextReader

_CUDA_BATCH_TOKENS = 16_384
_PACKED_MULTIPLE = 16  # packed batches come in few sizes, since oneDNN compiles a kernel for each
# The families that can read many windows packed end to end, and the number that each gives its first position.
_FIRST_POSITION = {"bert": 0, "roberta": 2, "xlm-roberta": 2}

_TRIAL_TEXT = "Some words to try a window with. " * 64
_TRACED_TOKENS = 9  # of the window from which a graph is traced; the graph takes any number
_POOLINGS = {  # by their names in sentence-transformers: from (windows, tokens, width) to (windows, width)
    "cls": lambda states: states[:, 0],
    "lasttoken": lambda states: states[:, -1],
    "max": lambda states: states.amax(1),
    "mean": lambda states: states.mean(1),
    "mean_sqrt_len_tokens": lambda states: states.sum(1) / states.shape[1] ** 0.5,
    "weightedmean": lambda states: _mean_weighted_by_position(states),
}


class TextNetwork(TextReader, nn.Module):
    """The mean over the tokens in each of some layers, scaled to unit length. A long text is read in windows.

    A model of sentence-transformers may ask for other pooling and for dense layers. They apply to its last layer.
    """

    def __init__(self, folder: Path, settings: Mapping[str, Any]) -> None:
        """`settings` come from `Text.settings`."""
        super().__init__()
        self.settings = settings
        self.tokenizer = hub.load_tokenizer(folder)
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
        return self.read(texts, _CUDA_BATCH_TOKENS if self.model.device.type == "cuda" else CPU_BATCH_TOKENS)

    def pool(self, windows: list[list[int]]) -> Tensor:
        if not self.packs:
            return self._pool_even(torch.tensor(windows, device=self.model.device))
        filled = _with_filler(windows)
        runs = _runs(filled)
        parts = self._states(**self._packed(filled))[0].split([number * length for number, length in runs])
        pooled = [self._pool_run(part.unflatten(0, run)) for part, run in zip(parts, runs)]
        return torch.cat(pooled)[: len(windows)]  # without the filler

    def finish(self, means: Tensor) -> Tensor:
        width = self.model.config.hidden_size
        last_start = width * (len(self.layers) - 1)
        earlier = [means[:, start : start + width] for start in range(0, last_start, width)]
        last = means[:, last_start:]
        if self.dense:
            last = self.dense(last.to(self.model.dtype)).float()
        return torch.cat([nn.functional.normalize(part, dim=1) for part in (*earlier, last)], 1)

    def trial(self) -> Tensor:
        """The vector of a text that fills a window. Raises `ValueError` for a tokenizer that is not this model's."""
        tokens = self.tokenizer.get_vocab_size(with_added_tokens=False)
        embeddings = self.model.config.vocab_size
        if tokens > embeddings:
            raise ValueError(f"its tokenizer has {tokens:,} tokens and its model only {embeddings:,}.")
        return self.pool([self._trial_tokens()])

    def export(self, folder: Path) -> None:
        """Write the files of an `ExportedText`."""
        self.tokenizer.save(str(folder / TOKENIZER_FILE))
        tokens = torch.tensor(2 * [self._trial_tokens()[:_TRACED_TOKENS]])
        write_graph(folder / POOL_FILE, self, self._pool_even, (tokens,), free_axes=2)
        write_graph(folder / FINISH_FILE, self.dense, self.finish, (self._pool_even(tokens),), free_axes=1)

    def _trial_tokens(self) -> list[int]:
        return next(self.windows([_TRIAL_TEXT])).tokens

    def _states(self, **inputs: Any) -> Tensor:
        """The layers to pool, (sequences, tokens, layers, width), from the model's arguments."""
        hidden = self.model(**inputs, output_hidden_states=True).hidden_states
        return torch.stack([hidden[layer] for layer in self.layers], 2).float()

    def _pool_even(self, tokens: Tensor) -> Tensor:
        """`pool` for windows of one length, (windows, tokens)."""
        if not self.packs:
            return self._pool_run(self._states(input_ids=tokens))
        positions = self.first_position + torch.arange(tokens.shape[1], device=tokens.device)  # as `_packed` counts
        return self._pool_run(self._states(input_ids=tokens, position_ids=positions[None]))

    def _pool_run(self, states: Tensor) -> Tensor:
        """From (windows, tokens, layers, width) to (windows, width)."""
        earlier = [states[:, :, layer].mean(1) for layer in range(len(self.layers) - 1)]
        last = [_POOLINGS[mode](states[:, :, -1]) for mode in self.settings["pooling"] or ["mean"]]
        return torch.cat([*earlier, *last], 1)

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
