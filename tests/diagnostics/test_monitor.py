"""`monitor`, in Python and as a command, on sound and on broken files."""

import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn.metrics import accuracy_score, f1_score, r2_score

import fusewise
from fusewise import FusionClassifier, FusionRegressor, InputError, monitor
from fusewise.diagnostics.monitor import sample
from fusewise.inference.baseline.histograms import Histograms


def customers(rows, seed):
    """A table, and a number that four of its columns tell. `noise` and `day` tell nothing."""
    rng = np.random.default_rng(seed)
    wealth = rng.normal(size=rows)
    X = pd.DataFrame(
        {
            "income": np.exp(10 + wealth).round(2),
            "rooms": (5 + wealth + 0.6 * rng.normal(size=rows)).round(3),
            "bonus": rng.lognormal(7, 0.5, rows).round(2) * (rng.random(rows) < 0.2),
            "plan": rng.choice(["basic", "plus", "gold"], rows),
            "noise": rng.normal(size=rows).round(3),
            "day": np.datetime64("2024-01-01") + rng.integers(300, size=rows),
        }
    )
    return X, 2 * wealth + 2 * (X["plan"] == "gold") + 3 * (X["bonus"] > 0) + rng.normal(size=rows)


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    X, value = customers(800, seed=0)
    FusionClassifier(random_state=0).fit(X, value > 1).save(folder := tmp_path_factory.mktemp("model"))
    return folder


@pytest.fixture(scope="module")
def model(folder):
    return fusewise.load(folder)


NEW, VALUE = customers(1000, seed=1)


def alerts(findings):
    return findings[findings["alert"]].set_index("column")["finding"].to_dict()


def test_a_sound_file_has_no_finding_though_its_dates_have_moved_on(model):
    findings = monitor(model, NEW.assign(day=pd.Timestamp("2025-06-01")))
    assert list(findings)[:4] == ["column", "finding", "share", "alert"] and findings.empty
    assert findings.attrs["estimate"] == pytest.approx(accuracy_score(VALUE > 1, model.predict(NEW)), abs=0.04)


@pytest.mark.parametrize("rows", [1, 2, 5, 20, 100])
def test_small_sound_files_raise_no_alert(model, rows):
    assert not any(alerts(monitor(model, NEW[start : start + rows])) for start in range(0, 1000, 100))


def test_one_odd_row_is_no_alert(model):
    assert monitor(model, NEW[:1].assign(plan="platinum")).empty


@pytest.mark.parametrize(
    ("column", "cells", "finding"),
    [
        ("income", NEW["income"] * 1000, "higher"),
        ("income", NEW["income"] / 1000, "lower"),
        ("income", NEW["income"] / 2, "lower than in training"),  # still within its range
        ("bonus", NEW["bonus"] / 3, "lower than in training"),  # most of it is zero
        ("income", None, "is blank"),
        ("income", NEW["income"].mask(NEW.index % 5 == 0), "is blank"),
        ("income", NEW["income"].map("about {} a year".format), "cannot be read"),
        ("plan", NEW["plan"].replace("gold", "gld"), "categories that training never saw"),
        ("plan", "gold", "other proportions"),
    ],
)
def test_a_broken_column_is_the_only_alert(model, column, cells, finding):
    found = alerts(monitor(model, NEW.assign(**{column: cells})))
    assert list(found) == [column] and finding in found[column]


def test_findings_are_ranked_by_reliance_and_an_idle_column_is_no_alert(model):
    broken = NEW.assign(noise=None, income=NEW["income"].mask(NEW.index < 250)).rename(columns={"plan": "plans"})
    findings = monitor(model, broken).set_index("column")
    assert findings["reliance"].is_monotonic_decreasing
    assert findings["alert"].to_dict() == {"income": True, "plan": True, "noise": False}
    assert findings.index[-1] == "noise" and findings.loc["income", "share"] == 0.25
    assert findings.loc["plan", ["finding", "example"]].tolist() == ["is missing", "Did you mean 'plans'?"]


