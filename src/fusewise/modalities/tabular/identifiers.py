"""Columns that only tell rows apart. In a table that was ever sorted by class, they would give the label away."""

import re

import numpy as np
import pandas as pd

from fusewise.modalities.tabular import codes
from fusewise.modalities.text.languages import split_words
from fusewise.table.lists import MOST_TAGS
from fusewise.table.naming import is_id_name
from fusewise.table.values import to_categories

_SAMPLE = 256  # cells
_MANY_IDS = 50  # distinct values, above which a column that is named like an id is one
_UNIQUE_SHARE = 0.95  # of distinct values, above which codes are identifiers
_FEWEST_CODES = 8  # rows; fewer are all different by chance
_FEWEST_DENSE = 20  # rows from which distinct whole numbers can be too close together to be measurements
_EXPECTED_REPEATS = 10  # that measurements so close together would have, for none to be telling
_SENTENCE_WORDS = 3
_FIRST_YEAR, _LAST_YEAR = 1500, 2050
_YEAR_NAME = re.compile(r"(.*[\W_])?(year|yr)([\W_].*)?|year[a-z]+", re.IGNORECASE)
_ROW_NUMBER_NAME = re.compile(r"|unnamed.*|index|idx|level_0|__index_level_\d+__|row|row[ _]?(no|num|number)|#|no\.")
_ID_WORD = re.compile(r"(.*[\W_])?(id|uuid|guid)|.*(?-i:[a-z](Id|ID))", re.IGNORECASE)
_SOURCE_NAME = re.compile("patient|subject|participant|person|speaker|sample|session|recording|video", re.IGNORECASE)
_ONE_CLASS_SHARE = 0.95  # of the values, whose rows all have the same class
_LONGEST_ID_LIST = 512
_FEWEST_IDS_A_PLACE = 2  # distinct numbers, for each place in the longest list
_EXPECTED_IN_LISTS = 5  # repeats within lists; if so many are expected, having none is no accident
_FEWEST_SCATTERED, _MENTIONS_AN_ID, _WIDE_GAP = 10, 3, 4  # distinct numbers; mentions of each; steps between them
_CODE = re.compile(r"(?=.*\d)[\w.:@/#+-]+|[\w.+-]+@[\w.-]+|\w+://\S+", re.ASCII)
_CAPITALS = re.compile(r"[A-Z_-]+")


def among_numbers(column: str, values: np.ndarray, strata: np.ndarray | None) -> str | None:
    """Why a column of whole numbers only tells rows apart, if so. `strata` are the rows' classes."""
    count, distinct = len(values), len(pd.unique(values))
    named_as_index = bool(_ROW_NUMBER_NAME.fullmatch(column.strip().casefold()))
    named = named_as_index or is_id_name(column)
    if not named and (_YEAR_NAME.fullmatch(column) or _FIRST_YEAR <= values.min() <= values.max() <= _LAST_YEAR):
        return None
    counts_up = count > 3 and values[0] in (0, 1) and (np.diff(values) == 1).all()
    dense = distinct == count >= _FEWEST_DENSE and count**2 / 2 > _EXPECTED_REPEATS * np.ptp(values)
    if counts_up or (named and dense) or column == "Unnamed: 0":  # a saved index may repeat
        return "a row number"
    if strata is not None and codes.numbers_sorted_records(values, strata):
        return "a record number, in a table that is sorted by the target"

    # Only its name or only its values speak against the column, and the target can outweigh either.
    if dense or (named_as_index and distinct == count):
        reason = "a row number"
    elif _named_with_many_values(column, count, distinct):
        reason = "an identifier"
    else:
        return None
    if strata is None or _are_sources(column, values, strata):
        return reason
    if distinct > _UNIQUE_SHARE * count and _ID_WORD.fullmatch(column.strip()):
        return reason  # its order can only show how the ids were handed out
    return None if codes.values_tell(values, strata) or codes.order_tells(values, strata) else reason


