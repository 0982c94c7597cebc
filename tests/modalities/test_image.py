import io

import numpy as np
import pytest
import torch
from PIL import Image
from transformers import AutoModel

from fusewise.encoders.runtime import Runtime
from fusewise.modalities.image import pictures, shades
from fusewise.modalities.image.kind import Image as ImageKind
from fusewise.modalities.media import sources
from fusewise.modalities.media.sources import Unreadable
from fusewise.table.objects import as_table

RAMP = np.tile(np.linspace(0, 255, 48).round().astype(np.uint8), (32, 1))
COLOUR = np.stack([RAMP, RAMP[:, ::-1], np.full_like(RAMP, 90)], -1)


def saved(image, format, **options):
    file = io.BytesIO()
    image.save(file, format, **options)
    return file.getvalue()


def turned():
    exif = Image.Exif()
    exif[0x0112] = 6
    return saved(Image.fromarray(COLOUR).rotate(90, expand=True), "JPEG", exif=exif, quality=95)


@pytest.mark.parametrize(
    "source",
    [
        turned(),
        saved(Image.fromarray(COLOUR).convert("CMYK"), "JPEG", quality=95),
        saved(Image.fromarray(COLOUR).quantize(), "PNG"),
        saved(Image.fromarray(COLOUR).convert("RGBA"), "PNG"),
        saved(Image.fromarray(COLOUR), "WEBP", lossless=True),
        saved(Image.fromarray(COLOUR), "TIFF"),
        Image.fromarray(COLOUR),
        COLOUR,
        COLOUR / 255,
        COLOUR.astype(np.int64),
        torch.tensor(COLOUR).permute(2, 0, 1) / 255,
    ],
    ids=lambda source: type(source).__name__,
)
def test_every_form_of_a_colour_picture_reads_alike(source):
    assert np.abs(np.asarray(pictures.load(source), int) - COLOUR).mean() < 3


@pytest.mark.parametrize(
    ("values", "format"),
    [
        (RAMP, "PNG"),
        (RAMP.astype(np.uint16) * 257, "PNG"),
        (RAMP.astype(np.uint16) * 30, "PNG"),  # millimetres
        (RAMP.astype(np.float32) / 30, "TIFF"),  # metres
        (np.where(RAMP == 0, np.nan, RAMP / 255).astype(np.float32), "TIFF"),
    ],
)
def test_greyscale_and_depth_maps_keep_their_shades(values, format):
    settings = {**pictures.SETTINGS, "ranges": shades.measure_ranges([values], 1, pictures.SETTINGS)}
    picture = np.asarray(pictures.load(saved(Image.fromarray(values), format), settings=settings), int)
    assert np.abs(picture - RAMP[..., None]).max() <= 1


def test_transparency_shows_white():
    assert pictures.load(saved(Image.new("RGBA", (4, 4), (9, 9, 9, 0)), "PNG")).getpixel((0, 0)) == (255, 255, 255)


@pytest.mark.parametrize(
    ("source", "reason"),
    [
        (b"", "empty or not an image"),
        (b"%!PS-Adobe-3.0 EPSF-3.0\n%%BoundingBox: 0 0 5 5\n", "empty or not an image"),
        (saved(Image.fromarray(COLOUR), "JPEG")[:700], "damaged"),
        (b"P5 12000 12000 255 ", "over the limit"),
        (b"P5 90000 90000 255 ", "over the limit"),
        (np.zeros((9, 9, 9)), "not a picture"),
    ],
    ids=["empty", "postscript", "truncated", "huge", "bomb", "cube"],
)
@pytest.mark.filterwarnings("ignore::PIL.Image.DecompressionBombWarning")
def test_a_bad_picture_is_unreadable(source, reason):
    with pytest.raises(Unreadable, match=reason):
        pictures.load(source, 32)


def test_paths_start_at_the_table_and_urls_are_never_fetched(tmp_path):
    (tmp_path / "photos").mkdir()
    (tmp_path / "photos/a.png").touch()
    table = type(as_table({"a": [1]}))({}, root=tmp_path)
    assert sources.locate(" photos\\a.png", table) == tmp_path / "photos/a.png"
    with pytest.raises(Unreadable, match="never fetched"):
        sources.locate("http://127.0.0.1:9/a.png", table)


@pytest.mark.parametrize(("dtype", "tolerance"), [(torch.float32, 1e-4), (torch.bfloat16, 0.08)])
def test_the_fast_network_agrees_with_plain_transformers(encoders, dtype, tolerance):
    if dtype == torch.bfloat16 != Runtime.choose("cpu").dtype:
        pytest.skip("this processor has no bfloat16")
    table = as_table({"photo": [COLOUR, COLOUR[::-1, ::-1]]})
    kind = ImageKind.fit("photo", ["photo"], table, encoders["image"], "default")
    settings = kind.encoder.settings
    pixels = (np.stack(kind.read(table)) / 255 - settings["mean"]) / settings["std"]
    with torch.no_grad():
        model = AutoModel.from_pretrained(encoders["image"])
        states = model(torch.tensor(pixels).float().permute(0, 3, 1, 2), output_hidden_states=True).hidden_states[-1]
    states = torch.nn.functional.layer_norm(states, [16])
    expected = torch.cat([states[:, 0], states[:, 1:].mean(1)], 1)
    vectors = kind.encode(table, Runtime(device_name="cpu", allow_bfloat16=dtype == torch.bfloat16)).vectors
    np.testing.assert_allclose(vectors[:, -32:], expected, atol=tolerance, rtol=0)
