import av
import miniature_media as media
import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from miniature_media import column, encode, ramp, tone, write_sound, write_video
from PIL import Image

from fusewise import FusionClassifier, load
from fusewise.modalities.base import Status
from fusewise.modalities.detection import recognise
from fusewise.modalities.image.damages import IMAGE_DAMAGES
from fusewise.modalities.media import containers
from fusewise.modalities.media.sources import Unreadable
from fusewise.modalities.video import frames
from fusewise.modalities.video.damages import VIDEO_DAMAGES
from fusewise.modalities.video.kind import Video


@pytest.fixture(scope="module")
def video(encoders):
    return Video.fit("clip", ["clip"], column([ramp()]), encoders["image"], "default")


def numbers(clip, of=24):
    """Which frames of a `ramp` these are."""
    return np.rint((clip.mean((1, 2, 3)) - 9.5) / 230 * (of - 1)).astype(int).tolist()


def kinds(cells, declared=None):
    return {name: kind for name, (kind, _) in recognise(column(cells), declared).modalities.items()}


def speckled(seed=0):
    return np.random.default_rng(seed).integers(40, 216, (8, 32, 32, 3), dtype=np.uint8)


@pytest.mark.parametrize("suffix", media.VIDEO_CODECS)
def test_every_format_gives_evenly_spaced_frames(tmp_path, suffix):
    path = write_video(tmp_path / f"a.{suffix}", ramp(), None if suffix == "gif" else tone(seconds=2))
    for source in (path, path.read_bytes()):
        assert numbers(frames.load(source, 8)) == [1, 4, 7, 10, 13, 16, 19, 22]
        assert kinds([source]) == {"clip": "video"} | ({} if suffix == "gif" else {"clip_audio": "audio"})


