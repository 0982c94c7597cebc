"""Reads sounds of any length in windows. PyTorch and ONNX Runtime share this, and each adds its network."""

import math
from collections import defaultdict
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from fusewise.encoders.graphs import Graph
from fusewise.encoders.pooling import beside, segment_weights
from fusewise.fusion.arrays import Array, namespace
from fusewise.modalities.audio import sounds
from fusewise.modalities.audio.sounds import RATE, Sound

CPU_BATCH_SAMPLES = 20 * RATE  # larger batches spill out of a processor's cache
STATES_FILE = "states.onnx"  # of an exported encoder

_MADE_UP_SECONDS = (0.05, 0.5, 0.6, 3, 10.5)  # the last fills more than a window


class _Window(NamedTuple):
    sound: int  # the place of its sound in the input
    start: int  # in samples
    samples: np.ndarray


class AudioReader:
    """An encoder's states and the sound's loudness, averaged over each of a few segments of time.

    A subclass sets `settings`, and defines `states`.
    """

    settings: Mapping[str, Any]  # from `Audio.settings`

    def read(self, batch: list[Sound], most_samples: int = CPU_BATCH_SAMPLES) -> Array:
        """Vectors (sounds, segments x (width + 1)). About `most_samples` are encoded at a time."""
        sums: dict[int, Array] = {}
        for windows in self._batches(batch, most_samples):
            waves, loudnesses = self._normalise(windows)
            states = self.states(waves, np.array([len(window.samples) for window in windows], np.int64))
            xp = namespace(states)
            for window, tokens, loudness in zip(windows, states, loudnesses):
                weights = beside(tokens, self._token_weights(window, len(batch[window.sound]), len(tokens)))
                total_weight = xp.sum(weights, axis=1, keepdims=True)
                window_sums = xp.concat([weights @ tokens, loudness * total_weight, total_weight], axis=1)
                sums[window.sound] = sums.get(window.sound, 0) + window_sums
        stacked = xp.stack([sums[place] for place in range(len(batch))])
        weighted_sums, total_weights = stacked[..., :-1], stacked[..., -1:]
        return (weighted_sums / total_weights).reshape(len(batch), -1)

    def states(self, waves: np.ndarray, lengths: np.ndarray) -> Array:
        """States (waves, tokens, width), for padded waves (waves, samples) and their lengths before padding."""
        raise NotImplementedError

    def _batches(self, batch: list[Sound], most_samples: int) -> Iterator[list[_Window]]:
        """Batches of windows with one padded length, formed as the sounds are read."""
        size = self.settings["window"]
        waiting = defaultdict(list)
        for place, sound in enumerate(batch):
            for number, samples in enumerate(sounds.windows(sound, size)):
                padded = self._padded_length(len(samples))
                waiting[padded].append(_Window(place, number * size, samples))
                if len(waiting[padded]) * padded >= most_samples:
                    yield waiting.pop(padded)
        yield from waiting.values()

    def _padded_length(self, length: int) -> int:
        """A window's own length decides its padding, so that its vector never depends on its batch."""
        doublings = (length // self.settings["padding_doubles_at"]).bit_length()
        step = self.settings["padding_step"] * 2**doublings
        return min(self.settings["window"], math.ceil(length / step) * step)

    def _normalise(self, windows: list[_Window]) -> tuple[np.ndarray, list[float]]:
        """Padded waves of unit power, and the loudness of each. A microphone's gain then changes only the loudness."""
        padded = self._padded_length(len(windows[0].samples))
        waves = np.zeros((len(windows), padded), np.float32)
        loudnesses = []
        for wave, window in zip(waves, windows):
            samples = window.samples
            spread = max(float(samples.std()), self.settings["quietest"])
            wave[: len(samples)] = samples if self.settings["keeps_gain"] else (samples - samples.mean()) / spread
            loudnesses.append(float(np.log10(spread)))
        return waves, loudnesses

    def _token_weights(self, window: _Window, sound_length: int, tokens: int) -> np.ndarray:
        """How much each of a window's tokens counts in each segment of the whole sound: (segments, tokens)."""
        token_samples = self._padded_length(len(window.samples)) / tokens
        middles = token_samples * (np.arange(tokens) + 0.5)
        unpadded_shares = ((len(window.samples) - middles) / token_samples + 0.5).clip(0, 1)
        moments = (window.start + middles) / sound_length
        return unpadded_shares * segment_weights(moments, self.settings["segments"])


class ExportedAudio(AudioReader):
    """What `AudioNetwork.export` wrote, in ONNX Runtime."""

    def __init__(self, folder: Path, settings: Mapping[str, Any]) -> None:
        self.settings = settings
        self._states = Graph(folder / STATES_FILE)

    def __call__(self, batch: list[Sound]) -> np.ndarray:
        return self.read(batch)

    def states(self, waves: np.ndarray, lengths: np.ndarray) -> np.ndarray:
        return self._states(waves, lengths)

    def made_up_inputs(self) -> list[np.ndarray]:
        """Rising tones in noise, from a click to more than a window."""
        rng, made_up = np.random.default_rng(0), []
        for seconds in _MADE_UP_SECONDS:
            times = np.arange(round(seconds * RATE)) / RATE
            hertz = rng.uniform(100, 400) * (1 + times)
            tone = np.sin(2 * np.pi * hertz * times)
            made_up.append(rng.normal(tone / 4, 0.02).astype(np.float32))
        return made_up