def among_strings(column: str, cells: np.ndarray, strata: np.ndarray | None) -> str | None:
    """Why a column of filled cells that are no numbers only tells rows apart, if so."""
    keys = to_categories(cells)
    count, distinct = len(keys), len(pd.unique(keys))
    sample = keys[:_SAMPLE]
    if count >= _FEWEST_CODES and distinct > _UNIQUE_SHARE * count and all(map(_CODE.fullmatch, sample)):
        return "an identifier"
    if not _named_with_many_values(column, count, distinct) or np.mean(list(map(_is_sentence, sample))) >= 0.5:
        return None
    if strata is None or (all(map(_CODE.fullmatch, sample)) and _are_sources(column, keys, strata)):
        return "an identifier"
    first_words = np.array([key.partition(" ")[0] for key in keys], object)
    return None if codes.values_tell(keys, strata) or codes.values_tell(first_words, strata) else "an identifier"


def are_id_lists(column: str, rows: list[np.ndarray]) -> bool:
    """Whether lists of whole numbers name things, such as the items in a basket, and measure nothing."""
    if not rows or not 0 < max(map(len, rows)) <= _LONGEST_ID_LIST:
        return False
    is_named = column.casefold().endswith("s") and is_id_name(column[:-1])
    is_uneven = len(set(map(len, rows))) > 1
    are_distinct_items = _never_repeat(rows) and not _may_be_amounts(rows, is_uneven)
    return is_named or are_distinct_items or (is_uneven and _are_scattered(np.concatenate(rows)))


def _may_be_amounts(rows: list[np.ndarray], is_uneven: bool) -> bool:
    """Whether lists have another reason never to repeat: they are pairs, such as a game's score, or lie in order.

    So do a least, a median and a most, or the times of events. Sorted baskets differ in length, and their items recur.
    """
    in_order = all(abs(np.sign(np.diff(row)).sum()) == len(row) - 1 for row in rows if len(row))
    if not is_uneven:
        return in_order or len(rows[0]) == 2
    counts = pd.Series(np.concatenate(rows)).value_counts()
    return in_order and counts.head(MOST_TAGS).sum() < counts.sum() / 2


def _never_repeat(rows: list[np.ndarray]) -> bool:
    """Whether no list holds a number twice, although the numbers at different places are so alike that many would."""
    numbers = pd.Series(np.concatenate(rows))
    places = np.concatenate([np.arange(len(row)) for row in rows])
    if numbers.nunique() < _FEWEST_IDS_A_PLACE * (places.max() + 1):  # rankings hold every number in every list
        return False
    # Of all the pairs of numbers that are at different places, in any rows, the share that are equal.
    equal = np.square(numbers.value_counts()).sum() - np.square(numbers.groupby(places).value_counts()).sum()
    chance = equal / max(1, len(numbers) ** 2 - np.square(np.bincount(places)).sum())
    expected = chance * sum(len(row) * (len(row) - 1) / 2 for row in rows)
    return bool(expected >= _EXPECTED_IN_LISTS and all(len(np.unique(row)) == len(row) for row in rows))


def _are_scattered(numbers: np.ndarray) -> bool:
    """Whether the same few numbers recur, with uneven gaps between them. A sensor's readings fill their range."""
    distinct, counts = np.unique(numbers[np.isfinite(numbers)], return_counts=True)
    gaps = np.diff(distinct).astype(np.int64)
    if len(gaps) < _FEWEST_SCATTERED or np.median(counts) < _MENTIONS_AN_ID:
        return False
    return bool(np.median(gaps) > _WIDE_GAP * np.gcd.reduce(gaps) and np.median(gaps) > 2 * gaps.min())


def is_code(cell: object) -> bool:
    """Whether a cell is one token that is no word, such as K12345 or LHR."""
    text = str(cell).strip()
    return bool(_CODE.fullmatch(text) or _CAPITALS.fullmatch(text))


def _named_with_many_values(column: str, count: int, distinct: int) -> bool:
    return is_id_name(column) and (distinct > _MANY_IDS or distinct > count / 2)


def _are_sources(column: str, values: np.ndarray, strata: np.ndarray) -> bool:
    """Whether each value is a patient or the like, whose rows share a label. New rows will come from new ones."""
    if not _SOURCE_NAME.search(column) or len(values) < 2 * len(pd.unique(values)):
        return False
    classes_by_value = pd.Series(strata).groupby(values).nunique()
    return bool((classes_by_value == 1).mean() >= _ONE_CLASS_SHARE)


def _is_sentence(text: str) -> bool:
    return len(split_words(text)) >= _SENTENCE_WORDS