@given(length=st.integers(1, 30), count=st.integers(1, 16), keys=st.integers(1, 12), bidirectional=st.integers(0, 3))
def test_skipping_packets_gives_the_frames_of_a_full_decode(tmp_path_factory, length, count, keys, bidirectional):
    options = {"g": str(keys), "bf": str(bidirectional), "sc_threshold": "0"}
    path = write_video(tmp_path_factory.getbasetemp() / "keys.mp4", ramp(length), options=options)
    with av.open(path) as file:
        every = np.stack([frame.to_ndarray(format="rgb24") for frame in file.decode(video=0)])
    expected = every[(2 * np.arange(count) + 1) * length // (2 * count)]
    np.testing.assert_array_equal(frames.load(path, count), expected)


def test_little_of_a_long_file_is_decoded(tmp_path, monkeypatch):
    path = write_video(tmp_path / "long.mp4", ramp(1000, 16, 16), options={"g": "10"})
    decoded, decode = [], containers.Decoder.__call__
    monkeypatch.setattr(containers.Decoder, "__call__", lambda *call: decoded.append(1) or decode(*call))
    assert numbers(frames.load(path, 4), of=9) == [1, 3, 5, 7]
    assert len(decoded) < 60


def test_a_trimmed_clip_starts_where_it_was_cut(tmp_path):
    path = write_video(tmp_path / "a.mp4", ramp(), times=range(-8, 16))
    assert numbers(frames.load(path, 4)) == [10, 14, 18, 22]


def test_frames_are_spaced_by_time_when_the_rate_varies(tmp_path):
    path = write_video(tmp_path / "a.mkv", ramp(), times=[0, *range(25, 48)])
    assert numbers(frames.load(path, 4)) == [0, 0, 6, 18]


@pytest.mark.parametrize("turns", [1, 2, -1])
def test_a_phone_clip_is_turned_upright(tmp_path, turns):
    upright = np.zeros((4, 48, 32, 3), np.uint8)
    upright[:, :16, :16] = 255
    path = write_video(tmp_path / "a.mp4", np.rot90(upright, -turns, (1, 2)), rotation=90 * turns)
    assert np.abs(frames.load(path, 4).astype(int) - upright).mean() < 3


@pytest.mark.parametrize(
    "cell",
    [
        ramp(),
        ramp() / 255,
        ramp().transpose(0, 3, 1, 2),
        ramp().transpose(3, 0, 1, 2),
        ramp()[..., :1],
        list(ramp()),
        [Image.fromarray(frame) for frame in ramp()],
    ],
)
def test_frames_in_memory(cell):
    assert kinds([cell, None]) == {"clip": "video"}
    assert numbers(frames.load(cell, 4, 16)) == [3, 9, 15, 21]


def test_recognition(tmp_path):
    silent, talking = write_video(tmp_path / "a.mp4", ramp()), write_video(tmp_path / "b.mp4", ramp(), tone())
    assert kinds([silent, silent, talking, "gone.mp4"]) == {"clip": "video", "clip_audio": "audio"}
    assert kinds([silent]) == kinds(["gone.MOV"]) == kinds([talking], {"clip": "video"}) == {"clip": "video"}
    for suffix in ("gif", "png", "jpg", "avif"):
        Image.fromarray(ramp()[0]).save(still := tmp_path / f"still.{suffix}")
        assert kinds([still]) == kinds([still.read_bytes()]) == {"clip": "image"}
    assert kinds([ramp()[0]]) == {"clip": "image"}


def test_a_bad_cell_costs_its_row_alone(video, tmp_path):
    good = write_video(tmp_path / "good.mp4", ramp())
    (tmp_path / "empty.mp4").touch()
    (tmp_path / "list.mp4").write_text("ffconcat version 1.0\nfile good.mp4\n")
    bad = [tmp_path / "empty.mp4", tmp_path / "list.mp4", good.read_bytes()[:400], ramp()[:0], np.zeros(5), 3]
    encoded = encode(video, [*bad, good, write_sound(tmp_path / "a.wav", tone()), None])
    assert encoded.status.tolist() == [Status.UNREADABLE] * len(bad) + [Status.OK] + [Status.MISSING] * 2
    assert "empty.mp4 is empty" in encoded.problems[0]


def test_limits(tmp_path):
    slow = write_video(tmp_path / "slow.mkv", ramp(2), fps=1, times=[0, 7 * 3600])
    with pytest.raises(Unreadable, match="limit of 6 hours"):
        frames.load(slow, 8)
    huge = bytearray(write_video(tmp_path / "huge.gif", ramp(2)).read_bytes())
    huge[6:10] = 2 * (12_000).to_bytes(2, "little")
    with pytest.raises(Unreadable, match="limit of 40,000,000 pixels"):
        frames.load(bytes(huge), 8)


def test_the_vector_keeps_order_and_ignores_the_batch(video):
    forward, backward, _ = encode(video, [speckled(), speckled()[::-1], speckled(1)]).vectors.reshape(3, -1, 32)
    np.testing.assert_allclose(forward[0], backward[0], atol=1e-5)
    np.testing.assert_allclose(forward[1:], np.flipud(backward[1:]), atol=1e-5)
    assert not np.allclose(forward[1:], backward[1:], atol=1e-3)
    np.testing.assert_allclose(encode(video, [speckled()]).vectors[0], forward.flatten(), atol=1e-5)


def test_gradients_reach_the_first_layer(video):
    network = video.encoder.trainable().train()
    network(video.read(column([speckled()]))).square().sum().backward()
    first = next(module for module in network.modules() if isinstance(module, torch.nn.Conv2d))
    assert 0 < first.weight.grad.abs().sum() < torch.inf


@pytest.mark.parametrize("name", VIDEO_DAMAGES)
def test_damages_grow_with_their_level(name):
    damage, clip = VIDEO_DAMAGES[name], speckled()
    mild, ruined = (damage.apply(clip, damage.level(severity), np.random.default_rng(0)) for severity in (0, 1))
    assert (mild.shape, mild.dtype) == (clip.shape, np.uint8)
    assert 0 < np.abs(mild - clip.astype(int)).mean() < np.abs(ruined - clip.astype(int)).mean()
    np.testing.assert_array_equal(clip, speckled())


def test_how_damages_run_in_time():
    def damaged(name, level, clip):
        return VIDEO_DAMAGES[name].apply(clip, level, np.random.default_rng(0))

    grey = np.full((8, 32, 32, 3), 128, np.uint8)
    assert IMAGE_DAMAGES.keys() < VIDEO_DAMAGES.keys()
    assert len(np.unique(damaged("occlusion", 0.3, grey), axis=0)) == 1
    assert len(np.unique(damaged("noise", 20, grey), axis=0)) == 8
    np.testing.assert_allclose(damaged("noise", 20, grey).std((1, 2, 3)), 20, rtol=0.1)
    assert np.ptp(damaged("varying noise", 20, grey).std((1, 2, 3))) > 8
    assert numbers(damaged("frozen frames", 1, ramp())) == [0] * 24
    assert damaged("dropped frames", 0.25, grey).any((1, 2, 3)).sum() == 6


def test_the_image_encoder_serves_unless_it_is_a_function():
    assert Video.encoder_among("clip", {"image": "a"}) == "a"
    assert Video.encoder_among("clip", {"image": "a", "video": "b"}) == "b"
    assert Video.encoder_among("clip", {"image": len}) is None


def test_clips_with_sound_give_two_modalities(encoders, tmp_path):
    def clip(name, label, hertz):
        shades = ramp(8 + name % 5)[:: 1 if label == "dawn" else -1]
        return write_video(tmp_path / f"{name}.mp4", shades, tone(hertz + name) if hertz else None)

    labels = ["dawn", "dusk"] * 8
    clips = [clip(row, label, 300 if label == "dawn" else 1200) for row, label in enumerate(labels)]
    chosen = {"image": encoders["image"], "audio": media.save_whisper(tmp_path / "whisper")}
    FusionClassifier(encoders=chosen).fit({"clip": clips}, labels).save(tmp_path / "model")
    model = load(tmp_path / "model")
    assert model.modalities_ == {"clip": "video", "clip_audio": "audio"}
    answer = model.explain({"clip": [clip(20, "dusk", 1200), clip(21, "dawn", None), ramp()[::-1]]})
    assert answer["prediction"].tolist() == ["dusk", "dawn", "dusk"]
    assert answer["status_clip_audio"].tolist()[1:] == ["missing"] * 2
    assert answer["weight_clip"].tolist()[1:] == [1, 1]
