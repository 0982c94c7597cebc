"""Writing a file so that a kill or a full disk leaves the old one whole."""

import os
import secrets
import shutil
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path

from fusewise.errors import InputError

_NAME_CHARACTERS = 40  # of the target's name in the temporary name, which must fit in 255 bytes


@contextmanager
def replacing(path: Path | str) -> Iterator[Path]:
    """Yield a path to write, which takes the place of `path` only if the block succeeds.

    A device or a pipe is yielded itself. A link stays, and the file behind it is replaced.
    """
    path = Path(path)
    _refuse_folder(path)
    if _is_stream(path):
        yield path
        return
    target = path.resolve()
    target.parent.mkdir(parents=True, exist_ok=True)
    temporary = target.with_name(f".{target.name[:_NAME_CHARACTERS]}.{secrets.token_hex(4)}.tmp")
    try:
        temporary.touch(exist_ok=False)
        if target.exists():
            shutil.copymode(target, temporary)  # first, so that private data is never readable
        mode = temporary.stat().st_mode
        yield temporary
        temporary.chmod(mode)  # some writers put a file of their own in its place
        with temporary.open("rb+") as file:
            os.fsync(file.fileno())
        temporary.replace(target)
    finally:
        temporary.unlink(missing_ok=True)


def _refuse_folder(path: Path) -> None:
    if path.is_dir():
        raise InputError(f"{path} is a folder. Give the name of a file to write.")


def _is_stream(path: Path) -> bool:
    # /dev/stdout leads to a regular file when the shell redirects it.
    named = path.absolute().as_posix().startswith(("/dev/stdout", "/dev/stderr", "/dev/fd/", "/proc/"))
    return named or (path.exists() and not path.is_file())


def check_output(path: Path | str, inputs: Iterable[Path | str]) -> None:
    """Refuse an output that is a folder, one of the inputs, or a file of a folder that is an input."""
    path = Path(path)
    _refuse_folder(path)
    if not path.is_file():
        return
    for source in map(Path, inputs):
        files = [*source.iterdir(), *source.glob("*/**/*.txt")] if source.is_dir() else [source]
        if any(file.exists() and path.samefile(file) for file in files):
            raise InputError(f"Writing {path} would replace the input {source}. Choose another name.")
