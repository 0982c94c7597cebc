"""Ways in which a text goes bad. Each takes a text, a level and a generator."""

import string

import numpy as np

from fusewise.modalities.base import Damage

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


def blank_words(text: str, share: float, rng: np.random.Generator) -> str:
    return " ".join("_" if rng.random() < share else word for word in text.split(" "))


def wrong_words(text: str, share: float, rng: np.random.Generator) -> str:
    return " ".join(_WORDS[rng.integers(len(_WORDS))] if rng.random() < share else w for w in text.split(" "))


def wrong_characters(text: str, share: float, rng: np.random.Generator) -> str:
    alphabet = string.ascii_lowercase + "0123456789 #?" * (rng.random() < 0.5)
    hit, drawn = rng.random(len(text)) < share, rng.integers(len(alphabet), size=len(text))
    return "".join(alphabet[d] if h and c != " " else c for c, h, d in zip(text, hit, drawn))


def truncate(text: str, share: float, rng: np.random.Generator) -> str:
    return text[: max(1, round(len(text) * (1 - share)))]


def off_topic(text: str, share: float, rng: np.random.Generator) -> str:
    aside = _ASIDES[rng.integers(len(_ASIDES))].format(_WORDS[rng.integers(24, 53)])
    words = text.split(" ")
    return " ".join([*words[: int(len(words) * (1 - share))], aside])


TEXT_DAMAGES = {
    "blanked words": Damage(blank_words, (0.2, 0.5, 1, 1), "share of words"),
    "wrong characters": Damage(wrong_characters, (0.05, 0.25, 0.8), "share of characters"),
    "wrong words": Damage(wrong_words, (0.2, 0.6, 1), "share of words"),
    "truncation": Damage(truncate, (0.3, 0.7, 0.95), "share cut off"),
    "off-topic": Damage(off_topic, (0.3, 1, 1), "share replaced"),
}
