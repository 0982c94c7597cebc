"""Seeded randomness that leaves the caller's as it was."""

import random
from collections.abc import Iterator
from contextlib import contextmanager
from threading import RLock

import numpy as np
import torch

_GENERATORS = RLock()  # they are global, so fits in parallel threads take turns


@contextmanager
def seeded(device: torch.device, *key: int) -> Iterator[None]:
    """Seed every global generator, since dropout and the user's own modules draw from them."""
    seed = int(np.random.SeedSequence(key).generate_state(1)[0])
    on_gpu = device.type != "cpu"
    with _GENERATORS, torch.random.fork_rng([device] if on_gpu else [], device_type=device.type):
        python, numpy = random.getstate(), np.random.get_state()  # noqa: NPY002
        try:
            random.seed(seed)
            np.random.seed(seed)  # noqa: NPY002
            torch.default_generator.manual_seed(seed)
            if on_gpu:
                state = torch.Generator(device).manual_seed(seed).get_state()
                torch.get_device_module(device).set_rng_state(state, device)
            yield
        finally:
            random.setstate(python)
            np.random.set_state(numpy)  # noqa: NPY002
