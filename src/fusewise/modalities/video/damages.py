"""Ways in which a video goes bad. Each takes uint8 frames (n, height, width, 3), a level and a generator."""

from dataclasses import replace
from functools import partial

import numpy as np
from PIL import Image

from fusewise.modalities.base import Damage
from fusewise.modalities.image.damages import IMAGE_DAMAGES
from fusewise.modalities.media.timeline import random_mask, random_wave

_NEW_IN_EACH_FRAME = ("noise", "salt and pepper")  # the others, such as an obstacle or a glare, stay where they are


def constant(name: str, frames: np.ndarray, level: float, rng: np.random.Generator) -> np.ndarray:
    """Apply the image damage of this name to every frame, at one level."""
    levels = np.full(len(frames), level)
    return _damage_each_frame(name, frames, levels, rng)


def varying(name: str, frames: np.ndarray, peak: float, rng: np.random.Generator) -> np.ndarray:
    """Apply the image damage of this name at a level that swells to `peak` and fades."""
    levels = peak * random_wave(len(frames), rng)
    return _damage_each_frame(name, frames, levels, rng)


def freeze(frames: np.ndarray, share: float, rng: np.random.Generator) -> np.ndarray:
    """Hold the picture still for one stretch that covers this share of the time."""
    length = round(min(share, 1) * (len(frames) - 1))
    start = rng.integers(len(frames) - length)
    frozen = frames.copy()
    frozen[start : start + length + 1] = frames[start]
    return frozen


def drop(frames: np.ndarray, share: float, rng: np.random.Generator) -> np.ndarray:
    """Turn this share of the frames black."""
    dropped = frames.copy()
    dropped[random_mask(len(frames), share, rng)] = 0
    return dropped


def _damage_each_frame(name: str, frames: np.ndarray, levels: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    distinct_seeds = len(frames) if name in _NEW_IN_EACH_FRAME else 1
    seeds = np.broadcast_to(rng.integers(2**63, size=distinct_seeds), len(frames))
    damaged = []
    for frame, level, seed in zip(frames, levels, seeds):
        picture = Image.fromarray(frame)
        damaged.append(IMAGE_DAMAGES[name].apply(picture, level, np.random.default_rng(seed)))
    return np.stack(damaged)


VIDEO_DAMAGES = {
    **{name: replace(damage, apply=partial(constant, name)) for name, damage in IMAGE_DAMAGES.items()},
    "varying noise": replace(IMAGE_DAMAGES["noise"], apply=partial(varying, "noise")),
    "varying occlusion": replace(IMAGE_DAMAGES["occlusion"], apply=partial(varying, "occlusion")),
    "frozen frames": Damage(freeze, (0.3, 0.6, 1), "share of the time"),
    "dropped frames": Damage(drop, (0.15, 0.5, 0.9), "share of frames"),
}
