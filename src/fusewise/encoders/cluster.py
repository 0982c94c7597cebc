"""Spreads decoding and encoding over a Ray cluster."""

import logging
import math
import os
import pickle
from collections.abc import Generator, Iterable, Iterator
from contextlib import contextmanager
from typing import Any

from fusewise.encoders.runtime import CLUSTER, Runtime, Work
from fusewise.errors import InputError, require_extra

_GROUP_BYTES = 512 * 2**20  # of media that is sent to the cluster at a time
_PIECES = 16  # into which a job is cut that kills its workers
_MOST_LOST = 10  # such jobs at once; more suggest that the workers are at fault, and not a file


@contextmanager
def ray_cluster(address: str) -> Iterator[None]:
    """Decode and encode media on a Ray cluster, within a `with` block.

    Parameters
    ----------
    address : str
        The cluster's `host:port`, `"auto"` for one that is running, or `"local"` to start one on this machine.
        If Ray is already connected, that connection is used and left open.

    Raises
    ------
    InputError
        If Ray is not installed, or no cluster answers at the address.

    Examples
    --------
    >>> with ray_cluster("local"):  # doctest: +SKIP
    ...     model = FusionClassifier().fit(X, y)
    """
    os.environ.setdefault("RAY_USAGE_STATS_ENABLED", "0")
    require_extra("ray", "ray")
    import ray

    was_connected = ray.is_initialized()
    if not was_connected:
        local = {"include_dashboard": False, "_node_ip_address": "127.0.0.1"} if address == "local" else {}
        try:
            ray.init(address, logging_level=logging.ERROR, log_to_driver=False, **local)
        except (ConnectionError, ValueError) as error:
            raise InputError(f"No Ray cluster answers at {address!r}. Check it with `ray status`.") from error
    token = CLUSTER.set(_run_on_cluster)
    try:
        yield
    finally:
        CLUSTER.reset(token)
        if not was_connected:
            ray.shutdown()


def _run_on_cluster(work: Work, jobs: Iterable[list[Any]], runtime: Runtime) -> Iterator[tuple[list[Any], Any]]:
    """See `Cluster`. A job whose worker dies runs again, and then in ever smaller pieces, to find the item at fault."""
    for group in _groups(jobs):
        lost = yield from _run_once(work, group, runtime)
        lost = yield from _run_once(work, lost, runtime)  # a worker also dies for reasons of its own
        while lost:
            if len(lost) > _MOST_LOST:
                raise InputError(
                    f"Ray's workers keep dying: {len(lost):,} tasks killed theirs more than once. "
                    "Check that they have enough memory for the encoder, or leave out Ray."
                )
            pieces = []
            for job in map(pickle.loads, lost):
                if len(job) == 1:
                    yield job, None
                else:
                    size = math.ceil(len(job) / _PIECES)
                    pieces += [pickle.dumps(job[start : start + size]) for start in range(0, len(job), size)]
            lost = yield from _run_once(work, pieces, runtime)


def _run_once(work: Work, jobs: list[bytes], runtime: Runtime) -> Generator[tuple[list[Any], Any], None, list[bytes]]:
    """Yield each pickled job that ends, with its result, and return those whose worker died.

    Ray keeps its worker processes between tasks, so each loads an encoder once.
    """
    import ray
    from ray import exceptions as errors

    if not jobs:
        return []
    on_gpu = runtime.device_name != "cpu" and ray.cluster_resources().get("GPU")
    workers_runtime = Runtime(device_name="auto" if on_gpu else "cpu", allow_bfloat16=runtime.allow_bfloat16)

    # With any limit on retries but 0, Ray retries without end a task that runs out of memory.
    # Unless told otherwise, it ends a worker after each task that used a GPU.
    task = ray.remote(num_gpus=1 if on_gpu else 0, max_retries=0, max_calls=0)(_run_job)
    shared_work = ray.put(work)
    running = {task.remote(shared_work, job, workers_runtime): job for job in jobs}
    worker_died = errors.WorkerCrashedError, errors.OutOfMemoryError
    machine_died = errors.NodeDiedError, errors.LocalRayletDiedError, errors.ObjectLostError
    lost = []
    try:
        while running:
            (ended,), _ = ray.wait(list(running))
            job = running.pop(ended)
            try:
                yield pickle.loads(job), ray.get(ended)
            except errors.RayTaskError as error:  # the work's own, as it would be raised on this machine
                raise error.cause from error
            except worker_died + machine_died:
                lost.append(job)
    finally:
        for unwanted in running:
            ray.cancel(unwanted)
    return lost


def _run_job(work: Work, job: bytes, runtime: Runtime) -> Any:
    return work(pickle.loads(job), runtime)


def _groups(jobs: Iterable[list[Any]]) -> Iterator[list[bytes]]:
    """Pickled jobs, a bounded size at a time."""
    group, size = [], 0
    for job in map(pickle.dumps, jobs):
        group.append(job)
        size += len(job)
        if size > _GROUP_BYTES:
            yield group
            group, size = [], 0
    if group:
        yield group
