"""Whisper's encoder or a model like wav2vec2, from sounds of any length to one vector each."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

from fusewise.encoders import hub
from fusewise.encoders.tracing import write_graph
from fusewise.modalities.audio.sounds import RATE, Sound
from fusewise.modalities.audio.windows import CPU_BATCH_SAMPLES, STATES_FILE, AudioReader

_GPU_BATCH_SAMPLES = 320 * RATE
_WHISPER_TOKEN_SAMPLES = 320  # from one of its tokens to the next
_WAV2VEC_FIELD = 400  # samples that make its first token


class AudioNetwork(AudioReader, nn.Module):
    """An `AudioReader` in PyTorch."""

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
        return self.read(batch, CPU_BATCH_SAMPLES if next(self.parameters()).is_cpu else _GPU_BATCH_SAMPLES)

    def states(self, waves: np.ndarray, lengths: np.ndarray) -> Tensor:
        device = next(self.parameters()).device
        return self.model(torch.from_numpy(waves).to(device), torch.from_numpy(lengths).to(device))

    def trial(self) -> Tensor:
        """The vector of one window of noise."""
        return self([np.random.default_rng(0).standard_normal(self.settings["window"], np.float32)])

    def export(self, folder: Path) -> None:
        """Write the files of an `ExportedAudio`."""
        samples = 2 * self.settings["padding_step"]
        example = torch.ones(2, samples), torch.tensor([samples, samples // 2])
        write_graph(folder / STATES_FILE, self, self.model, example, free_axes=2)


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
        basis = torch.fft.rfft(torch.hann_window(self.n_fft).diag()).T  # (frequencies, samples)
        self.fourier = torch.cat([basis.real, basis.imag])

    def log_mel(self, waves: Tensor) -> Tensor:
        """The spectrogram (waves, bands, time) of `WhisperFeatureExtractor`, but with a range of `decibels`."""
        power = self._power_spectrum(waves)[..., :-1]
        mel = self.filters.to(waves.device) @ power
        bels = mel.clamp(min=1e-10).log10()
        floor = bels.amax((1, 2), keepdim=True) - self.decibels / 10
        return (torch.maximum(bels, floor) + 4) / 4  # Whisper's own scaling

    def _power_spectrum(self, waves: Tensor) -> Tensor:
        """That of `torch.stft`, (waves, frequencies, time), in real numbers alone: ONNX has no complex ones."""
        half = self.n_fft // 2
        centred = functional.pad(waves, (half, half), "reflect")
        starts = torch.arange(0, waves.shape[1] + 1, self.hop_length, device=waves.device)
        frames = centred[:, torch.arange(self.n_fft, device=waves.device)[:, None] + starts]
        with torch.autocast(waves.device.type, enabled=False):  # quiet frequencies would drown in bfloat16's rounding
            parts = self.fourier.to(waves.device) @ frames
        real, imaginary = parts[:, : half + 1], parts[:, half + 1 :]
        return real.square() + imaginary.square()

    def forward(self, waves: Tensor, lengths: Tensor) -> Tensor:
        """States (waves, tokens, width). No token attends to what lies past its wave's length."""
        encoder = self.encoder
        mel = self.log_mel(self.level * waves).to(encoder.conv1.weight.dtype)
        states = functional.gelu(encoder.conv1(mel))
        states = functional.gelu(encoder.conv2(states)).transpose(1, 2)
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
            is_heard = torch.arange(waves.shape[1], device=waves.device) < lengths[:, None].clamp(min=_WAV2VEC_FIELD)
            mask = is_heard.long()
        output = self.encoder(waves.to(self.encoder.dtype), attention_mask=mask, output_hidden_states=True)
        return _average_layers(output.hidden_states[1:])


def _average_layers(layers: list[Tensor]) -> Tensor:
    """The mean of the normalised layers. The last alone knows the words but little of the voice."""
    stacked = torch.stack(layers).float()
    return functional.layer_norm(stacked, [int(stacked.shape[-1])]).mean(0)
