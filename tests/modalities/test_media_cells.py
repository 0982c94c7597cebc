"""Media as users hold it: in other types, several in a cell, under other names, and in less usual files."""

import base64
import io
import json
import struct
import wave
from pathlib import Path
from unicodedata import normalize

import av
import numpy as np
import pillow_heif
import pyarrow as pa
import pytest
from miniature_media import column, encode, tone, write_sound
from PIL import Image, ImageOps

from fusewise.modalities.audio import sounds
from fusewise.modalities.base import Status
from fusewise.modalities.detection import recognise
from fusewise.modalities.image import pictures
from fusewise.modalities.registry import KINDS
from fusewise.modalities.video import frames
from fusewise.table.matching.fields import expand_objects
from fusewise.table.objects import as_table

NOISE = np.random.default_rng(0).integers(256, size=(12, 20, 3), dtype=np.uint8)


def saved(pixels, format="PNG", **options):
    Image.fromarray(pixels).save(file := io.BytesIO(), format, **options)
    return file.getvalue()


def fit(kind, cells):
    """Its vector is the mean of the absolute values in a picture, a sound or a clip."""
    return KINDS[kind].fit(
        "clip", ["clip"], column(cells), lambda all: [[np.abs(one).mean()] for one in all], "default"
    )


def kind_of(cells):
    plan = recognise(as_table({"clip": cells, "size": np.sin(np.arange(len(cells)))}))
    return plan.modalities["clip"].kind if "clip" in plan.modalities else None


FORMS = {
    "base64": lambda content: base64.b64encode(content).decode(),
    "base64 as bytes": base64.b64encode,
    "base64 in lines": lambda content: base64.encodebytes(content).decode(),
    "base64 for URLs": lambda content: base64.urlsafe_b64encode(content).decode().rstrip("="),
    "data URI": lambda content: "data:application/octet-stream;base64," + base64.b64encode(content).decode(),
    "printed bytes": repr,
    "printed record": lambda content: repr({"bytes": content, "path": None}),
    "PostgreSQL": lambda content: "\\x" + content.hex(),
    "bytearray": bytearray,
    "memoryview": memoryview,
    "file": io.BytesIO,
    "Arrow": pa.py_buffer,
    "list of bytes": lambda content: [content, content],
}


@pytest.mark.parametrize("form", FORMS)
@pytest.mark.parametrize("kind", ["image", "audio"])
def test_a_files_content_in_any_form_is_that_file(kind, form, tmp_path):
    content = saved(NOISE, "JPEG") if kind == "image" else write_sound(tmp_path / "a.wav", tone()).read_bytes()
    cells = [FORMS[form](content)] * 3
    assert kind_of(cells) == kind
    modality = fit(kind, cells)
    np.testing.assert_array_equal(encode(modality, cells).vectors, encode(modality, [content] * 3).vectors)


@pytest.mark.parametrize(
    "cell",
    [
        "see https://example.com/{}.jpg",
        "report{}.png will not open",
        "ann{}@example.com.au",
        "ACGT" * 20 + "{}",
        "{}.ts",
    ],
)
def test_text_that_only_looks_like_media_is_not(cell):
    assert kind_of([cell.format(n) for n in range(30)]) in ("text", None)


