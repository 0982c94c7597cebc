"""What every kind of modality does: recognise a column, read it, damage it and encode it."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from enum import IntEnum
from typing import Any, ClassVar, NamedTuple, Self

import numpy as np
from torch import Tensor

from fusewise.encoders.base import Encoder, EncoderChoice
from fusewise.encoders.runtime import Runtime
from fusewise.table.table import Table


class Status(IntEnum):
    OK = 0
    MISSING = 1
    UNREADABLE = 2
    SUSPECT = 3


class Encoded(NamedTuple):
    """One modality of n rows."""

    vectors: Tensor  # (n, width) float32, finite, on the CPU; zero where the status is not OK
    status: np.ndarray  # (n,) of Status
    problems: dict[int, str]  # why each unreadable row is so


@dataclass(frozen=True)
class Damage:
    """One way in which an input goes bad."""

    apply: Callable[[Any, Any, np.random.Generator], Any]  # (input, level, rng) to a damaged copy
    levels: tuple[float, ...]  # from mild to ruinous
    unit: str  # what a level measures

    def level(self, severity: Any) -> Any:
        """The level at a severity from 0 to 1."""
        return np.interp(severity, np.linspace(0, 1, len(self.levels)), self.levels)


@dataclass(frozen=True)
class Corruption:
    """A request to damage rows. With no name or level, each row draws its own, as in training."""

    damage: str | None = None
    level: float | None = None
    seed: int = 0


@dataclass
class Modality:
    """A named input of the model. Its fields, but for the encoder, are plain JSON and are saved as such."""

    kind: ClassVar[str]
    damages: ClassVar[Mapping[str, Damage]]
    is_media: ClassVar[bool] = False  # read by a pretrained encoder, which hides how far a damaged input strays

    name: str
    columns: list[str]
    width: int = field(default=0, kw_only=True)  # of its vectors; 0 until the encoder has run
    encoder: Encoder | None = field(default=None, kw_only=True)

    @classmethod
    def recognises(cls, table: Table, column: str) -> bool:
        """Whether a column is of this kind, judged from a sample of the rows in which it is filled."""
        return False

    @classmethod
    def companions(cls, table: Table, column: str) -> list[str]:
        """Further kinds that a recognised column holds, each of which becomes `<column>_<kind>`."""
        return []

    @classmethod
    def encoder_among(cls, name: str, encoders: Mapping[str, EncoderChoice]) -> EncoderChoice | None:
        """The user's choice for this modality, or else for its kind."""
        return encoders.get(name, encoders.get(cls.kind))

    @classmethod
    def fit(cls, name: str, columns: list[str], table: Table, encoder: EncoderChoice | None, preset: str) -> Self:
        """Learn how to read these columns. It never sees the labels."""
        raise NotImplementedError

    def read(self, table: Table) -> Any:
        """What the encoder's network takes for these rows, all of which must be present and readable."""
        raise NotImplementedError

    def encode(self, table: Table, runtime: Runtime, corruption: Corruption | None = None) -> Encoded:
        raise NotImplementedError

    def describe(self, column: str) -> str:
        """How one of its columns is read, in a few words."""
        return self.kind
