"""The kinds, by name."""

from typing import TypeVar

from fusewise.errors import InputError
from fusewise.modalities.base import Modality
from fusewise.registry import Registry

Kind = TypeVar("Kind", bound=type[Modality])

# A column goes to the first kind that recognises it.
KINDS: Registry[Modality] = Registry(
    {
        # Video comes before Audio, which takes any file with sound, and before Image, which takes any GIF.
        "video": "fusewise.modalities.video.kind:Video",
        "audio": "fusewise.modalities.audio.kind:Audio",
        "series": "fusewise.modalities.series.kind:Series",  # before Vector and Image, which take any array
        "vector": "fusewise.modalities.vector:Vector",
        "image": "fusewise.modalities.image.kind:Image",
        "text": "fusewise.modalities.text.kind:Text",
        "tabular": "fusewise.modalities.tabular.kind:Tabular",
    }
)
# What else a column may be declared as.
TYPES = ("category", "number", "date", "tags")  # of a table's column
ROLES = ("dialogue", "speaker")
OTHER_WORDS = (*TYPES, *ROLES, "ignore")


def register(kind: Kind) -> Kind:
    """Make a kind of your own known to `modalities=`, to saved models and to the commands.

    Parameters
    ----------
    kind : subclass of Modality
        It needs a class attribute `kind` of its own. It is asked to recognise a column before the built-in kinds are.

    Returns
    -------
    The same class, so that this can be a decorator.
    """
    if not (isinstance(kind, type) and issubclass(kind, Modality) and "kind" in vars(kind)):
        raise InputError(f'register takes a subclass of Modality that sets kind = "a name", not {kind!r}.')
    if kind.kind in OTHER_WORDS:
        raise InputError(f"{kind.__name__} has the name {kind.kind!r}, which is built in. Give it a name of its own.")
    KINDS.add(kind.kind, kind)
    return kind
