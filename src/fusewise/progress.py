"""Progress reports from long steps. They go nowhere unless a listener, such as the command line, is set."""

from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext
from contextvars import ContextVar

Advance = Callable[[int], None]
Listener = Callable[[str, int], AbstractContextManager[Advance]]

_listener: ContextVar[Listener | None] = ContextVar("listener", default=None)


def task(description: str, total: int) -> AbstractContextManager[Advance]:
    """A step of `total` units; call the yielded function with the units just done."""
    listener = _listener.get()
    return listener(description, total) if listener else nullcontext(lambda done: None)


@contextmanager
def listening(listener: Listener) -> Iterator[None]:
    token = _listener.set(listener)
    try:
        yield
    finally:
        _listener.reset(token)
