"""The conditions under which a model is scored, and the named lists of them."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from numbers import Real
from statistics import median_low
from typing import Any, NamedTuple

from fusewise.errors import InputError, suggest
from fusewise.modalities.base import Modality

CLEAN, MISSING, MISMATCHED = "clean", "missing", "mismatched"
BY_COIN = ("gaussian", "salt-and-pepper", "time-varying")  # the PDF paper's
BY_LEVEL = (*BY_COIN, "sweep")
PROTOCOLS = ("stress", "light", CLEAN, *BY_LEVEL)
_LEVELS, _HIGHEST_LEVEL = (0, 5, 10), 1000


class Hit(NamedTuple):
    """What befalls one modality: `MISSING`, `MISMATCHED` or one of its kind's damages."""

    modality: str
    damage: str
    level: float | None = None
    chance: float = 1  # that a row suffers it


@dataclass(frozen=True)
class Condition:
    damage: str = CLEAN
    modality: str | None = None  # None where all are treated alike
    level: float | None = None
    unit: str | None = None
    hits: tuple[Hit, ...] = ()

    def describe(self) -> dict[str, Any]:
        """Its columns in a frame of results."""
        level = None if self.level is None else f"{self.level:g}"
        return {
            "condition": " ".join(part for part in (self.modality, self.damage, level) if part),
            "modality": self.modality,
            "damage": self.damage,
            "level": math.nan if self.level is None else float(self.level),
            "unit": self.unit,
        }


@dataclass(frozen=True)
class Protocol:
    name: str
    levels: tuple[float, ...]

    @classmethod
    def named(cls, name: str, levels: Sequence[float] | None = None) -> "Protocol":
        if name not in PROTOCOLS:
            raise InputError(f"Unknown protocol {name!r}. {suggest(str(name), PROTOCOLS)}")
        if levels is not None and name not in BY_LEVEL:
            raise InputError(f"The protocol {name!r} takes no levels. These do: {', '.join(BY_LEVEL)}.")
        chosen = _LEVELS if levels is None else listed(levels)
        if not chosen or not all(isinstance(level, Real) and 0 <= float(level) <= _HIGHEST_LEVEL for level in chosen):
            raise InputError(f"Levels must be numbers from 0 to {_HIGHEST_LEVEL}, such as 0, 5, 10, not {levels!r}.")
        return cls(name, tuple(sorted(set(map(float, chosen)))))

    def conditions(self, modalities: Sequence[Modality]) -> list[Condition]:
        """The clean condition always comes first."""
        return [Condition(), *self._troubles(modalities)]

    def _troubles(self, modalities: Sequence[Modality]) -> Iterator[Condition]:
        if self.name in BY_COIN:
            for level in filter(None, self.levels):
                hits = tuple(_paper_noise(modality, self.name, level, 0.5) for modality in modalities)
                yield Condition(self.name, None, level, "ε", hits)
        for modality in modalities:
            if self.name == "stress":
                yield from (_alone(modality, fault) for fault in (MISSING, MISMATCHED))
                for name, damage in modality.damages.items():
                    yield from (_alone(modality, name, level) for level in dict.fromkeys(damage.levels))
            elif self.name == "light":
                yield _alone(modality, MISSING)
                yield _alone(modality, *_paper_noise(modality, "gaussian", 5)[1:3])
            elif self.name == "sweep":
                for level in self.levels:
                    noises = [(m, level if m is modality else median_low(self.levels)) for m in modalities]
                    hits = tuple(_paper_noise(m, "gaussian", noise) for m, noise in noises if noise)
                    yield Condition(self.name, modality.name, level, "ε", hits)


def listed(values: Any) -> list[Any]:
    """Several values, or one that stands alone."""
    return list(values) if hasattr(values, "__iter__") and not isinstance(values, str) else [values]


def _alone(modality: Modality, damage: str, level: float | None = None) -> Condition:
    unit = None if level is None else modality.damages[damage].unit
    return Condition(damage, modality.name, level, unit, (Hit(modality.name, damage, level),))


def _paper_noise(modality: Modality, style: str, epsilon: float, chance: float = 1) -> Hit:
    """The PDF paper's noise at level epsilon. A kind that lacks the style gets Gaussian noise."""
    damage, level, share = modality.noise_at(epsilon, style)
    return Hit(modality.name, damage, level, chance * share)
