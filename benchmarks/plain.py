"""The loops that `transformers` suggests: float32, batches of 32, each model's own preprocessing."""

import wave
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
import torch
from PIL import Image
from transformers import AutoFeatureExtractor, AutoImageProcessor, AutoModel, AutoTokenizer, logging

logging.set_verbosity_error()
logging.disable_progress_bar()


def loop(kind: str, name: str) -> Callable[[Sequence[str]], Any]:
    """A function that encodes a list of texts or paths with the named model."""
    model = AutoModel.from_pretrained(name, dtype=torch.float32).eval()
    if kind == "text":
        tokenizer = AutoTokenizer.from_pretrained(name)

        def prepare(cells: list[str]) -> Any:
            return tokenizer(cells, padding=True, truncation=True, return_tensors="pt")
    elif kind == "image":
        processor = AutoImageProcessor.from_pretrained(name, backend="pil")

        def prepare(cells: list[str]) -> Any:
            return processor([Image.open(path).convert("RGB") for path in cells], return_tensors="pt")
    else:
        extractor, model = AutoFeatureExtractor.from_pretrained(name), model.encoder

        def prepare(cells: list[str]) -> Any:
            return extractor([_samples(path) for path in cells], sampling_rate=16_000, return_tensors="pt")

    @torch.inference_mode()
    def encode(cells: Sequence[str]) -> Any:
        batches = (prepare(list(cells[start : start + 32])) for start in range(0, len(cells), 32))
        return torch.cat([model(**batch).last_hidden_state.mean(1) for batch in batches])

    return encode


def _samples(path: str) -> np.ndarray:
    with wave.open(path) as file:
        return np.frombuffer(file.readframes(file.getnframes()), "<i2").astype(np.float32) / 32_768
