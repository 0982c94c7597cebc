"""What a language model can read, judged by its tokenizer's vocabulary."""

from collections import Counter
from functools import cache
from pathlib import Path
from typing import Any, NamedTuple

from fusewise.encoders import hub
from fusewise.errors import InputError
from fusewise.modalities.text.languages import script_of

# An English vocabulary has the single letters of many scripts, and some hundred Chinese characters, but no words.
_FEWEST_WORDS = 100  # tokens of several letters, from which a vocabulary knows a script
_FEWEST_TOKENS = 1000  # or else tokens of any length
_COMMON_EMOJI = "😂😍😭👍🔥"


class Vocabulary(NamedTuple):
    """What a tokenizer covers."""

    scripts: set[str]
    knows_emoji: bool


@cache
def read_vocabulary(folder: Path, revision: str) -> Vocabulary:
    """That of the model in a folder. `revision` tells apart what the folder held at different times."""
    tokenizer = _tokenizer(folder)
    tokens = tokenizer.decode_batch([[number] for number in range(tokenizer.get_vocab_size())])
    words = [token.strip(" #") for token in tokens]
    if not any(map(str.isalnum, words)):  # `transformers` makes up one of special tokens alone
        raise InputError(f"The encoder in {folder} has no tokenizer. Save it there: tokenizer.save_pretrained(folder).")
    of_any_length = Counter(script_of(word[:1]) for word in words)
    of_several_letters = Counter(script_of(word[0]) for word in words if len(word) > 1)
    scripts = set()
    for script, count in of_any_length.items():
        if script and (count >= _FEWEST_TOKENS or of_several_letters[script] >= _FEWEST_WORDS):
            scripts.add(script)
    readings = {tuple(tokenizer.encode(emoji).ids) for emoji in _COMMON_EMOJI}
    return Vocabulary(scripts, knows_emoji=len(readings) == len(_COMMON_EMOJI))


def _tokenizer(folder: Path) -> Any:
    """Reading tokenizer.json directly saves importing `transformers`, which a fit from the cache never needs."""
    from tokenizers import Tokenizer

    file = folder / "tokenizer.json"
    if not file.is_file():
        return hub.load_tokenizer(folder)
    try:
        return Tokenizer.from_file(str(file))
    except Exception as error:  # it has no class of its own
        raise InputError(f"The tokenizer in {folder} does not load: {hub.first_line(error)}") from error
