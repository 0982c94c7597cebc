"""An exported model answers as the original does, with no PyTorch."""

import pickle
import shutil
import subprocess
import sys
from dataclasses import replace

import miniature
import numpy as np
import onnx
import pandas as pd
import pytest
import transformers as hf
from miniature_media import column
from onnx import helper, numpy_helper
from saved.recording import FOLDER
from test_released_models import check_answers, open_model

from fusewise import FusionClassifier, FusionRegressor, InputError, load, monitor
from fusewise.encoders.conversion import convert
from fusewise.encoders.graphs import Graph
from fusewise.encoders.int8 import quantise
from fusewise.encoders.runtime import Runtime
from fusewise.errors import LEFT_OUT_OF_LIGHT
from fusewise.modalities.image.kind import Image
from fusewise.modalities.image.network import ImageNetwork
from fusewise.modalities.text.kind import Text

LIGHT = """
from importlib.machinery import PathFinder
find_spec = PathFinder.find_spec
PathFinder.find_spec = lambda name, *rest: None if name in {absent} else find_spec(name, *rest)

import fusewise, pandas, pytest
from fastapi.testclient import TestClient
from fusewise.serve import create_app

rows, model = pandas.read_csv("rows.csv"), fusewise.load({exported!r})
assert (model.explain(rows)["prediction"] == rows["label"]).all()
assert len(model.predict_set(rows, 0.9)) == len(rows) and len(model.reasons(rows[:1]))
assert fusewise.monitor(model, rows).attrs["rows"] == len(rows)
with TestClient(create_app(model)) as client:
    answer = client.post("/predict", json={{"rows": [{{"note": "it looks like sea sky ice"}}]}}).json()
assert answer["predictions"][0]["prediction"] == "blue"
for needs_more in (lambda: model.fit(rows, rows["label"]), lambda: fusewise.load("original")):
    with pytest.raises(fusewise.InputError, match=r"needs torch.* pip install \\.$"):
        needs_more()
"""


@pytest.fixture(autouse=True)
def _float32(monkeypatch):
    monkeypatch.setenv("FUSEWISE_BFLOAT16", "0")


@pytest.fixture(scope="module")
def exports(colour_model, tmp_path_factory):
    """The folders of the model of colours in float32 and in int8."""
    folders = tmp_path_factory.mktemp("float32"), tmp_path_factory.mktemp("int8")
    for folder, int8 in zip(folders, (False, True)):
        colour_model.export(folder, int8)
    return folders


def released(name):
    return open_model(FOLDER / "models" / name, name)


@pytest.mark.parametrize("name", ["every-kind", "tuned-auto", "wav2vec2", "table-and-group"])
def test_a_released_model_keeps_its_recorded_answers(name, tmp_path, monkeypatch):
    monkeypatch.chdir(FOLDER)
    agreement = released(name).export(tmp_path)
    assert agreement.made_up and agreement.share == 1 and agreement.largest_difference < 1e-3
    check_answers(load(tmp_path, cache=False), name)


def test_explanations_sets_reasons_and_findings_are_the_originals(colour_model, colours, exports):
    X, exported = colours[0][:8].assign(size=None), load(exports[0])
    with pytest.warns(UserWarning, match="size"):
        pd.testing.assert_frame_equal(exported.explain(X), colour_model.explain(X), atol=1e-3)
        assert exported.predict_set(X, 0.9) == colour_model.predict_set(X, 0.9)
    X = colours[0][:2]
    np.testing.assert_allclose(exported.reasons(X)["effect"], colour_model.reasons(X)["effect"], atol=1e-3)
    pd.testing.assert_frame_equal(monitor(exported, colours[0]), monitor(colour_model, colours[0]), atol=1e-3)


@pytest.mark.parametrize("task", ["regression", "multilabel"])
def test_the_report_counts_the_rows_that_agree_in_each_task(task, colours, encoders, tmp_path):
    X, labels = colours
    series = list(np.random.default_rng(0).normal(size=(len(X), 2, 12)))
    table = X[["note"]].assign(wave=series)
    options = {"encoders": encoders, "modalities": {"wave": "series"}}
    if task == "regression":
        model = FusionRegressor(**options).fit(table, X["size"])
    else:
        model = FusionClassifier(**options).fit(table, np.c_[labels == "red", X["size"] > 1])
    agreement = model.export(tmp_path, int8=True, X=table)
    answer = "predict_interval" if task == "regression" else "predict_proba"
    np.testing.assert_allclose(getattr(load(tmp_path), answer)(table), getattr(model, answer)(table), atol=0.05)
    answer = "predict" if task == "regression" else "predict_proba"
    difference = np.abs(getattr(load(tmp_path), answer)(table) - getattr(model, answer)(table)).max()
    assert (agreement.rows, agreement.made_up) == (len(X), False) and agreement.share > 0.9
    assert 0 < agreement.largest_difference == pytest.approx(difference, abs=1e-6)


