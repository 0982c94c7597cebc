"""Progress reports from long steps. They go to a listener, such as the command line, or else to a running notebook."""

import html
import sys
import threading
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext
from contextvars import ContextVar, copy_context

Advance = Callable[[int], None]
Listener = Callable[[str, int], AbstractContextManager[Advance]]

_REDRAW_SECONDS = 0.5  # in a notebook, where a step that ends sooner shows nothing

_listener: ContextVar[Listener | None] = ContextVar("listener", default=None)


def task(description: str, total: int) -> AbstractContextManager[Advance]:
    """A step of `total` units; call the yielded function with the units just done."""
    listener = _listener.get() or (_notebook_bar if _in_notebook() else None)
    return listener(description, total) if listener else nullcontext(lambda done: None)


@contextmanager
def listening(listener: Listener) -> Iterator[None]:
    """Send the reports of the enclosed code to this listener."""
    token = _listener.set(listener)
    try:
        yield
    finally:
        _listener.reset(token)


def _in_notebook() -> bool:
    """True in a Jupyter kernel, and false in IPython's terminal. It imports nothing."""
    ipython = sys.modules.get("IPython")
    return ipython is not None and hasattr(ipython.get_ipython(), "kernel")


@contextmanager
def _notebook_bar(description: str, total: int) -> Iterator[Advance]:
    """A plain HTML bar, which needs no widgets. A thread draws it, so that it shows before the first unit is done."""
    from IPython.display import DisplayHandle

    done, ended = 0, threading.Event()

    def advance(units: int) -> None:
        nonlocal done
        done += units

    def drawn() -> dict[str, str]:
        count = f"{done:,} of {total:,}"
        bar = f'<progress value="{done}" max="{total}"></progress>'
        return {"text/html": f"{html.escape(description)} {bar} {count}", "text/plain": f"{description}: {count}"}

    def draw_until_ended() -> None:
        if ended.wait(_REDRAW_SECONDS):
            return
        output = DisplayHandle()
        output.display(drawn(), raw=True)
        while not ended.wait(_REDRAW_SECONDS):
            output.update(drawn(), raw=True)
        output.update({"text/html": "", "text/plain": ""}, raw=True)

    drawer = threading.Thread(target=copy_context().run, args=[draw_until_ended])  # the context names the cell
    drawer.start()
    try:
        yield advance
    finally:
        ended.set()
        drawer.join()
