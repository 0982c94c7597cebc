"""Ways in which a video goes bad. Each takes uint8 frames (n, height, width, 3), a level and a generator."""

from dataclasses import replace
from functools import partial

import numpy as np
from PIL import Image

from fusewise.modalities.base import Damage
from fusewise.modalities.image.damages import IMAGE_DAMAGES
from fusewise.modalities.timeline import some, swell

_GRAINS = ("noise", "salt and pepper")  # drawn afresh in each frame; an obstacle or a glare stays where it is


def constant(name: str, frames: np.ndarray, level: float, rng: np.random.Generator) -> np.ndarray:
    return _each_frame(name, frames, np.full(len(frames), level), rng)


def varying(name: str, frames: np.ndarray, peak: float, rng: np.random.Generator) -> np.ndarray:
    return _each_frame(name, frames, peak * swell(len(frames), rng), rng)


def freeze(frames: np.ndarray, share: float, rng: np.random.Generator) -> np.ndarray:
    """For one stretch of the clip, the picture stands still."""
    length = round(min(share, 1) * (len(frames) - 1))
    start, frozen = rng.integers(len(frames) - length), frames.copy()
    frozen[start : start + length + 1] = frames[start]
    return frozen


def drop(frames: np.ndarray, share: float, rng: np.random.Generator) -> np.ndarray:
    """Frames here and there are lost, and show black."""
    return frames * ~some(len(frames), share, rng)[:, None, None, None]


def _each_frame(name: str, frames: np.ndarray, levels: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    seeds = np.broadcast_to(rng.integers(2**63, size=len(frames) if name in _GRAINS else 1), len(frames))
    apply = IMAGE_DAMAGES[name].apply
    return np.stack([apply(Image.fromarray(f), x, np.random.default_rng(s)) for f, x, s in zip(frames, levels, seeds)])


VIDEO_DAMAGES = {
    **{name: replace(damage, apply=partial(constant, name)) for name, damage in IMAGE_DAMAGES.items()},
    **{
        f"varying {name}": replace(IMAGE_DAMAGES[name], apply=partial(varying, name)) for name in ("noise", "occlusion")
    },
    "frozen frames": Damage(freeze, (0.3, 0.6, 1), "share of the time"),
    "dropped frames": Damage(drop, (0.15, 0.5, 0.9), "share of frames"),
}
