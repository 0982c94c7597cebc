"""The models in saved/ are never written again. Every later release must give their answers."""

import json
from pathlib import Path

import numpy as np
import pytest
from saved.recording import FOLDER, NEAR_TIE, answers, description, own_encoders, read_rows

from fusewise import load

FIXTURES = Path(__file__).parent / "saved"
NAMES = sorted(file.stem for file in FOLDER.glob("answers/*.json"))
NUMBERS = ("probabilities", "confidence", "alpha", "weight_")  # how the names of numeric answers start
TOLERANCE = 1e-3  # well above float32's rounding on other processors and libraries


@pytest.fixture(autouse=True)
def _float32(monkeypatch):
    monkeypatch.setenv("FUSEWISE_BFLOAT16", "0")


def open_model(folder, name):
    return load(folder, encoders=own_encoders(name), device="cpu", cache=False)


def agree(column, actual, expected):
    if not column.startswith(NUMBERS):
        return expected in (NEAR_TIE, actual)
    return np.allclose(np.array(actual, float), np.array(expected, float), rtol=0, atol=TOLERANCE, equal_nan=True)


def check_answers(model, name):
    recorded = json.loads((FOLDER / "answers" / f"{name}.json").read_text())
    rows = read_rows(recorded.pop("rows"))
    assert description(model) == recorded.pop("description")

    given, changes = answers(model, rows), []
    for column, cells in recorded.items():
        for case, actual, expected in zip(rows["case"], given[column], cells, strict=True):
            if not agree(column, actual, expected):
                changes.append(f"{case}: {column} is {actual}, and was {expected}")
    assert not changes, "\n".join(changes)


@pytest.mark.parametrize("name", NAMES)
def test_a_released_model_answers_clean_and_damaged_rows_as_it_did(name, monkeypatch):
    monkeypatch.chdir(FOLDER)
    check_answers(open_model(FOLDER / "models" / name, name), name)


@pytest.mark.parametrize("name", NAMES)
def test_a_released_model_keeps_its_answers_when_saved_again(name, monkeypatch, tmp_path):
    monkeypatch.chdir(FOLDER)
    open_model(FOLDER / "models" / name, name).save(tmp_path)
    check_answers(open_model(tmp_path, name), name)


def test_the_released_models_cover_every_kind_and_status():
    kinds, statuses = set(), set()
    for file in FOLDER.glob("answers/*.json"):
        recorded = json.loads(file.read_text())
        for modality, kind in recorded["description"]["modalities_"].items():
            kinds.add(kind)
            statuses.update(recorded[f"status_{modality}"])
    assert kinds == {"text", "image", "audio", "video", "vector", "tabular"}
    assert statuses >= {"ok", "missing", "unreadable", "suspect"}


@pytest.mark.parametrize("folder", sorted(FIXTURES.glob("format-*/*/")), ids=lambda f: f"{f.parent.name}-{f.name}")
def test_models_of_released_formats_still_open(folder, monkeypatch):
    monkeypatch.chdir(folder.parent)
    expected = json.loads(Path(f"{folder.name}.json").read_text())
    model, rows = load(folder), json.loads(Path("rows.json").read_text())
    np.testing.assert_allclose(model.predict_proba(rows), expected["probabilities"], atol=2e-3)
    assert model.predict_set(rows, 0.8) == expected["sets"]
    np.testing.assert_allclose(model.explain(rows).filter(like="weight_").fillna(0), expected["weights"], atol=5e-3)
