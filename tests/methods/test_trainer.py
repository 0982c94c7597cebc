import os
import socket
import subprocess
import sys
from contextlib import contextmanager

import numpy as np
import pytest
import torch
from miniature import make_views
from torch import nn

from fusewise import FusionClassifier, load, progress
from fusewise.errors import InputError
from fusewise.methods import PDF, Late
from fusewise.methods.papers.late import tune_encoders


class Interrupted(Exception):
    pass


@contextmanager
def counting_epochs(stop_at=None):
    epochs = []

    @contextmanager
    def listener(title, total):
        calls = []

        def advance(done):
            calls.append(done)
            if len(calls) > 1 and done == 1 and not title.startswith("Encoding"):
                epochs.append(title)
                if len(epochs) == stop_at:
                    raise Interrupted

        yield advance

    with progress.listening(listener):
        yield epochs


def own_module():
    with torch.random.fork_rng():
        torch.manual_seed(0)
        return nn.Sequential(nn.Linear(8, 6), nn.BatchNorm1d(6), nn.Dropout(0.1), nn.Linear(6, 1))


def test_early_stopping_keeps_the_best_epoch():
    data, _ = FusionClassifier().prepare(*make_views(200, (30, 30), signal=0.2))
    fit = PDF(calibration="none", patience=3, learning_rate=0.01).fit(data, 0, False)
    brier, (scenarios, output, clean, _) = fit.history["validation_brier"], fit.held_out
    assert fit.history["best_epoch"] == np.argmin(brier) + 1 < len(brier) < 20
    truth = np.eye(3)[data.y[scenarios.rows[:clean]]]
    assert np.square(output.probabilities[:clean, 0] - truth).sum(1).mean() == pytest.approx(min(brier), abs=1e-5)
    assert np.shape(fit.history["weight_change"]) == (len(brier), 2)
    assert len(PDF(epochs=8, patience=None, learning_rate=0.01).fit(data, 0, False).history["loss"]) == 8


def test_validation_takes_whole_groups_and_never_trains():
    views, y = make_views(120)
    groups = np.arange(120) // 20
    data, _ = FusionClassifier().prepare(views, y, groups)
    held = Late().trainer(data, 0).validation.numpy()
    assert np.bincount(groups[held]).max() == len(held) == 20
    for view in views:
        view[held] += 5
    moved, _ = FusionClassifier().prepare(views, y, groups)
    first, second = (Late(epochs=1).fit(own, 0, False).model.state_dict() for own in (data, moved))
    assert all(torch.equal(first[name], second[name]) for name in first)


def test_alpha_is_low_only_where_modalities_depend_on_each_other():
    rng = np.random.default_rng(0)
    bits = rng.integers(0, 2, (2, 300))
    xor = [np.outer(2 * b - 1, np.ones(3)) + 0.5 * rng.standard_normal((300, 3)) for b in bits], bits[0] ^ bits[1]
    model = FusionClassifier(method="auto-codes:epochs=8:learning_rate=0.01:batch_size=64")
    assert model.fit(*xor).alpha_ < 0.1
    assert model.score(*xor) > 0.95
    assert (
        model.set_params(method="auto-codes:epochs=20:batch_size=32").fit(*make_views(75, (8,) * 4, signal=0.6)).alpha_
        > 0.4
    )


@pytest.mark.parametrize(("name", "stop_at"), [("pdf", 2), ("qmf", 2), ("tmc", 6), ("dynmm", 6), ("auto-codes", 10)])
def test_a_resumed_fit_ends_as_an_uninterrupted_one(name, stop_at, tmp_path):
    views, y = make_views(90)

    def fit(options=""):
        method = f"{name}:epochs=4:batch_size=32{options}"
        return FusionClassifier(method=method, encoders={"view0": own_module()}, finetune=True).fit(views, y)

    with counting_epochs() as all_epochs:
        whole = fit()
    with pytest.raises(Interrupted), counting_epochs(stop_at):
        fit(f":checkpoint={tmp_path}")
    with counting_epochs() as rest:
        resumed = fit(f":checkpoint={tmp_path}")
    assert rest == all_epochs[stop_at:]
    assert resumed.history_ == whole.history_
    np.testing.assert_equal(resumed.predict_proba(views), whole.predict_proba(views))


