"""Stress tests, comparisons and reports of numbers and tags."""

import json
import re
from xml.etree import ElementTree

import numpy as np
import pandas as pd
import pytest
from sklearn import metrics
from sklearn.preprocessing import MultiLabelBinarizer

from fusewise import FusionClassifier, FusionRegressor, InputError, compare, evaluate
from fusewise.evaluation import plot

TAGS = np.array(["<b>left</b>", "right", "top"])


def draw(rows, seed):
    """Two noisy views of three causes, and a price and tags that follow from those."""
    rng = np.random.default_rng(seed)
    causes = rng.normal(size=(rows, 3))
    X = {name: np.tile(causes, 2) + rng.normal(0, 0.4, (rows, 6)) for name in ("first", "second")}
    prices = 50_000 + 9_000 * causes[:, 0] + rng.normal(0, 1000, rows)
    return X, prices, [TAGS[row].tolist() for row in causes > 0.3]


@pytest.fixture(scope="module")
def regressor():
    X, prices, _ = draw(200, 0)
    return FusionRegressor().fit(X, prices)


@pytest.fixture(scope="module")
def tagger():
    X, _, tags = draw(200, 0)
    return FusionClassifier().fit(X, tags)


def test_a_regression_is_scored_as_its_own_predictions_are(regressor):
    X, prices, _ = draw(150, 1)
    results = evaluate(regressor, X, ["", *prices[1:]], protocol="light").set_index("condition")
    X, prices = {name: view[1:] for name, view in X.items()}, prices[1:]
    for condition, rows in {"clean": X, "first missing": X | {"first": np.nan * X["first"]}}.items():
        found, (low, high) = results.loc[condition], regressor.predict_interval(rows).T
        assert found["r2"] == pytest.approx(metrics.r2_score(prices, regressor.predict(rows)))
        assert found["change"] == pytest.approx(found["r2"] - results.loc["clean", "r2"])
        assert found["interval_coverage"] == pytest.approx(np.mean((low <= prices) & (prices <= high)))
        assert found["interval_width"] == pytest.approx(np.median(high - low))
    assert results.loc["first noise 5", "missing_r2"] == pytest.approx(results.loc["first missing", "r2"])
    assert results.attrs["notes"] == ["Rows without a label are left out: 1 of 150."]


def test_the_report_of_a_regression_shows_true_values_only_on_request(regressor, tmp_path):
    X, prices, _ = draw(100, 1)
    prices[7] = 987_600
    report = tmp_path / "report.html"
    results = evaluate(regressor, X, prices, report=report)
    page = report.read_text(encoding="utf-8")
    for expected in ("Predicted (up) against true", "Residuals", "Coverage of the 90% intervals", "row 7"):
        assert expected in page
    assert "987,600" not in page and "accuracy" not in page.lower()
    assert sum(map(int, re.findall(r"Rows: (\d+)", page))) == 100
    assert len(ElementTree.fromstring(plot(results, "first")).findall(".//*[@role='img']")) == 4
    evaluate(regressor, X, prices, protocol="clean", report=report, show_rows=True)
    assert "987,600" in report.read_text(encoding="utf-8")


@pytest.mark.parametrize("truth", [[5.0], [5.0] * 9, [1e12, -1e12, 3]])
def test_odd_test_values_still_make_a_report(regressor, truth, tmp_path):
    results = evaluate(regressor, draw(len(truth), 1)[0], truth, protocol="gaussian", report=tmp_path / "r.html")
    assert np.isfinite(results[["r2", "r2_low", "change_high", "correlation"]]).all(axis=None)
    assert "nan" not in (tmp_path / "r.html").read_text(encoding="utf-8")


