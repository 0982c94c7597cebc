"""Spreads decoding and encoding over a Ray cluster."""

import logging
import os
import pickle
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from typing import Any

from fusewise.encoders.runtime import CLUSTER, Runtime
from fusewise.errors import InputError, require_extra

_GROUP_BYTES = 512 * 2**20  # of media that is sent to the cluster at a time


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
    context = ray.data.DataContext.get_current()
    context.enable_progress_bars = False
    context.print_on_execution_start = False
    logging.getLogger("ray.data").setLevel(logging.ERROR)
    token = CLUSTER.set(_run_on_cluster)
    try:
        yield
    finally:
        CLUSTER.reset(token)
        if not was_connected:
            ray.shutdown()


def _run_on_cluster(work: Callable[[Any, Runtime], Any], jobs: Iterable[Any]) -> Iterator[Any]:
    """Ray keeps its worker processes between tasks, so each loads an encoder once, and it reruns a lost task."""
    import ray

    def run(row: dict[str, bytes]) -> dict[str, bytes]:
        job = pickle.loads(row["job"])
        result = work(job, Runtime.choose(cache=False))
        return {"result": pickle.dumps(result)}

    # Unless told otherwise, Ray ends a worker after each task that used a GPU.
    on_gpu = {"num_gpus": 1, "max_calls": 0} if ray.cluster_resources().get("GPU") else {}
    for group in _groups(jobs):
        dataset = ray.data.from_items(group, override_num_blocks=len(group)).map(run, num_cpus=1, **on_gpu)
        for row in dataset.iter_rows():
            yield pickle.loads(row["result"])


def _groups(jobs: Iterable[Any]) -> Iterator[list[dict[str, bytes]]]:
    """Pickled jobs as the rows of Ray data sets, a bounded size at a time."""
    group, size = [], 0
    for job in map(pickle.dumps, jobs):
        group.append({"job": job})
        size += len(job)
        if size > _GROUP_BYTES:
            yield group
            group, size = [], 0
    if group:
        yield group
