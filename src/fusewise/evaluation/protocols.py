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
PAPER_PROTOCOLS = ("gaussian", "salt-and-pepper", "time-varying")  # from Predictive Dynamic Fusion
WITH_LEVELS = (*PAPER_PROTOCOLS, "sweep")
PROTOCOLS = ("stress", "light", CLEAN, *WITH_LEVELS)
_DEFAULT_LEVELS = (0, 5, 10)
_HIGHEST_LEVEL = 1000
_LIGHT_LEVEL = 5  # of the noise in the protocol "light"
_PAPER_CHANCE = 0.5  # that a modality of a row gets noise, in the paper's protocols


class Perturbation(NamedTuple):
    """What is done to one modality: `MISSING`, `MISMATCHED` or one of its kind's damages."""

    modality: str
    damage: str
    level: float | None = None
    chance: float = 1  # that a row gets it


@dataclass(frozen=True)
class Condition:
    """One state of the test rows, and so one row of results. The default is clean."""

    damage: str = CLEAN
    modality: str | None = None  # None where all are treated alike
    level: float | None = None
    unit: str | None = None
    perturbations: tuple[Perturbation, ...] = ()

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
    """A named list of conditions."""

    name: str
    levels: tuple[float, ...]

    @classmethod
    def named(cls, name: str, levels: Sequence[float] | None = None) -> "Protocol":
        """The protocol that a user asked for. A bad name or level raises `InputError`."""
        if name not in PROTOCOLS:
            raise InputError(f"Unknown protocol {name!r}. {suggest(str(name), PROTOCOLS)}")
        if levels is not None and name not in WITH_LEVELS:
            raise InputError(f"The protocol {name!r} takes no levels. These do: {', '.join(WITH_LEVELS)}.")
        chosen = _DEFAULT_LEVELS if levels is None else listed(levels)
        if not chosen or not all(isinstance(level, Real) and 0 <= float(level) <= _HIGHEST_LEVEL for level in chosen):
            raise InputError(f"Levels must be numbers from 0 to {_HIGHEST_LEVEL}, such as 0, 5, 10, not {levels!r}.")
        return cls(name, tuple(sorted(set(map(float, chosen)))))

    def conditions(self, modalities: Sequence[Modality]) -> list[Condition]:
        """The conditions for a model of these modalities. The clean one always comes first."""
        conditions = [Condition()]
        if self.name in PAPER_PROTOCOLS:
            conditions += [self._noise_in_all(modalities, level) for level in self.levels if level]
        for modality in modalities:
            if self.name == "stress":
                conditions += _every_damage(modality)
            elif self.name == "light":
                noise = _paper_noise(modality, "gaussian", _LIGHT_LEVEL)
                conditions += [_alone(modality, MISSING), _alone(modality, noise.damage, noise.level)]
            elif self.name == "sweep":
                conditions += [self._sweep(modalities, modality, level) for level in self.levels]
        return conditions

    def _noise_in_all(self, modalities: Sequence[Modality], level: float) -> Condition:
        noises = tuple(_paper_noise(modality, self.name, level, _PAPER_CHANCE) for modality in modalities)
        return Condition(self.name, None, level, "ε", noises)

    def _sweep(self, modalities: Sequence[Modality], swept: Modality, level: float) -> Condition:
        """One modality at this level, and the others at the middle level."""
        noises = []
        for modality in modalities:
            epsilon = level if modality is swept else median_low(self.levels)
            if epsilon:
                noises.append(_paper_noise(modality, "gaussian", epsilon))
        return Condition(self.name, swept.name, level, "ε", tuple(noises))


def listed(values: Any) -> list[Any]:
    """A list of the values, or of the one value that was given alone."""
    return list(values) if hasattr(values, "__iter__") and not isinstance(values, str) else [values]


def _every_damage(modality: Modality) -> Iterator[Condition]:
    yield _alone(modality, MISSING)
    yield _alone(modality, MISMATCHED)
    for name, damage in modality.damages.items():
        for level in dict.fromkeys(damage.levels):
            yield _alone(modality, name, level)


def _alone(modality: Modality, damage: str, level: float | None = None) -> Condition:
    unit = None if level is None else modality.damages[damage].unit
    return Condition(damage, modality.name, level, unit, (Perturbation(modality.name, damage, level),))


def _paper_noise(modality: Modality, style: str, epsilon: float, chance: float = 1) -> Perturbation:
    """The PDF paper's noise at level epsilon. A kind that lacks the style gets Gaussian noise."""
    damage, level, share = modality.noise_at(epsilon, style)
    return Perturbation(modality.name, damage, level, chance * share)
