"""Whisper's encoder and wav2vec2's kin, from sounds of any length to one vector each."""

from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

from fusewise.encoders import hub
from fusewise.encoders.pooling import segment_weights
from fusewise.modalities.audio import sounds
from fusewise.modalities.audio.sounds import WINDOW, Sound

_STEP = 320  # samples from one token to the next
_BATCH_SAMPLES = 2 * WINDOW  # larger batches spill out of a processor's cache
_QUIETEST = 1e-5  # a root mean square below the last bit of 16


class _Window(NamedTuple):
    sound: int  # its place in the batch
    start: int
    samples: np.ndarray


class AudioNetwork(nn.Module):
    """The encoder's states and the sound's loudness, averaged over each of a few segments of time."""

    def __init__(self, folder: Path, segments: int, depth: float, mel_decibels: float | None) -> None:
        """`depth` is the share of the layers to run; `mel_decibels`, the range of a Whisper's spectrogram."""
        super().__init__()
        self.model = _Whisper(folder, mel_decibels) if mel_decibels else _Wav2Vec(folder)
        self.segments = segments
        layers = (self.model.encoder if mel_decibels else self.model.encoder.encoder).layers
        del layers[max(1, round(depth * len(layers))) :]

    def forward(self, batch: list[Sound]) -> Tensor:
        device = next(self.parameters()).device
        sums: dict[int, Tensor] = {}
        for windows in _batches(batch, _BATCH_SAMPLES * (1 if device.type == "cpu" else 16)):
            waves, loudness = _levelled(windows)
            lengths = [len(window.samples) for window in windows]
            states = self.model(waves.to(device), torch.tensor(lengths, device=device))
            step = waves.shape[1] / states.shape[1]
            middles = step * (torch.arange(states.shape[1], device=device) + 0.5)
            for window, length, level, tokens in zip(windows, lengths, loudness, states):
                filled = ((length - middles) / step + 0.5).clamp(0, 1)  # 0 in the padding
                weights = filled * segment_weights((window.start + middles) / len(batch[window.sound]), self.segments)
                total = weights.sum(1, keepdim=True)
                sums[window.sound] = sums.get(window.sound, 0) + torch.cat([weights @ tokens, level * total, total], 1)
        stacked = torch.stack([sums[place] for place in range(len(batch))])
        return (stacked[..., :-1] / stacked[..., -1:]).flatten(1)


def _bucket(length: int) -> int:
    """The padded length: at most an eighth more, or 0.16 s. A window's own length decides it, never its batch."""
    unit = 8 * _STEP * 2 ** (length // (128 * _STEP)).bit_length()
    return min(WINDOW, -(-length // unit) * unit)


def _batches(batch: list[Sound], most_samples: int) -> Iterator[list[_Window]]:
    """Windows of one bucket at a time, as the sounds are read."""
    waiting = defaultdict(list)
    for place, sound in enumerate(batch):
        for number, samples in enumerate(sounds.windows(sound)):
            bucket = _bucket(len(samples))
            waiting[bucket].append(_Window(place, number * WINDOW, samples))
            if len(waiting[bucket]) * bucket >= most_samples:
                yield waiting.pop(bucket)
    yield from waiting.values()


def _levelled(windows: list[_Window]) -> tuple[Tensor, list[float]]:
    """Padded waves of unit power, so that a microphone's gain changes one number: the loudness that is returned."""
    waves, loudness = np.zeros((len(windows), _bucket(len(windows[0].samples))), np.float32), []
    for wave, (_, _, samples) in zip(waves, windows):
        spread = max(float(samples.std()), _QUIETEST)
        wave[: len(samples)] = (samples - samples.mean()) / spread
        loudness.append(float(np.log10(spread)))
    return torch.from_numpy(waves), loudness


class _Whisper(nn.Module):
    """`transformers` insists on 30 s of input, so the layers are called directly."""

    def __init__(self, folder: Path, decibels: float) -> None:
        super().__init__()
        self.encoder = hub.from_pretrained("AutoModel", folder, dtype=torch.float32).encoder
        extractor = hub.from_pretrained("AutoFeatureExtractor", folder)
        self.span, self.hop, self.decibels = extractor.n_fft, extractor.hop_length, decibels
        self.filters = torch.tensor(extractor.mel_filters.T, dtype=torch.float32)  # no buffer, so it stays float32

    def log_mel(self, waves: Tensor) -> Tensor:
        window = torch.hann_window(self.span, device=waves.device)
        spectrum = torch.stft(waves, self.span, self.hop, window=window, return_complex=True)[..., :-1]
        power = spectrum.real.square() + spectrum.imag.square()
        logs = (self.filters.to(waves.device) @ power).clamp(min=1e-10).log10()
        return (torch.maximum(logs, logs.amax((1, 2), keepdim=True) - self.decibels / 10) + 4) / 4

    def forward(self, waves: Tensor, lengths: Tensor) -> Tensor:
        encoder = self.encoder
        mel = self.log_mel(0.1 * waves).to(encoder.conv1.weight.dtype)  # the level of ordinary speech
        states = functional.gelu(encoder.conv2(functional.gelu(encoder.conv1(mel)))).mT
        states = (states + encoder.embed_positions.weight[: states.shape[1]]).contiguous()
        padding = _STEP * torch.arange(states.shape[1], device=waves.device) >= lengths[:, None]
        mask = torch.where(padding, -torch.inf, 0).to(states.dtype)[:, None, None]
        layers = []
        for layer in encoder.layers:
            states = layer(states, mask)
            layers.append(states)
        return _blend(layers)


class _Wav2Vec(nn.Module):
    def __init__(self, folder: Path) -> None:
        super().__init__()
        steady = {"apply_spec_augment": False, "layerdrop": 0.0}  # masking fails on a short clip
        self.encoder = hub.from_pretrained("AutoModel", folder, dtype=torch.float32, **steady)

    def forward(self, waves: Tensor, lengths: Tensor) -> Tensor:
        """It hears the padding: most of these models were trained with no mask."""
        return _blend(self.encoder(waves.to(self.encoder.dtype), output_hidden_states=True).hidden_states[1:])


def _blend(layers: list[Tensor]) -> Tensor:
    """The mean of the normalised layers. The last alone knows the words but little of the voice."""
    return functional.layer_norm(torch.stack(layers).float(), layers[0].shape[-1:]).mean(0)
