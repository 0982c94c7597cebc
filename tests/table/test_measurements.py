import json
from datetime import time, timedelta

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import constants

from fusewise.errors import InputError
from fusewise.table.amounts.measurements import find_measurements, to_amounts
from fusewise.table.amounts.units import conversion
from fusewise.table.objects import as_table
from fusewise.table.table import Table, cell_array


def column(*cells):
    return Table({"x": cell_array(cells)})


def amounts(table, *fitted_on):
    fitted = find_measurements(column(*fitted_on) if fitted_on else table, "x")
    return to_amounts(table, "x", fitted).values


@pytest.mark.parametrize(
    ("unit", "base", "factor"),
    [
        ("lb", "kg", constants.pound),
        ("oz", "kg", constants.ounce),
        ("st", "kg", constants.stone),
        ("in", "m", constants.inch),
        ("ft", "m", constants.foot),
        ("yd", "m", constants.yard),
        ("mi", "m", constants.mile),
        ("gal", "m3", constants.gallon),
        ("floz", "m3", constants.fluid_ounce),
        ("acre", "m2", constants.acre),
        ("ha", "m2", constants.hectare),
        ("mph", "m/s", constants.mph),
        ("km/h", "m/s", constants.kmh),
        ("knot", "m/s", constants.knot),
        ("hp", "watt", constants.hp),
        ("kcal", "kj", constants.calorie),
        ("psi", "pa", constants.psi),
        ("mmhg", "pa", constants.mmHg),
        ("week", "s", constants.week),
        ("gib", "byte", constants.gibi),
    ],
)
def test_factors_agree_with_scipy(unit, base, factor):
    assert conversion(unit, (base,)) == pytest.approx((factor, 0))


def test_temperatures_agree_with_scipy():
    expected = [constants.convert_temperature(value, scale, "C") for value, scale in [(98.6, "F"), (300, "K")]]
    np.testing.assert_allclose(amounts(column("98.6 °F", "300K", "-4℃"), "20°C"), [*expected, -4])


@pytest.mark.parametrize(
    ("cells", "expected"),
    [
        (["41.07kg", "2 KG", "500 g", "n/a", None], [41.07, 2, 0.5, np.nan, np.nan]),
        (["1,5 kg", "1.200,5 kg", "1.200 kg"], [1.5, 1200.5, 1200]),
        (["180 cm", "170cm", "1\xa0000 cm", "1.8 m", "5'11\"", "5′ 11″"], [180, 170, 1000, 180, 180.34, 180.34]),
        (["$1.2M", "$350K", "$40k", "950"], [1200, 350, 40, 0.95]),
        (["1 room", "3 Rooms", "4"], [1, 3, 4]),
        (["90 m²", "80 m2", "1,000 sq. ft", "2.5 m2"], [90, 80, 92.90304, 2.5]),
        (["6.5 l/100km", "7 L/100km"], [6.5, 7]),
    ],
)
def test_a_column_is_read_in_its_commonest_unit(cells, expected):
    np.testing.assert_allclose(amounts(column(*cells)), expected)


@pytest.mark.parametrize(
    "cell",
    [
        *["1:30:00", "01:30:00.000", "0 days 01:30:00", "0 days, 1:30:00", "0.01:30:00", "0d 01:30", "PT1H30M"],
        *["P0DT1H30M0S", "1h 30m", "1H30M", "1h30", "1 hr 30 mins", "1 hour and 30 minutes", "90m", "1,5 h", "5400s"],
        *[timedelta(minutes=90), np.timedelta64(90, "m"), pd.Timedelta("90min"), time(1, 30)],
    ],
)
def test_ways_to_write_a_duration(cell):
    assert amounts(column(cell), timedelta(seconds=1)) == [5400]


@given(st.lists(st.timedeltas(timedelta(days=-400), timedelta(days=400)), min_size=1))
def test_durations_as_python_and_pandas_write_them(durations):
    for write in (str, lambda one: str(pd.Timedelta(one)), lambda one: pd.Timedelta(one).isoformat()):
        read = amounts(column(*map(write, durations)), timedelta(seconds=1))
        np.testing.assert_allclose(read, [one.total_seconds() for one in durations], atol=1e-6)


def test_a_column_of_durations_is_converted_and_a_bare_number_is_not():
    assert amounts(as_table({"x": pd.to_timedelta([120], unit="s")}), "5 min") == [2]
    assert amounts(as_table({"x": np.array([120])}), "5 min") == [120]
    with pytest.raises(InputError, match="holds durations"):
        amounts(as_table({"x": pd.to_timedelta([120], unit="s")}), "5 kg")


@pytest.mark.parametrize(
    ("cell", "fitted_on"),
    [
        ("5 cm", ["1 kg"]),
        ("5", ["1 kg", "2 lb"]),
        ("heavy", ["1 kg"]),
        ("1:30", ["1:30:00"]),
        ("1:30", ["2 h"]),
        ("90", ["1:30:00"]),
    ],
)
def test_what_cannot_be_converted_is_refused_with_its_row(cell, fitted_on):
    with pytest.raises(InputError, match=f"row 1: '{cell}' in column 'x' is not a (measurement|duration)"):
        amounts(column(fitted_on[0], cell), *fitted_on)


@pytest.mark.parametrize(
    "cells",
    [["12A", "14C", "3F"], ["1 Elm St", "2 Oak St", "3 Ash Rd", "4 Fir Rd"], ["5", "6", "7 lb"], ["007AB"], ["a1b2"]],
)
def test_not_measurements(cells):
    assert find_measurements(column(*cells), "x") is None


@pytest.mark.parametrize(
    ("cells", "expected"),
    [
        (["$2,465/mo", "$900 / month", "$1,200 per month", "€800/mo", "$12,000/yr"], [2465, 900, 1200, 800, 1000]),
        (["45,000 €/yr", "50,000 €/yr", "$60k/yr", "Rs. 1,000.5 per month"], [45_000, 50_000, 60_000, 12_006]),
        (["2,240+", "1,500.5", "17", "<5", "> 90", "~20", "10k+"], [2240, 1500.5, 17, 5, 90, 20, 10_000]),
        (["500+ sold", "12 sold", "<5 sold"], [500, 12, 5]),
    ],
)
def test_rates_and_bounds(cells, expected):
    np.testing.assert_allclose(amounts(column(*cells)), expected)


def test_the_milliseconds_that_pandas_writes_are_not_taken_for_seconds():
    waits = pd.DataFrame({"x": pd.to_timedelta([90, 0, 7200], unit="s")})
    fitted = find_measurements(as_table(waits), "x")
    with_units = as_table(json.loads(waits.to_json(orient="records", date_format="iso")))
    assert to_amounts(with_units, "x", fitted).values.tolist() == [90, 0, 7200]
    with pytest.raises(InputError, match=r"row 0: .* 90000 has no unit.*milliseconds"):
        to_amounts(as_table([{"x": 90_000}, {"x": 0}]), "x", fitted)
