"""Numbers and tags through the commands and the server."""

import io
import json

import numpy as np
import pandas as pd
import pytest
from fastapi.testclient import TestClient

from fusewise import FusionRegressor, load
from fusewise.serve import create_app

TAGS = ["big", "far, away", "new"]


@pytest.fixture
def table():
    rng = np.random.default_rng(0)
    return pd.DataFrame(rng.normal(size=(150, 3)).round(3), columns=["a", "b", "c"])


@pytest.fixture
def prices(table):
    return (5000 + 900 * table["a"] + np.random.default_rng(1).normal(0, 200, len(table))).round()


def joined_tags(table, separator, names=TAGS):
    return [separator.join(np.array(names)[row]) for row in table.to_numpy() > 0]


def predictions(run, *options):
    return pd.read_csv(io.StringIO(run("predict", "m", "train.csv", *options)[1]))


def test_prices_are_numbers_with_intervals(run, table, prices):
    table.assign(price=["", *map("${:,.0f}".format, prices[1:])]).to_csv("train.csv", index=False)
    status, out, err = run("fit", "train.csv", "--label", "price", "--out", "m")
    assert status == 0 and "The task is regression, since 'price' holds amounts such as '$" in out
    assert "Out-of-fold R²" in out and "guessing the mean" in out and "Left out 1 of 150 rows" in err
    written = predictions(run, "--coverage", 0.9)
    assert list(written)[:5] == ["prediction", "spread", "low", "high", "alpha"]
    np.testing.assert_allclose(written[["low", "high"]], load("m").predict_interval(table), rtol=1e-5)
    assert np.corrcoef(written["prediction"], prices)[0, 1] > 0.95


def test_a_tiny_quantity_is_not_rounded_away(run, table, prices):
    table.assign(y=prices * 1e-14).to_csv("train.csv", index=False)
    run("fit", "train.csv", "--label", "y", "--out", "m")
    assert (predictions(run)[["prediction", "spread"]] > 0).all(axis=None)


@pytest.mark.parametrize("separator", [",", "; ", "|"])
def test_joined_tags(run, table, separator):
    names = ["big", "far", "new"] if separator == "," else TAGS
    table.assign(tags=joined_tags(table, separator, names)).to_csv("train.csv", index=False)
    status, out, err = run("fit", "train.csv", "--label", "tags", "--out", "m")
    assert status == 0 and "The task is multilabel, since 'tags' holds 3 tags joined by" in out and "no tags" in err
    model, written = load("m"), predictions(run, "--coverage", 0.9)
    assert model.classes_.tolist() == names and model.held_out_["fusion"] > 0.9
    assert written["prediction"].map(json.loads).tolist() == model.predict(table)
    assert written["set"].map(json.loads).tolist() == model.predict_set(table)


@pytest.mark.parametrize("labels", [["is_a", "IS_B"], ["is_a,is_b"], ["is_*"]])
def test_several_label_columns_are_tags(run, table, labels):
    marks = {"is_a": (table["a"] > 0).astype(int), "is_b": np.where(table["b"] > 0, "yes", "no")}
    table.assign(**marks).to_csv("train.csv", index=False)
    status, out, _ = run("fit", "train.csv", *(f"--label={label}" for label in labels), "--out", "m")
    assert status == 0 and "The task is multilabel, since --label names 2 columns" in out
    assert load("m").classes_.tolist() == ["is_a", "is_b"] and list(load("m").columns_) == ["a", "b", "c"]


def test_tags_may_come_from_a_file_that_is_joined_on_an_id(run, table):
    ids = [f"k{n}" for n in range(len(table))]
    table.assign(id=ids).to_csv("train.csv", index=False)
    marks = (table[["a", "b"]] > 0).astype(int).add_prefix("is_").assign(id=ids)
    marks[::-1].to_csv("marks.csv", index=False)
    run("fit", "train.csv", "marks.csv", "--id", "id", "--label", "is_*", "--out", "m")
    model = load("m")
    assert model.classes_.tolist() == ["is_a", "is_b"] and len(model.modalities_) == 1
    assert model.held_out_["fusion"] > 0.9
    assert run("evaluate", "m", "train.csv", "marks.csv", "--id", "id", "--protocol", "clean")[0] == 0