@pytest.fixture
def _greys(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for name, shade in {"a.png": 40, "b c.png": 100, "a.png, b.png": 7}.items():
        Path(name).write_bytes(saved(np.full((4, 4), shade, np.uint8)))


@pytest.mark.usefixtures("_greys")
@pytest.mark.parametrize(
    "form",
    [
        *(list, tuple, np.array, repr, json.dumps, ";".join, ", ".join, "|".join, "\n".join),
        lambda names: str(np.array(names)),
        lambda names: [Path(name) for name in names],
        lambda names: [{"bytes": None, "path": name} for name in names],
    ],
)
def test_several_pictures_in_a_cell_give_their_mean(form):
    cells = [form(["a.png", "b c.png"]), form(["b c.png", "a.png"])]
    assert kind_of(cells) == "image"
    assert encode(fit("image", cells), cells).vectors.tolist() == [[70], [70]]


@pytest.mark.usefixtures("_greys")
def test_a_cell_that_has_lost_some_of_its_pictures_is_suspect():
    cells = [["a.png", None, np.nan], ["gone.png", "a.png"], ["gone.png"], [], "[]", "a.png, b.png"]
    modality = fit("image", cells)
    encoded = encode(modality, cells)
    assert encoded.vectors[:, 0].tolist() == [40, 40, 0, 0, 0, 7]
    assert [Status(code).name for code in encoded.status] == ["OK", "SUSPECT", "UNREADABLE", "MISSING", "MISSING", "OK"]
    assert "the limit is 256" in encode(modality, [["a.png"] * 257]).problems[0]
    assert modality.read(column(cells[1:2]))[0].getpixel((0, 0)) == (40, 40, 40)


def test_several_sounds_in_a_cell_give_their_mean():
    cells = [[(np.full(800, 0.1), 16_000), (np.full(900, 0.3), 16_000)]] * 2
    assert kind_of(cells) == "audio"
    np.testing.assert_allclose(encode(fit("audio", cells), cells).vectors, 0.2, rtol=1e-5)


@pytest.mark.parametrize("written", ["NFC", "NFD"])
def test_a_name_is_found_in_either_normal_form(tmp_path, written):
    file = tmp_path / normalize("NFC", "été") / normalize("NFD", "한글.png")
    file.parent.mkdir()
    file.write_bytes(saved(NOISE))
    cells = [normalize(written, str(file))]
    assert encode(fit("image", cells), cells).status.tolist() == [Status.OK]


@pytest.mark.parametrize("format", ["PNG", "TIFF"])
@pytest.mark.parametrize("orientation", range(1, 9))
def test_each_orientation_is_turned_as_pillow_turns_it(orientation, format):
    exif = Image.Exif()
    exif[274] = orientation
    content = saved(NOISE, format, exif=exif)
    np.testing.assert_array_equal(pictures.load(content), ImageOps.exif_transpose(Image.open(io.BytesIO(content))))


def test_a_picture_with_bad_exif_is_read():
    turned_and_mistyped = struct.pack("<HHIHH", 274, 3, 1, 6, 0) + struct.pack("<HHI4s", 296, 2, 3, b"in")
    exif = b"Exif\0\0II*\0\x08\0\0\0\x02\0" + turned_and_mistyped + bytes(4)
    assert pictures.load(saved(NOISE, "JPEG", exif=exif)).size == (12, 20)
    for format in ("JPEG", "PNG", "WEBP"):
        content = saved(NOISE, format, exif=b"Exif\0\0no header")
        cells = [content, Image.open(io.BytesIO(content))]
        assert encode(fit("image", cells), cells).status.tolist() == [Status.OK] * 2


def test_a_heic_photo_is_read_upright():
    exif = Image.Exif()
    exif[274] = 6
    photo = pillow_heif.from_pillow(Image.new("RGB", (96, 64), (200, 30, 30)))
    photo.save(file := io.BytesIO(), exif=exif.tobytes())
    assert kind_of([file.getvalue()] * 2) == "image"
    picture = pictures.load(file.getvalue())
    assert picture.size == (64, 96)
    np.testing.assert_allclose(picture.getpixel((9, 9)), (200, 30, 30), atol=6)


@pytest.mark.parametrize(
    ("kind", "form"),
    [
        ("image", lambda values: saved(values.astype(np.uint16))),
        ("image", lambda values: saved(values.astype(np.float32) / 1e5, "TIFF")),
        ("image", lambda values: values.astype(np.int16) - 2000),
        ("image", lambda values: values + 29_000),
        ("video", lambda values: np.stack([values[..., None].astype(np.uint16)] * 5)),
    ],
)
def test_deep_pictures_keep_their_brightness_whatever_their_batch(kind, form):
    scans = [level * np.random.default_rng(0).uniform(0.9, 1.1, (64, 64)) for level in (200, 1500, 3000)]
    scans[0][0, 0] = 30_000  # a hot pixel
    cells = [form(scan) for scan in scans]
    modality = fit(kind, cells)
    shades = encode(modality, cells).vectors[:, 0]
    np.testing.assert_allclose(shades, 255 * (np.array([200, 1500, 3000]) - 180) / (3300 - 180), atol=2)
    assert encode(modality, cells[1:2]).vectors[0, 0] == shades[1]


def test_floats_of_a_usual_scale_stay_on_it():
    dark = NOISE // 8
    encoded = encode(fit("image", [NOISE / 255]), [dark / 255, dark, NOISE / 255, NOISE.astype(float)])
    np.testing.assert_allclose(encoded.vectors[:, 0], [dark.mean()] * 2 + [NOISE.mean()] * 2, rtol=1e-5)


@pytest.mark.parametrize("others", [[], [NOISE / 2550]], ids=["8-bit", "mostly 8-bit"])
def test_dark_pictures_stay_dark_after_a_fit_on_8_bit_ones(others):
    dark = NOISE // 8
    cells = [dark / 255, dark.astype(float), dark.astype(int), saved(257 * dark[..., 0].astype(np.uint16)), NOISE / 250]
    expected = [dark.mean()] * 3 + [dark[..., 0].mean(), 1.02 * NOISE.mean()]
    modality = fit("image", [NOISE, NOISE, *others])
    np.testing.assert_allclose(encode(modality, cells).vectors[:, 0], expected, rtol=0.01)


def test_files_without_a_suffix_are_known_by_their_content(tmp_path):
    (tmp_path / "picture").write_bytes(saved(NOISE, "JPEG"))
    (tmp_path / "notes").write_text("some words")
    with wave.open(str(tmp_path / "sound"), "w") as file:
        file.setparams((1, 2, 8000, 0, "NONE", ""))
        file.writeframes(bytes(1600))
    kinds = [kind_of([str(tmp_path / name)] * 4) for name in ("picture", "sound", "notes")]
    assert kinds[:2] == ["image", "audio"] and kinds[2] not in ("image", "audio", "video", "series")


@pytest.mark.parametrize("keys", [("waveform", "sample_rate"), ("samples", "rate"), ("audio", "sr")])
def test_a_sound_in_an_object(keys):
    cells = [dict(zip(keys, (np.full((1, 16_000), level), 16_000))) for level in (0.1, 0.5)]
    assert list(expand_objects(column(cells)).columns) == ["clip"] and kind_of(cells) == "audio"
    np.testing.assert_allclose(encode(fit("audio", cells), cells).vectors[:, 0], [0.1, 0.5], rtol=1e-3)


OPEN_GROUPS = {"x264-params": "open-gop=1:keyint=12:b-adapt=0:scenecut=0:crf=5"}


@pytest.mark.parametrize(
    ("suffix", "codec", "options"),
    [
        *[(suffix, "libx264", OPEN_GROUPS) for suffix in ("mp4", "mkv", "ts", "avi", "h264")],
        ("mp4", "libx264", {"x264-params": "keyint=12"}),
        ("mov", "libx265", {"x265-params": "keyint=12:scenecut=0:log-level=none:pools=none"}),
        *[(suffix, "mpeg2video", {"bf": "2", "g": "12"}) for suffix in ("mpg", "vob", "mxf")],
        ("avi", "mpeg4", {"bf": "2", "g": "12"}),
        ("y4m", "rawvideo", {}),
        ("ivf", "libvpx", {}),
    ],
)
def test_the_frames_taken_are_those_that_a_player_shows(tmp_path, suffix, codec, options):
    path = tmp_path / f"a.{suffix}"
    with av.open(str(path), "w") as media:
        track = media.add_stream(codec, 25, options, width=64, height=64)
        for number in range(100):
            media.mux(track.encode(av.VideoFrame.from_ndarray(np.full((64, 64, 3), 2 * number, np.uint8), "rgb24")))
        media.mux(track.encode())
    with av.open(str(path)) as media:
        shown = np.stack([frame.to_ndarray(format="rgb24") for frame in media.decode(video=0)])
    assert kind_of([path] * 2) == "video"
    for count in (3, 8, 13):
        np.testing.assert_array_equal(frames.load(path, count), frames.load(shown, count))
    if options is OPEN_GROUPS and suffix == "mp4":
        as_format_1 = frames.load(path, 8, settings={**frames.SETTINGS, "stored_order": True})
        assert not np.array_equal(as_format_1, frames.load(shown, 8))


def write_tracks(path, tracks, codec="pcm_f32le", languages=(), rate=16_000):
    """Each track is shaped (channels, n)."""
    with av.open(str(path), "w") as media:
        streams = [media.add_stream(codec, rate=rate, layout=f"{len(track)}c") for track in tracks]
        for stream, language in zip(streams, languages):
            stream.metadata["language"] = language
        for stream, track in zip(streams, tracks):
            packed = np.stack(track, 1).reshape(1, -1)
            frame = av.AudioFrame.from_ndarray(packed, format="flt", layout=stream.cctx.layout)
            frame.sample_rate, frame.pts = rate, 0
            media.mux([*stream.encode(frame), *stream.encode()])
    return path


LOW, HIGH, SILENCE = tone(440), tone(1320), 0 * tone()


@pytest.mark.parametrize(
    ("tracks", "languages", "expected"),
    [
        ([[SILENCE], [LOW]], [], LOW),
        ([[SILENCE[:99], SILENCE[:99]], [SILENCE], [LOW]], ["eng", "eng"], LOW),
        ([[HIGH], [LOW]], [], (LOW + HIGH) / 2),
        ([[HIGH], [LOW]], ["eng", "fra"], HIGH),
        ([[LOW, -LOW]], [], LOW),
        ([[SILENCE, SILENCE, LOW, SILENCE, SILENCE, SILENCE]], [], LOW),
        ([[LOW, HIGH]], [], (LOW + HIGH) / 2),
    ],
)
def test_no_sound_is_lost_among_tracks_and_channels(tmp_path, tracks, languages, expected):
    path = write_tracks(tmp_path / "a.mka", tracks, languages=languages)
    np.testing.assert_allclose(sounds.load(path), expected, atol=1e-6)
    np.testing.assert_allclose(sounds.load(path, {"plain_mix": True}), np.mean(tracks[0], 0), atol=1e-6)
    if len(tracks) == 1:
        np.testing.assert_allclose(sounds.load(sounds.as_waveform(np.stack(tracks[0]), 16_000)), expected, atol=1e-6)


@pytest.mark.parametrize(
    ("suffix", "codec"),
    [("wv", "wavpack"), ("tta", "tta"), ("voc", "pcm_s16le"), ("ac3", "ac3"), ("mp2", "mp2"), ("au", "pcm_s16be")],
)
def test_less_usual_sound_files_are_read(tmp_path, suffix, codec):
    path = write_tracks(tmp_path / f"a.{suffix}", [[tone(rate=48_000)]], codec, rate=48_000)
    assert kind_of([path] * 2) == "audio"
    assert sounds.load(path).std() == pytest.approx(LOW.std(), rel=0.1)


def test_a_sphere_file_is_read():
    fields = "channel_count -i 1\nsample_rate -i 16000\nsample_n_bytes -i 2\nsample_byte_format -s2 01\n"
    header = f"NIST_1A\n   1024\n{fields}end_head\n".encode().ljust(1024)
    np.testing.assert_allclose(sounds.load(header + (LOW * 2**15).astype("<i2").tobytes()), LOW, atol=1e-4)
