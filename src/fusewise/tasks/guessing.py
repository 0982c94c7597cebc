"""Guesses which task a file's target column poses, and says why."""

import re
from collections import Counter
from typing import NamedTuple

import numpy as np
import pandas as pd

from fusewise.errors import InputError
from fusewise.table.amounts.measurements import find_measurements
from fusewise.table.quantities import FEW_VALUES, are_amounts, is_numbering, is_plainly_a_quantity, rough_numbers
from fusewise.table.table import Table
from fusewise.table.tags import SEPARATORS, holds_tags, is_bracketed, split_tags, tag_separator
from fusewise.table.values import blank
from fusewise.tasks.classification import Classification
from fusewise.tasks.multilabel import MultiLabel
from fusewise.tasks.regression import Regression

_SMOOTH_COUNTS = 0.5  # the correlation between the counts of neighbouring values, from which they are a quantity
_NEGATIVE_CODES = 9  # surveys keep -1 to -9 for kinds of no answer; a run with more negatives is a quantity
_SCALE_POINTS = 11  # a rating has up to so many values, whatever its column is called
_YEARS, _OTHER_MEASURES = range(1000, 2101), range(10, 1000)  # where an even spread of whole numbers measures something
_FIRST_CODES = (100, 101, 201, 301, 1000, 1001)  # but a run from one of these is a numbering
_FILLED = 0.5  # the share of its range that such a spread fills
_COMMON_DECIMALS = {"0", "5", "25", "50", "75"}  # of halves and quarters, which seldom give a cell such as 5,5
_TELLING_REPEATS = 3  # cells such as 6,6 that decimals would be expected to show, for their absence to mean tags
# The last of these words in a column's name says what its whole numbers are.
_QUANTITY_WORD = re.compile(
    "age|year|yr|day|hour|minute|second|duration|price|cost|amount|salary|income|score|point|mark|percent(age)?|"
    "count|total|quantity|weight|height|length|distance|speed|temp(erature)?"
)
_CLASS_WORD = re.compile("label|class|category|group|type|code|id|zip|postcode")


class Guess(NamedTuple):
    task: str  # its name
    reason: str  # a clause, such as "'price' holds amounts such as '$1,200'"
    doubt: str = ""  # if the column could well pose another task, a sentence that says how to ask for it


def guess_task(table: Table, name: str) -> Guess:
    """The task of predicting a column. It refuses one that can as well be read as decimals or as tags.

    >>> from fusewise.table.objects import as_table
    >>> guess = guess_task(as_table({"price": ["$1,200", "$950", "$20"]}), "price")
    >>> guess.task, guess.reason
    ('regression', "'price' holds amounts such as '$1,200'")
    """
    cells = table.column(name)
    if holds_tags(cells):
        return Guess(MultiLabel.name, f"{name!r} holds a list in each row")
    filled = cells.ravel()[~blank(cells.ravel())]
    texts, counts = np.unique(np.array([str(cell) for cell in filled], dtype=object), return_counts=True)
    guess = None
    if len(texts):
        guess = _numbered_tags(table, name, texts, counts) or _quantity(table, name, texts, counts) or _tags(texts)
    guess = guess or Guess(Classification.name, f"{len(texts):,} distinct labels")
    return guess._replace(reason=f"{name!r} holds {guess.reason}")


def _numbered_tags(table: Table, name: str, texts: np.ndarray, counts: np.ndarray) -> Guess | None:
    """Tags such as 3,12,27, or such as 6,9, which could also be a number with a decimal comma."""
    cells = [split_tags(text, ",") for text in texts]
    if any(map(is_bracketed, texts)) or not all(part.isdigit() for parts in cells for part in parts):
        return None
    joined = np.array([len(parts) > 1 for parts in cells])
    if not joined.any():
        return None
    tags = _as_tags(cells, ",")
    if np.isnan(rough_numbers(texts[joined])).any():
        return tags

    firsts, lasts = Counter[str](), Counter[str]()
    for parts, count in zip(cells, counts.tolist()):
        zero_padded = any(len(part) > 1 and part[0] == "0" for part in parts[1:])
        if zero_padded or len(set(parts)) < len(parts):  # 6,05 or 6,6
            return None
        firsts.update(dict.fromkeys(parts[:1], count))
        lasts.update(dict.fromkeys(parts[1:], count))
    if lasts.keys() <= _COMMON_DECIMALS or sum(lasts[part] for part in firsts) < lasts.total() / 2:
        return None
    expected_repeats = sum(firsts[part] * lasts[part] for part in firsts) / firsts.total()
    if expected_repeats >= _TELLING_REPEATS or table.decimal == ".":
        return tags._replace(doubt="If the commas are part of the numbers, give --task regression.")
    raise InputError(
        f"{name!r} holds cells such as {texts[joined][0]!r}, which may be one number or two numbered tags. "
        "Say which, with --task regression or --task multilabel."
    )


