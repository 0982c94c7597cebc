"""Tiny offline encoders and generated data, for tests."""

import string

import numpy as np
import pandas as pd
import torch
from PIL import Image

WORDS = {"red": ["cherry", "fire", "brick"], "green": ["leaf", "grass", "frog"], "blue": ["sea", "sky", "ice"]}


def save_text_encoder(folder):
    from transformers import BertConfig, BertModel, BertTokenizer

    pieces = [*string.ascii_lowercase, *(f"##{c}" for c in string.ascii_lowercase), "_", "looks", "like", "it"]
    vocabulary = ["[PAD]", "[UNK]", "[CLS]", "[SEP]", "[MASK]", *pieces, *np.concatenate(list(WORDS.values()))]
    BertTokenizer(vocab={str(word): i for i, word in enumerate(vocabulary)}).save_pretrained(folder)
    sizes = {"hidden_size": 16, "num_hidden_layers": 2, "num_attention_heads": 2, "intermediate_size": 32}
    return save_seeded(BertModel, BertConfig(vocab_size=len(vocabulary), max_position_embeddings=66, **sizes), folder)


def save_image_encoder(folder):
    from transformers import Dinov2Config, Dinov2Model

    sizes = {"hidden_size": 16, "num_hidden_layers": 1, "num_attention_heads": 2, "mlp_ratio": 2}
    return save_seeded(Dinov2Model, Dinov2Config(image_size=32, patch_size=8, **sizes), folder)


def save_seeded(model, config, folder):
    with torch.random.fork_rng():
        torch.manual_seed(0)
        model(config).save_pretrained(folder)
    return str(folder)


def make_views(rows=200, widths=(8, 6, 5), classes=3, signal=1.0, seed=0):
    """Gaussian classes in each view. Every seed draws from the same classes."""
    world, rng = np.random.default_rng(99), np.random.default_rng(seed)
    y = rng.permutation(np.arange(rows) % classes)
    return [signal * world.standard_normal((classes, w))[y] + rng.standard_normal((rows, w)) for w in widths], y


def make_table(folder, rows=60, seed=0):
    """Colours, told by a picture file, a sentence and a number."""
    rng = np.random.default_rng(seed)
    codes = rng.permutation(np.arange(rows) % 3)
    labels = np.array(list(WORDS))[codes]
    paths = [str(folder / f"{seed}-{row}.png") for row in range(rows)]
    for path, code in zip(paths, codes):
        pixels = rng.normal(60, 20, (24, 24, 3)) + 140 * np.eye(3)[code]
        Image.fromarray(pixels.clip(0, 255).astype(np.uint8)).save(path)
    notes = [f"it looks like {' '.join(rng.choice(WORDS[label], 3))}" for label in labels]
    size = (codes + rng.standard_normal(rows)).round(3)
    return pd.DataFrame({"photo": paths, "note": notes, "size": size}), labels
