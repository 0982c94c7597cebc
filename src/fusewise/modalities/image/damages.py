"""Ways in which a picture goes bad. Each takes an RGB picture, a level and a generator."""

import numpy as np
from PIL import Image, ImageEnhance

from fusewise.modalities.base import Damage

_SMOOTH_CHANCE = 0.7  # that a picture of low resolution is enlarged smoothly, and not into blocks

# The PDF paper's noise, by its level epsilon.
_STD_PER_EPSILON = 10.0  # of Gaussian noise, out of 255
_SPECKLED_PIXELS = 0.1  # the share of a picture that salt and pepper covers, at every level
_ALL_SPECKLED_EPSILON = 10  # the level at which every picture gets salt and pepper


def noise(image: Image.Image, std: float, rng: np.random.Generator) -> Image.Image:
    """Add Gaussian noise, shared by the channels as in the PDF paper, and clipped at both ends."""
    grain = std * rng.standard_normal((image.height, image.width, 1), dtype=np.float32)
    noisy = np.asarray(image) + grain
    return Image.fromarray(noisy.round().clip(0, 255).astype(np.uint8))


def salt_and_pepper(image: Image.Image, share: float, rng: np.random.Generator) -> Image.Image:
    """Turn about this share of the pixels black or white, half each."""
    pixels = np.array(image)
    draw = rng.random((image.height, image.width))
    pixels[draw < share / 2] = 0
    pixels[draw > 1 - share / 2] = 255
    return Image.fromarray(pixels)


def lose_resolution(image: Image.Image, factor: float, rng: np.random.Generator) -> Image.Image:
    """Shrink the picture by this factor, and enlarge it again."""
    width = max(1, round(image.width / factor))
    height = max(1, round(image.height / factor))
    resampling = Image.Resampling.BILINEAR if rng.random() < _SMOOTH_CHANCE else Image.Resampling.NEAREST
    return image.resize((width, height)).resize(image.size, resampling)


def wash_out(image: Image.Image, share: float, rng: np.random.Generator) -> Image.Image:
    """Fade toward black, white or a grey, as in the dark, in glare or in fog."""
    shades = (0, 255, int(rng.integers(256)))
    shade = shades[rng.integers(len(shades))]
    blank = Image.new("RGB", image.size, (shade, shade, shade))
    pale = ImageEnhance.Color(image).enhance(1 - share)
    return Image.blend(pale, blank, float(share))


def occlude(image: Image.Image, share: float, rng: np.random.Generator) -> Image.Image:
    """Cover this share of the area with a rectangle of a random colour."""
    width = round(image.width * share**0.5)
    height = round(image.height * share**0.5)
    left = int(rng.integers(image.width - width + 1))
    top = int(rng.integers(image.height - height + 1))
    colour = tuple(rng.integers(256, size=3).tolist())
    covered = image.copy()
    covered.paste(colour, (left, top, left + width, top + height))
    return covered


def paper_noise(epsilon: float, style: str) -> tuple[str, float, float]:
    """The PDF paper's noise at level epsilon: a damage's name, its level, and the share of pictures that get it."""
    if style == "salt-and-pepper":
        return "salt and pepper", _SPECKLED_PIXELS, min(1.0, epsilon / _ALL_SPECKLED_EPSILON)
    return "noise", _STD_PER_EPSILON * epsilon, 1.0


IMAGE_DAMAGES = {
    "noise": Damage(noise, (10, 50, 100, 250), "standard deviation, of 255"),
    "salt and pepper": Damage(salt_and_pepper, (0.02, 0.1, 0.5), "share of pixels"),
    "lost resolution": Damage(lose_resolution, (3, 8, 32), "times smaller"),
    "washed out": Damage(wash_out, (0.6, 0.9, 1), "share of contrast lost"),
    "occlusion": Damage(occlude, (0.2, 0.6, 1), "share of the area"),
}
