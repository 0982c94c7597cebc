"""Every method, by name and as a class to configure."""

import re
from dataclasses import fields

from fusewise.errors import InputError, suggest
from fusewise.methods.auto.method import Auto, Only
from fusewise.methods.base import Method
from fusewise.methods.options import check_options, read_option
from fusewise.methods.papers.early import AutoCODES, CrossEntropy, Focal, SoftHGR
from fusewise.methods.papers.late import PDF, QMF, TMC, Concat, DynMM, Late

__all__ = [
    "METHODS",
    "PDF",
    "QMF",
    "TMC",
    "Auto",
    "AutoCODES",
    "Concat",
    "CrossEntropy",
    "DynMM",
    "Focal",
    "Late",
    "Method",
    "Only",
    "SoftHGR",
    "label",
    "resolve",
]

_ALL: list[type[Method]] = [Auto, Only, PDF, Late, Concat, TMC, QMF, DynMM, AutoCODES, SoftHGR, Focal, CrossEntropy]
METHODS = {method.name: method for method in _ALL}

_NEXT_OPTION = re.compile(r":(?![\\/])")  # the colon of a Windows drive starts none


def resolve(method: str | Method) -> Method:
    """A method from its name and options, such as `auto`, `only:text` or `pdf:holo=false:calibration=none`."""
    if not isinstance(method, Method):
        method = _parse(str(method))
    check_options(method)
    return method


def label(method: str | Method) -> str:
    """The text that `resolve` reads as this method: its name, and the options that are not defaults.

    >>> label(PDF(holo=False, patience=None))
    'pdf:patience=none:holo=false'
    """
    method = resolve(method)
    if isinstance(method, Only):
        return f"{method.name}:{method.modality}"
    parts = [method.name]
    for field in fields(method):
        if (value := getattr(method, field.name)) != field.default:
            parts.append(f"{field.name}={value if field.name == 'checkpoint' else str(value).lower()}")
    return ":".join(parts)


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
