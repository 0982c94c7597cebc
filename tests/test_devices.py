"""Devices and precision, without a GPU."""

import json
import shutil
from contextlib import nullcontext
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest
import torch
from miniature import make_views
from miniature_media import save_whisper, tone
from pretend_gpu import GPU, PretendGPU

from fusewise import FusionClassifier, FusionRegressor, fusion, methods
from fusewise.encoders import hub, runtime
from fusewise.encoders.base import Custom
from fusewise.models.seeds import seeded


@pytest.fixture
def gpu(monkeypatch):
    find, generator, states = runtime._find_device, torch.Generator, ["the caller's"]
    monkeypatch.setattr(runtime, "_find_device", lambda name: GPU if name == "mps" else find(name))
    monkeypatch.setattr("fusewise.encoders.base._loaded", {})
    monkeypatch.setattr("torch.nn.utils.clip_grad._device_has_foreach_support", lambda device: False)
    monkeypatch.setattr("torch.mps.get_rng_state", lambda device: states[-1])
    monkeypatch.setattr("torch.mps.set_rng_state", lambda state, device: states.append(state))
    with_cpu_generators = vars(torch) | {"Generator": lambda device: generator()}
    monkeypatch.setattr("fusewise.models.seeds.torch", SimpleNamespace(**with_cpu_generators))
    with PretendGPU() as mode:
        mode.generator_states = states
        yield mode


def test_the_pretend_gpu_is_strict(gpu):
    there = torch.ones(2).to(GPU)
    for mistake in (there.double, there.numpy, lambda: there + torch.ones(2), lambda: torch.ones(2)[there > 0]):
        with pytest.raises((TypeError, RuntimeError), match=r"GPU|two devices"):
            mistake()


@pytest.mark.parametrize("name", ["pdf", "concat", "tmc", "qmf", "dynmm", "focal", "auto-codes:folds=2"])
def test_gradient_methods_train_on_a_gpu(gpu, name):
    views, y = make_views(24, widths=(3, 2))
    method = methods.resolve(name).set_params(epochs=1, batch_size=24)
    assert FusionClassifier(method=method, device="mps").fit(views, y).predict(views).shape == y.shape
    assert gpu.operations


def test_numbers_and_dialogues_train_on_a_gpu(gpu):
    views, y = make_views(24, widths=(3, 2))
    FusionRegressor(method="late:epochs=1", device="mps").fit(views, views[0][:, 0])
    X = {"view": views[0], "talk": np.arange(24) // 2}
    model = FusionClassifier({"talk": "dialogue"}, method="cross-entropy:epochs=1:batch_size=24", device="mps")
    assert model.fit(X, y).fitted().model.uses_context


def test_encoders_run_and_are_fine_tuned_on_a_gpu(gpu, colours, encoders, tmp_path):
    X = colours[0][:6].assign(sound=[(tone(seconds=0.1), 16_000)] * 6)
    options = {"encoders": encoders | {"audio": save_whisper(tmp_path)}, "cache": False, "finetune": True}
    model = FusionClassifier({"note": "text"}, method="late:epochs=1:finetune_epochs=1", device="mps", **options)
    assert model.fit(X, [0, 1] * 3).history_["finetune"]["loss"]


def test_measures_take_tensors_on_a_gpu(gpu):
    weights = torch.eye(2).to(GPU)
    assert fusion.aggregate_covariance(weights, 1 - weights) == -1 and fusion.gdp(weights[0] - 0.5) == 0.5
    assert fusion.conflict_accuracy(weights[0], weights, weights[0]) == (1, 2)


def test_a_gpus_generator_is_seeded_and_then_restored(gpu):
    for key in (1, 1, 2):
        with seeded(GPU, key):
            pass
    first, again, other = gpu.generator_states[1::2]
    assert first.equal(again) and not first.equal(other) and set(gpu.generator_states[::2]) == {"the caller's"}


def test_a_users_module_is_moved_to_the_gpu_once(gpu):
    class Counted(torch.nn.Linear):
        def to(self, device):
            moves.append(device)
            return super().to(device)

    moves, encoder = [], Custom.adopt(Counted(2, 3))
    for _ in range(3):
        assert encoder.run(np.ones((4, 2)), runtime.Runtime(device_name="mps")).shape == (4, 3)
    assert moves == [GPU] and encoder.module.weight.is_cpu


@pytest.mark.parametrize("method", ["auto", "pdf:epochs=1:finetune_epochs=2:encoder_rate=0.01"])
def test_a_callers_autocast_and_default_device_change_nothing(colours, encoders, method):
    X, y = colours[0][["note", "size"]][:18], colours[1][:18]

    def answers(context):
        model = FusionClassifier(method=method, encoders=encoders, cache=False, finetune=method != "auto")
        with context:
            return model.fit(X, y).predict_proba(X)

    plain = answers(nullcontext())
    for context in (torch.autocast("cpu"), torch.device("meta")):
        np.testing.assert_array_equal(answers(context), plain)


def test_blocks_that_overlap_as_in_two_threads_keep_float32_and_then_restore_the_default():
    first, second = runtime._default_float32(), runtime._default_float32()
    torch.set_default_dtype(torch.float64)
    try:
        first.__enter__()
        with second:
            first.__exit__(None, None, None)
            assert torch.get_default_dtype() == torch.float32
        assert torch.get_default_dtype() == torch.float64
    finally:
        torch.set_default_dtype(torch.float32)


@pytest.mark.parametrize("key", ["attn_implementation", "_attn_implementation"])
def test_no_kernel_comes_from_the_hub(encoders, tmp_path, monkeypatch, key):
    folder = Path(shutil.copytree(encoders["text"], tmp_path / "encoder"))
    config = json.loads((folder / "config.json").read_text())
    (folder / "config.json").write_text(json.dumps(config | {key: "kernels-community/flash-attn2"}))
    for fetches in ("kernelize", "lazy_import_flash_attention"):
        monkeypatch.setattr(f"transformers.modeling_utils.{fetches}", None)
    model = hub.load_model(folder).train()
    assert not model.use_kernels and model.config._attn_implementation == "sdpa"


def test_a_family_that_always_fetches_kernels_is_refused_beside_a_gpu(tmp_path, monkeypatch):
    (tmp_path / "config.json").write_text('{"model_type": "rwkv"}')
    monkeypatch.setattr("torch.cuda.is_available", lambda: True)
    with pytest.raises(ValueError, match="downloads code"):
        hub.load_model(tmp_path)
