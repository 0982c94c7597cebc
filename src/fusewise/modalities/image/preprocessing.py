"""Reads from an image model's own files how its pictures are sized and normalised."""

from typing import Any

import numpy as np
from PIL import Image

from fusewise.encoders.base import Pretrained
from fusewise.errors import InputError

# The families that take pictures of any side. Every other gets the side that it was trained at.
_ANY_SIDE = {
    *("dinov2", "dinov2_with_registers", "dinov3_vit", "vit", "clip_vision_model"),
    *("resnet", "regnet", "convnext", "convnextv2"),
}
_MOST_PAST_TRAINING = 1.25  # times the side that the encoder was trained at
_CONVOLUTION_STRIDE = 32  # stands in for the side of a patch

# The mean and the standard deviation for a model whose files state none, as its family's processor has them.
_IMAGENET = [0.485, 0.456, 0.406], [0.229, 0.224, 0.225]
_CLIP = [0.48145466, 0.4578275, 0.40821073], [0.26862954, 0.26130258, 0.27577711]
_HALVES = [0.5] * 3, [0.5] * 3
_NORMALISATION = {
    "clip_vision_model": _CLIP,
    **dict.fromkeys(["vit", "vit_mae", "deit", "beit", "swin", "swinv2", "siglip_vision_model"], _HALVES),
    **dict.fromkeys(["mobilenet_v1", "mobilenet_v2", "efficientnet"], _HALVES),
}


def picture_settings(encoder: Pretrained, side: float, depths: list[float]) -> dict[str, Any]:
    """The settings of `pictures.load` and `ImageNetwork` that depend on the model, for pictures of about this side.

    They are the `side`, the `resampling`, the `mean` and `std` that normalise each channel, whether the channels come
    `blue_first`, and the `depths` of the layers to pool. With `leading_tokens` unset, the network counts them itself.
    """
    whole = encoder.read_json("config.json")
    config = whole.get("vision_config") or whole
    family = config.get("model_type") or f"{whole.get('model_type')}_vision_model"
    if not {"patch_size", "num_channels", "hidden_sizes", "vision_config"} & (config.keys() | whole.keys()):
        raise InputError(f"{encoder.name!r} is not an image encoder that the library transformers can run by itself.")
    processor = encoder.read_processor("image_processor")
    mean, std = _normalisation(processor, family)
    return {
        "side": _side(config, processor, family, side),
        "resampling": Image.Resampling(processor.get("resample", Image.Resampling.BICUBIC)).name.lower(),
        "mean": mean,
        "std": std,
        "blue_first": processor.get("do_flip_channel_order") or None,
        "depths": depths,
        "leading_tokens": None,
    }


def _side(config: dict[str, Any], processor: dict[str, Any], family: str, wanted: float) -> int:
    trained = _least(config.get("image_size"))
    if family not in _ANY_SIDE and (own := trained or _least(processor.get("crop_size") or processor.get("size"))):
        return own
    side = min(wanted, _MOST_PAST_TRAINING * (trained or wanted))
    patch = _least(config.get("patch_size")) or _CONVOLUTION_STRIDE
    return patch * max(1, round(side / patch))


def _least(size: Any) -> int | None:
    """Files state a size as one number, as a list of sides or as a dict of them."""
    if isinstance(size, dict):
        size = list(size.values())
    return min(filter(None, size), default=None) if isinstance(size, list) else size


def _normalisation(processor: dict[str, Any], family: str) -> tuple[list[float], list[float]]:
    """All of a processor's steps as one mean and one standard deviation, for values from 0 to 1."""
    usual_mean, usual_std = _NORMALISATION.get(family, _IMAGENET)
    own_mean = np.broadcast_to(processor.get("image_mean", usual_mean), 3)
    own_std = np.broadcast_to(processor.get("image_std", usual_std), 3)
    normalises = (
        processor.get("do_normalize", True) and "do_flip_channel_order" not in processor
    )  # MobileViT never does
    mean, std = (own_mean, own_std) if normalises else (np.zeros(3), np.ones(3))
    if processor.get("rescale_offset"):  # EfficientNet subtracts 1 first
        mean = mean + 1
    if processor.get("include_top"):  # and divides a second time
        std = std * own_std
    white = round(255 * processor.get("rescale_factor", 1 / 255), 9) if processor.get("do_rescale", True) else 255
    return (mean / white).tolist(), (std / white).tolist()
