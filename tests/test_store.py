import dataclasses
import gc
import hashlib
import importlib
import json
import pkgutil
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import safetensors.torch
import torch
from miniature import make_views
from saved.recording import FOLDER, answers, own_encoders, read_rows

from fusewise import FusionClassifier, InputError, learners, load
from fusewise.encoders import base as encoder
from fusewise.encoders import hub
from fusewise.learners.base import Learner
from fusewise.store import folder as model_folder
from fusewise.store import records
from fusewise.store.schema import PARTS, Part


@pytest.fixture
def saved(colour_model, tmp_path):
    colour_model.save(tmp_path / "model")
    return tmp_path / "model"


@pytest.fixture(scope="module")
def other():
    return FusionClassifier(class_weight={1: 3.0}, random_state=5).fit(*make_views(30))


def test_a_moved_model_answers_as_before(colour_model, colours, saved, monkeypatch):
    monkeypatch.setattr(encoder, "_loaded", {})
    moved = load(saved.rename(saved.with_name("moved")), cache=False)
    pd.testing.assert_frame_equal(moved.explain(colours[0]), colour_model.explain(colours[0]))
    assert moved.predict_set(colours[0]) == colour_model.predict_set(colours[0])
    for name in ("modalities_", "columns_", "alpha_", "held_out_"):
        assert getattr(moved, name) == getattr(colour_model, name)
    assert moved.classes_.dtype == colour_model.classes_.dtype


def test_parameters_are_restored(other, tmp_path):
    other.save(tmp_path)
    assert load(tmp_path).get_params() == other.get_params() | {"class_weight": {0: 1, 1: 3, 2: 1}}


def test_it_holds_no_pickle_path_or_training_text(colours, encoders, tmp_path):
    X = colours[0].assign(town=["Quedlinburg", "Zwickau"] * 30)
    own = shutil.copytree(encoders["text"], tmp_path / "own")
    (own / "trainer_state.json").write_text(json.dumps([str(tmp_path), X["note"][0]]))
    FusionClassifier(encoders=encoders | {"text": own}).fit(X, colours[1]).save(tmp_path / "m")
    files = [file for file in (tmp_path / "m").rglob("*.*") if file.is_file() and file.stat().st_size]
    assert {file.suffix for file in files} == {".json", ".safetensors"}
    content = b"".join(file.read_bytes() for file in files).lower()
    for secret in (str(tmp_path.parent), X["note"][0], Path(X["photo"][0]).name, "quedlinburg"):
        assert secret.lower().encode() not in content
    record = json.loads((tmp_path / "m/model.json").read_text())["predictor"]["modalities"][0]["encoder"]["record"]
    assert record["name"].startswith("tiny-image") and len(record["revision"]) == 40
    assert set(record["settings"]) >= {"side", "mean", "std", "depths"}


@pytest.mark.parametrize("bundle", [False, True])
def test_only_a_bundle_needs_no_hub(colours, encoders, tmp_path, monkeypatch, bundle):
    snapshot = shutil.copytree(encoders["text"], tmp_path / ("a" * 40))
    monkeypatch.setattr(hub, "snapshot", lambda name, revision=None: snapshot)
    X = colours[0][["note"]]
    model = FusionClassifier(encoders={"text": "someone/tiny"}, cache=False).fit(X, colours[1])
    model.save(tmp_path / "m", bundle=bundle)
    expected = model.predict_proba(X)
    shutil.rmtree(snapshot)
    monkeypatch.setattr(encoder, "_loaded", {})
    if bundle:
        np.testing.assert_array_equal(load(tmp_path / "m", cache=False).predict_proba(X), expected)
    else:
        with pytest.raises(InputError, match="does not load"):
            load(tmp_path / "m", cache=False).predict(X)


def test_a_module_of_your_own_is_supplied_again_and_gets_its_weights(tmp_path):
    views, y = make_views(30)
    model = FusionClassifier(encoders={"view0": torch.nn.Linear(8, 4)}).fit(views, y)
    model.save(tmp_path)
    with pytest.raises(InputError, match=r"load\(folder, encoders=\{'view0'"):
        load(tmp_path)
    loaded = load(tmp_path, encoders={"view0": torch.nn.Linear(8, 4)})
    np.testing.assert_array_equal(loaded.predict_proba(views), model.predict_proba(views))


@pytest.mark.parametrize(
    ("pattern", "spoil", "message"),
    [
        ("weights-*", lambda data: data[:-10], "truncated or altered"),
        ("weights-*", lambda data: data[:-1] + bytes([data[-1] ^ 1]), "truncated or altered"),
        ("encoder-*/config.json", lambda data: data + b" ", "truncated or altered"),
        ("model.json", lambda data: data[:200], "damaged"),
        ("model.json", lambda data: data.replace(b'"red"', b'"rot"'), "altered"),
        ("model.json", lambda data: data.replace(b'_format": 2', b'_format": 99'), "Upgrade fusewise"),
    ],
)
def test_a_spoiled_model_is_refused(saved, pattern, spoil, message):
    file = next(saved.glob(pattern))
    file.write_bytes(spoil(file.read_bytes()))
    with pytest.raises(InputError, match=message):
        load(saved)


