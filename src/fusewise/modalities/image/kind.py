"""The kind `image`."""

from contextlib import suppress
from dataclasses import dataclass
from typing import Any, ClassVar

from PIL import Image as Pillow

from fusewise.encoders.base import Architecture, Pretrained
from fusewise.modalities.base import Originals, Parts
from fusewise.modalities.image import pictures, shades
from fusewise.modalities.image.damages import IMAGE_DAMAGES, paper_noise
from fusewise.modalities.image.parts import Regions
from fusewise.modalities.image.preprocessing import picture_settings
from fusewise.modalities.media import cells, sources
from fusewise.modalities.media.base import Media, sample_cells
from fusewise.modalities.media.sources import Unreadable
from fusewise.table.table import Table

SIDES = {"fast": 140, "default": 224, "best": 280}  # of the square that the encoder sees, in pixels, by preset
RANGE_CELLS = 256  # from which the range of a column that is not 8-bit is measured
_SMALLEST_SIDE = 112
_MOST_ENLARGED = 2  # times a small picture's own side: more pixels cost time and show nothing
# The layers to pool, as shares of the encoder's depth. Earlier layers recognise the very room or camera,
# which raises the score on a random split and helps nowhere else.
_DEPTHS = [0.9, 1]


@dataclass
class Image(Media):
    """A column of pictures, read by a pretrained image model."""

    kind = "image"
    architecture = Architecture(
        "image",
        "fusewise.modalities.image.network:ImageNetwork",
        exported="fusewise.modalities.image.exported:ExportedPixels",
    )
    default_encoders: ClassVar = dict.fromkeys(SIDES, "facebook/dinov2-small")
    damages = IMAGE_DAMAGES
    stress_rows = 64

    @classmethod
    def recognises(cls, table: Table, column: str) -> bool:
        """Pictures in memory, paths with a picture's suffix, or bytes or files that open as one."""
        return sources.mostly_hold(table, column, lambda cell: _is_picture(cell, table))

    @classmethod
    def decoding(cls, table: Table, column: str) -> dict[str, Any]:
        """The settings of `pictures.load`, with the range of values in this column's pictures."""
        arrays = cls.measures(table, column, pictures.deep_values, RANGE_CELLS)
        ranges = shades.measure_ranges(arrays, len(sample_cells(table, column, RANGE_CELLS)), pictures.SETTINGS)
        return {**pictures.SETTINGS, "side": None, "ranges": ranges}

    @classmethod
    def settings(cls, encoder: Pretrained, table: Table, column: str, preset: str) -> dict[str, Any]:
        """Those of `picture_settings`, at the preset's side. Small pictures, such as icons, get a smaller one."""
        side: float = SIDES[preset]
        usual_side = cls.median_measure(table, column, lambda source: max(pictures.size(source)))
        if usual_side:
            side = min(side, max(_SMALLEST_SIDE, _MOST_ENLARGED * usual_side))
        return picture_settings(encoder, side, _DEPTHS)

    def decode(self, source: Any) -> Pillow.Image:
        """The whole picture squeezed into the encoder's square, since a crop would lose its edges."""
        settings = self.fitted_settings
        return pictures.load(source, settings["side"], settings)

    def noise_at(self, epsilon: float, style: str) -> tuple[str, float, float]:
        """The PDF paper's noise for pictures. A picture has no time, so time-varying noise is plain noise."""
        return paper_noise(epsilon, style)

    def parts(self, originals: Originals) -> Parts:
        """Regions of the picture."""
        return Regions(self, originals)

    def preview(self, row: Table) -> dict[str, str]:
        """A thumbnail of the picture in a table's one row, as the encoder sees it."""
        return {"picture": pictures.thumbnail_uri(self.read(row)[0])}


def _is_picture(cell: Any, table: Table) -> bool:
    if sources.has_suffix(cell, pictures.SUFFIXES):
        return True
    if content := sources.file_named(cell, table) or cells.content(cell):
        with suppress(Unreadable):
            return bool(pictures.size(content))
    if hasattr(cell, "__dlpack__"):  # a NumPy array or a tensor
        return cell.ndim in (2, 3)
    return isinstance(cell, Pillow.Image)
