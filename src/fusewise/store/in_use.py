"""Keeps a save from removing the files of an encoder that a loaded model has yet to read.

A reader holds a shared lock on the encoder's folder. That needs no right to write, and ends with its process.
Where folders cannot be locked, as on Windows, a folder never counts as in use.
"""

import os
import shutil
import sys
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path


def mark_in_use(folder: Path, until: ExitStack) -> None:
    """Keep the folder, if it exists, until the stack is closed."""
    until.enter_context(_locked(folder, shared=True))


def remove_unless_in_use(folder: Path) -> None:
    """Remove a folder with all that it holds, or else leave that to a later save."""
    with suppress(BlockingIOError), _locked(folder, shared=False):
        shutil.rmtree(folder)


@contextmanager
def _locked(folder: Path, shared: bool) -> Iterator[None]:
    """A shared lock waits for its turn. An exclusive one raises `BlockingIOError`."""
    with ExitStack() as opened:
        if sys.platform != "win32":
            import fcntl

            try:
                descriptor = os.open(folder, os.O_RDONLY | os.O_DIRECTORY)
                opened.callback(os.close, descriptor)
                fcntl.flock(descriptor, fcntl.LOCK_SH if shared else fcntl.LOCK_EX | fcntl.LOCK_NB)
            except BlockingIOError:
                raise
            except OSError:  # it has gone, or its file system has no such locks
                pass
        yield