def test_saving_never_replaces_what_is_not_a_model(other, tmp_path):
    (tmp_path / "model.json").write_text('{"someone": "else"}')
    for target in (tmp_path, tmp_path / "model.json"):
        with pytest.raises(InputError, match="Choose a"):
            other.save(target)
    assert [file.read_text() for file in tmp_path.iterdir()] == ['{"someone": "else"}']


def test_saving_again_clears_the_old_files_but_not_the_users(other, saved):
    (saved / "notes.txt").write_text("mine")
    other.save(saved)
    assert sorted(file.suffix for file in saved.glob("[!.]*")) == [".json", ".safetensors", ".txt"]
    assert list(load(saved).modalities_) == ["view0", "view1", "view2"]


def test_a_loaded_bundle_can_be_saved_over_itself(saved, colours):
    load(saved).save(saved)
    assert load(saved).score(*colours) == 1


@pytest.mark.parametrize("writes_before_failure", [0, 1])
def test_a_full_disk_leaves_the_old_model_whole(other, saved, colours, monkeypatch, writes_before_failure):
    left = iter(range(writes_before_failure))

    def fsync(descriptor):
        if next(left, None) is None:
            raise OSError(28, "No space left on device")

    monkeypatch.setattr("os.fsync", fsync)
    with pytest.raises(OSError, match="No space"):
        other.save(saved)
    assert load(saved).score(*colours) == 1


# The schema


@pytest.mark.parametrize("name", PARTS)
def test_every_field_of_a_part_is_saved(name):
    part = PARTS[name]
    assert sorted(part.attributes.values()) == sorted(field.name for field in dataclasses.fields(part.cls))


def test_every_learner_has_a_part():
    for module in pkgutil.walk_packages(learners.__path__, f"{learners.__name__}."):
        importlib.import_module(module.name)
    found = Learner.__subclasses__()
    for learner in found:
        found += learner.__subclasses__()
    ours = {learner for learner in found if learner.__module__.startswith("fusewise.") and "reads" in vars(learner)}
    assert ours and ours <= {part.cls for part in PARTS.values()}


def saved_predictor(folder):
    return json.loads((folder / "model.json").read_text())["predictor"]


def test_an_attribute_can_be_renamed_without_changing_the_format(other, tmp_path, monkeypatch):
    other.save(tmp_path / "earlier")
    kept = [name for name in PARTS["conformal"].attributes if name != "clean"]
    renamed = dataclasses.make_dataclass("Renamed", [*kept, "untouched"])
    monkeypatch.setitem(PARTS, "conformal", Part(renamed, *kept, clean="untouched"))
    monkeypatch.setitem(records._PART_NAMES, renamed, "conformal")

    loaded = load(tmp_path / "earlier")
    assert loaded.predictor_.conformal.untouched == 30
    loaded.save(tmp_path / "later")
    assert saved_predictor(tmp_path / "later") == saved_predictor(tmp_path / "earlier")


@pytest.mark.parametrize("version", ["released", "current"])
def test_a_default_that_changes_in_the_code_leaves_saved_answers_alone(version, tmp_path, monkeypatch):
    folder, rows = FOLDER / "models/auto", read_rows("views")
    if version == "current":
        FusionClassifier().fit(*make_views(30)).save(folder := tmp_path)
        first, *rest = make_views(30, seed=1)[0]
        rows = [first * np.arange(30)[:, None], *rest]
    expected = answers(load(folder), rows)

    for part in PARTS.values():
        defaults = part.cls.__init__.__defaults__ or ()
        changed = tuple(3 * value + 1 if type(value) in (int, float) else value for value in defaults)
        monkeypatch.setattr(part.cls.__init__, "__defaults__", changed)
    assert PARTS["signals"].cls().size_offset > 1
    assert answers(load(folder), rows) == expected


# What users put in


@pytest.mark.parametrize("method", ["auto", "late:epochs=1"])
def test_columns_may_have_the_names_that_the_format_uses(method, tmp_path):
    (first, second, third), y = make_views(30)
    X = {"$part": first, "$array": second, "$$part": third[:, 0], "$": third[:, 1]}
    labels = np.array(["$part", "$array", "$"])[y]
    model = FusionClassifier({"$part": "vector", "$array": "vector"}, method).fit(X, labels)
    model.save(tmp_path)
    loaded = load(tmp_path)
    assert answers(loaded, X) == answers(model, X)
    assert (loaded.columns_, loaded.held_out_, loaded.modalities) == (model.columns_, model.held_out_, model.modalities)


