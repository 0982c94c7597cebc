"""Spreads decoding and encoding over a Ray cluster."""

import logging
import os
import pickle
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from typing import Any

from fusewise.encoders.runtime import CLUSTER, Runtime
from fusewise.errors import InputError, require_extra

_WAVE_BYTES = 512 * 2**20  # of media in flight


@contextmanager
def ray_cluster(address: str) -> Iterator[None]:
    """Encode on a cluster within this block. `address` is `host:port`, `auto`, or `local` to start one here."""
    os.environ.setdefault("RAY_USAGE_STATS_ENABLED", "0")
    require_extra("ray", "ray")
    import ray

    connected = ray.is_initialized()
    if not connected:
        local = {"include_dashboard": False, "_node_ip_address": "127.0.0.1"} if address == "local" else {}
        try:
            ray.init(address, logging_level=logging.ERROR, log_to_driver=False, **local)
        except (ConnectionError, ValueError) as error:
            raise InputError(f"No Ray cluster answers at {address!r}. Check it with `ray status`.") from error
    context = ray.data.DataContext.get_current()
    context.enable_progress_bars = context.print_on_execution_start = False
    logging.getLogger("ray.data").setLevel(logging.ERROR)
    token = CLUSTER.set(_spread)
    try:
        yield
    finally:
        CLUSTER.reset(token)
        if not connected:
            ray.shutdown()


def _spread(work: Callable[[Any, Runtime], Any], jobs: Iterable[Any]) -> Iterator[Any]:
    """Ray keeps its worker processes between tasks, so each loads an encoder once, and it reruns a lost task."""
    import ray

    def run(row: dict[str, bytes]) -> dict[str, bytes]:
        return {"result": pickle.dumps(work(pickle.loads(row["job"]), Runtime.choose(cache=False)))}

    # Unless told otherwise, Ray ends a worker after each task that used a GPU.
    on_gpu = {"num_gpus": 1, "max_calls": 0} if ray.cluster_resources().get("GPU") else {}
    for wave in _waves(jobs):
        dataset = ray.data.from_items(wave, override_num_blocks=len(wave)).map(run, num_cpus=1, **on_gpu)
        yield from (pickle.loads(row["result"]) for row in dataset.iter_rows())


def _waves(jobs: Iterable[Any]) -> Iterator[list[dict[str, bytes]]]:
    wave, size = [], 0
    for job in map(pickle.dumps, jobs):
        wave.append({"job": job})
        size += len(job)
        if size > _WAVE_BYTES:
            yield wave
            wave, size = [], 0
    if wave:
        yield wave
