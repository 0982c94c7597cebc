"""Ways in which a text goes bad. Each takes a text, a level and a generator."""

import string
from collections.abc import Sequence

import numpy as np

from fusewise.modalities.base import Damage
from fusewise.modalities.text.languages import split_words

_WORDS = """the a of in on with after before near and but because while every some their this that our was were has
will can should report river council engine garden train market window teacher winter bridge village kitchen court
museum planet battery recipe airport committee harvest library server mountain invoice football weather station
opened carried measured painted delayed repaired announced crossed stored approved counted planted described moved
northern weekly wooden electric quiet annual local ancient narrow digital second public slowly today again""".split()  # noqa: SIM905

_ASIDES = (
    "The {} will be closed on Tuesday for routine maintenance.",
    "Please see the attached file for details about the {}.",
    "In the last century, the region was known for its {} and its trade in grain.",
    "Preheat the oven, then stir the flour into the {} until it is smooth.",
    "Officials said that the {} had been reviewed, and that a decision is expected next month.",
    "An error occurred while loading the {}. Try again later.",
    "Water boils at a lower temperature near the {} because the air is thinner.",
    "The match ended in a draw after the {} was moved to another ground.",
)
_TOPICS = _WORDS[24:53]  # the words that may fill an aside's gap
_DIGITS_AND_SIGNS = "0123456789 #?"
_SIGNS_CHANCE = 0.5  # that a text's wrong characters include those, and not letters alone


def blank_words(text: str, share: float, rng: np.random.Generator) -> str:
    """Replace about this share of the words with an underscore, as in the PDF paper."""
    return " ".join("_" if rng.random() < share else word for word in split_words(text))


def wrong_words(text: str, share: float, rng: np.random.Generator) -> str:
    """Replace about this share of the words with common English ones."""
    return " ".join(_pick(_WORDS, rng) if rng.random() < share else word for word in split_words(text))


def wrong_characters(text: str, share: float, rng: np.random.Generator) -> str:
    """Replace about this share of the characters with random ones. Spaces stay."""
    alphabet = string.ascii_lowercase
    if rng.random() < _SIGNS_CHANCE:
        alphabet += _DIGITS_AND_SIGNS
    is_hit = rng.random(len(text)) < share
    drawn = rng.integers(len(alphabet), size=len(text))
    characters = list(text)
    for place in np.flatnonzero(is_hit):
        if characters[place] != " ":
            characters[place] = alphabet[drawn[place]]
    return "".join(characters)


def truncate(text: str, share: float, rng: np.random.Generator) -> str:
    """Cut this share off the end. One character always remains."""
    kept = max(1, round(len(text) * (1 - share)))
    return text[:kept]


def off_topic(text: str, share: float, rng: np.random.Generator) -> str:
    """Replace this share of the words, at the end, with a sentence about something else."""
    aside = _pick(_ASIDES, rng)
    topic = _pick(_TOPICS, rng)
    words = split_words(text)
    kept = int(len(words) * (1 - share))
    return " ".join([*words[:kept], aside.format(topic)])


def _pick(choices: Sequence[str], rng: np.random.Generator) -> str:
    return choices[int(rng.integers(len(choices)))]


# A level that is listed twice is drawn more often in training.
TEXT_DAMAGES = {
    "blanked words": Damage(blank_words, (0.2, 0.5, 1, 1), "share of words"),
    "wrong characters": Damage(wrong_characters, (0.05, 0.25, 0.8), "share of characters"),
    "wrong words": Damage(wrong_words, (0.2, 0.6, 1), "share of words"),
    "truncation": Damage(truncate, (0.3, 0.7, 0.95), "share cut off"),
    "off-topic": Damage(off_topic, (0.3, 1, 1), "share replaced"),
}
