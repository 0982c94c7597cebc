"""Classes by name: the built-in ones, which are imported on first use, and those that users add."""

import importlib.util
import pkgutil
import sys
from collections.abc import Iterator, Mapping
from functools import cache
from pathlib import Path
from typing import TypeVar

from fusewise.errors import InputError

T = TypeVar("T")
ENTRY_POINTS = "fusewise.plugins"  # the group under which an installed package lists modules that register classes


class Registry(Mapping[str, type[T]]):
    """`built_in` maps each name to `"module:Class"`. Added classes come first when it is iterated."""

    def __init__(self, built_in: Mapping[str, str]) -> None:
        self.built_in = built_in
        self.added: dict[str, type[T]] = {}

    def add(self, name: str, cls: type[T]) -> None:
        """Adding a name again replaces its class, as when a notebook's cell runs twice."""
        if name in self.built_in:
            raise InputError(f"{cls.__name__} has the name {name!r}, which is built in. Give it a name of its own.")
        self.added[name] = cls

    def name_of(self, cls: type) -> str | None:
        """The name of exactly this class. A subclass does not count, since it would be loaded as its parent."""
        path = f"{cls.__module__}:{cls.__qualname__}"
        for name, known in (*self.built_in.items(), *self.added.items()):
            if known in (path, cls):
                return name
        return None

    def __getitem__(self, name: str) -> type[T]:
        if name in self.built_in:
            return pkgutil.resolve_name(self.built_in[name])
        _load_installed_plugins()
        return self.added[name]

    def __iter__(self) -> Iterator[str]:
        _load_installed_plugins()
        return iter([*self.added, *self.built_in])

    def __len__(self) -> int:
        return len(list(iter(self)))


def import_plugin(source: str) -> None:
    """Import a `.py` file or an installed module, so that the classes it registers become known."""
    if source.endswith(".py"):
        _import_file(Path(source).expanduser().resolve())
    elif not all(part.isidentifier() for part in source.split(".")):
        raise InputError(f"The plugin {source!r} is neither a .py file nor the name of a module.")
    else:
        try:
            importlib.import_module(source)
        except ModuleNotFoundError as error:
            raise InputError(
                f"The plugin {source!r} cannot be imported: {error}. Give an installed module, or a path ending in .py."
            ) from error


@cache
def _import_file(file: Path) -> None:
    if not file.is_file():
        raise InputError(f"The plugin {file} does not exist.")
    # A file called `random.py` must not replace the module of that name, nor one plugin another.
    name = f"fusewise_plugin_{len(sys.modules)}"
    spec = importlib.util.spec_from_file_location(name, file)
    assert spec and spec.loader  # as for every .py file
    sys.modules[name] = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(sys.modules[name])


@cache
def _load_installed_plugins() -> None:
    from importlib.metadata import entry_points

    for plugin in entry_points(group=ENTRY_POINTS):
        plugin.load()
