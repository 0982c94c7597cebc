import io
import socket
import tracemalloc

import av
import miniature_media as media
import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from miniature_media import column, encode, tone, write_sound, write_video
from PIL import Image

from fusewise import FusionClassifier, limits, load
from fusewise.errors import InputError
from fusewise.modalities.audio import sounds
from fusewise.modalities.audio.damages import AUDIO_DAMAGES
from fusewise.modalities.audio.kind import Audio
from fusewise.modalities.audio.network import AudioNetwork
from fusewise.modalities.base import Corruption, Status
from fusewise.modalities.detection import recognise
from fusewise.modalities.media import containers
from fusewise.modalities.media.sources import Unreadable


@pytest.fixture(scope="module")
def whisper(tmp_path_factory):
    return media.save_whisper(tmp_path_factory.mktemp("tiny-whisper"))


@pytest.fixture(scope="module")
def audio(whisper):
    return fit(whisper)


@pytest.fixture(scope="module", params=["whisper", "wav2vec2"])
def any_audio(request, audio, tmp_path_factory):
    return audio if request.param == "whisper" else fit(media.save_wav2vec2(tmp_path_factory.mktemp("tiny-wav2vec2")))


def fit(encoder):
    return Audio.fit("clip", ["clip"], column([]), encoder, "default")


def hiss(length, seed=0):
    return 0.1 * np.random.default_rng(seed).standard_normal(length, dtype=np.float32)


def assert_is_the_tone(samples, tolerance=0.03):
    """The same level and timing. A codec may ring at the ends and pad the last."""
    assert samples.dtype == np.float32
    assert 8000 <= len(samples) <= 9100
    np.testing.assert_allclose(samples[1500:6500], tone()[1500:6500], atol=tolerance)


@pytest.mark.parametrize("channels", [1, 2])
@pytest.mark.parametrize("suffix", media.SOUND_CODECS)
@pytest.mark.parametrize("rate", [8000, 16_000, 44_100])
def test_every_format_gives_the_same_samples(tmp_path, suffix, rate, channels):
    rate = 48_000 if (suffix, rate) == ("ogg", 44_100) else rate  # Opus has no 44.1 kHz
    path = write_sound(tmp_path / f"a.{suffix}", tone(rate=rate), rate, channels)
    samples = sounds.load(path)
    np.testing.assert_array_equal(sounds.load(path.read_bytes()), samples)
    if suffix == "mp3" and rate < 32_000:
        samples = samples[-len(tone()) :]  # at these rates PyAV writes 529 samples of silence first
    assert_is_the_tone(samples, 0.07 if suffix in ("ogg", "m4a") else 0.03)


def test_aac_keeps_its_padding_as_saved_models_expect(tmp_path):
    assert len(sounds.load(write_sound(tmp_path / "a.m4a", tone()))) == 8 * 1024  # 8,000 samples, in whole packets
    assert len(sounds.load(write_sound(tmp_path / "a.ogg", tone()))) == 8000


@pytest.mark.parametrize("suffix", ["wav", "flac", "m4a"])
def test_a_tag_need_not_be_utf8(tmp_path, suffix):
    clean = write_sound(tmp_path / f"a.{suffix}", tone(), tags={"title": "Cafe noir"}).read_bytes()
    assert b"Cafe noir" in clean
    latin = clean.replace(b"Cafe noir", "Café noir".encode("latin-1"))
    np.testing.assert_array_equal(sounds.load(latin), sounds.load(clean))


@pytest.mark.parametrize("channels", [6, 8])
def test_surround_sound(tmp_path, channels):
    assert_is_the_tone(sounds.load(write_sound(tmp_path / "a.wav", tone(), channels=channels)))


