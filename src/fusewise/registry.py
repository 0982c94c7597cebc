"""Classes by name: the built-in ones, which are imported on first use, and those that users add."""

import pkgutil
from collections.abc import Iterator, Mapping
from functools import cache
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


@cache
def _load_installed_plugins() -> None:
    from importlib.metadata import entry_points

    for plugin in entry_points(group=ENTRY_POINTS):
        plugin.load()
