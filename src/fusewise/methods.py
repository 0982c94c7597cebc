"""Every method, by name and as a class to configure."""

from fusewise.errors import InputError, suggest
from fusewise.training.auto import Auto, Only
from fusewise.training.method import Method

__all__ = ["METHODS", "Auto", "Method", "Only", "resolve"]

_ALL: list[type[Method]] = [
    Auto,
    Only,
]
METHODS = {method.name: method for method in _ALL}


def resolve(method: str | Method) -> Method:
    """A method from its name, such as `auto` or `only:text`."""
    if isinstance(method, Method):
        return method
    name, _, options = str(method).partition(":")
    name = name.strip().lower()
    if name not in METHODS:
        raise InputError(f"Unknown method {method!r}. {suggest(name, METHODS)}")
    return Only(options.strip()) if name == Only.name else METHODS[name]()
