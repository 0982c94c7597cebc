"""What the four kinds with a pretrained encoder share: saved settings, the paper's noise and previews."""

import base64
import io
import json
from dataclasses import replace

import miniature_media as media
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from miniature_media import column, encode, ramp
from PIL import Image

from fusewise.modalities.audio import sounds
from fusewise.modalities.base import Status
from fusewise.modalities.registry import KINDS

rng = np.random.default_rng(0)
PICTURES = [
    rng.integers(256, size=(400, 400, 4), dtype=np.uint8),  # large, and partly transparent
    rng.uniform(0, 100, (20, 20)),  # not 8-bit
]
CELLS = {
    "text": ["it looks like fire and the sea " * 9],
    "image": PICTURES,
    "video": [rng.integers(256, size=(9, 400, 400, 4), dtype=np.uint8), rng.uniform(0, 100, (9, 20, 20, 3))],
    "audio": [(rng.normal(0, 0.01, 7680) + media.tone(seconds=0.48), 16_000)],  # needs no padding by default
}
_PICTURE_CHANGES = {
    "side": 16,
    "mean": [0, 0, 0],
    "std": [1, 1, 1],
    "depths": [0],
    "background": "black",
    "full_scales": [1],
    "least_fill": 0.9,
    "resampling": "nearest",
    "reducing_gap": 1,
}
CHANGES = {
    "text": {"window": 8, "layers": [1]},
    "image": _PICTURE_CHANGES,
    "video": _PICTURE_CHANGES | {"frames": 7, "segments": 2, "segment_power": 1},
    "audio": {
        "depth": 0.5,
        "segments": 2,
        "window": 5120,
        "padding_step": 5120,
        "padding_doubles_at": 640,
        "quietest": 1,
        "mel_decibels": 10,
        "whisper_level": 1,
    },
}


@pytest.fixture(scope="module")
def fitted(encoders, tmp_path_factory):
    """A modality of each kind."""
    chosen = encoders | {"video": encoders["image"], "audio": media.save_whisper(tmp_path_factory.mktemp("whisper"))}
    return {kind: KINDS[kind].fit("clip", ["clip"], column([]), chosen[kind], "default") for kind in CELLS}


@pytest.mark.parametrize("kind", CELLS)
def test_each_saved_setting_is_obeyed(fitted, kind):
    modality = fitted[kind]
    settings = modality.encoder.settings
    assert json.loads(json.dumps(settings)) == settings
    in_force = {name for name, value in settings.items() if value is not None}  # the others have their own tests
    assert in_force == CHANGES[kind].keys()
    if "least_fill" in settings:  # it counts only for pictures that may be stretched
        settings = settings | {"stretches": True}
        modality = replace(modality, encoder=replace(modality.encoder, settings=settings))
    before = encode(modality, CELLS[kind]).vectors
    for name, value in CHANGES[kind].items():
        encoder = replace(modality.encoder, settings=settings | {name: value})
        after = encode(replace(modality, encoder=encoder), CELLS[kind])
        assert (after.status == Status.OK).all()
        assert not np.array_equal(after.vectors, before), name


@given(blocks=st.lists(st.integers(1, 30), min_size=1, max_size=6), size=st.integers(1, 40))
def test_a_recording_gives_the_windows_of_its_array(blocks, size):
    samples = np.arange(sum(blocks))
    recording = sounds.Recording(lambda: iter(np.split(samples, np.cumsum(blocks)[:-1])), len(samples))
    expected = [samples[start : start + size].tolist() for start in range(0, len(samples), size)]
    for sound in (samples, recording):
        assert [window.tolist() for window in sounds.windows(sound, size)] == expected


@pytest.mark.parametrize(
    ("kind", "epsilon", "style", "expected"),
    [
        ("text", 5, "salt-and-pepper", ("blanked words", 0.5, 1)),
        ("text", 20, "gaussian", ("blanked words", 1, 1)),
        ("image", 5, "gaussian", ("noise", 50, 1)),
        ("image", 5, "time-varying", ("noise", 50, 1)),
        ("image", 5, "salt-and-pepper", ("salt and pepper", 0.1, 0.5)),
        ("video", 10, "gaussian", ("noise", 100, 1)),
        ("video", 10, "time-varying", ("varying noise", 100, 1)),
        ("video", 20, "salt-and-pepper", ("salt and pepper", 0.1, 1)),
        ("audio", 5, "salt-and-pepper", ("noise", 0, 1)),
        ("audio", 50, "time-varying", ("varying noise", -20, 1)),
    ],
)
def test_the_papers_noise(fitted, kind, epsilon, style, expected):
    assert fitted[kind].noise_at(epsilon, style) == expected
    assert expected[0] in fitted[kind].damages


def shown(preview):
    header, _, content = preview["picture"].partition(",")
    assert header == "data:image/jpeg;base64"
    return np.asarray(Image.open(io.BytesIO(base64.b64decode(content))))


def test_previews(fitted):
    assert fitted["text"].preview(column(["<b>" * 500])) == {"text": "<b>" * 500}
    middle_frame = shown(fitted["video"].preview(column([ramp(8)])))
    np.testing.assert_allclose(middle_frame, ramp(8)[4].mean(), atol=1)
    full_size = KINDS["image"].fit("clip", ["clip"], column([]), len, "default")
    assert shown(full_size.preview(column([np.zeros((200, 400), np.uint8)]))).shape == (80, 160, 3)


def test_a_vector_that_is_not_finite_costs_its_row_alone():
    modality = KINDS["text"].fit("clip", ["clip"], column([]), lambda texts: [[float(text)] for text in texts], "fast")
    encoded = encode(modality, ["1", "inf", "2", "1"])
    assert encoded.vectors.tolist() == [[1], [0], [2], [1]]
    assert encoded.problems == {1: "the encoder gave values that are not finite"}
