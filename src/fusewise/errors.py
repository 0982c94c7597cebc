"""The one exception for mistakes that a user can mend."""

from collections.abc import Iterable
from difflib import get_close_matches
from importlib.util import find_spec

# The modules of the full install that the light one lacks: see light/pyproject.toml.
LEFT_OUT_OF_LIGHT = (
    *("torch", "transformers", "accelerate", "array_api_compat", "lightgbm", "py3langid", "onnx"),  # to fit and export
    *("av", "h5py", "pyarrow"),  # to read some kinds of file
)


class InputError(ValueError):
    """Bad data, a bad option or a bad model folder. The message names the cause and the mend."""


def nearest(name: str, choices: Iterable[str]) -> str:
    """A sentence that offers the choice nearest to a mistyped name; empty if none is near."""
    spelled = {choice.casefold(): choice for choice in choices}
    near = get_close_matches(name.casefold(), spelled, n=1, cutoff=0.5)
    return f"Did you mean {spelled[near[0]]!r}?" if near else ""


def suggest(name: str, choices: Iterable[str]) -> str:
    """The nearest choice, or else a list of them."""
    listed = list(choices)
    shown = ", ".join(map(repr, listed[:15])) + (", .." if len(listed) > 15 else "")
    return nearest(name, listed) or f"Choose from {shown}."


def not_installed(module: str) -> str:
    """What to tell a user of the light install who needs a module that it leaves out."""
    target = '"./light[av]"' if module == "av" else "."
    return f"This needs {module}, which the light install lacks. In a checkout of fusewise, run: pip install {target}"


def require_modules(*modules: str) -> None:
    """Raise `InputError`, with the command to run, unless these modules of the full install are there."""
    for module in modules:
        if find_spec(module) is None:
            raise InputError(not_installed(module))


def require_extra(extra: str, *modules: str) -> None:
    if absent := [module for module in modules if find_spec(module) is None]:
        raise InputError(f'This needs {absent[0]}. In a checkout of fusewise, run: pip install ".[{extra}]"')
