import json
import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import torch
from miniature import make_views

from fusewise import FusionClassifier, InputError, load
from fusewise.encoders import base as encoder
from fusewise.encoders import hub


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
