"""Small steps gain nothing from more threads, and on a busy machine waiting for them costs ten times the work."""

from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache
from threading import RLock

from threadpoolctl import ThreadpoolController

_BLAS_LIMIT = RLock()  # the limit is the whole process's, so two threads must not set and restore it at once


@contextmanager
def one_blas_thread() -> Iterator[None]:
    """Run NumPy's and SciPy's linear algebra in one thread."""
    with _BLAS_LIMIT, _blas_libraries().limit(limits=1):
        yield


@contextmanager
def one_torch_thread() -> Iterator[None]:
    """Run PyTorch in one thread."""
    import torch

    before = torch.get_num_threads()
    torch.set_num_threads(1)
    try:
        yield
    finally:
        torch.set_num_threads(before)


@cache
def _blas_libraries() -> ThreadpoolController:
    import scipy.linalg  # noqa: F401  # it brings a BLAS of its own, which must be loaded to be found

    return ThreadpoolController().select(user_api="blas")
