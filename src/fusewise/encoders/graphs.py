"""Runs an ONNX graph on the processor."""

import os
from pathlib import Path

import numpy as np

_ERRORS_ONLY = 3  # a level of ONNX Runtime's log


class Graph:
    """The function in a file that `tracing.write_graph` wrote: from arrays to one array."""

    def __init__(self, file: Path) -> None:
        os.environ.setdefault("ORT_DISABLE_TELEMETRY", "1")  # else it reports to its makers; read at its import
        import onnxruntime

        options = onnxruntime.SessionOptions()
        options.log_severity_level = _ERRORS_ONLY
        options.intra_op_num_threads = _threads()
        # Each graph has threads of its own, which must not keep the cores busy while another graph runs.
        options.add_session_config_entry("session.force_spinning_stop", "1")
        self._session = onnxruntime.InferenceSession(file, options, providers=["CPUExecutionProvider"])
        self._taken = {one.name for one in self._session.get_inputs()}  # tracing drops an argument that is not used

    def __call__(self, *arrays: np.ndarray) -> np.ndarray:
        named = dict(zip(argument_names(len(arrays)), arrays))
        return self._session.run(None, {name: named[name] for name in self._taken})[0]


def argument_names(count: int) -> list[str]:
    """The names that a graph gives to so many arguments."""
    return [f"argument_{place}" for place in range(count)]


def _threads() -> int:
    """As for PyTorch and NumPy, OMP_NUM_THREADS decides. With 0, ONNX Runtime takes one for each core."""
    asked = os.environ.get("OMP_NUM_THREADS", "")
    return int(asked) if asked.isdecimal() else 0
