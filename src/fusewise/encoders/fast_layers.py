"""Faster linear layers and attention for pretrained encoders. Both compute what the originals do."""

from collections.abc import Sequence
from typing import Any

import torch
from torch import Tensor, nn

_SCORES = 2**19  # attention scores at a time, so that they stay in a core's cache
_TYPICAL_TOKENS = 512  # the batch that oneDNN lays a weight out for; any other size works too


class _PackedLinear(nn.Module):
    """oneDNN, with the weight laid out for it once. On AMD processors its float32 is twice as fast as MKL's.

    Both operators are private to PyTorch, so pyproject.toml allows only the releases that the tests have run on.
    The public route, `Tensor.to_mkldnn`, is slower: see docs/developing.md.
    """

    def __init__(self, linear: nn.Linear) -> None:
        super().__init__()
        self.weight, self.bias = linear.weight, linear.bias  # some models look at them
        self.packed = torch.ops.mkldnn._reorder_linear_weight(linear.weight, _TYPICAL_TOKENS)

    def forward(self, inputs: Tensor) -> Tensor:
        return torch.ops.mkldnn._linear_pointwise(inputs, self.packed, self.bias, attr="none", scalars=[], algorithm="")


def pack_linear_layers(network: nn.Module) -> nn.Module:
    """Replace a frozen network's linear layers in place, and return it. Only an x86 processor has the faster ones."""
    if torch.backends.mkldnn.is_available() and torch.backends.cpu.get_cpu_capability().startswith("AVX"):
        for parent in list(network.modules()):
            for name, child in parent.named_children():
                if type(child) is nn.Linear and child.weight.is_cpu:
                    setattr(parent, name, _PackedLinear(child))
    return network


def use_unmasked_attention(model: Any) -> None:
    """Give `_attention` to a `transformers` model whose input is never padded. The model then accepts `runs`."""
    from transformers import AttentionInterface

    AttentionInterface.register("fusewise", _attention)
    model.set_attn_implementation("fusewise")


def _attention(
    module: nn.Module,
    query: Tensor,
    key: Tensor,
    value: Tensor,
    attention_mask: Tensor | None,
    scaling: float | None = None,
    dropout: float = 0.0,
    runs: Sequence[tuple[int, int]] | None = None,
    **unused: Any,
) -> tuple[Tensor, None]:
    """From (batch, heads, tokens, width) to (batch, tokens, heads, width).

    With `runs`, the batch is one row that holds many sequences end to end. Each run is a count of sequences and the
    length that they share, and a sequence attends only to itself.
    """
    query = query * (scaling or query.shape[-1] ** -0.5)
    if runs is None:
        return _attend(query, key, value, dropout), None
    outputs, start = [], 0
    for count, length in runs:
        run_query, run_key, run_value = (_as_batch(part, start, count, length) for part in (query, key, value))
        attended = _attend(run_query, run_key, run_value, dropout)
        outputs.append(attended.flatten(0, 1))
        start += count * length
    return torch.cat(outputs)[None], None


def _as_batch(row: Tensor, start: int, count: int, length: int) -> Tensor:
    """One run of a (1, heads, tokens, width) row, as (count, heads, length, width)."""
    run = row[0, :, start : start + count * length]
    return run.unflatten(1, (count, length)).transpose(0, 1)


def _attend(query: Tensor, key: Tensor, value: Tensor, dropout: float) -> Tensor:
    if dropout or not query.is_cpu or query.dtype != torch.bfloat16:
        attended = nn.functional.scaled_dot_product_attention(query, key, value, dropout_p=dropout, scale=1)
        return attended.transpose(1, 2)
    # On a CPU the fused kernel gains nothing from bfloat16, and plain matrix products do.
    rows, heads, tokens, _ = query.shape
    step = max(1, _SCORES // (heads * tokens * key.shape[2]))
    if rows <= step:
        weights = (query @ key.mT).softmax(-1)
        return (weights @ value).transpose(1, 2)
    pieces = zip(query.split(step), key.split(step), value.split(step))
    return torch.cat([_attend(*piece, dropout) for piece in pieces])