def test_the_estimate_falls_with_the_accuracy_though_the_model_stays_sure(model):
    rng = np.random.default_rng(0)
    shuffled = NEW.apply(lambda column: rng.permutation(column.to_numpy()))
    assert list(alerts(monitor(model, shuffled))) == ["tabular"]
    accuracy = accuracy_score(VALUE > 1, model.predict(shuffled))
    assert accuracy < 0.6 < 0.8 < model.explain(shuffled)["confidence"].mean()
    assert monitor(model, shuffled).attrs["estimate"] == pytest.approx(accuracy, abs=0.05)


@pytest.mark.filterwarnings("ignore:The column")
def test_the_estimate_allows_for_another_unit(model):
    in_cents = NEW.assign(income=NEW["income"] * 100)
    accuracy = accuracy_score(VALUE > 1, model.predict(in_cents))
    assert accuracy < model.held_out_["fusion"] - 0.1
    assert monitor(model, in_cents).attrs["estimate"] == pytest.approx(accuracy, abs=0.05)


def test_numbers_and_tags_get_their_own_score():
    def tags(value):
        return np.column_stack([value > 0, value > 2]).astype(int)

    X, value = customers(400, seed=0)
    regressor, tagger = (
        FusionRegressor(random_state=0).fit(X, value),
        FusionClassifier(random_state=0).fit(X, tags(value)),
    )
    r2, f1 = r2_score(VALUE, regressor.predict(NEW)), f1_score(tags(VALUE), tagger.predict(NEW), average="micro")
    assert monitor(regressor, NEW).attrs["estimate"] == pytest.approx(r2, abs=0.05)
    assert monitor(tagger, NEW).attrs["estimate"] == pytest.approx(f1, abs=0.05)


def orders(rows, start, days):
    """Orders of some period, and a number that its year, its month, an amount and another date tell."""
    rng = np.random.default_rng(days)
    day = pd.Timestamp(start) + pd.to_timedelta(rng.integers(days, size=rows), "D")
    joined, visits = rng.integers(900, size=rows), rng.integers(13, size=rows)
    X = pd.DataFrame({"OrderYear": day.year, "month": day.month - 1, "quarter_name": "Q" + day.quarter.astype(str)})
    X = X.assign(joined=pd.Timestamp("2019-01-01") + pd.to_timedelta(joined, "D"), visits_per_month=visits)
    value = X["OrderYear"] + X["month"] % 3 + 2 * (day.quarter == 2) + joined / 200 + visits / 3
    return X, value + rng.normal(0, 0.3, rows)


def test_another_period_is_no_finding_but_a_stand_in_for_a_date_is():
    model = FusionRegressor(random_state=0).fit(*orders(600, "2021-01-01", 1461))
    for start in ("2024-07-01", "2025-01-01"):
        X, _ = orders(400, start, 31)
        assert monitor(model, X).empty
    assert list(alerts(monitor(model, X.assign(OrderYear=25)))) == ["OrderYear"]
    assert list(alerts(monitor(model, X.assign(visits_per_month=3)))) == ["visits_per_month"]
    X, _ = orders(400, "2021-01-01", 1460)
    for stand_in in ("1970-01-01", "2199-12-31"):
        broken = X.assign(joined=X["joined"].mask(X.index % 4 == 0, pd.Timestamp(stand_in)))
        findings = monitor(model, broken)
        assert alerts(findings) == {"joined": "is outside its training range"}
        assert findings.attrs["estimate"] < findings.attrs["held_out"] - 0.05


def test_a_lost_modality_never_raises_the_estimate_above_the_held_out_score():
    rng = np.random.default_rng(0)
    strong, weak = rng.normal(size=(2, 800, 3))
    value = 4 * strong.sum(1) + weak[:, 0] + rng.normal(size=800)
    model = FusionRegressor(random_state=0).fit({"a": strong[:400], "b": weak[:400]}, value[:400])
    facts = monitor(model, {"a": 1.3 * strong[400:]}).attrs
    assert facts["estimate"] <= facts["held_out"] + 1e-9


