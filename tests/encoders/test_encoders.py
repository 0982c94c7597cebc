"""Running, fine-tuning, saving and restoring an encoder."""

import json
import shutil
import subprocess
import sys
from dataclasses import replace

import numpy as np
import pytest
import torch
from miniature_media import column

from fusewise import InputError
from fusewise.encoders.base import Custom
from fusewise.encoders.records import restore_encoder
from fusewise.encoders.runtime import Runtime
from fusewise.modalities.text.kind import Text

EXACT = Runtime(device_name="cpu", allow_bfloat16=False)
TEXTS = ["it looks like fire", "sea"]


@pytest.fixture(scope="module")
def pretrained(encoders):
    return Text.fit("clip", ["clip"], column([]), encoders["text"], "default").encoder


def restored(encoder, folder, given=None):
    record, weights, files = encoder.record()
    assert all(type(weight) is np.ndarray for weight in weights.values())
    for name, file in files.items():
        (folder / name).parent.mkdir(exist_ok=True)
        shutil.copy(file, folder / name)
    record = json.loads(json.dumps(record))
    return restore_encoder(record, weights, folder=folder, modality="note", architecture=Text.architecture, given=given)


def test_no_heavy_library_is_imported_before_an_encoder_runs():
    script = """
import sys
from fusewise.encoders import base, cache, cluster, hub, records, runtime
runtime.Runtime.choose("auto"), runtime.Runtime.choose("cpu")
print(sorted({"torch", "transformers", "av", "scipy.fft", "scipy.stats"} & sys.modules.keys()))
"""
    assert subprocess.check_output([sys.executable, "-c", script], text=True).strip() == "[]"


@pytest.mark.parametrize(
    ("device", "message"),
    [("gpu", "Unknown device"), *[(name, "finds no device") for name in ("cuda:99", "mps:9", "xla", "meta")]],
)
def test_a_bad_device_is_refused_at_once(device, message):
    with pytest.raises(InputError, match=message):
        Runtime.choose(device)


def test_bfloat16_can_be_switched_off(monkeypatch):
    monkeypatch.setattr("fusewise.encoders.runtime._has_bfloat16", lambda device: True)
    monkeypatch.delenv("FUSEWISE_BFLOAT16", raising=False)
    assert Runtime.choose("cpu").dtype == torch.bfloat16
    monkeypatch.setenv("FUSEWISE_BFLOAT16", "0")
    assert Runtime.choose("cpu").dtype == torch.float32


def test_numbers_reach_a_function_as_a_float_tensor_of_its_own():
    numbers = np.array([[1, 2], [3, 4]], np.float32)
    vectors = Custom.adopt(lambda batch: batch.mul_(2).double()).run(numbers, EXACT)
    assert vectors.dtype == np.float32 and vectors.tolist() == [[2, 4], [6, 8]]
    assert numbers.tolist() == [[1, 2], [3, 4]]


def test_the_callers_pytorch_defaults_change_nothing(pretrained, monkeypatch):
    expected = pretrained.run(TEXTS, EXACT)
    monkeypatch.setattr("fusewise.encoders.base._loaded", {})
    torch.set_default_dtype(torch.float64)
    try:
        with torch.inference_mode():
            np.testing.assert_array_equal(pretrained.run(TEXTS, EXACT), expected)
        assert torch.get_default_dtype() == torch.float64
    finally:
        torch.set_default_dtype(torch.float32)


def test_fine_tuned_weights_are_saved_and_used(pretrained, tmp_path, monkeypatch):
    network = pretrained.trainable().requires_grad_(False)
    network.model.embeddings.word_embeddings.weight.neg_().requires_grad_()
    tuned = pretrained.tuned(network)
    assert list(tuned.weights) == ["model.embeddings.word_embeddings.weight"]
    expected = tuned.run(TEXTS, EXACT)
    assert not np.allclose(expected, pretrained.run(TEXTS, EXACT), atol=0.01)
    monkeypatch.setattr("fusewise.encoders.base._loaded", {})
    np.testing.assert_array_equal(restored(tuned, tmp_path).run(TEXTS, EXACT), expected)


def test_fine_tuned_weights_that_fit_no_layer_are_refused(pretrained):
    renamed = replace(pretrained, weights={"model.old_name.weight": np.zeros(3, np.float32)})
    with pytest.raises(InputError, match=r"no place for 1 of its fine-tuned weights, such as 'model\.old_name"):
        renamed.run(TEXTS, EXACT)


@pytest.mark.parametrize("dtype", [torch.bfloat16, torch.float16, torch.float64])
def test_a_modules_weights_survive_in_any_precision(dtype, tmp_path):
    def module():
        return torch.nn.Sequential(torch.nn.Linear(3, 2, dtype=dtype), torch.nn.BatchNorm1d(2, dtype=dtype))

    original = module()
    again = restored(Custom.adopt(original), tmp_path, given=module())
    torch.testing.assert_close(again.module.state_dict(), original.state_dict(), atol=0, rtol=0)


@pytest.mark.parametrize(
    ("given", "message"),
    [(None, "code is not saved"), (len, "code is not saved"), (torch.nn.Linear(3, 5), "do not fit the module")],
)
def test_a_module_must_be_given_again(given, message, tmp_path):
    with pytest.raises(InputError, match=message):
        restored(Custom.adopt(torch.nn.Linear(3, 2)), tmp_path, given)
