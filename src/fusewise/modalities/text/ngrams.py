"""A text's n-grams as hashes, and a short vector made of them. Any language will do."""

import re
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np
import pandas as pd

# Of a sketch. The one share is repeated, so that it counts in a distance beside so many noisy sums.
_HASHED_PLACES, _SHARE_PLACES = 56, 8
SKETCH_WIDTH = _HASHED_PLACES + _SHARE_PLACES
SAMPLED_FOR_RUNS = 1024  # texts that are enough for `common_runs`
_FEWEST_TEXTS_WITH_RUN = 5  # so that whether a text is one of them hardly changes its own share
_CHARACTERS_AT_ONCE = 2**20
# To Python, an accent or a vowel sign is no part of a word. These are those of the scripts that depend on them.
_MARKS = "\u0300-\u036f\u0591-\u05bd\u064b-\u065f\u0900-\u0963\u0981-\u0edf\u0f71-\u0fbc\u102b-\u103e\u17b4-\u17d3"
_TOKEN = re.compile(rf"[\w{_MARKS}]+|[^\w\s]")
_MULTIPLIER = np.uint32(0x9E3779B1)  # saved models depend on this very hash
_SHORT_RUNS = range(1, 4)  # characters; these recur, so they show whether a text is like the others
_SKETCHED_CHARACTERS = 2000


class Terms(NamedTuple):
    """Each occurrence of a term in n rows."""

    rows: np.ndarray
    keys: np.ndarray  # uint32; the lowest bit is the term's family


def hash_ngrams(texts: Sequence[str] | np.ndarray, runs: range, longest_text: int) -> Iterator[Terms]:
    """Words and pairs of words (family 0), and runs of so many characters in a word (1), a few rows at a time."""
    spaced = [f" {' '.join(_TOKEN.findall(text[:longest_text].casefold()))} " for text in texts]
    ends = np.cumsum([len(text) for text in spaced])
    for rows in np.split(np.arange(len(spaced)), np.flatnonzero(np.diff(ends // _CHARACTERS_AT_ONCE)) + 1):
        yield _terms(rows, [spaced[row] for row in rows], runs)


def common_runs(texts: Sequence[str] | np.ndarray) -> np.ndarray:
    """The sorted hashes of the runs of up to three characters that several different texts have."""
    keys = []
    for terms in _short_runs(sorted(set(texts))):
        once_a_row = np.unique(terms.rows.astype(np.int64) << 32 | terms.keys)
        keys.append(once_a_row.astype(np.uint32))
    found, texts_with = np.unique(np.concatenate(keys), return_counts=True)
    return found[texts_with >= _FEWEST_TEXTS_WITH_RUN]


def common_share(texts: Sequence[str] | np.ndarray, common: np.ndarray) -> np.ndarray:
    """The share (n,) of each text's short runs that are among `common_runs`. It is low for garbage."""
    hits, runs = np.zeros((2, len(texts)))
    for terms in _short_runs(texts):
        hits += np.bincount(terms.rows, pd.Index(common).get_indexer(terms.keys) >= 0, len(texts))
        runs += np.bincount(terms.rows, minlength=len(texts))
    return hits / runs.clip(min=1)


def sketch(texts: Sequence[str] | np.ndarray, common: np.ndarray) -> np.ndarray:
    """Vectors (n, SKETCH_WIDTH). Each n-gram adds 1 or -1 at the place that its hash gives; `common_share` follows."""
    sums = np.zeros((len(texts), _HASHED_PLACES))
    for terms in hash_ngrams(texts, _SHORT_RUNS, _SKETCHED_CHARACTERS):
        places, signs = (terms.keys >> 2) % _HASHED_PLACES, (terms.keys & 2) - 1.0
        np.add.at(sums.ravel(), terms.rows * _HASHED_PLACES + places, signs)
    lengths = np.linalg.norm(sums, axis=1, keepdims=True).clip(min=1)
    shares = np.tile(common_share(texts, common)[:, None], _SHARE_PLACES)
    return np.hstack([sums / lengths, shares], dtype=np.float32)


def _short_runs(texts: Sequence[str] | np.ndarray) -> Iterator[Terms]:
    for terms in hash_ngrams(texts, _SHORT_RUNS, _SKETCHED_CHARACTERS):
        is_run = terms.keys & 1 == 1
        yield Terms(terms.rows[is_run], terms.keys[is_run])


def _terms(rows: np.ndarray, spaced: list[str], sizes: range) -> Terms:
    """From texts whose tokens have a space on each side."""
    characters = np.frombuffer("".join(spaced).encode("utf-32-le", "replace"), np.uint32)
    row = rows.repeat([len(text) for text in spaced])
    is_space, hashed_characters = characters == ord(" "), _mixed(characters, 0)
    found_rows, found_keys = [], []
    if 1 in sizes:
        found_rows.append(row[~is_space])
        found_keys.append(hashed_characters[~is_space] | 1)

    runs, within_word = characters, ~is_space
    for size in range(2, sizes.stop):
        runs = _mixed(runs[:-1], characters[size - 1 :])
        # A run may start or end with a space, but has none inside.
        within_word = within_word[:-1] | ~is_space[1:] if size == 2 else within_word[:-1] & ~is_space[size - 2 : -1]
        if size in sizes:
            found_rows.append(row[: len(runs)][within_word])
            found_keys.append(runs[within_word] | 1)

    starts = np.flatnonzero(is_space[:-1] & ~is_space[1:])
    if len(starts):
        place_in_word = np.arange(len(characters)) - np.maximum.accumulate(np.arange(len(characters)) * is_space)
        words = np.add.reduceat(_mixed(hashed_characters, place_in_word) * ~is_space, starts, dtype=np.uint32)
        same_row = row[starts[:-1]] == row[starts[1:]]
        found_rows += [row[starts], row[starts[1:]][same_row]]
        found_keys += [words & ~np.uint32(1), _mixed(words[:-1], words[1:])[same_row] & ~np.uint32(1)]
    return Terms(np.concatenate(found_rows), np.concatenate(found_keys))


def _mixed(first: np.ndarray, second: np.ndarray | int) -> np.ndarray:
    """A 32-bit hash of each pair."""
    mixed = (first * _MULTIPLIER + np.asarray(second, np.uint32)) * _MULTIPLIER
    return mixed ^ (mixed >> 15)
