"""The methods by name, and a method with its options as one piece of text."""

import inspect
import re
from dataclasses import fields
from typing import TypeVar

from fusewise.errors import InputError, suggest
from fusewise.methods.auto.method import Only
from fusewise.methods.base import Method
from fusewise.methods.options import check_options, read_option
from fusewise.models.registry import MODELS
from fusewise.registry import Registry

MethodClass = TypeVar("MethodClass", bound=type[Method])

METHODS: Registry[Method] = Registry(
    {
        "auto": "fusewise.methods.auto.method:Auto",
        "only": "fusewise.methods.auto.method:Only",
        "pdf": "fusewise.methods.papers.late:PDF",
        "late": "fusewise.methods.papers.late:Late",
        "concat": "fusewise.methods.papers.late:Concat",
        "tmc": "fusewise.methods.papers.late:TMC",
        "qmf": "fusewise.methods.papers.late:QMF",
        "dynmm": "fusewise.methods.papers.late:DynMM",
        "auto-codes": "fusewise.methods.papers.early:AutoCODES",
        "soft-hgr": "fusewise.methods.papers.early:SoftHGR",
        "focal": "fusewise.methods.papers.early:Focal",
        "cross-entropy": "fusewise.methods.papers.early:CrossEntropy",
    }
)

_NAME = re.compile(r"[a-z][a-z0-9_-]*")
_NEXT_OPTION = re.compile(r":(?![\\/])")  # the colon of a Windows drive starts none


def register(method: MethodClass) -> MethodClass:
    """Make a method of your own known to `method=`, to saved models and to the commands.

    Parameters
    ----------
    method : subclass of Method
        It needs a `name` of its own, in lower case. If it fits a model of your own, set `model` to that class.

    Returns
    -------
    The same class, so that this can be a decorator.

    Notes
    -----
    A saved model holds the method's name and the name of its model's class, and never code. So register the method
    again, under those names, in the process that loads it. Registering a name twice replaces the earlier class.
    """
    if not (isinstance(method, type) and issubclass(method, Method)):
        raise InputError(f"register takes a subclass of Method, not {method!r}.")
    if not _NAME.fullmatch(vars(method).get("name", "")):
        raise InputError(f'{method.__name__} needs a name of its own, in lower case, such as name = "ours".')
    _require_options_are_fields(method)
    METHODS.add(method.name, method)
    if method.model and MODELS.name_of(method.model) not in MODELS.built_in:
        # With the class's name in it, another method of this name cannot load the weights into its own network.
        MODELS.add(f"{method.name}:{method.model.__name__}", method.model)
    return method


def resolve(method: str | Method) -> Method:
    """A method from its name and options.

    Parameters
    ----------
    method : str or Method
        Such as `"auto"`, `"only:text"` or `"pdf:holo=false:calibration=none"`. An object is only checked.

    Returns
    -------
    Method

    Examples
    --------
    >>> resolve("only:text").modality
    'text'
    """
    if not isinstance(method, Method):
        method = _parse(str(method))
    check_options(method)
    return method


def label(method: str | Method) -> str:
    """The text that `resolve` reads as this method.

    Parameters
    ----------
    method : str or Method

    Returns
    -------
    str
        Its name, and the options that are not defaults.

    Examples
    --------
    >>> from fusewise.methods import PDF
    >>> label(PDF(holo=False, patience=None))
    'pdf:patience=none:holo=false'
    """
    method = resolve(method)
    if isinstance(method, Only):
        return f"{method.name}:{method.modality}"
    parts = [method.name]
    for option, value in method.changed_options().items():
        is_keyword = value is None or isinstance(value, bool)
        parts.append(f"{option}={str(value).lower() if is_keyword else value}")
    return ":".join(parts)


def _require_options_are_fields(method: type[Method]) -> None:
    """Only fields are saved, so any other argument of the constructor would be lost."""
    options = {option.name for option in fields(method)}
    if lost := [name for name in inspect.signature(method).parameters if name not in options]:
        raise InputError(
            f"{method.__name__} takes {lost[0]!r}, which a saved model would lose. "
            "Make the class a dataclass, with a field for each option and no __init__."
        )


def _parse(text: str) -> Method:
    name, _, rest = text.partition(":")
    name = name.strip().lower()
    if name not in METHODS:
        raise InputError(f"Unknown method {text!r}. {suggest(name, METHODS)}")
    if name == Only.name:
        return Only(modality=rest.strip())
    options = {}
    for part in filter(str.strip, _NEXT_OPTION.split(rest)):
        option, _, value = part.partition("=")
        option = option.strip().lower().replace("-", "_")
        if option in options:
            raise InputError(f"{text!r} sets {option} twice. Keep one.")
        options[option] = read_option(METHODS[name], option, value.strip())
        if not value.strip():
            raise InputError(f"{text!r} gives {option} no value. Write {name}:{option}=VALUE.")
    return METHODS[name](**options)
