"""Ways in which a sound goes bad. Each takes samples at 16 kHz, a level and a generator."""

import math
from collections.abc import Callable, Iterator
from functools import partial

import numpy as np

from fusewise.modalities.audio.sounds import RATE, Recording, Sound
from fusewise.modalities.base import Damage
from fusewise.modalities.media.timeline import random_mask, random_wave

_PACKET = RATE // 50  # the samples that a telephone call loses at a time: 20 ms


def noise(samples: np.ndarray, snr: float, rng: np.random.Generator) -> np.ndarray:
    """Add white noise at this signal-to-noise ratio, in dB."""
    return _add_at_ratio(samples, rng.standard_normal(len(samples)), snr)


def varying_noise(samples: np.ndarray, snr: float, rng: np.random.Generator) -> np.ndarray:
    """Add noise that swells and fades, as in the PDF paper's Table 3. The ratio is that over the whole clip."""
    strength = random_wave(len(samples), rng)
    return _add_at_ratio(samples, strength * rng.standard_normal(len(samples)), snr)


def dropouts(samples: np.ndarray, share: float, rng: np.random.Generator) -> np.ndarray:
    """Silence this share of the packets."""
    lost_packets = random_mask(math.ceil(len(samples) / _PACKET), share, rng)
    lost_samples = lost_packets.repeat(_PACKET)[: len(samples)]
    return np.where(lost_samples, 0, samples)


def clipping(samples: np.ndarray, decibels: float, rng: np.random.Generator) -> np.ndarray:
    """Amplify the sound, and cut it off at its former peak."""
    peak = np.abs(samples).max()
    amplified = samples * 10 ** (decibels / 20)
    return amplified.clip(-peak, peak)


def silence(samples: np.ndarray, share: float, rng: np.random.Generator) -> np.ndarray:
    """Silence one stretch that covers this share of the time."""
    length = round(min(share, 1) * len(samples))
    start = rng.integers(len(samples) - length + 1)
    silenced = samples.copy()
    silenced[start : start + length] = 0
    return silenced


def narrow_band(samples: np.ndarray, hertz: float, rng: np.random.Generator) -> np.ndarray:
    """Remove the frequencies above this one, as a telephone or a file of low rate does."""
    from scipy import fft  # slow to import, and no prediction needs it

    padded = 2 * len(samples)  # so that the end does not ring into the start
    kept = fft.rfftfreq(padded, 1 / RATE) <= hertz
    spectrum = fft.rfft(samples, padded)
    return fft.irfft(spectrum * kept)[: len(samples)]


def _add_at_ratio(samples: np.ndarray, grain: np.ndarray, snr: float) -> np.ndarray:
    present_ratio = np.mean(samples**2) / np.mean(grain**2)
    wanted_ratio = 10 ** (snr / 10)
    return samples + grain * np.sqrt(present_ratio / wanted_ratio)


def _apply(damage: Callable[..., np.ndarray], sound: Sound, level: float, rng: np.random.Generator) -> Sound:
    """A long recording is damaged block by block as it is read, and in the same way each time."""
    if isinstance(sound, np.ndarray):
        return damage(sound, level, rng).astype(np.float32)
    seed = rng.integers(2**63)

    def damaged_blocks() -> Iterator[np.ndarray]:
        fresh_rng = np.random.default_rng(seed)
        for block in sound.blocks():
            yield damage(block, level, fresh_rng).astype(np.float32)

    return Recording(damaged_blocks, len(sound))


AUDIO_DAMAGES = {
    "noise": Damage(partial(_apply, noise), (20, 10, 0, -10, -25), "signal-to-noise ratio, dB"),
    "varying noise": Damage(partial(_apply, varying_noise), (20, 10, 0, -10), "signal-to-noise ratio, dB"),
    "dropouts": Damage(partial(_apply, dropouts), (0.1, 0.4, 0.9), "share of the time"),
    "clipping": Damage(partial(_apply, clipping), (6, 20, 50), "dB over the peak"),
    "silence": Damage(partial(_apply, silence), (0.2, 0.6, 1), "share of the time"),
    "narrow band": Damage(partial(_apply, narrow_band), (4000, 3800, 3400, 1000), "highest frequency, Hz"),
}
