"""A pretrained language model, from texts of any length to one vector each."""

from collections.abc import Iterator
from itertools import chain, groupby
from pathlib import Path

import numpy as np
import torch
from torch import Tensor, nn

from fusewise.encoders import hub
from fusewise.encoders.fast_layers import use_unmasked_attention

_BATCH_TOKENS = {"cpu": 1024, "cuda": 16_384}
_FIRST_POSITION = {"bert": 0, "roberta": 2, "xlm-roberta": 2}  # of the models that can read texts end to end

Window = tuple[int, list[int]]  # a text's place, and some of its tokens


class TextNetwork(nn.Module):
    """Means over the tokens of some layers, each at unit length. A long text is read in windows.

    Nothing is padded, which saves the work and keeps a text's vector from depending on its batch.
    """

    def __init__(self, folder: Path, window: int, layers: list[int]) -> None:
        super().__init__()
        self.tokenizer = hub.from_pretrained("AutoTokenizer", folder).backend_tokenizer
        self.tokenizer.no_padding()
        self.tokenizer.no_truncation()
        self.window, self.layers = window - self.tokenizer.num_special_tokens_to_add(False), layers
        model = hub.from_pretrained("AutoModel", folder, dtype=torch.float32)
        self.model = model.get_encoder() if model.config.is_encoder_decoder else model
        self.first_position = _FIRST_POSITION.get(model.config.model_type)
        if self.first_position is not None:
            use_unmasked_attention(self.model)
            self.model.pooler = None

    def forward(self, texts: list[str]) -> Tensor:
        device = self.model.device
        totals = torch.zeros(len(texts), len(self.layers), self.model.config.hidden_size, device=device)
        for batch in self._batches(sorted(self._windows(texts), key=lambda window: len(window[1])), device):
            places, windows = zip(*batch)
            totals.index_add_(0, torch.tensor(places, device=device), self._sum_tokens(list(windows), device))
        return nn.functional.normalize(totals, dim=-1).flatten(1)

    def _windows(self, texts: list[str]) -> Iterator[Window]:
        for place, encoding in enumerate(self.tokenizer.encode_batch_fast(texts, add_special_tokens=False)):
            encoding.truncate(self.window)
            whole = self.tokenizer.post_process(encoding)
            yield from ((place, part.ids or [0]) for part in (whole, *whole.overflowing))

    def _batches(self, windows: list[Window], device: torch.device) -> Iterator[list[Window]]:
        """Models that cannot read texts end to end get batches of one length."""
        batch: list[Window] = []
        room = budget = _BATCH_TOKENS.get(device.type, 1024)
        for window in windows:
            length = len(window[1])
            if batch and (length > room or (self.first_position is None and length != len(batch[0][1]))):
                yield batch
                batch, room = [], budget
            batch.append(window)
            room -= length
        yield batch

    def _sum_tokens(self, windows: list[list[int]], device: torch.device) -> Tensor:
        """(windows, layers, width)"""
        count = len(windows)
        if self.first_position is None:
            inputs = {"input_ids": torch.tensor(windows, device=device)}
        else:
            if filler := -sum(map(len, windows)) % 16:  # few distinct sizes, as oneDNN compiles a kernel for each
                windows = [*windows, [0] * filler]
            positions = np.concatenate([np.arange(len(ids)) for ids in windows]) + self.first_position
            inputs = {
                "input_ids": torch.tensor([list(chain.from_iterable(windows))], device=device),
                "position_ids": torch.from_numpy(positions)[None].to(device),
            }
        runs = [(len(list(same)), length) for length, same in groupby(map(len, windows))]
        options = {} if self.first_position is None else {"runs": runs}
        states = self.model(**inputs, **options, output_hidden_states=True).hidden_states
        tokens = torch.stack([states[layer].flatten(0, 1) for layer in self.layers], 1).float()
        parts = tokens.split([number * length for number, length in runs])
        return torch.cat([part.unflatten(0, run).sum(1) for part, run in zip(parts, runs)])[:count]
