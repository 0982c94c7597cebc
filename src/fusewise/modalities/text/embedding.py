"""Reads from a language model's own files how it turns a text into a vector."""

from pathlib import Path
from typing import Any

from fusewise.encoders.base import Pretrained, Weights
from fusewise.errors import InputError

_LONGEST_WINDOW = 256  # tokens that are read together
_WINDOW_STEP = 32  # a model with fewer positions gets a multiple of this
_USUAL_POSITIONS = 512  # for a model whose configuration states none
_RESERVED_POSITIONS = 2  # RoBERTa does not use its first two
_POSITION_KEYS = ("max_position_embeddings", "n_positions")  # as families of models spell it
_DEPTH_KEYS = ("num_hidden_layers", "n_layers", "num_layers", "n_layer", "encoder_layers")

# The older files of sentence-transformers have a flag for each way to pool. They are joined in this order.
_POOLING_FLAGS = {
    "pooling_mode_cls_token": "cls",
    "pooling_mode_max_tokens": "max",
    "pooling_mode_mean_tokens": "mean",
    "pooling_mode_mean_sqrt_len_tokens": "mean_sqrt_len_tokens",
    "pooling_mode_weightedmean_tokens": "weightedmean",
    "pooling_mode_lasttoken": "lasttoken",
}
_ACTIVATIONS = ("Identity", "Tanh", "ReLU", "GELU", "SiLU", "Sigmoid")  # of `torch.nn`, after a dense layer


def plain_settings(encoder: Pretrained) -> dict[str, Any]:
    """The settings of `TextNetwork` that follow from the files of `transformers`.

    They are the tokens in a `window`, and the `layers` to pool: the first, the middle one and the last.
    `unpacked` is set for a model whose windows cannot lie end to end, although those of its family can.
    """
    config = encoder.read_json("config.json")
    depth = next((config[key] for key in _DEPTH_KEYS if key in config), 0)
    if not depth or "vocab_size" not in config:
        raise InputError(f"{encoder.name!r} is not a text encoder: its config.json states no layers or no vocabulary.")
    stated = [config[key] for key in _POSITION_KEYS if (config.get(key) or 0) > 0]
    positions = min(stated, default=_USUAL_POSITIONS) - _RESERVED_POSITIONS
    whole_steps = positions // _WINDOW_STEP * _WINDOW_STEP
    tokenizer_limit = encoder.read_json("tokenizer_config.json").get("model_max_length") or _LONGEST_WINDOW
    # RoBERTa counts its positions from its padding token.
    shifts_positions = "roberta" in config.get("model_type", "") and config.get("pad_token_id", 1) != 1
    return {
        "window": int(min(_LONGEST_WINDOW, whole_steps or positions, tokenizer_limit)),
        "layers": sorted({1, (depth + 1) // 2, depth}),
        "unpacked": shifts_positions or config.get("is_decoder") or None,
        **dict.fromkeys(["prompt", "lower_case", "pooling", "dense"]),
    }


def sentence_settings(encoder: Pretrained, window: int) -> dict[str, Any]:
    """The settings that the files of sentence-transformers overrule. Empty for a model that has no such files."""
    folders = _module_folders(encoder)
    if not folders:
        return {}
    transformer = encoder.read_json("sentence_bert_config.json", download=True)
    general = encoder.read_json("config_sentence_transformers.json", download=True)
    pooling = encoder.read_json(f"{folders[0]}/config.json", download=True)
    prompt = (general.get("prompts") or {}).get(general.get("default_prompt_name"))
    if prompt and not pooling.get("include_prompt", True):
        raise InputError(f"The encoder {encoder.name!r} leaves its prompt out of its pooling, which is not supported.")
    modes = pooling.get("pooling_mode") or [mode for flag, mode in _POOLING_FLAGS.items() if pooling.get(flag)]
    modes = [modes] if isinstance(modes, str) else modes
    return {
        "window": min(window, transformer.get("max_seq_length") or window),
        "prompt": prompt or None,
        "lower_case": transformer.get("do_lower_case") or None,
        "pooling": None if modes in ([], ["mean"]) else modes,
        "dense": [_dense_layer(encoder, folder) for folder in folders[1:]] or None,
    }


def dense_weights(encoder: Pretrained) -> Weights:
    """The weights of a model's dense layers, by their names in `TextNetwork`."""
    weights = {}
    for number, folder in enumerate(_module_folders(encoder)[1:]):
        file = encoder.optional_file(f"{folder}/model.safetensors")
        file = file or encoder.optional_file(f"{folder}/pytorch_model.bin")
        if file is None:
            raise InputError(f"The encoder {encoder.name!r} lacks the weights of its layer {folder}.")
        for name, weight in _read_weights(file).items():
            weights[f"dense.{number}.0.{name.removeprefix('linear.')}"] = weight
    return weights


def _module_folders(encoder: Pretrained) -> list[str]:
    """The folders of the pooling module and of each dense layer after it."""
    modules = encoder.read_json("modules.json", download=True)
    if not modules:
        return []
    types = [module["type"].rpartition(".")[2] for module in modules]
    used = types[:-1] if types[-1] == "Normalize" else types  # every vector is scaled to unit length anyway
    if used[:2] != ["Transformer", "Pooling"] or set(used[2:]) - {"Dense"}:
        raise InputError(
            f"The encoder {encoder.name!r} is built of {', '.join(types)}. Only Transformer, Pooling, Dense and "
            "Normalize are supported, in that order. Pass its `encode` method as the encoder."
        )
    return [module["path"] for module in modules[1 : len(used)]]


def _dense_layer(encoder: Pretrained, folder: str) -> dict[str, Any]:
    config = encoder.read_json(f"{folder}/config.json", download=True)
    activation = config.get("activation_function", "").rpartition(".")[2]
    if activation not in _ACTIVATIONS or config.get("use_residual"):
        raise InputError(f"The layer {folder} of the encoder {encoder.name!r} is absent, or is no plain dense layer.")
    sizes = {"inputs": config["in_features"], "outputs": config["out_features"]}
    return {**sizes, "bias": config.get("bias", True), "activation": activation}


def _read_weights(file: Path) -> Weights:
    import torch
    from safetensors.torch import load_file

    try:
        tensors = load_file(file) if file.suffix == ".safetensors" else torch.load(file, "cpu", weights_only=True)
    except Exception as error:  # safetensors and pickle raise their own
        raise InputError(f"The weights in {file} are damaged.") from error
    return {name: tensor.float().numpy() for name, tensor in tensors.items()}
