"""The faster layers give what PyTorch's own give."""

import pytest
import torch
from torch import nn

from fusewise.encoders import fast_layers

PRECISIONS = [(torch.float32, 1e-5), (torch.bfloat16, 5e-2)]


@pytest.mark.parametrize("bias", [True, False])
@torch.inference_mode()
def test_packed_linear_layers(bias):
    torch.manual_seed(0)
    network, inputs = nn.Sequential(nn.Linear(24, 40, bias)), torch.randn(3, 7, 24)
    expected = network(inputs)
    torch.testing.assert_close(fast_layers.pack_linear_layers(network)(inputs), expected)


@pytest.mark.parametrize(("dtype", "tolerance"), PRECISIONS)
def test_sequences_laid_end_to_end_attend_only_to_themselves(dtype, tolerance, monkeypatch):
    monkeypatch.setattr(fast_layers, "_SCORES", 40)  # so that a run is cut into pieces
    torch.manual_seed(0)
    query, key, value = torch.randn(3, 1, 2, 19, 8)
    sequence = torch.arange(5).repeat_interleave(torch.tensor([3, 3, 3, 5, 5]))
    expected = nn.functional.scaled_dot_product_attention(query, key, value, sequence[:, None] == sequence)

    inputs = [part.to(dtype) for part in (query, key, value)]
    attended, _ = fast_layers._attention(nn.Identity(), *inputs, attention_mask=None, runs=[(3, 3), (2, 5)])
    torch.testing.assert_close(attended.float(), expected.transpose(1, 2), atol=tolerance, rtol=0)