def _quantity(table: Table, name: str, texts: np.ndarray, counts: np.ndarray) -> Guess | None:
    """A few words among the numbers do not change the guess: reading the column then names their rows."""
    varied = len(texts) > min(FEW_VALUES, counts.sum() / 2)
    measured = find_measurements(table, name)
    if measured and varied and (not measured.other_units or len(texts) > FEW_VALUES):
        return Guess(Regression.name, f"measurements such as {texts[counts.argmax()]!r}")
    numbers = rough_numbers(texts)
    valid = np.isfinite(numbers)
    if np.average(valid, weights=counts) <= 0.5:
        return None
    texts, numbers, counts = texts[valid], numbers[valid], counts[valid]
    if are_amounts(texts):
        return Guess(Regression.name, f"amounts such as {texts[0]!r}") if varied else None
    if (fractional := numbers % 1 != 0).any():
        return Guess(Regression.name, f"numbers with decimals, such as {texts[fractional][0]}")
    if any(len(text) > 1 and text[0] == "0" and text.isdigit() for text in texts):  # codes, such as 007
        return None
    totals = pd.Series(counts).groupby(numbers).sum()
    return _whole_numbers(name, totals.index.to_numpy(), totals.to_numpy())


def _whole_numbers(name: str, values: np.ndarray, counts: np.ndarray) -> Guess | None:
    """From the distinct values, sorted, and their rows' counts. None means classes, beyond doubt."""
    found = f"{len(values):,} distinct numbers from {values[0]:.0f} to {values[-1]:.0f}"
    many, named = len(values) > FEW_VALUES, _task_by_name(name)
    signed = many and np.sum(values < 0) > _NEGATIVE_CODES and is_numbering(values)
    if signed or is_plainly_a_quantity(values, counts) or _rise_and_fall(values, counts):
        return Guess(Regression.name, found)
    if len(values) > _SCALE_POINTS and (named == Regression.name or (many and not named and _like_ages(values))):
        return Guess(Regression.name, found, "If they are codes of classes, give --task classification.")
    if many:
        return Guess(Classification.name, f"{found}, like codes", "If they are a quantity, give --task regression.")
    return None


def _task_by_name(name: str) -> str | None:
    """Regression for a name such as "age" or "YearBuilt", and classification for one such as "age_group"."""
    words = re.findall(r"[A-Z]?[a-z]+|[A-Z]+(?![a-z])", name)
    for word in map(str.lower, reversed(words)):
        if _CLASS_WORD.fullmatch(word):
            return Classification.name
        if _QUANTITY_WORD.fullmatch(word.removesuffix("s")):
            return Regression.name
    return None


def _like_ages(values: np.ndarray) -> bool:
    """Whether whole numbers fill a range such as 18 to 79 or 1950 to 2020."""
    lowest, highest = int(values[0]), int(values[-1])
    if len(values) < _FILLED * (highest - lowest + 1):
        return False
    return lowest not in _FIRST_CODES and any(lowest in span and highest in span for span in (_YEARS, _OTHER_MEASURES))


def _rise_and_fall(values: np.ndarray, counts: np.ndarray) -> bool:
    """Whether neighbouring values are about as common as each other, as ages are and arbitrary codes are not.

    Codes are sometimes numbered by their frequency, so counts that never rise, or never fall, prove nothing.
    """
    steps = np.diff(counts)
    if len(values) <= FEW_VALUES or (steps <= 0).all() or (steps >= 0).all():
        return False
    ranks = pd.Series(counts).rank().to_numpy() - (len(counts) + 1) / 2
    return bool(ranks[1:] @ ranks[:-1] / (ranks @ ranks) > max(_SMOOTH_COUNTS, 3 / len(counts) ** 0.5))


def _tags(texts: np.ndarray) -> Guess | None:
    """Tags mix freely. The parts of a label such as "Paris, France" or "No, never" each keep their place."""
    separator = tag_separator(texts)
    sets = [split_tags(text, separator) for text in texts]
    sizes = set(map(len, sets))
    if max(sizes) < 2:
        return None
    firsts = {own[0] for own in sets if own}
    later = {tag for own in sets for tag in own[1:] if tag != own[0]}
    change_places = 2 * len(later & firsts) >= len(later) > 0
    recombine = len(firsts | later) < len(sets)
    alone = {own[0] for own in sets if len(own) == 1}
    joined = [tag for own in sets if len(own) > 1 for tag in own]
    stand_alone = 2 * sum(tag in alone for tag in joined) >= len(joined)
    only_qualified = separator == "," and max(sizes) == 2 and not later & firsts
    if len(sizes) == 1:
        are_tags = change_places and len(firsts | later) <= len(sets)
    else:
        are_tags = (change_places or recombine or stand_alone) and not only_qualified
    if are_tags or all(map(_is_quoted_list, texts)):
        return _as_tags(sets, separator)
    doubt = f"If {SEPARATORS[separator]} in them joins tags, give --task multilabel."
    return Guess(Classification.name, f"{len(texts):,} distinct labels", doubt)


def _is_quoted_list(text: str) -> bool:
    """Such as ['a', 'b']. With no quotes it might be a range, as [0, 10] is."""
    return is_bracketed(text) and ("'" in text or '"' in text or not text[1:-1].strip())


def _as_tags(sets: list[list[str]], separator: str) -> Guess:
    tags = {tag for own in sets for tag in own}
    return Guess(MultiLabel.name, f"{len(tags):,} tags joined by {SEPARATORS[separator]}")
