"""The levels of a column of categories or tags: which spellings are one, and each cell's place among them."""

import hashlib
import re
from collections import Counter, defaultdict
from collections.abc import Mapping

import numpy as np
import pandas as pd

from fusewise.table.table import cell_array
from fusewise.table.values import blank, cased_spelling, to_categories

MOST_ONE_HOT = 256  # of a column's categories that the vectors tell apart; all of them may be values that occur once
_COMMON_ROWS, _COMMON_SHARE = 5, 0.1  # of a category's rows, for one of its spellings to be no slip
_CASED = "\0"  # precedes a level whose letter case counts
_STOPS = ".,;:。 "
_QUOTED = re.compile(r"""['"‘“](.*)['"’”]""")
_ABBREVIATING_DOT = re.compile(r"(?<=\b[^\W\d])\.(?=[^\W\d]\b)|(?<=[^\W\d])\.(?= )")  # U.S.A, St. Louis


def fit_levels(cells: np.ndarray, most: int) -> list[str]:
    """The digests of the commonest categories.

    Where two spellings that differ only in case are both common, as AA and Aa may be, case counts. The commonest
    spelling then stands for any that training never saw.
    """
    text_counts = Counter(text for text in category_texts(cells) if text is not None)
    spellings: dict[str, Counter[str]] = defaultdict(Counter)
    for (text, count), key in zip(text_counts.items(), to_categories(list(text_counts))):
        spellings[key][cased_spelling(text)] += count

    counts = {}
    for key, own in spellings.items():
        first, *others = sorted(own, key=lambda spelling: (-own[spelling], spelling))
        case_counts = others and own[others[0]] >= max(_COMMON_ROWS, _COMMON_SHARE * own.total())
        counts[key] = own[first] if case_counts else own.total()
        if case_counts:
            counts |= {_CASED + spelling: own[spelling] for spelling in others}
    commonest = sorted(counts, key=lambda key: (-counts[key], key))[:most]
    return [_digest(key) for place, key in enumerate(commonest) if place < MOST_ONE_HOT or counts[key] > 1]


def level_places(cells: np.ndarray, places: Mapping[str, int], literal: bool) -> np.ndarray:
    """Each cell's place among the levels: that of its own spelling, or else of its category, or else -1.

    A blank cell gives NaN.
    """
    codes, texts = pd.factorize(category_texts(cells, literal))
    found = []
    for text, key in zip(texts, to_categories(texts)):
        as_spelt = places.get(_digest(_CASED + cased_spelling(text)))
        found.append(places.get(_digest(key or ""), -1) if as_spelt is None else as_spelt)
    return np.array([*found, np.nan])[codes]


def category_texts(cells: np.ndarray, literal: bool = False) -> np.ndarray:
    """The cells as texts, or None where they are blank. Unless `literal`, without punctuation that tells nothing.

    >>> category_texts(np.array(["AA.", "'U.S.A.',", "A+", "E11.9", "."])).tolist()
    ['AA', 'USA', 'A+', 'E11.9', '.']
    """
    texts = [None if gap else str(cell) for cell, gap in zip(cells, blank(cells))]
    tidied = {text: text if literal else _without_punctuation(text) for text in set(texts) if text is not None}
    return cell_array(None if text is None else tidied[text] for text in texts)


def _without_punctuation(text: str) -> str:
    bare = text.strip().rstrip(_STOPS)
    if quoted := _QUOTED.fullmatch(bare):
        bare = quoted[1].rstrip(_STOPS)
    return _ABBREVIATING_DOT.sub("", bare).strip() or text


def _digest(category: str) -> str:
    """Levels are kept as digests, so that a saved model holds no text from the training rows."""
    return hashlib.sha256(category.encode(errors="replace")).hexdigest()[:16]