def test_tags_are_scored_and_reported_one_by_one(tagger, tmp_path):
    X, _, tags = draw(150, 1)
    tags[0] = [*tags[0], "novel"]
    respelt = [[tag.upper() if tag == "top" else tag for tag in own] for own in tags]
    with pytest.warns(UserWarning, match="never saw count as wrong: 'novel', in 1 of 150"):
        clean = evaluate(tagger, X, respelt, protocol="light", report=tmp_path / "r.html").iloc[0]
    binariser = MultiLabelBinarizer().fit(tags)
    truth, predicted = binariser.transform(tags), binariser.transform(tagger.predict(X))
    assert clean["micro_f1"] == pytest.approx(metrics.f1_score(truth, predicted, average="micro"))
    covered = [set(own) <= set(offered) for own, offered in zip(tags, tagger.predict_set(X))]
    assert clean["set_coverage"] == pytest.approx(np.mean(covered))

    page = (tmp_path / "r.html").read_text(encoding="utf-8")
    precision, recall, _, rows = (
        own[-1] for own in metrics.precision_recall_fscore_support(truth, predicted, zero_division=0)
    )
    shown = re.search(r"<td>top</td><td>(\d+)</td>\s*<td>([\d.]+)%.*?<td>([\d.]+)%", page, re.DOTALL).groups()
    assert list(map(float, shown)) == pytest.approx([rows, 100 * precision, 100 * recall], abs=0.5)
    assert "<b>left</b>" not in page and "&lt;b&gt;left" in page


def test_tags_that_are_all_new_are_refused(tagger):
    with pytest.raises(InputError, match="are not the model's classes"):
        evaluate(tagger, draw(3, 1)[0], [["x"], [], ["x", "y"]])


@pytest.mark.parametrize(("target", "metric"), [(1, "r2"), (2, "micro_f1")])
def test_compare_guesses_the_task(target, metric, tmp_path):
    drawn = draw(120, 0)
    options = {"seeds": 2, "sizes": [30, "all"], "protocol": "clean", "report": tmp_path / "r.html"}
    results = compare(drawn[0], drawn[target], ["auto", "only:first"], **options)
    assert len(results) == 4 and (results[metric] > 0.6).all() and (results[f"{metric}_worst"] <= results[metric]).all()
    assert "by training size" in (tmp_path / "r.html").read_text(encoding="utf-8")


def test_compare_refuses_a_method_or_a_task_before_any_encoding(monkeypatch):
    X, prices, _ = draw(40, 0)
    monkeypatch.setattr("fusewise.methods.training_set.TrainingSet.encode", None)
    with pytest.raises(InputError, match=r"'pdf'.*regression"):
        compare(X, prices, ["auto", "pdf"])
    with pytest.raises(InputError, match="The task is multilabel"):
        compare(X, prices > 50_000, task="multilabel")


@pytest.mark.parametrize(("label", "metric"), [("price", "mae"), ("tags", "recall"), ("is_*", "macro_f1")])
def test_the_commands_evaluate_and_compare_every_task(run, label, metric):
    X, prices, tags = draw(90, 0)
    marks = {f"is_{tag}": [int(tag in own) for own in tags] for tag in TAGS[1:]}
    targets = {"price": {"price": map("${:,.0f}".format, prices)}, "tags": {"tags": map("|".join, tags)}, "is_*": marks}
    columns = {name: list(cells) for name, cells in targets[label].items()}
    pd.DataFrame(X["first"], columns=list("abcdef")).assign(**columns).to_csv("rows.csv", index=False)
    run("fit", "rows.csv", "--label", label, "--out", "m")

    assert run("evaluate", "m", "rows.csv", "--metric", metric, "--report", "r.html")[0] == 0
    assert json.loads(run("evaluate", "m", "rows.csv", "--json")[1])["results"][0][metric] > 0
    assert "Unknown metric 'accuracy' for this task" in run("evaluate", "m", "rows.csv", "--metric", "accuracy")[2]
    options = ["--label", label, "--seeds", 1, "--metric", metric, "--protocol", "gaussian", "--report", "r.html"]
    status, out, err = run("compare", "rows.csv", "--test", "rows.csv", *options)
    assert status == 0 and "The task is" in err and "gaussian 10" in out
