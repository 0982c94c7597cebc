"""Whisper's encoder or a model like wav2vec2, from sounds of any length to one vector each."""

import math
from collections import defaultdict
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

from fusewise.encoders import hub
from fusewise.encoders.pooling import segment_weights
from fusewise.modalities.audio import sounds
from fusewise.modalities.audio.sounds import RATE, Sound

_CPU_BATCH_SAMPLES = 20 * RATE  # larger batches spill out of a processor's cache
_GPU_BATCH_SAMPLES = 320 * RATE
_WHISPER_TOKEN_SAMPLES = 320  # from one of its tokens to the next
_WAV2VEC_FIELD = 400  # samples that make its first token


class _Window(NamedTuple):
    sound: int  # the place of its sound in the input
    start: int  # in samples
    samples: np.ndarray


class AudioNetwork(nn.Module):
    """The encoder's states and the sound's loudness, averaged over each of a few segments of time."""

    def __init__(self, folder: Path, settings: Mapping[str, Any]) -> None:
        """`settings` come from `Audio.settings`."""
        super().__init__()
        self.settings = settings
        self.model: _Whisper | _Wav2Vec
        if settings["mel_decibels"]:
            self.model = _Whisper(folder, settings["mel_decibels"], settings["whisper_level"])
            layers = self.model.encoder.layers
        else:
            self.model = _Wav2Vec(folder, bool(settings["masks_padding"]))
            layers = self.model.encoder.encoder.layers
        kept = max(1, round(settings["depth"] * len(layers)))
        del layers[kept:]

    def forward(self, batch: list[Sound]) -> Tensor:
        """Vectors (sounds, segments x (width + 1))."""
        device = next(self.parameters()).device
        most_samples = _CPU_BATCH_SAMPLES if device.type == "cpu" else _GPU_BATCH_SAMPLES
        sums: dict[int, Tensor] = {}
        for windows in self._batches(batch, most_samples):
            waves, loudnesses = self._normalise(windows)
            lengths = torch.tensor([len(window.samples) for window in windows], device=device)
            states = self.model(waves.to(device), lengths)
            token_samples = waves.shape[1] / states.shape[1]
            for window, tokens, loudness in zip(windows, states, loudnesses):
                weights = self._token_weights(window, len(batch[window.sound]), tokens, token_samples)
                total_weight = weights.sum(1, keepdim=True)
                window_sums = torch.cat([weights @ tokens, loudness * total_weight, total_weight], 1)
                sums[window.sound] = sums.get(window.sound, 0) + window_sums
        stacked = torch.stack([sums[place] for place in range(len(batch))])
        weighted_sums, total_weights = stacked[..., :-1], stacked[..., -1:]
        return (weighted_sums / total_weights).flatten(1)

    def trial(self) -> Tensor:
        """The vector of one window of noise."""
        return self([np.random.default_rng(0).standard_normal(self.settings["window"], np.float32)])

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

    def _normalise(self, windows: list[_Window]) -> tuple[Tensor, list[float]]:
        """Padded waves of unit power, and the loudness of each. A microphone's gain then changes only the loudness."""
        padded = self._padded_length(len(windows[0].samples))
        waves = np.zeros((len(windows), padded), np.float32)
        loudnesses = []
        for wave, window in zip(waves, windows):
            samples = window.samples
            spread = max(float(samples.std()), self.settings["quietest"])
            wave[: len(samples)] = samples if self.settings["keeps_gain"] else (samples - samples.mean()) / spread
            loudnesses.append(float(np.log10(spread)))
        return torch.from_numpy(waves), loudnesses

    def _token_weights(self, window: _Window, sound_length: int, tokens: Tensor, token_samples: float) -> Tensor:
        """How much each of a window's tokens counts in each segment of the whole sound: (segments, tokens)."""
        middles = token_samples * (torch.arange(len(tokens), device=tokens.device) + 0.5)
        unpadded_shares = ((len(window.samples) - middles) / token_samples + 0.5).clamp(0, 1)
        moments = (window.start + middles) / sound_length
        return unpadded_shares * segment_weights(moments, self.settings["segments"])


class _Whisper(nn.Module):
    """Whisper's encoder. `transformers` insists on 30 s of input, so the layers are called directly."""

    def __init__(self, folder: Path, decibels: float, level: float) -> None:
        super().__init__()
        self.decibels = decibels
        self.level = level
        self.encoder = hub.load_model(folder).encoder
        extractor = hub.from_pretrained("AutoFeatureExtractor", folder)
        self.n_fft = extractor.n_fft
        self.hop_length = extractor.hop_length
        self.filters = torch.tensor(extractor.mel_filters.T, dtype=torch.float32)  # no buffer, so it stays float32

    def log_mel(self, waves: Tensor) -> Tensor:
        """The spectrogram (waves, bands, time) of `WhisperFeatureExtractor`, but with a range of `decibels`."""
        window = torch.hann_window(self.n_fft, device=waves.device)
        spectrum = torch.stft(waves, self.n_fft, self.hop_length, window=window, return_complex=True)[..., :-1]
        power = spectrum.real.square() + spectrum.imag.square()
        mel = self.filters.to(waves.device) @ power
        bels = mel.clamp(min=1e-10).log10()
        floor = bels.amax((1, 2), keepdim=True) - self.decibels / 10
        return (torch.maximum(bels, floor) + 4) / 4  # Whisper's own scaling

    def forward(self, waves: Tensor, lengths: Tensor) -> Tensor:
        """States (waves, tokens, width). No token attends to what lies past its wave's length."""
        encoder = self.encoder
        mel = self.log_mel(self.level * waves).to(encoder.conv1.weight.dtype)
        states = functional.gelu(encoder.conv1(mel))
        states = functional.gelu(encoder.conv2(states)).mT
        tokens = states.shape[1]
        states = (states + encoder.embed_positions.weight[:tokens]).contiguous()

        token_starts = _WHISPER_TOKEN_SAMPLES * torch.arange(tokens, device=waves.device)
        is_padding = token_starts >= lengths[:, None]
        mask = torch.where(is_padding, -torch.inf, 0).to(states.dtype)[:, None, None]
        layers = []
        for layer in encoder.layers:
            states = layer(states, mask)
            layers.append(states)
        return _average_layers(layers)


class _Wav2Vec(nn.Module):
    def __init__(self, folder: Path, masks_padding: bool) -> None:
        super().__init__()
        self.masks_padding = masks_padding  # many of these models were trained with no mask, and must get none
        self.encoder = hub.load_model(folder)
        # In training these models mask stretches of time, which fails on a short clip, and skip layers.
        self.encoder.config.update({"apply_spec_augment": False, "layerdrop": 0.0})

    def forward(self, waves: Tensor, lengths: Tensor) -> Tensor:
        """States (waves, tokens, width)."""
        mask = None
        if self.masks_padding:
            mask = torch.arange(waves.shape[1], device=waves.device) < lengths[:, None].clamp(min=_WAV2VEC_FIELD)
        output = self.encoder(waves.to(self.encoder.dtype), attention_mask=mask, output_hidden_states=True)
        return _average_layers(output.hidden_states[1:])


def _average_layers(layers: list[Tensor]) -> Tensor:
    """The mean of the normalised layers. The last alone knows the words but little of the voice."""
    stacked = torch.stack(layers).float()
    return functional.layer_norm(stacked, stacked.shape[-1:]).mean(0)