@pytest.mark.parametrize(
    "cell",
    [
        (tone(), 16_000),
        (44_100, tone(rate=44_100)),
        [tone(rate=8000).tolist(), 8000.0],
        ((tone() * 2**15).astype(np.int16), np.int64(16_000)),
        ((tone() * 2**15).astype(int).tolist(), 16_000),
        ((tone() * 2**31).astype(np.int32), 16_000),
        ((tone() * 128 + 128).astype(np.uint8), 16_000),
        (np.stack([1.5 * tone(), 0.5 * tone()]), 16_000),
        (np.stack([tone(), tone()], 1).astype(float), 16_000),
        (torch.from_numpy(tone())[None], 16_000),
        {"array": tone(), "sampling_rate": 16_000, "path": None},
    ],
)
def test_samples_in_memory(audio, cell):
    assert recognise(column([cell, None])).modalities == {"clip": ("audio", ["clip"])}
    assert_is_the_tone(audio.read(column([cell]))[0])


def test_a_track_may_change_rate_midway(tmp_path):
    parts = [write_sound(tmp_path / f"{rate}.mp3", tone(seconds=2, rate=rate), rate) for rate in (44_100, 32_000)]
    samples = sounds.load(b"".join(part.read_bytes() for part in parts))
    assert len(samples) == pytest.approx(4 * 16_000, rel=0.05)


def test_an_album_cover_is_not_a_video(tmp_path):
    Image.new("RGB", (16, 16)).save(cover := io.BytesIO(), "PNG")
    picture = b"\0image/png\0\3\0" + cover.getvalue()
    frame = b"APIC" + len(picture).to_bytes(4) + b"\0\0" + picture
    assert len(frame) < 128  # so that its length needs no escaping
    sound = write_sound(tmp_path / "a.mp3", tone(rate=44_100), 44_100).read_bytes()
    song = b"ID3\3\0\0" + len(frame).to_bytes(4) + frame + sound
    with containers.opened(song) as file:
        assert file.streams.video
        assert containers.picture_track(file) is None
    assert_is_the_tone(sounds.load(song))


def test_recognition(tmp_path):
    def kind(cells):
        return recognise(column(cells)).modalities["clip"][0]

    sound_alone = write_sound(tmp_path / "a.m4a", tone()).rename(tmp_path / "a.mp4")
    assert kind(["gone.WAV", "b.flac", "typo"]) == kind([sound_alone]) == kind([sound_alone.read_bytes()]) == "audio"
    assert kind([tone(), tone()]) == kind([(0.5, 16_000), (0.2, 8000)]) == "vector"


def test_a_bad_cell_costs_its_row_alone(audio, tmp_path):
    good = write_sound(tmp_path / "good.wav", tone())
    (tmp_path / "empty.wav").touch()
    (tmp_path / "text.mp3").write_text("not a sound\n" * 99)
    bad = {
        "empty.wav is empty": tmp_path / "empty.wav",
        "text.mp3 is empty, damaged": tmp_path / "text.mp3",
        "the cell is empty": good.read_bytes()[:78],
        "no file at": tmp_path / "gone.wav",
        "pair of (samples, rate)": tone(),
        "not finite": (np.full(99, np.nan), 16_000),
        "rate of 16 Hz": (tone(), 16),
        "shape (0, 1)": (np.zeros(0), 16_000),
        "limit of 6 hours": (np.broadcast_to(0.0, 7 * 3600 * 8000), 8000),
    }
    silent_film = write_video(tmp_path / "silent.mp4", media.ramp())
    encoded = encode(audio, [*bad.values(), good, (np.zeros(1), 16_000), silent_film, None])
    assert encoded.status.tolist() == [Status.UNREADABLE] * len(bad) + [Status.OK] * 2 + [Status.MISSING] * 2
    for row, words in enumerate(bad):
        assert words in encoded.problems[row]


def test_a_file_past_the_limit_is_refused_unread(tmp_path, monkeypatch):
    path = write_sound(tmp_path / "long.flac", tone(seconds=4))
    monkeypatch.setattr(limits, "MAX_HOURS", 0.001)
    monkeypatch.setattr(containers, "Decoder", None)
    with pytest.raises(Unreadable, match=r"long\.flac is over the limit"):
        sounds.load(path)


