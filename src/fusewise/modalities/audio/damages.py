"""Ways in which a sound goes bad. Each takes samples at 16 kHz, a level and a generator."""

from collections.abc import Callable, Iterator
from functools import partial

import numpy as np

from fusewise.modalities.audio.sounds import RATE, Recording, Sound
from fusewise.modalities.base import Damage
from fusewise.modalities.timeline import some, swell

_PACKET = RATE // 50  # what a call loses at a time


def noise(samples: np.ndarray, snr: float, rng: np.random.Generator) -> np.ndarray:
    return samples + _at_ratio(rng.standard_normal(len(samples)), samples, snr)


def varying_noise(samples: np.ndarray, snr: float, rng: np.random.Generator) -> np.ndarray:
    """Noise that swells and fades, as in the PDF paper's Table 3. The ratio is that over the whole clip."""
    return samples + _at_ratio(swell(len(samples), rng) * rng.standard_normal(len(samples)), samples, snr)


def dropouts(samples: np.ndarray, share: float, rng: np.random.Generator) -> np.ndarray:
    lost = some(-(-len(samples) // _PACKET), share, rng)
    return np.where(lost.repeat(_PACKET)[: len(samples)], 0, samples)


def clipping(samples: np.ndarray, decibels: float, rng: np.random.Generator) -> np.ndarray:
    peak = np.abs(samples).max()
    return (samples * 10 ** (decibels / 20)).clip(-peak, peak)


def silence(samples: np.ndarray, share: float, rng: np.random.Generator) -> np.ndarray:
    length = round(min(share, 1) * len(samples))
    start, silenced = rng.integers(len(samples) - length + 1), samples.copy()
    silenced[start : start + length] = 0
    return silenced


def narrow_band(samples: np.ndarray, hertz: float, rng: np.random.Generator) -> np.ndarray:
    """The high frequencies lost, as on a telephone or in a file of low rate."""
    from scipy import fft  # slow to import, and no prediction needs it

    kept = fft.rfftfreq(2 * len(samples), 1 / RATE) <= hertz
    return fft.irfft(fft.rfft(samples, 2 * len(samples)) * kept)[: len(samples)]


def _at_ratio(grain: np.ndarray, samples: np.ndarray, snr: float) -> np.ndarray:
    return grain * np.sqrt(np.mean(samples**2) / np.mean(grain**2) / 10 ** (snr / 10))


def _apply(corruption: Callable[..., np.ndarray], sound: Sound, level: float, rng: np.random.Generator) -> Sound:
    """A long recording is damaged window by window as it is read, and in the same way each time."""
    if isinstance(sound, np.ndarray):
        return corruption(sound, level, rng).astype(np.float32)
    seed = rng.integers(2**63)

    def windows() -> Iterator[np.ndarray]:
        rng = np.random.default_rng(seed)
        return (corruption(window, level, rng).astype(np.float32) for window in sound.windows())

    return Recording(windows, len(sound))


AUDIO_DAMAGES = {
    "noise": Damage(partial(_apply, noise), (20, 10, 0, -10, -25), "signal-to-noise ratio, dB"),
    "varying noise": Damage(partial(_apply, varying_noise), (20, 10, 0, -10), "signal-to-noise ratio, dB"),
    "dropouts": Damage(partial(_apply, dropouts), (0.1, 0.4, 0.9), "share of the time"),
    "clipping": Damage(partial(_apply, clipping), (6, 20, 50), "dB over the peak"),
    "silence": Damage(partial(_apply, silence), (0.2, 0.6, 1), "share of the time"),
    "narrow band": Damage(partial(_apply, narrow_band), (4000, 3800, 3400, 1000), "highest frequency, Hz"),
}
