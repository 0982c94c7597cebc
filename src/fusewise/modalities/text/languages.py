"""The scripts, languages and emoji in texts."""

import re
import unicodedata
from collections import Counter
from collections.abc import Sequence
from functools import cache
from typing import Any

# Scripts that put no spaces between words, in pieces of about a word's length.
_UNSPACED_WORD = re.compile(
    r"([\u3040-\u30ff\u3400-\u9fff]{1,3}"  # Chinese and Japanese
    r"|[\u0e00-\u0fff\u1000-\u109f\u1780-\u17ff]{1,7})"  # Thai, Lao, Tibetan, Burmese and Khmer
)
_EMOJI = re.compile(r"[\u2600-\u27bf\u2b00-\u2bff\U0001f000-\U0001faff]")
_SCRIPT_NAMES = {"HIRAGANA": "CJK", "KATAKANA": "CJK", "KATAKANA-HIRAGANA": "CJK", "IDEOGRAPHIC": "CJK"}
_LOOKED_AT = 300  # characters of a text that tell its script and language

_COMMON_SCRIPT_SHARE = 0.1  # of the texts, from which a script counts as one of the column's
_FOREIGN_SHARE = 0.2  # of the texts that must be in other languages, for a column in Latin letters not to be English
_SURE = 0.5  # the probability of a language, from which a text counts as written in it
_GROUP_SIZE = 8  # texts that are also judged together, since a word or two do not tell their language
_NOT_FOREIGN = ("en", "pcm", "zxx")  # English, a pidgin that is often taken for it, and "no language"
# Words that are common in English alone. "are" is as common in Romanian.
_ENGLISH_WORD = re.compile(r"\b(the|and|this|that|with|you|it|not|have|but|they|very|from|what|just)\b", re.I)


def split_words(text: str) -> list[str]:
    """The text cut at its spaces. Scripts without spaces are cut into pieces of about a word's length.

    >>> split_words("too late 外卖太慢了")
    ['too', 'late', '外卖太', '慢了']
    """
    return text.split() if text.isascii() else _UNSPACED_WORD.sub(r" \1 ", text).split()


def main_script(text: str) -> str | None:
    """The script of most of a text's words, by its name in Unicode; None if it has no letters.

    >>> main_script("new iPhone"), main_script("iPhone 电池不耐用"), main_script("12 €")
    ('LATIN', 'CJK', None)
    """
    start = text[:_LOOKED_AT]
    if start.isascii():
        return "LATIN" if any(map(str.isalpha, start)) else None
    counts = Counter(map(_first_script, split_words(unicodedata.normalize("NFKC", start))))
    del counts[None]
    return max(counts, key=counts.__getitem__, default=None)


def common_scripts(texts: Sequence[str]) -> set[str]:
    """The scripts in which a fair share of the texts is written."""
    counts = Counter(map(main_script, texts))
    return {script for script, count in counts.items() if script and count >= _COMMON_SCRIPT_SHARE * len(texts)}


def are_english(texts: Sequence[str]) -> bool:
    """Whether an English encoder suits these texts. Names and codes, which are in no language, count as English."""
    if common_scripts(texts) - {"LATIN"}:
        return False
    starts = [text[:_LOOKED_AT] for text in texts]
    doubtful = [start for start in starts if not _ENGLISH_WORD.search(start)]
    enough = _FOREIGN_SHARE * len(texts)
    if len(doubtful) <= enough:  # which saves loading the identifier
        return True
    if _foreign_languages(doubtful).total() > enough:
        return False
    groups = [" ".join(starts[first : first + _GROUP_SIZE]) for first in range(0, len(starts), _GROUP_SIZE)]
    agreeing = max(_foreign_languages(groups).values(), default=0)  # groups of names are given many languages
    return agreeing <= len(groups) / 2


def name_emoji(text: str) -> str:
    """The text with each emoji's name in its place.

    >>> name_emoji("great👍🏽").split()
    ['great', 'thumbs', 'up', 'sign']
    """
    return _EMOJI.sub(lambda found: f" {_emoji_name(found[0])} ", text)


def _emoji_name(emoji: str) -> str:
    is_skin_tone = unicodedata.category(emoji) == "Sk"
    return "" if is_skin_tone else unicodedata.name(emoji, emoji).lower()


def _first_script(word: str) -> str | None:
    return next(filter(None, map(script_of, word)), None)


@cache
def script_of(character: str) -> str | None:
    """A letter's script, with which its name in Unicode starts; None for any other character."""
    if not character.isalpha():
        return None
    first_word = unicodedata.name(character, "CJK").partition(" ")[0]
    return _SCRIPT_NAMES.get(first_word, first_word)


def _foreign_languages(texts: list[str]) -> Counter[str]:
    """How many of the texts are clearly in each language other than English."""
    guesses = map(_identifier().classify, texts)
    return Counter(
        language for language, probability in guesses if probability > _SURE and language not in _NOT_FOREIGN
    )


@cache
def _identifier() -> Any:
    from py3langid.langid import MODEL_FILE, LanguageIdentifier

    return LanguageIdentifier.from_model_file(MODEL_FILE, norm_probs=True)
