"""What the arguments of the public functions must be, and the decorator that refuses any others.

A check reads an argument and never changes it, so gradients and precision are as they would be without it. NaN passes:
mixed-precision training overflows now and then, and its scaler must see that in the loss.
"""

import inspect
import math
import sys
from collections.abc import Callable, Collection, Mapping
from dataclasses import dataclass
from functools import wraps
from typing import Any, Literal, ParamSpec, TypeVar

import numpy as np

from fusewise.errors import InputError, suggest
from fusewise.fusion.arrays import Array, detached, namespace

P = ParamSpec("P")
R = TypeVar("R")
Sizes = dict[str, Any]  # the length of each named axis, and under "..." the shape of the leading ones
Rule = Callable[[Array, Sizes], str | None]  # gives what the values should have been, or None if they are right
Option = Callable[[str, Any], None]  # takes an argument's name and value, and raises `InputError`
Accepts = Literal["tensors", "arrays", "array-likes"]  # "arrays" are tensors or NumPy arrays

_SLACK = 0.02  # of a probability or a sum of them: enough for bfloat16, and for shares typed with two decimals
_ROUNDING = 1e-6  # by which a computed number may pass its bound
_MASKS = ("present", "mask", "available")


@dataclass(frozen=True)
class Shaped:
    """An array argument. Axes of one name must be equally long in all of a call's arguments."""

    axes: str  # such as "n M C", or "... C" for any leading axes
    rule: Rule | None = None
    numbers: Literal["floats", "integers", "any"] = "any"
    masked: bool = False  # the rule holds only where the call's mask is true
    optional: bool = False


def checked(function: Callable[P, R], accepts: Accepts = "tensors", **expected: Shaped | Option) -> Callable[P, R]:
    """The function, which first raises `InputError` unless the arguments of these names are as expected."""
    names = list(inspect.signature(function).parameters)

    @wraps(function)
    def with_checks(*args: P.args, **kwargs: P.kwargs) -> R:
        check(function.__name__, dict(zip(names, args)) | kwargs, expected, accepts)
        return function(*args, **kwargs)

    with_checks.__module__ = "fusewise.fusion"  # where pickle finds it
    return with_checks


def check(
    caller: str, given: Mapping[str, Any], expected: Mapping[str, Shaped | Option], accepts: Accepts = "tensors"
) -> None:
    """Raise `InputError` for the first of a call's arguments that is not as expected."""
    arrays: dict[str, tuple[Array, Shaped]] = {}
    sizes: Sizes = {}
    for name, form in expected.items():
        if name not in given:
            continue
        if not isinstance(form, Shaped):
            form(f"{caller}: {name}", given[name])
        elif given[name] is not None or not form.optional:
            array = _as_array(f"{caller}: {name}", given[name], accepts)
            _check_form(f"{caller}: {name}", array, form, sizes)
            arrays[name] = array, form
    if len({isinstance(array, np.ndarray) for array, _ in arrays.values()}) > 1:
        raise InputError(f"{caller} takes tensors or NumPy arrays, but not both in one call.")
    if not _has_values():
        return
    mask = next((arrays[name][0] for name in _MASKS if name in arrays), None)
    for name, (array, form) in arrays.items():
        if form.rule is None:
            continue
        values = detached(array)[mask != 0] if form.masked and mask is not None else detached(array)
        if math.prod(values.shape) and (wanted := form.rule(values, sizes)):
            found = f"Its values run from {float(values.min()):.4g} to {float(values.max()):.4g}."
            raise InputError(f"{caller}: {name} must {wanted}. {found}")


def probabilities(values: Array, sizes: Sizes) -> str | None:
    """The rule for values from 0 to 1."""
    if values.min() < -_SLACK or values.max() > 1 + _SLACK:
        return "be from 0 to 1, not logits, scores, counts or percentages"
    return None


def whole_from(least: int) -> Rule:
    """The rule for classes that are only compared, and so may be stored as floats."""

    def rule(values: Array, sizes: Sizes) -> str | None:
        return f"hold whole numbers from {least} on" if values.min() < least or (values % 1 != 0).any() else None

    return rule


def distributions(values: Array, sizes: Sizes) -> str | None:
    """The rule for probabilities that sum to 1 along the last axis."""
    if values.min() < 0 or abs(values.sum(-1) - 1).max() > _SLACK:
        return "hold probabilities that sum to 1 over the classes, not scores, logits or counts"
    return None


