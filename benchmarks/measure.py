"""Clocks, memory and tables."""

import subprocess
import sys
import time
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager, suppress
from multiprocessing import get_context
from statistics import median
from threading import Event, Thread
from typing import Any, NamedTuple

import psutil

Row = dict[str, Any]


class Cost(NamedTuple):
    """What one command took."""

    seconds: float
    peak_megabytes: float


def seconds(action: Callable[[], Any], repeats: int = 1, clock: Callable[[], float] = time.perf_counter) -> float:
    """The median over the repeats."""
    times = []
    for _ in range(repeats):
        start = clock()
        action()
        times.append(clock() - start)
    return median(times)


@contextmanager
def watching(pid: int | None = None) -> Iterator[list[float]]:
    """Yields a list whose one entry is the process's peak resident megabytes, sampled every 20 ms."""
    process, peak, done = psutil.Process(pid), [0.0], Event()

    def watch() -> None:
        with suppress(psutil.Error):
            while not done.is_set():
                peak[0] = max(peak[0], process.memory_info().rss / 2**20)
                done.wait(0.02)

    Thread(target=watch, daemon=True).start()
    try:
        yield peak
    finally:
        done.set()


def start(*arguments: Any) -> subprocess.Popen[bytes]:
    """Start `fusewise` with these arguments, in a process of its own."""
    line = [sys.executable, "-m", "fusewise", *map(str, arguments)]
    return subprocess.Popen(line, stdout=subprocess.DEVNULL, stderr=subprocess.PIPE)


def command(*arguments: Any) -> Cost:
    """The seconds and the peak megabytes of one `fusewise` command."""
    began = time.perf_counter()
    with start(*arguments) as process, watching(process.pid) as peak:
        errors = process.communicate()[1]
    if process.returncode:
        raise RuntimeError(errors.decode())
    return Cost(time.perf_counter() - began, peak[0])


def in_new_process(function: Callable[..., Row], *arguments: Any) -> Row:
    """So that nothing is loaded already, and the peak memory is the function's own."""
    with get_context("spawn").Pool(1) as pool:
        return pool.apply(_watched, (function, arguments))


def _watched(function: Callable[..., Row], arguments: tuple[Any, ...]) -> Row:
    with watching() as peak:
        return function(*arguments) | {"peak MB": peak[0]}


def print_table(rows: Iterable[Row]) -> None:
    """As Markdown, a row at a time. A row with other columns starts a new table."""
    header: list[str] = []
    for row in rows:
        if list(row) != header:
            if header:
                print()
            print("| " + " | ".join(row) + " |")
            print("|" + "---|" * len(row))
            header = list(row)
        print("| " + " | ".join(map(_cell, row.values())) + " |", flush=True)


def _cell(value: Any) -> str:
    if isinstance(value, float):
        return f"{value:,.0f}" if value >= 100 else f"{value:.3g}"
    return f"{value:,}" if isinstance(value, int) else str(value)