def test_a_joined_file_of_numbers_can_come_alone_renamed_or_merged(run, table, prices):
    numbers = table.assign(key=[f"k{n}" for n in range(len(table))])
    others = pd.DataFrame({"key": numbers["key"], "kind": np.where(table["b"] > 0, "up", "down"), "price": prices})
    numbers.to_csv("sensors.csv", index=False)
    others[::-1].to_csv("others.csv", index=False)
    numbers[["c", "key", "b", "a"]].to_csv("today.csv", index=False)
    numbers.merge(others).to_csv("merged.csv", index=False)
    numbers.drop(columns="b").to_csv("short.csv", index=False)
    run("fit", "sensors.csv", "others.csv", "--id", "key", "--label", "price", "--out", "m")

    def predicted(*files):
        return pd.read_csv(io.StringIO(run("predict", "m", *files, "--id", "key")[1]))["prediction"]

    joined = predicted("sensors.csv", "others.csv")
    np.testing.assert_allclose(predicted("today.csv", "others.csv"), joined)
    np.testing.assert_allclose(predicted("merged.csv"), joined)
    np.testing.assert_allclose(predicted("today.csv"), predicted("sensors.csv"))
    assert np.corrcoef(predicted("today.csv"), prices)[0, 1] > 0.95
    assert "no column 'b'" in run("predict", "m", "short.csv")[2]


def test_a_model_keeps_the_unit_of_its_target(run, table, prices):
    table.assign(load=[f"{price / 100} kg".replace(".", ",") for price in prices]).to_csv("train.csv", index=False)
    table.assign(load=[f"{price * 10:.0f} g" for price in prices]).to_csv("grams.csv", index=False)
    assert "one number to predict, in kg" in run("fit", "train.csv", "--label", "load", "--out", "m")[1]
    assert predictions(run)["prediction"].mean() == pytest.approx(prices.mean() / 100, rel=0.01)
    scores = [run("evaluate", "m", file, "--protocol", "clean")[1] for file in ("train.csv", "grams.csv")]
    assert "R²" in scores[0] and scores[0] == scores[1]


def test_codes_stay_classes_and_task_overrules_the_guess(run, table):
    stars = (table["a"] + 3).round().clip(1, 5).astype(int)
    table.assign(stars=stars, halves=stars / 2).to_csv("train.csv", index=False)
    fit = ["fit", "train.csv", "--out", "m", "--label"]
    assert "The task is classification, since 'stars' holds 5 distinct labels" in run(*fit, "stars")[1]
    assert load("m").classes_.tolist() == [1, 2, 3, 4, 5]
    assert "The task is regression, since --task says so" in run(*fit, "stars", "--task", "regression")[1]
    assert isinstance(load("m"), FusionRegressor)
    run(*fit, "halves", "--task", "classification")
    assert load("m").classes_.tolist() == ["0.5", "1", "1.5", "2", "2.5"]


def test_scattered_whole_numbers_are_classes_if_task_says_so(run, table):
    codes = np.random.default_rng(0).choice(10**6, 80)[np.arange(150).clip(max=79)]
    table.assign(code=codes).to_csv("train.csv", index=False)
    assert run("fit", "train.csv", "--label", "code", "--task", "classification", "--out", "m")[0] == 0
    assert load("m").classes_.tolist() == sorted(set(codes))


def test_fit_points_out_a_giveaway_and_passes_on_keep_rows(run, table):
    churned = np.random.default_rng(2).random(len(table)) < 0.5
    table.assign(**{"closing fee": 40 * churned + table["c"] ** 2, "y": churned}).to_csv("train.csv", index=False)
    _, out, _ = run("fit", "train.csv", "--label", "y", "--out", "m", "--keep-rows")
    assert "'closing fee' alone gives the label away" in out and "--modality 'closing fee=ignore'" in out
    assert load("m").keep_rows
    _, out, _ = run("fit", "train.csv", "--label", "y", "--out", "m", "--modality", "closing fee=ignore")
    assert "gives the label away" not in out and not load("m").keep_rows
    assert f"± {load('m').held_out_['standard_error']:.1%}" in out


def served(model, table, coverage):
    with TestClient(create_app(model)) as client:
        answer = client.post("/predict", json={"rows": table.to_dict("records")}, params={"coverage": coverage})
        return client.get("/health").json(), pd.DataFrame(answer.raise_for_status().json()["predictions"])


def test_the_server_gives_intervals(table, prices):
    model = FusionRegressor().fit(table, prices)
    health, answers = served(model, table, 0.9)
    assert (health["task"], health["classes"]) == ("regression", None)
    np.testing.assert_allclose(answers["prediction"], model.predict(table), rtol=1e-5)
    np.testing.assert_allclose(answers[["low", "high"]], model.predict_interval(table), rtol=1e-5)
    assert served(model, table, 0.9999)[1]["high"].isna().all()  # too few rows to bound it


def test_the_server_gives_tags(run, table):
    table.assign(label=joined_tags(table, "|")).to_csv("train.csv", index=False)
    run("fit", "train.csv", "--out", "m")
    model = load("m")
    health, answers = served(model, table, 0.9)
    assert (health["task"], health["classes"]) == ("multilabel", TAGS)
    assert answers["prediction"].tolist() == model.predict(table)
    assert answers["set"].tolist() == model.predict_set(table)
