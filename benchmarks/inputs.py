"""Generated inputs of every kind, with a label that can be learned."""

import wave
from collections.abc import Callable
from pathlib import Path
from typing import Any

import av
import numpy as np
import pandas as pd
from PIL import Image

CLASSES = 5
_WORDS = """i you we they the a this that it was is were not very quite really so and but because when after with
for about good bad fine late early cheap broken lovely slow quick order parcel shop dress phone room train meal film
service arrived bought liked returned waited asked paid tried opened left today yesterday again never always"""


def views(rows: int, widths: tuple[int, ...], classes: int = CLASSES) -> tuple[list[np.ndarray], np.ndarray]:
    """Gaussian features around a mean for each class, one array for each width, and their labels."""
    rng = np.random.default_rng(0)
    y = rng.permutation(np.arange(rows) % classes)
    means = [rng.standard_normal((classes, width), np.float32) * 2 / width**0.5 for width in widths]
    return [mean[y] + rng.standard_normal((rows, mean.shape[1]), np.float32) for mean in means], y


def text(label: int, rng: np.random.Generator, stem: Path) -> str:
    """About 30 words, in the long-tailed lengths of reviews and posts."""
    words = _WORDS.split()
    return " ".join([*rng.choice(words, int(rng.lognormal(3.2, 0.6)) + 2), words[20 + label]])


def image(label: int, rng: np.random.Generator, stem: Path) -> str:
    """The path of a new JPEG of 640 by 480."""
    _picture(label, rng, (640, 480)).save(stem.with_suffix(".jpg"), quality=85)
    return str(stem.with_suffix(".jpg"))


def audio(label: int, rng: np.random.Generator, stem: Path) -> str:
    """1 to 3 s."""
    times = np.arange(int(rng.uniform(1, 3) * 16_000)) / 16_000
    sound = 0.3 * np.sin(2 * np.pi * 200 * (label + 1) * times) + rng.normal(0, 0.1, len(times))
    with wave.open(str(stem.with_suffix(".wav")), "wb") as file:
        file.setparams((1, 2, 16_000, 0, "NONE", ""))
        file.writeframes((32_767 * sound.clip(-1, 1)).astype("<i2").tobytes())
    return str(stem.with_suffix(".wav"))


def video(label: int, rng: np.random.Generator, stem: Path) -> str:
    """One second, without sound."""
    pixels = np.asarray(_picture(label, rng, (112, 84)))
    with av.open(str(stem.with_suffix(".mp4")), "w") as file:
        stream = file.add_stream("mpeg4", rate=25, width=112, height=84)
        for step in range(25):
            file.mux(stream.encode(av.VideoFrame.from_ndarray(np.roll(pixels, step * label, 1), format="rgb24")))
        file.mux(stream.encode())
    return str(stem.with_suffix(".mp4"))


MEDIA: dict[str, Callable[[int, np.random.Generator, Path], str]] = {
    make.__name__: make for make in (text, image, audio, video)
}


def table(kinds: list[str], rows: int, folder: Path, seed: int = 0) -> tuple[pd.DataFrame, np.ndarray]:
    """A column for each kind of media, three for `vector` and twelve for `tabular`."""
    rng = np.random.default_rng(seed)
    y, columns = rng.permutation(np.arange(rows) % CLASSES), dict[str, Any]()
    for kind in kinds:
        if kind == "vector":
            columns |= {f"view{m}": list(rng.normal(y[:, None] / 8, 1, (rows, 64)).round(4)) for m in range(3)}
        elif kind == "tabular":
            columns |= {f"x{n}": rng.normal(y / 3, 1).round(3) for n in range(10)}
            columns["shop"] = np.array(list("abcdefgh"))[y + rng.integers(4, size=rows)]
            columns["day"] = (np.datetime64("2024-01-01") + rng.integers(365, size=rows)).astype(str)
        else:
            columns[kind] = [MEDIA[kind](label, rng, folder / f"{seed}-{row}") for row, label in enumerate(y)]
    return pd.DataFrame(columns), y


def read_split(folder: Path, split: str) -> tuple[Any, np.ndarray]:
    """A user's table, whose last column is the label."""
    from fusewise.io.files import read_table
    from fusewise.table.labels import file_labels

    rows = read_table([folder / f"{split}.csv"])
    label = list(rows.columns)[-1]
    return rows.drop([label]), file_labels(rows, label)[0]


def table_folder(data: list[Path]) -> Path | None:
    """The first of the user's paths that holds a train.csv."""
    return next((path for path in data if (path / "train.csv").is_file()), None)


def _picture(label: int, rng: np.random.Generator, size: tuple[int, int]) -> Image.Image:
    blobs = rng.normal(110, 40, (4 + 3 * label, 12, 3)).clip(0, 255).astype(np.uint8)
    return Image.fromarray(blobs).resize(size, Image.Resampling.BICUBIC)
