"""The registry of kinds. A new kind is one file and one line here."""

from fusewise.modalities.audio.kind import Audio
from fusewise.modalities.base import Modality
from fusewise.modalities.image.kind import Image
from fusewise.modalities.tabular import Tabular
from fusewise.modalities.text.kind import Text
from fusewise.modalities.vector import Vector
from fusewise.modalities.video.kind import Video

# A column goes to the first kind that recognises it.
_IN_ORDER: list[type[Modality]] = [
    Video,  # before Audio, which takes any file with sound, and Image, which takes any GIF
    Audio,
    Vector,
    Image,
    Text,
    Tabular,
]
KINDS = {kind.kind: kind for kind in _IN_ORDER}
