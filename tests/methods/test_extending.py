"""A method or a kind of the user's own loads exactly, or its save is refused with the reason."""

import os
import re
import shlex
import subprocess
import sys
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import torch
from miniature import make_views
from torch import nn

from fusewise import FusionClassifier, load, methods, modalities, models
from fusewise.errors import InputError
from fusewise.methods import Late, register
from fusewise.modalities.registry import KINDS
from fusewise.models.registry import MODELS
from fusewise.models.saved_names import SAVED_NAMES
from fusewise.registry import import_plugin

PAGE = (Path(__file__).parents[2] / "docs" / "extending.md").read_text(encoding="utf-8")
VIEWS, Y = make_views(60, signal=2)
VIEWS[1][::3] = np.nan


@pytest.fixture(autouse=True)
def _private_registries(monkeypatch):
    monkeypatch.setattr(methods.METHODS, "added", {})
    monkeypatch.setattr(MODELS, "added", {})


def fit(method):
    return FusionClassifier(method=method.set_params(epochs=2, hidden=8)).fit(VIEWS, Y)


def assert_loads_exactly(fitted, folder):
    fitted.save(folder)
    loaded = load(folder)
    assert type(loaded.fitted().model) is type(fitted.fitted().model)
    assert loaded.method == fitted.method
    pd.testing.assert_frame_equal(loaded.explain(VIEWS), fitted.explain(VIEWS), check_exact=True)


def assert_refused(fitted, folder, reason):
    with pytest.raises(InputError, match=reason):
        fitted.save(folder / "model")
    assert not list(folder.iterdir())


class Tempered(models.LateNetwork):
    """Its argument never reaches `Network.__init__`."""

    def __init__(self, temperature=1.0, **shape):
        super().__init__(**shape)
        self.temperature, self.shift = temperature, nn.Parameter(torch.zeros(shape["classes"]))

    def forward(self, vectors, present, context=None):
        logits = super().forward(vectors, present).logits
        return models.Output((logits / self.temperature + self.shift).softmax(-1))


def late_with(network):
    return register(type("Ours", (Late,), {"name": "ours", "model": network}))


def test_an_unnamed_subclass_is_refused(tmp_path):
    class Unnamed(Late):
        model = Tempered

    assert_refused(fit(Unnamed()), tmp_path, "Unnamed is not registered")
    with pytest.raises(InputError, match="a name of its own"):
        register(Unnamed)


def test_a_named_subclass_must_be_registered(tmp_path):
    class Named(Late):
        name = "ours"

    fitted = fit(Named())
    assert_refused(fitted, tmp_path, "Named is not registered")
    register(Named)
    assert_loads_exactly(fitted, tmp_path)


def test_a_subclass_of_late_trains_and_loads_its_own_network(tmp_path):
    fitted = fit(late_with(Tempered)())
    assert fitted.fitted().model.shift.abs().min() > 0
    assert_loads_exactly(fitted, tmp_path)
    MODELS.added.clear()
    with pytest.raises(InputError, match=r"'ours:Tempered'.*--plugin before the command"):
        load(tmp_path)


@pytest.mark.parametrize("name", [name for name in methods.METHODS.built_in if name not in ("auto", "only")])
def test_every_built_in_method_uses_a_subclass_s_model_and_loss(name, tmp_path):
    parent, calls = methods.METHODS[name], []

    @register
    class Ours(parent):
        name = "ours"
        model = type("OurNetwork", (parent.model,), {})

        def loss(self, *arguments):
            calls.append(1)
            return super().loss(*arguments)

    fitted = fit(Ours())
    assert calls
    assert type(fitted.fitted().model) is Ours.model
    np.testing.assert_equal(fitted.predict_proba(VIEWS), fit(parent()).predict_proba(VIEWS))
    assert_loads_exactly(fitted, tmp_path)


def test_a_network_that_is_not_the_method_s_model_is_refused(tmp_path):
    @register
    class Ours(Late):
        name = "ours"

        def objective(self, trainer):
            return methods.Objective(trainer.build(Tempered), self.loss)

    assert_refused(fit(Ours()), tmp_path, "Set `model = Tempered`")


def test_a_method_without_a_model_is_told_so():
    with pytest.raises(InputError, match="must set `model`"):
        fit(methods.GradientMethod())


def test_options_and_the_network_s_arguments_are_saved(tmp_path):
    @register
    @dataclass
    class Ours(Late):
        name = "ours"
        model = Tempered
        temperature: float = 1.0
        sizes: tuple[int, ...] = (1,)

        def network_options(self):
            return {"temperature": self.temperature}

    assert methods.resolve("ours:temperature=3") == Ours(temperature=3.0)
    assert_loads_exactly(fit(Ours(temperature=3.0, sizes=(2, 3))), tmp_path)
    assert load(tmp_path).fitted().model.temperature == 3


