"""Which of a file's sound tracks are heard, and how channels become one without losing sound."""

from typing import Any

import numpy as np

_DEAD_POWER = 1e-4  # a channel this far below the loudest, by 40 dB, carries nothing
_OPPOSED = -0.5  # the correlation with the loudest channel, below which a channel is wired the wrong way round
_NO_LANGUAGE = (None, "", "und")


def heard_tracks(media: Any, only_default: bool) -> list[int]:
    """The places of the sound tracks to mix: all that can be decoded, but for those in other languages.

    A recorder may keep each microphone on a track of its own, whereas a film's languages are alternatives.
    """
    if not media.streams.audio:
        return []
    default = media.streams.best("audio") or media.streams.audio[0]
    if only_default:
        return [default.index]
    tracks = [track for track in media.streams.audio if track.cctx] or [default]
    language = default.language
    if language not in _NO_LANGUAGE:
        tracks = [track for track in tracks if track.language in (language, *_NO_LANGUAGE)] or tracks
    return [track.index for track in tracks]


def to_mono(channels: np.ndarray, plain_mean: bool) -> np.ndarray:
    """The mean (n,) of float samples (n, channels). FFmpeg's own mix would make stereo louder than mono.

    Unless `plain_mean`, dead channels are left out, and one that would cancel the loudest is inverted.
    """
    if plain_mean or channels.shape[1] == 1 or not np.isfinite(channels).all():
        return channels.mean(1)
    centred = channels - channels.mean(0, dtype=np.float64)
    covariance = centred.T @ centred
    powers = covariance.diagonal()
    loudest = powers.argmax()
    is_live = powers >= _DEAD_POWER * powers[loudest]
    is_opposed = covariance[loudest] < _OPPOSED * np.sqrt(powers * powers[loudest])
    return np.where(is_opposed, -channels, channels)[:, is_live].mean(1)