@pytest.mark.parametrize("name", ["list.m3u8", "list.ffconcat", "list.mp3", "list.mp4"])
def test_a_playlist_opens_no_other_file_or_url(tmp_path, monkeypatch, name):
    monkeypatch.chdir(tmp_path)
    secret = write_sound(tmp_path / "secret.mp3", tone())
    hls = "#EXTM3U\n#EXT-X-TARGETDURATION:1\n#EXTINF:1,\n{}\n#EXT-X-ENDLIST\n".format
    concat = "ffconcat version 1.0\nfile '{}'\n".format
    for unguarded, script in {"control.m3u8": hls, "control.ffconcat": concat}.items():
        (tmp_path / unguarded).write_text(script(secret.name))
        with av.open(unguarded) as leak:
            assert next(leak.decode(audio=0)).samples > 0

    with socket.create_server(("127.0.0.1", 0)) as server:
        url = f"http://127.0.0.1:{server.getsockname()[1]}/secret.mp3"
        for text in [script(target) for script in (hls, concat) for target in (secret.name, secret, url)]:
            (tmp_path / name).write_text(text)
            for source in (tmp_path / name, text.encode()):
                with pytest.raises(Unreadable):
                    sounds.load(source)
        server.setblocking(False)
        with pytest.raises(BlockingIOError):
            server.accept()


def test_whisper_agrees_with_transformers_on_a_full_window(whisper):
    from transformers import WhisperFeatureExtractor

    settings = fit(whisper).encoder.settings | {"mel_decibels": 80}
    network = AudioNetwork(whisper, settings).eval().requires_grad_(False).model
    samples = np.r_[hiss(470_000), tone()[:5000], np.zeros(5000, "f")]
    mel = WhisperFeatureExtractor.from_pretrained(whisper)(samples, sampling_rate=16_000, return_tensors="pt")
    np.testing.assert_allclose(network.log_mel(torch.tensor(samples)[None]), mel.input_features, atol=1e-4, rtol=0)
    layers = []
    hooks = [layer.register_forward_hook(lambda *call: layers.append(call[2])) for layer in network.encoder.layers]
    network.encoder(mel.input_features)
    for hook in hooks:
        hook.remove()
    expected = torch.nn.functional.layer_norm(torch.stack(layers), (16,)).mean(0)
    found = network(10 * torch.tensor(samples)[None], torch.tensor([480_000]))
    np.testing.assert_allclose(found, expected, atol=2e-3, rtol=0)


@given(lengths=st.lists(st.integers(1, 12_000) | st.sampled_from([160_000, 160_001]), min_size=2, max_size=4))
def test_a_vector_does_not_depend_on_its_batch(any_audio, lengths):
    cells = [(hiss(length, seed), 16_000) for seed, length in enumerate(lengths)]
    together = encode(any_audio, cells)
    assert (together.status == Status.OK).all()
    np.testing.assert_allclose(together.vectors[-1], encode(any_audio, cells[-1:]).vectors[0], atol=1e-4, rtol=0)


def test_gain_changes_the_loudness_alone_and_order_counts(any_audio):
    first, second = tone(300) + hiss(8000), hiss(8000, 1)
    clips = [np.r_[first, second], np.r_[first, second] / 10, np.r_[second, first]]
    loud, quiet, swapped = encode(any_audio, [(clip, 16_000) for clip in clips]).vectors.reshape(3, 4, -1)
    np.testing.assert_allclose(loud - quiet, np.eye(17)[[-1] * 4], atol=1e-3, rtol=0)
    assert abs(loud - swapped).max() > 0.05


