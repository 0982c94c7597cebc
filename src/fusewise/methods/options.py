"""A method's options, checked and read from text by pydantic, from the types of its fields."""

from contextlib import suppress
from dataclasses import fields
from functools import cache
from types import NoneType, UnionType
from typing import Annotated, Any, Literal, Union, get_args, get_origin, get_type_hints

import numpy as np
from annotated_types import Interval

from fusewise.errors import InputError, suggest
from fusewise.methods.base import Method

Count = Annotated[int, Interval(ge=1)]
Positive = Annotated[float, Interval(gt=0)]
Strength = Annotated[float, Interval(ge=0)]

_TYPE_WORDS = {bool: "true or false", int: "a whole number", float: "a number", NoneType: "none", str: "text"}
_BOUND_WORDS = {"gt": "above", "ge": "of at least", "lt": "below", "le": "at most"}


def check_options(method: Method) -> None:
    """Raise an `InputError` for the first option whose value does not fit its type."""
    for name, hint in _hints(type(method)).items():
        value = getattr(method, name)
        try:
            _validate(hint, value.item() if isinstance(value, np.generic) else value, strict=True)
        except ValueError:
            called = getattr(method, "name", type(method).__name__)
            raise InputError(f"The option {name} of {called!r} must be {_describe(hint)}, not {value!r}.") from None


def read_option(method: type[Method], name: str, text: str) -> Any:
    """The value that text stands for; the text itself if it stands for none, which `check_options` then refuses."""
    hints = _hints(method)
    if name not in hints:
        raise InputError(f"{method.name!r} has no option {name!r}. {suggest(name, hints) if hints else ''}".strip())
    readings = [None, "none"] if text.lower() == "none" else [text, text.lower()]
    for reading in readings:
        with suppress(ValueError):
            return _validate(hints[name], reading, strict=False)
    return text


def _hints(method: type[Method]) -> dict[str, Any]:
    hints = get_type_hints(method, include_extras=True)
    return {option.name: hints[option.name] for option in fields(method)}


def _validate(hint: Any, value: Any, strict: bool) -> Any:
    return _adapter(hint).validate_python([value], strict=strict)[0]


@cache
def _adapter(hint: Any) -> Any:
    """For a list of one value, since pydantic takes no settings for a bare dataclass."""
    from pydantic import ConfigDict, TypeAdapter  # here, so that loading a model does not wait for it

    return TypeAdapter(list[hint], config=ConfigDict(allow_inf_nan=False, arbitrary_types_allowed=True))


def _describe(hint: Any) -> str:
    """All the values that a type allows, in words. pydantic's own message names only the rule that failed."""
    origin, arguments = get_origin(hint), get_args(hint)
    if origin in (Union, UnionType):
        return " or ".join(map(_describe, arguments))
    if origin is Literal:
        return "one of " + ", ".join(map(repr, arguments))
    if origin is Annotated:
        number, limits = arguments[:2]
        bounds = {words: getattr(limits, key, None) for key, words in _BOUND_WORDS.items()}
        phrases = [f"{words} {bound}" for words, bound in bounds.items() if bound is not None]
        return f"{_describe(number)} {' and '.join(phrases)}".strip()
    return _TYPE_WORDS.get(hint, f"a {hint if origin else hint.__name__}")
