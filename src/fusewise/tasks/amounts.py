"""A quantity that is written with its unit, such as 72 kg, $107k or 5:48."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from fusewise.errors import InputError
from fusewise.table.amounts.measurements import find_measurements, to_amounts
from fusewise.table.amounts.units import BARE, CLOCK, SHORT_CLOCK, TIMEDELTA, Conversion, are_counts, conversion
from fusewise.table.currencies import find_currencies
from fusewise.table.quantities import column_numbers
from fusewise.table.table import Table


class Amounts(NamedTuple):
    values: np.ndarray  # (n,) with NaN for blanks
    unit: str  # of all the values; BARE for plain numbers


def read_amounts(table: Table, name: str) -> Amounts:
    """A column in its commonest unit. 107k is the plain number 107,000, and 5:48 is 348 seconds."""
    found = find_measurements(table, name)
    if len(currencies := find_currencies(table.column(name)) or []) > 1:
        raise InputError(f"{name!r} mixes the currencies {' and '.join(currencies)}. Convert them to one.")
    if found is None:
        return Amounts(column_numbers(table, name), BARE)
    units = [BARE, *found.units] if are_counts(found.units) else found.units
    values = to_amounts(table, name, found._replace(units=units, other_units=[])).values  # it refuses other units
    checked = column_numbers(replace(table, columns={name: values}), name)
    return Amounts(checked, "s" if units[0] in (CLOCK, SHORT_CLOCK, TIMEDELTA) else units[0])


def in_unit(table: Table, name: str, unit: str) -> np.ndarray:
    """A column (n,) in a model's unit. Where either has no unit, the numbers stay as they are."""
    values, own_unit = read_amounts(table, name)
    change = Conversion(1.0) if BARE in (unit, own_unit) else conversion(own_unit, (unit,))
    if change is None:
        raise InputError(f"{name!r} is in {own_unit!r}, but the model predicts in {unit!r}. Convert it.")
    return values * change.factor + change.offset
