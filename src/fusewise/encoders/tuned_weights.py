"""Puts fine-tuned weights back into a network, also if `transformers` has since renamed its layers."""

from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from fusewise.encoders import hub


def load_weights(network: nn.Module, weights: dict[str, np.ndarray]) -> list[str]:
    """Load weights by name, and return the names that fit no layer. Layers that are not named keep their values."""
    tensors = {name: torch.tensor(weight) for name, weight in weights.items()}
    if tensors.keys() - network.state_dict().keys():
        tensors = _with_current_names(network, tensors)
    return network.load_state_dict(tensors, strict=False).unexpected_keys


def _with_current_names(network: nn.Module, tensors: dict[str, Tensor]) -> dict[str, Tensor]:
    """`transformers` converts them as it would an old checkpoint, which may also split or join tensors."""
    prefix, model = _pretrained_part(network)
    inside = {name.removeprefix(prefix): tensor for name, tensor in tensors.items() if name.startswith(prefix)}
    outside = {name: tensor for name, tensor in tensors.items() if not name.startswith(prefix)}
    with hub.quiet():
        converted, report = type(model).from_pretrained(
            None,
            config=model.config,
            state_dict=inside,
            dtype=torch.float32,
            use_kernels=False,
            output_loading_info=True,
        )
    if report["unexpected_keys"]:
        return tensors
    filled = converted.state_dict().items()
    return outside | {prefix + name: tensor for name, tensor in filled if name not in report["missing_keys"]}


def _pretrained_part(network: nn.Module) -> tuple[str, Any]:
    """The outermost `transformers` model in a network, after the prefix of its weights' names."""
    from transformers import PreTrainedModel

    return next((f"{name}.", part) for name, part in network.named_modules() if isinstance(part, PreTrainedModel))
