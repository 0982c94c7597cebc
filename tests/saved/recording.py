"""What the script that writes the models in 0.1.0/ shares with the tests that read them."""

import json
from pathlib import Path

import numpy as np
import scipy.sparse
import torch

from fusewise import methods

FOLDER = Path(__file__).resolve().parent / "0.1.0"
NEAR_TIE = "(near a tie)"  # stands for a label, set or status that rounding could change


def read_rows(name):
    """A table as a dict of columns. The column `case` says what is wrong with each row."""
    columns = json.loads((FOLDER / "rows" / f"{name}.json").read_text())
    for column, cells in columns.items():
        if isinstance(cells, dict):
            columns[column] = scipy.sparse.csr_array((cells["values"], cells["places"]), shape=cells["shape"])
    return columns


def count_letters(texts):
    return np.array([[text.count(letter) for letter in "aefgikrs"] for text in texts], dtype=float)


def own_encoders(model_name):
    """The encoders whose code a model does not save. A module's weights come from the model."""
    if model_name.startswith("own-module"):
        return {"first": torch.nn.Sequential(torch.nn.Linear(8, 5), torch.nn.Tanh())}
    return {"note": count_letters} if model_name == "own-function" else {}


def answers(model, rows):
    """Everything that a model says about each row, as lists by name."""
    explained = model.explain(rows).astype(object)
    columns = explained.where(explained.notna(), None).to_dict("list")
    columns["probabilities"] = model.predict_proba(rows).tolist()
    for coverage in (0.7, 0.9):
        columns[f"set_{coverage}"] = model.predict_set(rows, coverage)
    return columns


def description(model):
    """Everything that a model says about itself, as JSON."""
    parameters = model.get_params(deep=False)
    described = {
        name: parameters[name] for name in ("modalities", "finetune", "preset", "class_weight", "random_state")
    }
    described["method"] = methods.label(parameters["method"])
    described["classes_"] = model.classes_.tolist()
    described["alpha_"] = None if np.isnan(model.alpha_) else round(float(model.alpha_), 4)
    for name in ("modalities_", "columns_", "held_out_", "history_", "n_features_in_"):
        described[name] = getattr(model, name)
    return json.loads(json.dumps(described))
