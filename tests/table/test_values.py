from datetime import date, datetime

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from fusewise.errors import InputError
from fusewise.table.dates import shared_zone
from fusewise.table.table import Table, cell_array
from fusewise.table.values import blank, date_format, number_format, to_categories, to_days, to_numbers

seeded = settings(derandomize=True, deadline=None, max_examples=60, database=None)


def column(*cells, **fields):
    return Table({"x": cell_array(cells)}, **fields)


def numbers(table, fitted=None):
    return to_numbers(table, "x", number_format(fitted or table, "x")).values.tolist()


def days(table, fitted=None):
    return to_days(table, "x", date_format(fitted or table, "x")).values.tolist()


def day(*fields):
    return (date(*fields) - date(1970, 1, 1)).days


def test_blank():
    assert blank([None, np.nan, pd.NaT, pd.NA, "", " \t", "NA", 0, np.zeros(2)]).tolist() == [1] * 6 + [0] * 3


@pytest.mark.parametrize(
    ("text", "value"),
    {
        "1,234.5": 1234.5,
        "1.234,5": 1234.5,
        "1\u202f234,5 €": 1234.5,
        "1'234.5": 1234.5,
        "12,34,567": 1234567,
        "($1,200.00)": -1200,
        "−3": -3,
        "3-": -3,
        "12.3%": 0.123,
        "1,5E+03": 1500,
        "-inf": -np.inf,
        "#N/A": np.nan,
        "?": np.nan,
    }.items(),
)
def test_number_formats(text, value):
    np.testing.assert_array_equal(numbers(column(text, "2")), [value, 2])


@seeded
@given(st.lists(st.integers(-(10**10), 10**10), min_size=1), st.sampled_from([",.", ".,", " ,", "'."]))
def test_any_locale_reads_as_the_plain_one(cents, marks):
    texts = [f"{cent / 100:,.2f}".translate(str.maketrans(",.", marks)) for cent in cents]
    assert numbers(column(*texts), fitted=column("1.5")) == [cent / 100 for cent in cents]


@pytest.mark.parametrize(
    "cells", [["007", "12"], [True, False], ["1", "2", "3+", "3+"], ["1.2.3"], ["1_0"], ["NA"], [[1, 2]]]
)
def test_not_numbers(cells):
    assert number_format(column(*cells), "x") is None


def test_an_ambiguous_number_follows_its_column_then_its_file_then_fit():
    german, english = column("1,5", separator=";"), column("1.5", separator=",")
    assert numbers(column("1.234", "2,5", "3,5"), english) == [1234, 2.5, 3.5]
    assert numbers(column("1.234", decimal=","), english) == [1234]
    assert numbers(column("1.234", separator=";"), german) == [1234]
    assert numbers(column("1.234", separator=","), english) == [1.234]
    for fitted in (None, english):
        with pytest.raises(InputError, match=r"row 1: '1.234'.*more than one number"):
            numbers(column("5", "1.234", separator=";"), fitted)


def test_junk_among_numbers_is_named():
    with pytest.raises(InputError, match="row 5: 'about 6' in column 'x' is not a number"):
        numbers(column(*"12345", "about 6"))


@seeded
@given(
    st.lists(st.dates(date(1950, 1, 1), date(2049, 12, 31))),
    st.sampled_from(["%Y-%m-%d", "%d/%m/%Y", "%m/%d/%y", "%d.%m.%y", "%d-%b-%y", "%A, %B %d, %Y", "%Y/%m/%d"]),
)
def test_date_formats(dates, pattern):
    dates = [*dates, date(2024, 1, 31)]
    table = column(*(one.strftime(pattern) for one in dates))
    assert days(table) == [(one - date(1970, 1, 1)).days for one in dates]


def test_times_and_zones():
    cells = (
        "2024-01-31T14:00:00+02:00",
        "1/31/2024 12:00 PM",
        "2024-01-31 14:00 GMT+2",
        datetime(2024, 1, 31, 12),
    )
    assert to_days(column(*cells), "x", "mdy", zone="UTC").values.tolist() == [day(2024, 1, 31) + 0.5] * 4
    stamps = Table({"x": np.array(["2024-01-31", "NaT"], dtype="datetime64[ns]")})
    np.testing.assert_array_equal(days(stamps), [day(2024, 1, 31), np.nan])