def test_a_constructor_argument_that_is_no_field_is_refused():
    class Ours(Late):
        name = "ours"

        def __init__(self, temperature=1.0):
            super().__init__()
            self.temperature = temperature

    with pytest.raises(InputError, match="takes 'temperature', which a saved model would lose"):
        register(Ours)


def test_an_option_that_json_cannot_hold_is_refused(tmp_path):
    @register
    @dataclass
    class Ours(Late):
        name = "ours"
        activation: Callable = torch.relu

    assert_refused(fit(Ours(activation=lambda x: x)), tmp_path, "holds a function, which cannot be saved")


class RandomAttribute(Tempered):
    def __init__(self, **shape):
        super().__init__(**shape)
        self.temperature = 0.5 + torch.rand(shape["classes"])


class CountsSteps(Tempered):
    def forward(self, vectors, present, context=None):
        self.temperature += 0.1 * self.training
        return super().forward(vectors, present)


class ExtraState(Tempered):
    def get_extra_state(self):
        return {"temperature": self.temperature}

    def set_extra_state(self, state):
        self.temperature = state["temperature"]


@pytest.mark.parametrize("network", [RandomAttribute, CountsSteps])
def test_state_outside_the_state_dict_is_refused(network, tmp_path):
    assert_refused(fit(late_with(network)()), tmp_path, "would answer differently")


def test_state_that_is_no_tensor_is_refused(tmp_path):
    assert_refused(fit(late_with(ExtraState)()), tmp_path, "_extra_state is not a tensor")


def test_a_network_in_bfloat16_loads_exactly(tmp_path):
    class Half(models.Network):
        def __init__(self, widths, classes, hidden, dropout):
            super().__init__(widths)
            self.head = nn.Linear(sum(widths), classes, dtype=torch.bfloat16)

        def forward(self, vectors, present, context=None):
            features = torch.cat(self.standardise(vectors, present), 1)
            return models.Output(self.head(features.bfloat16()).softmax(-1))

    assert_loads_exactly(fit(late_with(Half)()), tmp_path)


def test_a_class_never_loads_as_another_of_the_same_name(tmp_path):
    class Other(Tempered):  # the same tensors, so its weights would load
        pass

    fitted = fit(late_with(Tempered)())
    fitted.save(tmp_path / "first")
    late_with(Other)
    assert type(load(tmp_path / "first").fitted().model) is Tempered
    with pytest.raises(InputError, match="not registered"):
        fitted.save(tmp_path / "second")
    MODELS.added.clear()  # as in a new process, which knows only the second class
    late_with(Other)
    with pytest.raises(InputError, match="'ours:Tempered'"):
        load(tmp_path / "first")
    with pytest.raises(InputError, match="built in"):
        register(type("Ours", (Late,), {"name": "late"}))


def test_a_method_without_pytorch_saves_its_dataclass(tmp_path):
    @dataclass
    class Centroids(models.Model):
        centres: np.ndarray

        def predict(self, rows, task):
            distances = np.linalg.norm(rows.vectors[0][:, None] - self.centres, axis=-1)
            odds = np.exp(distances.min(1, keepdims=True) - distances)
            return models.ModelOutput((odds / odds.sum(1, keepdims=True))[:, None])

    @register
    class Nearest(methods.Method):
        name, model = "nearest", Centroids

        def fit(self, data, seed, finetune):
            centres = [data.rows.vectors[0][data.y == label].mean(0) for label in np.unique(data.y)]
            return methods.Fit(Centroids(np.stack(centres)), data)

    fitted = FusionClassifier(method="nearest").fit(VIEWS, Y)
    assert fitted.score(VIEWS, Y) > 0.9
    assert_loads_exactly(fitted, tmp_path)


def test_a_model_that_reads_a_table_s_raw_columns_is_saved(tmp_path):
    @dataclass
    class Threshold(models.Model):
        limit: float

        def predict(self, rows, task):
            above = rows.parts[0].inputs["columns"][:, 0] > self.limit
            return models.ModelOutput(np.eye(2)[above.astype(int), None])

    @register
    class Stump(methods.Method):
        name, model = "stump", Threshold

        def fit(self, data, seed, finetune):
            return methods.Fit(Threshold(0.5), data)

    X = pd.DataFrame({"size": np.linspace(0, 1, 20)})
    FusionClassifier(method="stump").fit(X, X["size"] > 0.5).save(tmp_path)
    assert load(tmp_path).score(X, X["size"] > 0.5) == 1


@dataclass
class Route(modalities.Features):
    kind = "route"
    known: tuple = (("a", "b"), ("b", "c"))

    def values(self, table):
        routes = [tuple(cell.split(">")) for cell in table.column(self.columns[0])]
        return np.array([[route == known for known in self.known] for route in routes], float)


