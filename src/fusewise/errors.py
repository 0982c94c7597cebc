"""The one exception for mistakes that a user can mend."""

from collections.abc import Iterable
from difflib import get_close_matches


class InputError(ValueError):
    """Bad data, a bad option or a bad model folder. The message names the cause and the mend."""


def suggest(name: str, choices: Iterable[str]) -> str:
    """A sentence that offers the choice nearest to a mistyped name, or lists the choices."""
    spelled = {choice.casefold(): choice for choice in choices}
    if nearest := get_close_matches(name.casefold(), spelled, n=1, cutoff=0.5):
        return f"Did you mean {spelled[nearest[0]]!r}?"
    shown = [repr(choice) for choice in spelled.values()]
    return f"Choose from {', '.join(shown[:15])}{', ...' if len(shown) > 15 else '.'}"