def test_views_that_are_lost_rescaled_or_out_of_order_are_named():
    rng = np.random.default_rng(0)
    y = np.arange(700) % 4
    views = {name: rng.normal(size=(4, 8))[y] + rng.normal(size=(700, 8)) for name in "abc"}
    model = FusionClassifier(random_state=0).fit({name: view[:300] for name, view in views.items()}, y[:300])
    new = {name: view[300:] for name, view in views.items()}
    assert monitor(model, new).empty
    assert (
        monitor(model, {name: view[y[300:] == 0] for name, view in new.items()})["finding"]
        .str.contains("shifted")
        .all()
    )
    assert alerts(monitor(model, new | {"b": new["b"] * np.nan})) == {"b": "is blank"}
    assert list(alerts(monitor(model, new | {"b": new["b"] / 10}))) == ["b"]
    assert "no longer agrees" in alerts(monitor(model, new | {"b": rng.permutation(new["b"])}))["b"]


def test_unreadable_pictures_are_a_finding_and_most_of_them_an_alert(colour_model, colours):
    X = colours[0]
    one = monitor(colour_model, X.assign(photo=X["photo"].mask(X.index == 4, "gone.png")))
    assert one[["column", "finding", "alert"]].to_numpy().tolist() == [["photo", "is unreadable", False]]
    assert "gone.png" in one["example"][0]
    assert alerts(monitor(colour_model, X.assign(photo="gone.png"))) == {"photo": "is unreadable"}


def test_a_long_file_is_sampled_from_end_to_end(model, monkeypatch):
    monkeypatch.setattr(sample, "_SAMPLE_ROWS", 500)
    kept = sample.Sample(model.fitted(), model.runtime())
    for part in range(8):
        kept.add(fusewise.table.objects.as_table(NEW.assign(income=float(part))))
        assert sum(map(len, kept._batches)) <= 1000
    parts = kept.rows().parts[0].representations["columns"][:, 0].astype(int)
    assert (kept.statuses.rows, len(parts)) == (8000, 500) and np.bincount(parts).min() > 35


def test_the_commands_status_tells_an_alert_from_an_error(run, folder):
    NEW.to_csv("sound.csv", index=False)
    NEW.drop(columns="income").to_csv("broken.csv", index=False)
    Path("other.csv").write_text("a,b\n1,2\n")
    status, out, _ = run("monitor", folder, "sound.csv")
    assert status == 0 and "Alerts: 0" in out and "Estimated accuracy" in out
    status, out, _ = run("monitor", folder, "broken.csv")
    assert status == 3 and "ALERT  income  is missing" in out
    status, out, _ = run("monitor", folder, "broken.csv", "--json")
    assert status == 3 and json.loads(out)["findings"][0]["column"] == "income"
    assert run("monitor", folder, "other.csv")[0] == 1


def test_what_cannot_be_monitored_is_refused():
    with pytest.raises(InputError, match="not a str"):
        monitor("model", NEW)
    with pytest.raises(InputError, match="Fit it again"):
        monitor(fusewise.load(Path(__file__).parents[1] / "saved/0.1.0/models/auto"), NEW)


@given(st.integers(1, 300), st.integers(0, 100))
def test_histograms_hold_no_rows_value_and_no_rare_category(rows, seed):
    rng = np.random.default_rng(seed)
    values = np.column_stack([rng.lognormal(11, 1, rows), rng.geometric(0.2, rows)])
    histograms = Histograms.fit(values, np.array([False, True]))
    edges, codes = (marks[np.isfinite(marks)] for marks in histograms.marks)
    assert not np.isclose(edges[:, None], values[:, 0], rtol=1e-8).any()
    assert all(min((values[:, 0] < edge).sum(), (values[:, 0] > edge).sum()) >= 9 for edge in edges)
    assert all((values[:, 1] == code).sum() >= 10 for code in codes)
    assert histograms.counts.sum(1).tolist() == [rows, rows]
