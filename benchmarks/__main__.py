"""python -m benchmarks [SUITE ...] [--data PATH ...]"""

import argparse
import os
import platform
import tempfile
from pathlib import Path

import torch

from benchmarks import data_checks, diagnostics, encoding, exporting, fitting, interfaces, serving, shortcuts
from benchmarks.measure import print_table

SUITES = {
    "views": fitting.against_the_papers_schedule,
    "encoding": encoding.against_plain_loops,
    "presets": fitting.presets,
    "export": exporting.against_the_original,
    "backends": exporting.back_ends,
    "instant": shortcuts.instant_against_autogluon,
    "lazy": shortcuts.lazy_against_full,
    "latency": encoding.latency,
    "scale": fitting.scale,
    "server": serving.under_load,
    "interfaces": interfaces.every_kind,
    "audit": data_checks.planted_faults,
    "monitor": data_checks.costs,
    "reasons": diagnostics.reasons_and_importance,
}


def main() -> None:
    """Run the suites named on the command line, each with an empty cache."""
    parser = argparse.ArgumentParser(prog="make bench ARGS=")
    parser.add_argument("suites", nargs="*", metavar="SUITE", help=f"some of {', '.join(SUITES)}; by default all")
    parser.add_argument(
        "--data",
        nargs="+",
        type=Path,
        default=[],
        help="files of feature views, or a folder with train.csv and test.csv whose last column is the label",
    )
    options = parser.parse_args()
    if unknown := set(options.suites) - set(SUITES):
        parser.error(f"no suite {', '.join(unknown)}")
    processor = torch.cpu.get_capabilities().get("cpu_name", platform.processor())
    print(f"{processor}, {torch.get_num_threads()} threads, PyTorch {torch.__version__}")
    for name in options.suites or SUITES:
        with tempfile.TemporaryDirectory() as scratch:
            os.environ["FUSEWISE_CACHE_DIR"] = f"{scratch}/cache"
            print(f"\n## {name}\n")
            print_table(SUITES[name](Path(scratch), [path.resolve() for path in options.data]))


if __name__ == "__main__":
    main()