@pytest.mark.parametrize(
    "cell",
    [
        "2024-01-31T18:00:00-08:00",
        "2024-01-31 18:00:00.000+0530",
        "2024-01-31T18:00Z",
        "2024-01-31 18:00 GMT+2",
        "1/31/2024 6:00 PM PST",
        "2024-01-31T18:00+01:00[Europe/Oslo]",
        "2024-01-31 18:00 Asia/Tokyo",
        "Wed, 31 Jan 2024 18:00:00 -0500 (EST)",
        "Wed Jan 31 18:00:00 +0900 2024",
        "Wed Jan 31 18:00:00 PDT 2024",
        "31/Jan/2024:18:00:00 -0700",
        pd.Timestamp("2024-01-31 18:00", tz="America/Denver"),
    ],
)
def test_the_local_hour_counts(cell):
    assert days(column(cell)) == [day(2024, 1, 31) + 0.75]


@pytest.mark.parametrize(
    ("fitted", "zone", "hours"),
    [
        ([pd.Timestamp(f"2024-{month}-01", tz="Europe/Oslo") for month in (1, 7)], "Europe/Oslo", [14, 12]),
        (["2024-01-01T09:00-05:00", "2024-01-02T10:00-0500"], "-05:00", [7, 12]),
        (["2024-01-01T09:00Z", "2024-01-01 09:00 UTC"], "UTC", [12, 3]),
        (["2024-01-01T09:00Z", "2024-01-01T09:00+01:00"], None, [12, 12]),
        (["2024-01-01 09:00"], None, [12, 12]),
    ],
)
def test_utc_and_the_one_zone_of_the_training_rows_convert(fitted, zone, hours):
    assert shared_zone(fitted) == zone
    read = to_days(column("2024-07-01T12:00Z", "2024-07-01T12:00+09:00"), "x", "?", zone).values
    np.testing.assert_allclose((read - day(2024, 7, 1)) * 24, hours, atol=1e-6)


def test_an_ambiguous_date_needs_its_column_or_fit():
    assert days(column("01/02/2024"), column("13/02/2024")) == [day(2024, 2, 1)]
    assert days(column("01/02/2024", "01/13/2024", "01/14/2024"), column("13/02/2024"))[0] == day(2024, 1, 2)
    with pytest.raises(InputError, match=r"'01/02/2024'.*2024-01-31"):
        days(column("01/02/2024"))


def test_parts_of_one_file_are_read_alike():
    fitted, month_first, either = column("13/02/2024"), column("01/13/2024"), column("01/02/2024")
    shown = to_days(month_first, "x", "dmy").format
    assert days(either.with_settled({"x": shown}), fitted) == [day(2024, 1, 2)]
    assumed = to_days(either, "x", "dmy").format
    with pytest.raises(InputError, match="earlier dates"):
        days(month_first.with_settled({"x": assumed}), fitted)


def test_reading_leaves_the_table_as_it_was():
    table = column("1,5", "2")
    assert to_numbers(table, "x", ".").format == ","
    assert to_numbers(column("2"), "x", ".").format is None
    assert table.with_settled({"a": "."}).with_settled({"b": ","}).settled == {"a": ".", "b": ","}
    assert table.settled == {}
    for mapping in (table.settled, table.columns, table.headers):
        with pytest.raises(TypeError):
            mapping["x"] = None


def test_category_keys():
    groups = [[1, 1.0, "1", "1.0"], [True, "TRUE"], ["Café", "cafe\u0301\xa0"], ["007"], [7], [None, " "]]
    keys = [set(to_categories(group)) for group in groups]
    assert keys == [{"1"}, {"1"}, {"café"}, {"007"}, {"7"}, {None}]


@pytest.mark.parametrize("cells", [["1.2.3", "2.10.1"], ["2-1", "3-2"], ["1/2", "3/4"], ["May", "June"], ["2h", "5h"]])
def test_not_dates(cells):
    assert date_format(column(*cells), "x") is None


def test_a_year_of_two_digits_lies_in_1950_to_2049():
    assert days(column("31.12.49", "01.01.50")) == [day(2049, 12, 31), day(1950, 1, 1)]