@pytest.mark.parametrize(
    "labels",
    [
        np.array([False, True]),
        np.array([-3, 7], np.int8),
        np.array([1, 2**63 + 1], np.uint64),
        np.array([1, 2], np.float32),
        np.array(["007", "é☃"]),
        np.array(["1", "true"], object),
        np.array([1, 2], object),
        pd.Categorical(["low", "high"]),
    ],
    ids=lambda labels: str(labels.dtype),
)
def test_labels_keep_their_type(labels, tmp_path):
    X = np.array([[0.5], [9.5]])
    model = FusionClassifier().fit(X, labels)
    model.save(tmp_path)
    before, after = model.predict(X), load(tmp_path).predict(X)
    assert after.dtype == before.dtype and repr(after.tolist()) == repr(before.tolist())


def test_a_model_is_saved_as_it_was_fitted(tmp_path):
    views, y = make_views(30)
    model = FusionClassifier(class_weight="balanced").fit(views, y)
    parameters, expected = model.get_params(), answers(model, views)
    model.set_params(method="tmc", class_weight={0: 9}, modalities={"view0": "ignore"}, preset="best", random_state=7)
    model.save(tmp_path)
    assert load(tmp_path).get_params() == parameters
    assert answers(load(tmp_path), views) == expected


def test_format_1_opens_with_a_module_of_bfloat16_weights(tmp_path):
    folder = shutil.copytree(FOLDER / "models/own-module", tmp_path / "model")
    manifest = json.loads((folder / "model.json").read_text())
    file = folder / manifest["weights"]
    tensors = safetensors.torch.load(file.read_bytes())
    tensors |= {name: tensor.bfloat16() for name, tensor in tensors.items() if name.startswith("encoder0.")}
    file.write_bytes(safetensors.torch.save(tensors))
    manifest["files"][file.name] = hashlib.sha256(file.read_bytes()).hexdigest()
    del manifest["checksum"]
    manifest["checksum"] = hashlib.sha256(json.dumps(manifest, sort_keys=True).encode()).hexdigest()
    (folder / "model.json").write_text(json.dumps(manifest))

    module = own_encoders("own-module")["first"].bfloat16()
    loaded = load(folder, encoders={"first": module})
    assert torch.equal(loaded.predictor_.modalities[0].encoder.module[0].weight, tensors["encoder0.0.weight"])
    rows, released = read_rows("views"), load(FOLDER / "models/own-module", own_encoders("own-module"))
    widened = load(folder, encoders=own_encoders("own-module"))
    np.testing.assert_allclose(widened.predict_proba(rows), released.predict_proba(rows), atol=0.02)


# Loads that overlap saves


def test_a_load_starts_again_each_time_that_a_save_removes_its_files(colour_model, other, saved, monkeypatch):
    read_files, waiting = model_folder._read_files, [other, colour_model, other]

    def overtaken(folder, manifest):
        if waiting:
            waiting.pop().save(folder)
        return read_files(folder, manifest)

    monkeypatch.setattr(model_folder, "_read_files", overtaken)
    assert load(saved).modalities_ == other.modalities_


def test_a_save_spares_a_loaded_models_encoders(colour_model, colours, other, saved, monkeypatch):
    monkeypatch.setattr(encoder, "_loaded", {})
    loaded = load(saved, cache=False)
    other.save(saved)
    assert loaded.predict(colours[0][:3]).tolist() == colour_model.predict(colours[0][:3]).tolist()
    del loaded
    gc.collect()
    other.save(saved)
    assert not list(saved.glob("encoder-*"))


SAVE_IN_TURN = """
import pathlib, fusewise
models = fusewise.load("0"), fusewise.load("1")
print(flush=True)
while not pathlib.Path("stop").exists():
    for model in models:
        model.save("live")
"""


@pytest.mark.parametrize("writers", [1, 2])
def test_a_load_beside_other_processes_saves_gives_a_whole_model(tmp_path, writers):
    views, y = make_views(3)
    models = [FusionClassifier().fit(views, y), FusionClassifier().fit([-view for view in views], y + 10)]
    for name, model in zip(("0", "1", "live"), [*models, models[0]]):
        model.save(tmp_path / name)
    expected = {model.classes_[0]: model.predict_proba(views) for model in models}

    command = [sys.executable, "-c", SAVE_IN_TURN]
    savers = [subprocess.Popen(command, cwd=tmp_path, stdout=subprocess.PIPE) for _ in range(writers)]
    try:
        assert all(saver.stdout.readline() for saver in savers)
        changes, last = 0, None
        while changes < 20 and all(saver.poll() is None for saver in savers):
            loaded = load(tmp_path / "live")
            np.testing.assert_array_equal(loaded.predict_proba(views), expected[loaded.classes_[0]])
            changes, last = changes + (loaded.classes_[0] != last), loaded.classes_[0]
    finally:
        (tmp_path / "stop").touch()
        for saver in savers:
            saver.communicate()
    assert [saver.returncode for saver in savers] == [0] * writers