def test_the_fast_preset_runs_fewer_layers(any_audio):
    fast = Audio.fit("clip", ["clip"], column([]), any_audio.encoder.choice, "fast")
    assert len(list(fast.encoder.trainable().parameters())) < len(list(any_audio.encoder.trainable().parameters()))
    assert encode(fast, [(tone(), 16_000)]).status.tolist() == [Status.OK]


def test_gradients_reach_the_first_layer(any_audio):
    network = any_audio.encoder.trainable().train()
    network([hiss(800), hiss(9000)]).square().sum().backward()
    first = next(module for module in network.modules() if isinstance(module, torch.nn.Conv1d))
    assert 0 < first.weight.grad.abs().sum() < torch.inf


def test_a_long_recording_is_never_held_whole(audio, tmp_path, monkeypatch):
    samples = hiss(400 * 16_000)
    path = write_sound(tmp_path / "long.wav", samples)
    encode(audio, [(tone(), 16_000)])
    tracemalloc.start()
    damaged = encode(audio, [path], Corruption("noise", 0))
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < samples.nbytes * 0.6
    streamed = encode(audio, [path]).vectors
    assert not np.allclose(streamed, damaged.vectors, atol=1e-3)
    monkeypatch.setattr(sounds, "_MOST_IN_MEMORY", len(samples))
    np.testing.assert_allclose(encode(audio, [path]).vectors, streamed, atol=1e-5)


@pytest.mark.parametrize("name", AUDIO_DAMAGES)
def test_damages_grow_with_their_level(name):
    damage, samples = AUDIO_DAMAGES[name], hiss(16_000, 9)
    copies = [damage.apply(samples, level, np.random.default_rng(0)) for level in damage.levels]
    assert all(copy.shape == samples.shape and copy.dtype == np.float32 for copy in copies)
    assert (np.diff([0, *(np.square(copy - samples).mean() for copy in copies)]) > 0).all()
    np.testing.assert_array_equal(samples, hiss(16_000, 9))
    assert np.isfinite(damage.apply(np.zeros(1, np.float32), damage.levels[-1], np.random.default_rng(0))).all()


@given(snr=st.floats(-20, 40), varying=st.booleans(), seed=st.integers(0, 99))
def test_noise_has_the_stated_ratio(snr, varying, seed):
    added = AUDIO_DAMAGES["varying " * varying + "noise"].apply(tone(), snr, np.random.default_rng(seed)) - tone()
    assert 10 * np.log10(np.square(tone()).sum() / np.square(added).sum()) == pytest.approx(snr, abs=0.01)
    strength = added.reshape(20, -1).std(1)
    assert (strength.max() > 1.5 * strength.min()) == varying


def test_an_encoder_of_another_kind_is_refused(encoders):
    with pytest.raises(InputError, match="not an audio encoder"):
        fit(encoders["image"])


def test_own_encoder_gets_arrays_however_long():
    own = fit(lambda batch: np.array([[samples.size] for samples in batch]))
    assert encode(own, [(tone(rate=8000), 8000), (hiss(2_000_000), 16_000)]).vectors.tolist() == [[8000], [2_000_000]]


def check_pitch_is_learnt(encoders, folder):
    labels = np.tile([300, 1200], 8)
    clips = [(tone(hertz + row) + hiss(8000, row) / 9, 16_000) for row, hertz in enumerate(labels)]
    FusionClassifier(encoders=encoders).fit({"clip": clips}, labels).save(folder / "model")
    files = [
        write_sound(folder / f"{hertz}.{suffix}", tone(hertz, rate=44_100) + hiss(22_050) / 5, 44_100, 2)
        for hertz in (300, 1200)
        for suffix in ("wav", "mp3")
    ]
    assert load(folder / "model").predict({"clip": files}).tolist() == [300, 300, 1200, 1200]


def test_fit_save_and_predict(whisper, tmp_path):
    check_pitch_is_learnt({"audio": whisper}, tmp_path)


@pytest.mark.pretrained
def test_the_default_encoder(tmp_path):
    check_pitch_is_learnt(None, tmp_path)