@pytest.fixture
def route_model(monkeypatch):
    monkeypatch.setattr(KINDS, "added", {})
    modalities.register(Route)
    return FusionClassifier(modalities={"way": "route"}).fit({"way": ["a>b", "b>c"] * 20}, [0, 1] * 20)


def test_a_kind_s_tuples_stay_tuples(route_model, tmp_path):
    route_model.save(tmp_path)
    assert load(tmp_path).predict({"way": ["a>b", "b>c"]}).tolist() == [0, 1]


def test_what_a_kind_keeps_outside_its_fields_is_refused(route_model, tmp_path):
    route_model.fitted().modalities[0].separator = ">"
    assert_refused(route_model, tmp_path, "'separator' outside its dataclass fields")


@pytest.mark.parametrize("word", ["text", "category", "speaker", "ignore"])
def test_a_kind_cannot_take_a_built_in_word(word):
    with pytest.raises(InputError, match="built in"):
        modalities.register(type("Clash", (Route,), {"kind": word}))


def test_every_tensor_of_a_built_in_network_has_a_listed_name():
    shape = {"widths": [2, 3], "classes": 2, "hidden": 4, "dropout": 0.1}
    early = shape | {"context": True}
    configs = {"pdf": shape | {"variant": {}}, "early": early, "hgr": early, "mixed": {"alpha": 0.5, "shape": early}}
    names = set()
    for name in MODELS.built_in:
        for key in MODELS[name](**configs.get(name, shape)).state_dict():
            names.update(part for part in key.split(".") if not part.isdigit())
    pytorch_s_own = {*nn.Linear(1, 1).state_dict(), *nn.GRU(1, 1).state_dict()}
    assert names - pytorch_s_own == set(SAVED_NAMES)


@pytest.mark.parametrize(
    ("source", "message"),
    [("absent.py", "does not exist"), ("no_such_module", "cannot be imported"), ("a/b.txt", "neither a .py file")],
)
def test_a_bad_plugin_is_named(source, message):
    with pytest.raises(InputError, match=message):
        import_plugin(source)


def test_the_manual_s_method_and_kind_work_from_files_in_fresh_processes(tmp_path):
    method, kind, program = re.findall(r"```python\n(.*?)```", PAGE, re.DOTALL)
    (commands,) = re.findall(r"```sh\n(.*?)```", PAGE, re.DOTALL)
    (tmp_path / "weighted.py").write_text(method)
    (tmp_path / "colour.py").write_text(kind)
    rng = np.random.default_rng(0)
    warm = rng.random(80) < 0.5
    shades = [f"#{rng.integers(100) + 150 * red:02x}{rng.integers(256):02x}40" for red in warm]
    table = pd.DataFrame({"shade": shades, "size": rng.random(80), "label": np.where(warm, "warm", "cool")})
    table.loc[0, "shade"] = None
    table.to_csv(tmp_path / "train.csv", index=False)

    def run(*arguments, **environment):
        command = [sys.executable, *arguments]
        return subprocess.run(command, cwd=tmp_path, env=os.environ | environment, capture_output=True, text=True)

    checks = """
model = load("model")
assert model.modalities_["shade"] == "colour"
model.explain(X).to_csv("python.csv", index=False)
"""
    done = run("-c", program + checks)
    assert done.returncode == 0, done.stderr
    for line in commands.splitlines():
        done = run("-m", *shlex.split(line))
        assert done.returncode == 0, done.stderr
    answers, in_python = pd.read_csv(tmp_path / "answers.csv"), pd.read_csv(tmp_path / "python.csv")
    assert (answers["prediction"] == table["label"]).mean() > 0.9
    assert answers["status_shade"][0] == "missing"
    assert answers["weight_shade"][1] > 0.5
    np.testing.assert_allclose(answers["confidence"], in_python["confidence"], atol=1e-3)

    predict = "-m", "fusewise", "predict", "model", "train.csv"
    assert "--plugin" in run(*predict).stderr
    done = run(*predict, FUSEWISE_PLUGINS=os.pathsep.join(["weighted.py", "colour"]))  # a file, and a module
    assert done.returncode == 0, done.stderr


def test_an_installed_plugin_is_found_by_its_entry_point(tmp_path):
    plugin = "from fusewise import methods\n@methods.register\nclass Ours(methods.Auto):\n    name = 'ours'\n"
    (tmp_path / "our_plugin.py").write_text(plugin)
    package = tmp_path / "our_plugin-1.dist-info"
    package.mkdir()
    (package / "METADATA").write_text("Name: our-plugin\nVersion: 1\n")
    (package / "entry_points.txt").write_text("[fusewise.plugins]\nours = our_plugin\n")
    code = "from fusewise import methods; print(methods.resolve('ours'))"
    assert subprocess.check_output([sys.executable, "-c", code], cwd=tmp_path, text=True).strip() == "Ours()"
