"""Conditions that the user's own functions make, by damaging the raw table."""

import copy
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from itertools import chain
from typing import Any

import numpy as np

from fusewise.errors import InputError
from fusewise.evaluation.protocols import MISMATCHED, MISSING, PROTOCOLS, Condition
from fusewise.methods.training_set import TrainingSet
from fusewise.table.matching.columns import match_columns
from fusewise.table.objects import as_table
from fusewise.table.table import Table

DamageFunction = Callable[[Any, float, np.random.Generator], Any]  # from X and a level to the damaged X
Damages = DamageFunction | Mapping[str, DamageFunction]

_STREAM = 3  # of random numbers, apart from those of the protocols and the subsets


@dataclass(frozen=True)
class OwnDamage:
    """The user's functions, and the table that they damage."""

    functions: dict[str, DamageFunction]
    X: Any  # as the user gave it
    kept: np.ndarray  # its labelled rows

    def conditions(self, levels: Sequence[float]) -> list[Condition]:
        """One for each function and each level above 0."""
        return [Condition(name, level=level) for name in self.functions for level in levels if level]

    def table(self, condition: Condition, seed: int, data: TrainingSet) -> Table:
        """The labelled rows under one of those conditions. All levels of a seed get the same random numbers."""
        name, rng = condition.damage, np.random.default_rng([seed, _STREAM])
        damaged = self.functions[name](copy.deepcopy(self.X), condition.level or 0, rng)
        if damaged is None:
            raise InputError(f"The damage {name!r} returned nothing. It must return the damaged X.")
        try:
            table = with_training_columns(as_table(damaged), data)
        except InputError as error:
            raise InputError(f"The damage {name!r} must return X in the form that it got. {error}") from error
        if len(table) != (rows := len(as_table(self.X))):
            raise InputError(f"The damage {name!r} got {rows:,} rows and returned {len(table):,}. Keep every row.")
        return table.take(self.kept)


def named_damages(damage: Damages | None) -> dict[str, DamageFunction]:
    """The functions by name. One that is given alone keeps its own."""
    if damage is None:
        return {}
    if not isinstance(damage, Mapping):
        own_name = getattr(damage, "__name__", "")
        damage = {own_name if own_name.isidentifier() else "damage": damage}
    for name, function in damage.items():
        if not callable(function):
            raise InputError(f"damage must be a function (X, level, rng), or a dict of them, not {function!r}.")
        if not isinstance(name, str) or not name.strip() or name in (*PROTOCOLS, MISSING, MISMATCHED):
            raise InputError(f"A damage cannot be called {name!r}. Name it otherwise, as in damage={{'blur': blur}}.")
    return dict(damage)


def with_training_columns(table: Table, data: TrainingSet) -> Table:
    """A table under the training rows' column names. One that it lacks raises `InputError`."""
    inputs = [*chain.from_iterable(modality.columns for modality in data.modalities), *data.roles.values()]
    widths = {name: cells.shape[1] for name, cells in data.table.columns.items() if cells.ndim == 2}
    table = match_columns(table, inputs, [list(data.table.columns)], widths)
    for column in inputs:
        table.column(column)
    return table
