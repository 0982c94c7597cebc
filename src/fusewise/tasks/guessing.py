"""Guesses which task a file's target column poses, and says why."""

from typing import NamedTuple

import numpy as np
import pandas as pd

from fusewise.table.quantities import FEW_VALUES, are_amounts, is_numbering, is_plainly_a_quantity, rough_numbers
from fusewise.table.table import Table
from fusewise.table.tags import SEPARATORS, holds_tags, split_tags, tag_separator
from fusewise.table.values import blank
from fusewise.tasks.classification import Classification
from fusewise.tasks.multilabel import MultiLabel
from fusewise.tasks.regression import Regression

_SMOOTH_COUNTS = 0.5  # the correlation between the counts of neighbouring values, from which they are a quantity
_NEGATIVE_CODES = 9  # surveys keep -1 to -9 for kinds of no answer; a run with more negatives is a quantity


class Guess(NamedTuple):
    task: str  # its name
    reason: str  # a clause, such as "'price' holds amounts such as '$1,200'"


def guess_task(table: Table, name: str) -> Guess:
    """The task of predicting a column.

    >>> from fusewise.table.objects import as_table
    >>> guess_task(as_table({"price": ["$1,200", "$950", "$20"]}), "price")
    Guess(task='regression', reason="'price' holds amounts such as '$1,200'")
    """
    cells = table.column(name)
    if holds_tags(cells):
        return Guess(MultiLabel.name, f"{name!r} holds a list in each row")
    filled = cells.ravel()[~blank(cells.ravel())]
    texts, counts = np.unique(np.array([str(cell) for cell in filled], dtype=object), return_counts=True)
    if len(texts) and (quantity := _why_a_quantity(texts, counts)):
        return Guess(Regression.name, f"{name!r} holds {quantity}")
    if len(texts) and (tags := _why_tags(texts)):
        return Guess(MultiLabel.name, f"{name!r} holds {tags}")
    return Guess(Classification.name, f"{name!r} holds {len(texts):,} distinct labels")


def _why_a_quantity(texts: np.ndarray, counts: np.ndarray) -> str | None:
    """A few words among the numbers do not change the guess: reading the column then names their rows."""
    numbers = rough_numbers(texts)
    valid = np.isfinite(numbers)
    if np.average(valid, weights=counts) <= 0.5 or _are_joined_codes(texts):
        return None
    texts, numbers, counts = texts[valid], numbers[valid], counts[valid]
    varied = len(texts) > min(FEW_VALUES, counts.sum() / 2)
    if are_amounts(texts):
        return f"amounts such as {texts[0]!r}" if varied else None
    if (fractional := numbers % 1 != 0).any():
        return f"numbers with decimals, such as {texts[fractional][0]}"
    if any(len(text) > 1 and text[0] == "0" and text.isdigit() for text in texts):  # codes, such as 007
        return None
    totals = pd.Series(counts).groupby(numbers).sum()
    values, counts = totals.index.to_numpy(), totals.to_numpy()
    signed = len(values) > FEW_VALUES and np.sum(values < 0) > _NEGATIVE_CODES and is_numbering(values)
    if signed or is_plainly_a_quantity(values, counts) or _rise_and_fall(values, counts):
        return f"{len(values):,} distinct numbers from {values[0]:,.0f} to {values[-1]:,.0f}"
    return None


def _are_joined_codes(texts: np.ndarray) -> bool:
    """Whether commas join numbered tags, as in 3,12,27, where 3,12 alone could be a number with decimals."""
    with_commas = np.array([text for text in texts if "," in text], dtype=object)
    unreadable = with_commas[np.isnan(rough_numbers(with_commas))] if len(with_commas) else []
    return any(text.replace(",", "").replace(" ", "").isdigit() for text in unreadable)


def _rise_and_fall(values: np.ndarray, counts: np.ndarray) -> bool:
    """Whether neighbouring values are about as common as each other, as ages are and arbitrary codes are not.

    Codes are sometimes numbered by their frequency, so counts that never rise, or never fall, prove nothing.
    """
    steps = np.diff(counts)
    if len(values) <= FEW_VALUES or (steps <= 0).all() or (steps >= 0).all():
        return False
    ranks = pd.Series(counts).rank().to_numpy() - (len(counts) + 1) / 2
    return bool(ranks[1:] @ ranks[:-1] / (ranks @ ranks) > max(_SMOOTH_COUNTS, 3 / len(counts) ** 0.5))


def _why_tags(texts: np.ndarray) -> str | None:
    """Tags recur in sets of several sizes. The parts of a label such as "Paris, France" do not."""
    separator = tag_separator(texts)
    sets = [split_tags(text, separator) for text in texts]
    if len(set(map(len, sets))) == 1:
        return None
    tags = {tag for own in sets for tag in own}
    alone = {own[0] for own in sets if len(own) == 1}
    joined = [tag for own in sets if len(own) > 1 for tag in own]
    if not joined or (len(tags) >= len(texts) and np.mean([tag in alone for tag in joined]) < 0.5):
        return None
    return f"{len(tags):,} tags joined by {SEPARATORS[separator]}"