def test_a_checkpoint_serves_only_its_own_data_and_options(tmp_path):
    views, y = make_views(60)
    for runs, (labels, holo, seed) in enumerate([(y, True, 0), (y[::-1], True, 0), (y, False, 0), (y, True, 1)], 1):
        model = FusionClassifier(method=PDF(epochs=1, holo=holo, checkpoint=tmp_path), random_state=seed)
        model.fit(views, labels)
        assert len(list(tmp_path.iterdir())) == runs
    for file in tmp_path.iterdir():
        file.write_bytes(file.read_bytes()[:-9])
    with pytest.raises(InputError, match="damaged"):
        model.fit(views, y)


def test_your_own_module_learns_and_your_copy_stays():
    module, (views, y) = own_module(), make_views(200, (8,), classes=2)
    model = FusionClassifier(method="late:epochs=5:encoder_rate=0.02", encoders={"view0": module})
    test = make_views(200, (8,), classes=2, seed=1)
    assert model.fit(views, y).score(*test) + 0.1 < model.set_params(finetune=True).fit(views, y).score(*test)
    assert torch.equal(module[0].weight, own_module()[0].weight)
    with pytest.warns(UserWarning, match="no modality has an encoder"):
        model.set_params(encoders=None).fit(views, y)


@pytest.mark.parametrize("method", ["pdf:top_blocks=1", "auto-codes:mix=true:alpha=0.5"])
def test_pretrained_encoders_are_tuned_and_saved(method, colours, encoders, tmp_path):
    X, y = colours
    X = X.assign(note=X["note"].where(X.index % 5 > 0))
    method += ":epochs=2:finetune_epochs=1:encoder_rate=0.001"
    model = FusionClassifier(method=method, encoders=encoders, finetune=True).fit(X, y)
    text = next(modality.encoder for modality in model.fitted().modalities if modality.kind == "text")
    assert any("layer.0" in name for name in text.weights) == ("top_blocks" not in method)
    name = next(name for name in text.weights if "layer.1" in name)
    original = type(text)(text.architecture, text.name, text.revision, text.settings, text.folder).trainable()
    assert not torch.equal(torch.from_numpy(text.weights[name]), original.state_dict()[name])
    model.save(tmp_path)
    assert np.allclose(load(tmp_path).predict_proba(X), model.predict_proba(X))


def test_tune_encoders_returns_new_vectors_and_the_rows_it_held_out():
    data, _ = FusionClassifier(encoders={"view0": own_module()}).prepare(*make_views(60, (8, 3), signal=3))
    tuned, held = tune_encoders(data, 0)
    assert len(held) == 6
    assert not np.array_equal(tuned.rows.vectors[0], data.rows.vectors[0])
    assert np.array_equal(tuned.rows.vectors[1], data.rows.vectors[1])


SCRIPT = """
import os, sys
from miniature import make_views
from fusewise import FusionClassifier
model = FusionClassifier(method=sys.argv[1], device="cpu").fit(*make_views(91))
model.save(os.path.join(sys.argv[2], os.environ["RANK"]))
"""


def test_two_processes_train_the_model_that_one_does(tmp_path):
    method = "pdf:epochs=3:dropout=0:batch_size=16"
    (tmp_path / "train.py").write_text(SCRIPT)
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    launch = "-m accelerate.commands.launch --multi_gpu --num_processes 2"
    launch += f" --main_process_ip 127.0.0.1 --main_process_port {port}"
    command = [sys.executable, *launch.split(), tmp_path / "train.py", f"{method}:checkpoint={tmp_path}/runs", tmp_path]
    environment = os.environ | {"PYTHONPATH": os.pathsep.join(sys.path)}  # the same fusewise, and the tests' helpers
    if sys.platform == "linux":
        environment["GLOO_SOCKET_IFNAME"] = "lo"
    subprocess.run(command, env=environment, check=True, timeout=300)
    views, y = make_views(91)
    first, second = (load(tmp_path / rank).predict_proba(views) for rank in "01")
    np.testing.assert_equal(first, second)
    assert np.allclose(first, FusionClassifier(method=method).fit(views, y).predict_proba(views), atol=1e-4)
    assert len(list((tmp_path / "runs").iterdir())) == 1