def test_the_report_shows_an_export_that_disagrees(colour_model, colours, tmp_path, monkeypatch):
    def reversed_rows(self, inputs, runtime):
        return self.loaded(runtime)(inputs[::-1] if len(inputs) > 10 else inputs)  # it passes on made-up inputs

    monkeypatch.setattr("fusewise.encoders.exported.Exported._output", reversed_rows)
    agreement = colour_model.export(tmp_path, X=colours[0])
    same = load(tmp_path, cache=False).predict(colours[0]) == colour_model.predict(colours[0])
    assert agreement.share == same.mean() < 0.9 and f"{same.sum()} of 60 rows" in str(agreement)


def test_in_int8_a_vector_does_not_depend_on_its_neighbours(tmp_path):
    released("every-kind").export(tmp_path, int8=True)
    rng = np.random.default_rng(0)
    same_length = {  # so that they run in one batch
        "text": ["sea sky ice", "fire fire brick", "q z x"],
        "audio": [rng.standard_normal(4000, np.float32) ** power for power in (1, 3, 9)],
    }
    for modality in load(tmp_path).fitted().modalities:
        if encoder := modality.encoder:
            inputs = same_length.get(modality.kind) or encoder.loaded(Runtime()).made_up_inputs()
            alone = [encoder.run([one], Runtime())[0] for one in inputs]
            np.testing.assert_allclose(encoder.run(inputs, Runtime()), alone, atol=2e-6, rtol=0)


def test_an_integer_product_is_close_for_tokens_of_every_size(tmp_path):
    rng = np.random.default_rng(0)
    weights = rng.standard_normal((32, 4), np.float32) * np.float32([1e-3, 1, 1e3, 0])
    tokens = rng.standard_normal((4, 32), np.float32) * np.float32([[1e-4], [1], [1e4], [0]])
    ends = [[helper.make_tensor_value_info(name, onnx.TensorProto.FLOAT, None)] for name in ("argument_0", "result")]
    product = helper.make_node("MatMul", ["argument_0", "weights"], ["result"])
    graph = helper.make_graph([product], "linear", *ends, [numpy_helper.from_array(weights, "weights")])
    model = helper.make_model(graph, opset_imports=[helper.make_opsetid("", 20)], ir_version=9)
    quantise(model)
    onnx.save(model, tmp_path / "linear.onnx")
    error = np.abs(Graph(tmp_path / "linear.onnx")(tokens) - tokens @ weights)
    assert error.any() and (error <= 0.01 * np.abs(tokens) @ np.abs(weights)).all()
    assert "weights" not in {weight.name for weight in model.graph.initializer}


def test_the_cache_keeps_back_ends_and_precisions_apart(colour_model, colours, exports, tmp_path, monkeypatch):
    monkeypatch.setenv("FUSEWISE_CACHE_DIR", str(tmp_path))
    X, models = colours[0][:4], [colour_model, *map(load, exports)]
    cached = [model.encode(X).parts[0].vectors for model in models]
    for folder, vectors in zip(exports, cached[1:]):
        np.testing.assert_array_equal(vectors, load(folder, cache=False).encode(X).parts[0].vectors)
    assert not np.array_equal(cached[0], cached[1]) and not np.array_equal(cached[1], cached[2])


def test_it_works_without_the_libraries_that_the_light_install_lacks(colour_model, colours, exports, tmp_path):
    colours[0].assign(label=colours[1])[:6].to_csv(tmp_path / "rows.csv", index=False)
    colour_model.save(tmp_path / "original")
    script = LIGHT.format(absent=LEFT_OUT_OF_LIGHT, exported=str(exports[1]))
    subprocess.run([sys.executable, "-c", script], cwd=tmp_path, check=True)


def test_an_export_can_be_saved_and_pickled_but_not_exported_again(colours, exports, tmp_path):
    X, exported = colours[0][:4], load(exports[1], cache=False)
    exported.save(tmp_path / "copy")
    for copy in (load(tmp_path / "copy", cache=False), pickle.loads(pickle.dumps(exported))):
        np.testing.assert_array_equal(copy.predict_proba(X), exported.predict_proba(X))
    with pytest.raises(InputError, match="exported already"):
        exported.export(tmp_path / "again")


