"""Faster linear layers and attention for pretrained encoders. Both compute what the originals do."""

from collections.abc import Sequence
from typing import Any

import torch
from torch import Tensor, nn

_SCORES = 2**19  # attention scores at a time, so that they stay in a core's cache


class _PackedLinear(nn.Module):
    """oneDNN, with the weight laid out for it once. On AMD processors its float32 is twice as fast as MKL's."""

    def __init__(self, linear: nn.Linear) -> None:
        super().__init__()
        self.weight, self.bias = linear.weight, linear.bias  # some models look at them
        self.packed = torch.ops.mkldnn._reorder_linear_weight(linear.weight, 512)

    def forward(self, inputs: Tensor) -> Tensor:
        return torch.ops.mkldnn._linear_pointwise(inputs, self.packed, self.bias, "none", [], "")


def pack_linear_layers(network: nn.Module) -> nn.Module:
    """For a frozen network on an x86 processor; elsewhere it changes nothing."""
    if torch.backends.mkldnn.is_available() and torch.backends.cpu.get_cpu_capability().startswith("AVX"):
        for parent in list(network.modules()):
            for name, child in parent.named_children():
                if type(child) is nn.Linear and child.weight.is_cpu:
                    setattr(parent, name, _PackedLinear(child))
    return network


def use_unmasked_attention(model: Any) -> None:
    """For a `transformers` model whose input is never padded. It then accepts `runs`: see `_attention`."""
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

    With `runs`, the one sequence is really many, end to end: so many of so many tokens, for each run.
    """
    query = query * (scaling or query.shape[-1] ** -0.5)
    if runs is None:
        return _attend(query, key, value, dropout), None
    sizes = [count * length for count, length in runs]
    parts = zip(runs, *(tokens[0].split(sizes, 1) for tokens in (query, key, value)))
    attended = []
    for shape, *tokens in parts:
        q, k, v = (part.unflatten(1, shape).transpose(0, 1) for part in tokens)
        attended.append(_attend(q, k, v, dropout).flatten(0, 1))
    return torch.cat(attended)[None], None


def _attend(query: Tensor, key: Tensor, value: Tensor, dropout: float) -> Tensor:
    if dropout or not query.is_cpu or query.dtype != torch.bfloat16:
        return nn.functional.scaled_dot_product_attention(query, key, value, None, dropout, scale=1).transpose(1, 2)
    # On a CPU the fused kernel gains nothing from bfloat16, and plain matrix products do.
    step = max(1, _SCORES // (query.shape[1] * query.shape[2] * key.shape[2]))
    if len(query) <= step:
        return ((query @ key.mT).softmax(-1) @ value).transpose(1, 2)
    return torch.cat(
        [_attend(q, k, v, dropout) for q, k, v in zip(*(part.split(step) for part in (query, key, value)))]
    )