def positive_distribution(values: Array, sizes: Sizes) -> str | None:
    """The rule for a distribution that is divided by."""
    return distributions(values, sizes) or ("give every class a share above 0" if values.min() == 0 else None)


def class_indices(values: Array, sizes: Sizes) -> str | None:
    """The rule for labels, where the axis C has the classes."""
    if values.min() < 0 or values.max() >= sizes["C"]:
        return f"be the indices of {sizes['C']} classes, from 0 to {sizes['C'] - 1}"
    return None


def flags(values: Array, sizes: Sizes) -> str | None:
    """The rule for a mask."""
    if values.dtype == namespace(values).bool or not ((values != 0) & (values != 1)).any():
        return None
    return "be true or false, or 1 or 0"


def not_nan(values: Array, sizes: Sizes) -> str | None:
    """The rule for values among which NaN would be miscounted."""
    return "hold no NaN" if namespace(values).isnan(values).any() else None


def at_least(least: int) -> Rule:
    """The rule for values with a lower bound."""
    return lambda values, sizes: f"be at least {least}" if values.min() < least - _ROUNDING else None


def number(most: float = math.inf) -> Option:
    """The check of one finite number from 0 to `most`, which may be a tensor."""

    def check_number(name: str, value: Any) -> None:
        if hasattr(value, "detach") and not _has_values():
            return
        plain = value.item() if hasattr(value, "item") and math.prod(value.shape) == 1 else value
        if not isinstance(plain, int | float) or not -_ROUNDING <= plain < most + _ROUNDING:
            span = "0 up" if most == math.inf else f"0 to {most:g}"
            raise InputError(f"{name} must be one number from {span}, not {value!r}.")

    return check_number


def count(name: str, value: Any) -> None:
    """The check of a whole number from 1."""
    if not isinstance(value, int | np.integer) or isinstance(value, bool) or value < 1:
        raise InputError(f"{name} must be a whole number from 1, not {value!r}.")


def switch(name: str, value: Any) -> None:
    """The check of an option that is on or off. The text "false" would count as on."""
    if not isinstance(value, int | np.bool_) or value not in (0, 1):
        raise InputError(f"{name} must be True or False, not {value!r}.")


def one_of(choices: Collection[str]) -> Option:
    """The check of an option that names a variant."""

    def check_choice(name: str, value: Any) -> None:
        if not isinstance(value, str) or value not in choices:
            raise InputError(f"{name} has no variant {value!r}. {suggest(str(value), choices)}")

    return check_choice


LOGITS = Shaped("n M C", numbers="floats")
LABELS = Shaped("n", class_indices, "integers")
PRESENT = Shaped("n M", flags, optional=True)


def _as_array(name: str, value: Any, accepts: Accepts) -> Array:
    if accepts == "array-likes":
        import torch

        try:
            return torch.as_tensor(value)
        except (TypeError, ValueError, RuntimeError) as error:
            raise InputError(f"{name} must be an array of numbers: {error}") from error
    if hasattr(value, "detach") or (accepts == "arrays" and isinstance(value, np.ndarray)):
        return value
    wanted = "a tensor" if accepts == "tensors" else "a tensor or a NumPy array"
    raise InputError(f"{name} must be {wanted}, not {type(value).__name__}.")


def _check_form(name: str, array: Array, form: Shaped, sizes: Sizes) -> None:
    """Check the shape and the type of number, and add the lengths of new axes to `sizes`."""
    axes, lengths = form.axes.split(), list(array.shape)
    if axes[0] == "..." and (leading := len(lengths) - len(axes) + 1) >= 0:
        lengths = [tuple(lengths[:leading]), *lengths[leading:]]
    if len(lengths) != len(axes) or any(sizes.get(axis, length) != length for axis, length in zip(axes, lengths)):
        known = ", ".join(f"{axis} = {sizes[axis]}" for axis in axes if axis in sizes)
        where = f", where the other arguments give {known}" if known else ""
        raise InputError(f"{name} must have the shape ({', '.join(axes)}){where}. It has {tuple(array.shape)}.")
    sizes.update(zip(axes, lengths))
    is_right = form.numbers == "any" or ("float" if form.numbers == "floats" else "int") in str(array.dtype)
    if not is_right:
        raise InputError(f"{name} must hold {form.numbers}, not {array.dtype}.")


def _has_values() -> bool:
    """False while PyTorch compiles, traces or transforms a function, when a branch on a value would stop it."""
    torch = sys.modules.get("torch")
    if torch is None:
        return True
    return not (torch.compiler.is_compiling() or torch.jit.is_tracing() or torch._C._are_functorch_transforms_active())