def test_an_altered_graph_is_refused(exports, tmp_path):
    folder = shutil.copytree(exports[0], tmp_path / "copy")
    next(folder.glob("*/pool.weights")).write_bytes(b"")
    with pytest.raises(InputError, match="missing, truncated or altered"):
        load(folder)


@pytest.mark.parametrize(
    ("name", "reason"), [("tuned-pdf", "Only the default method .* 'pdf'"), ("own-function", "code of your own")]
)
def test_what_cannot_be_exported_is_refused_before_any_work(name, reason, tmp_path, monkeypatch):
    monkeypatch.delattr("fusewise.encoders.conversion.convert")
    with pytest.raises(InputError, match=reason):
        released(name).export(tmp_path / "out")
    assert not (tmp_path / "out").exists()


def test_a_wrong_graph_leaves_the_earlier_export_whole(colour_model, exports, tmp_path, monkeypatch):
    folder = shutil.copytree(exports[1], tmp_path / "copy")
    before = (folder / "model.json").read_bytes()
    forward = ImageNetwork.forward
    monkeypatch.setattr(ImageNetwork, "forward", lambda network, images: 2 * forward(network, images))
    with pytest.raises(InputError, match=r"cannot be exported: in ONNX its vectors differ by 50\.0%"):
        colour_model.export(folder)
    assert (folder / "model.json").read_bytes() == before and load(folder)


@pytest.mark.parametrize(
    ("family", "config", "settings"),
    [
        (hf.RobertaModel, {"hidden_size": 16, "num_hidden_layers": 1, "num_attention_heads": 2}, {}),
        (hf.MPNetModel, {"hidden_size": 16, "num_hidden_layers": 2, "num_attention_heads": 2}, {}),
        (None, {}, {"pooling": ["cls", "max", "weightedmean", "mean_sqrt_len_tokens", "lasttoken"], "prompt": "sea "}),
        (None, {}, {"dense": [{"inputs": 16, "outputs": 5, "bias": True, "activation": "Tanh"}]}),
    ],
)
def test_other_language_models_and_poolings_export(family, config, settings, encoders, tmp_path):
    source = shutil.copytree(encoders["text"], tmp_path / "source")
    if family:
        miniature.save_seeded(family, family.config_class(vocab_size=99, intermediate_size=32, **config), source)
    encoder = Text.fit("clip", ["clip"], column([]), source, "default").encoder
    encoder = replace(encoder, settings=encoder.settings | settings)
    texts, runtime = ["ice", "it looks like fire " * 40], Runtime(device_name="cpu", allow_bfloat16=False)
    exported = convert(encoder, tmp_path, int8=False).encoder
    np.testing.assert_allclose(exported.run(texts, runtime), encoder.run(texts, runtime), atol=1e-5)


def test_an_image_model_that_smooths_its_positions_exports(tmp_path):
    sizes = {"hidden_size": 16, "num_hidden_layers": 1, "num_attention_heads": 2, "image_size": 160, "patch_size": 8}
    family = hf.Dinov2WithRegistersModel
    source = miniature.save_seeded(family, family.config_class(**sizes), tmp_path / "source")
    encoder = Image.fit("clip", ["clip"], column([np.zeros((9, 9, 3), "u1")]), source, "default").encoder
    assert encoder.settings["side"] < 160 and convert(encoder, tmp_path, int8=False).error < 1e-4


def test_the_command_checks_on_given_rows_and_keeps_the_original(run, colour_model, colours, tmp_path):
    colour_model.save(tmp_path / "model")
    colours[0][:5].assign(note="a private remark").to_csv(tmp_path / "rows.csv", index=False)
    status, out, _ = run("export", "model", "--out", "light", "--int8", "--check", "rows.csv")
    assert status == 0 and "on 5 of 5 rows (100.0%)" in out
    assert not any(b"private remark" in file.read_bytes() for file in tmp_path.glob("light/**/*.*"))
    assert run("predict", "light", "rows.csv")[0] == 0
    status, _, error = run("export", "model", "--out", "./model")
    assert status == 1 and "would replace the original" in error


def test_an_export_is_lazy_if_the_model_is_now(tmp_path):
    released("auto").set_params(lazy=True).export(tmp_path)
    assert load(tmp_path).lazy
