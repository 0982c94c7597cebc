"""A method's options, checked and read from text by the types of its fields."""

import math
from contextlib import suppress
from dataclasses import fields
from numbers import Integral, Real
from types import NoneType, UnionType
from typing import Annotated, Any, Literal, NamedTuple, Union, get_args, get_origin, get_type_hints

import numpy as np

from fusewise.errors import InputError, suggest
from fusewise.methods.base import Method


class Range(NamedTuple):
    low: float
    high: float = math.inf
    above: bool = False  # the low end is left out

    def holds(self, value: float) -> bool:
        return math.isfinite(value) and self.low <= value <= self.high and not (self.above and value == self.low)

    def __str__(self) -> str:
        low = f"above {self.low}" if self.above else f"of at least {self.low}"
        return low if self.high == math.inf else f"{low} and at most {self.high}"


Count = Annotated[int, Range(1)]
Positive = Annotated[float, Range(0, above=True)]
Strength = Annotated[float, Range(0)]

_TRUTH = {"true": True, "yes": True, "on": True, "1": True, "false": False, "no": False, "off": False, "0": False}
_CLASSES: dict[Any, Any] = {bool: (bool, np.bool_), int: Integral, float: Real}
_WORDS = {bool: "true or false", int: "a whole number", float: "a number", NoneType: "none", str: "text"}


def check_options(method: Method) -> None:
    for name, kinds in _kinds(type(method)).items():
        value = getattr(method, name)
        if not any(_fits(value, kind) for kind in kinds):
            wanted = " or ".join(map(_describe, kinds))
            raise InputError(f"The option {name} of {method.name!r} must be {wanted}, not {value!r}.")


def read_option(method: type[Method], name: str, text: str) -> Any:
    """The value that text stands for; the text itself if it stands for none, which `check_options` then refuses."""
    kinds, word = _kinds(method), text.lower()
    if name not in kinds:
        raise InputError(f"{method.name!r} has no option {name!r}. {suggest(name, kinds) if kinds else ''}".strip())
    if word == "none" and NoneType in kinds[name]:
        return None
    kind = kinds[name][0]
    if get_origin(kind) is Literal:
        return word
    kind = get_args(kind)[0] if get_origin(kind) is Annotated else kind
    if kind in (int, float):
        with suppress(ValueError):
            return kind(text)
    return _TRUTH.get(word, text) if kind is bool else text


def _kinds(method: type[Method]) -> dict[str, tuple[Any, ...]]:
    """The alternatives in each option's type."""
    hints = get_type_hints(method, include_extras=True)
    types = {field.name: hints[field.name] for field in fields(method)}
    return {name: get_args(own) if get_origin(own) in (Union, UnionType) else (own,) for name, own in types.items()}


def _fits(value: Any, kind: Any) -> bool:
    if get_origin(kind) is Literal:
        return value in get_args(kind)
    if get_origin(kind) is Annotated:
        number, limits = get_args(kind)
        return _fits(value, number) and limits.holds(value)
    return isinstance(value, _CLASSES.get(kind, kind)) and (kind is bool or not isinstance(value, bool))


def _describe(kind: Any) -> str:
    if get_origin(kind) is Literal:
        return "one of " + ", ".join(map(repr, get_args(kind)))
    if get_origin(kind) is Annotated:
        return f"{_describe(get_args(kind)[0])} {get_args(kind)[1]}"
    return _WORDS.get(kind, f"a {kind.__name__}")
