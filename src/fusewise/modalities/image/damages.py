"""Ways in which a picture goes bad. Each takes an RGB picture, a level and a generator."""

import numpy as np
from PIL import Image, ImageEnhance

from fusewise.modalities.base import Damage


def noise(image: Image.Image, std: float, rng: np.random.Generator) -> Image.Image:
    """Gaussian noise, shared by the channels as in the PDF paper, and clipped at both ends."""
    grain = std * rng.standard_normal((image.height, image.width, 1), dtype=np.float32)
    return Image.fromarray((np.asarray(image) + grain).round().clip(0, 255).astype(np.uint8))


def salt_and_pepper(image: Image.Image, share: float, rng: np.random.Generator) -> Image.Image:
    pixels, draw = np.array(image), rng.random((image.height, image.width))
    pixels[draw < share / 2], pixels[draw > 1 - share / 2] = 0, 255
    return Image.fromarray(pixels)


def lose_resolution(image: Image.Image, factor: float, rng: np.random.Generator) -> Image.Image:
    small = image.resize((max(1, round(image.width / factor)), max(1, round(image.height / factor))))
    return small.resize(image.size, Image.Resampling.BILINEAR if rng.random() < 0.7 else Image.Resampling.NEAREST)


def wash_out(image: Image.Image, share: float, rng: np.random.Generator) -> Image.Image:
    """Fades toward black, white or a grey, as in the dark, in glare or in fog."""
    shade = (0, 255, int(rng.integers(256)))[rng.integers(3)]
    pale = ImageEnhance.Color(image).enhance(1 - share)
    return Image.blend(pale, Image.new("RGB", image.size, (shade,) * 3), float(share))


def occlude(image: Image.Image, share: float, rng: np.random.Generator) -> Image.Image:
    width, height = (round(side * share**0.5) for side in image.size)
    left, top = int(rng.integers(image.width - width + 1)), int(rng.integers(image.height - height + 1))
    covered = image.copy()
    covered.paste(tuple(rng.integers(256, size=3).tolist()), (left, top, left + width, top + height))
    return covered


IMAGE_DAMAGES = {
    "noise": Damage(noise, (10, 50, 100, 250), "standard deviation, of 255"),
    "salt and pepper": Damage(salt_and_pepper, (0.02, 0.1, 0.5), "share of pixels"),
    "lost resolution": Damage(lose_resolution, (3, 8, 32), "times smaller"),
    "washed out": Damage(wash_out, (0.6, 0.9, 1), "share of contrast lost"),
    "occlusion": Damage(occlude, (0.2, 0.6, 1), "share of the area"),
}
