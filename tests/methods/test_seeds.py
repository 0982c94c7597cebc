import random
from contextlib import contextmanager

import numpy as np
import torch

from fusewise.models import seeds


def states():
    return random.getstate(), repr(np.random.get_state()), torch.get_rng_state().tolist()  # noqa: NPY002


def test_a_thread_that_waits_its_turn_restores_the_caller_s_state_and_not_the_other_thread_s(monkeypatch):
    cpu, before = torch.device("cpu"), states()
    other_thread = seeds.seeded(cpu, 1)
    other_thread.__enter__()

    @contextmanager
    def waiting_for_the_other_thread():
        other_thread.__exit__(None, None, None)
        yield

    monkeypatch.setattr(seeds, "_GENERATORS", waiting_for_the_other_thread())
    with seeds.seeded(cpu, 2):
        assert states() != before
    assert states() == before
