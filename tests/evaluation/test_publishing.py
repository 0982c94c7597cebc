"""What a paper needs of `compare`: names, damage of one's own, tests, processes and exports."""

import json
import re
from xml.etree import ElementTree

import miniature
import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from markdown_it import MarkdownIt
from scipy import stats
from typer.testing import CliRunner

from fusewise import FusionClassifier, InputError, compare, evaluate
from fusewise.cli import app
from fusewise.evaluation.comparison.paired import holm, t_test

HOSTILE = "=[a](b)|*c* <b>&\\input{x}_1 50%"
SVG = "{http://www.w3.org/2000/svg}"
QUICK = "late:epochs=2"


def shift(X, level, rng):
    X[0] += level * rng.standard_normal(X[0].shape)
    return X


@pytest.fixture(scope="module")
def published(tmp_path_factory):
    folder = tmp_path_factory.mktemp("published")
    X, y = miniature.make_views(90, (4, 3), signal=1)
    reports = [folder / f"t.{suffix}" for suffix in ("tex", "md", "csv", "svg", "html")]
    methods = {"Plain": QUICK, HOSTILE: "concat:epochs=2"}
    return compare(X, y, methods, seeds=3, folds=3, damage=shift, levels=[1, 10], report=reports), folder


@given(st.integers(0, 999), st.integers(2, 12), st.integers(2, 10))
def test_the_t_test_is_scipys_with_a_wider_error_for_folds(seed, count, folds):
    first, second = np.random.default_rng(seed).random((2, count))
    expected = stats.ttest_rel(first, second)
    figures = [*expected.confidence_interval(), expected.statistic, expected.pvalue]
    assert t_test(first - second, None)[1:] == pytest.approx(figures)
    wider = np.std(first - second, ddof=1) * np.sqrt(1 + count / (folds - 1))
    corrected = stats.ttest_ind_from_stats(np.mean(first - second), wider, count, 0, 0, 2, equal_var=False)
    assert t_test(first - second, folds)[3:] == pytest.approx(tuple(corrected))


def test_holm_and_what_cannot_be_tested():
    assert holm(np.array([0.01, np.nan, 0.04, 0.03, 0.005])) == pytest.approx(
        [0.03, np.nan, 0.06, 0.06, 0.02], nan_ok=True
    )
    assert holm(np.array([0.6, 0.9])).tolist() == [1, 1]
    for differences in ([], [0.1], [0, 0], [0.3 - 0.2, 0.2 - 0.1]):
        assert np.isnan(t_test(np.array(differences), 5)[-1])


def test_the_tests_pair_each_seeds_scores(published):
    results, _ = published
    runs, tests = (pd.DataFrame(results.attrs[name]) for name in ("runs", "tests"))
    assert tests["condition"].tolist() == ["clean", "shift 1", "shift 10"]
    scores = runs[runs["condition"] == "shift 1"].pivot(index="seed", columns="method", values="accuracy")
    assert tests["t"][1] == pytest.approx(stats.ttest_rel(scores[HOSTILE], scores["Plain"]).statistic / 2.5**0.5)
    assert results["accuracy"][1] == pytest.approx(scores["Plain"].mean())
    assert json.loads(json.dumps(results.attrs))["settings"]["versions"]["numpy"] == np.__version__
    assert len(pd.concat([results, results.copy()])) == 12


def test_names_stay_text(published):
    results, folder = published
    rendered = MarkdownIt().enable("table").render((folder / "t.md").read_text(encoding="utf-8"))
    page = ElementTree.fromstring(f"<p>{rendered}</p>")
    assert [row[0].text for row in page.iter("tr")] == ["Method", "Plain", HOSTILE]
    latex = (folder / "t.tex").read_text(encoding="utf-8")
    assert r"={[}a{]}(b)\textbar{}{*}c{*} \textless{}b\textgreater{}\&\textbackslash{}input\{x\}\_1 50\% & " in latex
    table = pd.read_csv(folder / "t.csv")
    assert table["method"].unique().tolist() == ["Plain", f"'{HOSTILE}"]
    assert table.filter(like="_seed_").mean(axis=1).tolist() == pytest.approx(results["accuracy"].tolist())
    assert HOSTILE in [text.text for text in ElementTree.parse(folder / "t.svg").iter(f"{SVG}text")]
    for suffix in ("tex", "md", "svg", "html"):
        assert f"numpy = {np.__version__}" in (folder / f"t.{suffix}").read_text(encoding="utf-8")


def test_the_noise_axis_is_to_scale_and_lines_have_bands(published):
    chart = ElementTree.parse(published[1] / "t.svg")
    start, one, ten = map(float, re.findall(r"([\d.]+),", next(chart.iter(f"{SVG}polyline")).get("points")))
    assert (one - start) / (ten - start) == pytest.approx(0.1, abs=1e-3)
    assert len(list(chart.iter(f"{SVG}polygon"))) == 2


def test_own_damage_meets_the_right_rows_and_spares_the_callers(views):
    X, y = views
    y, before = np.where(np.arange(150) % 7, y, np.nan), X[0].copy()
    damage = {"nothing": lambda X, level, rng: X, "shift": shift}
    results = compare(X, y, [QUICK, QUICK], seeds=1, damage=damage, levels=50)
    assert results["method"].unique().tolist() == [QUICK, f"{QUICK} (2)"]
    clean, same, shifted, *twin = results["log_loss"]
    assert clean == same < shifted and twin == [clean, same, shifted]
    assert (X[0] == before).all()


def test_processes_change_nothing(views):
    """With one fit, only one worker pays to import PyTorch."""
    alone, shared = (compare(*views, [QUICK], seeds=1, protocol="clean", n_jobs=n_jobs) for n_jobs in (1, 2))
    pd.testing.assert_frame_equal(alone, shared, atol=1e-5)


def test_one_process_keeps_its_threads(views, monkeypatch):
    monkeypatch.delattr("fusewise.evaluation.comparison.fits._fit_on_one_thread")
    assert len(compare(*views, [QUICK], seeds=1, protocol="clean")) == 1


def test_the_methods_pay_for_no_checks_of_arguments(views, monkeypatch):
    monkeypatch.delattr("fusewise.fusion.arguments._has_values")  # every check calls it
    for name in ("pdf", "late", "concat", "tmc", "qmf", "dynmm", "auto-codes"):
        model = FusionClassifier(method=f"{name}:epochs=1").fit(*views)
        assert np.isfinite(model.predict_proba(views[0])).all()


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"report": "t.pdf"}, "cannot be a .pdf"),
        ({"reference": "atuo"}, "Did you mean 'auto'"),
        ({"metric": "rmse"}, "Unknown metric"),
        ({"n_jobs": 0}, "n_jobs"),
        ({"methods": {1: "auto"}}, "must be text"),
        ({"damage": "blur"}, "must be a function"),
        ({"damage": {"clean": shift}}, "cannot be called"),
        ({"damage": lambda X, level, rng: None}, "returned nothing"),
        ({"damage": lambda X, level, rng: [view[1:] for view in X]}, "returned 149"),
    ],
)
def test_bad_options_are_refused_before_any_fit(views, options, message, monkeypatch):
    monkeypatch.delattr("fusewise.evaluation.comparison.running.fit_all")
    with pytest.raises(InputError, match=message):
        compare(*views, **options)


def test_an_export_replaces_only_an_export(views, view_model, tmp_path):
    for name in ("paper.tex", "README.md", "data.csv", "logo.svg"):
        (tmp_path / name).write_text("mine")
        with pytest.raises(InputError, match="is not a report"):
            compare(*views, report=tmp_path / name)
    with pytest.raises(InputError, match="is a web page"):
        evaluate(view_model, *views, report=tmp_path / "t.tex")
    for _ in range(2):
        compare(*views, [QUICK], seeds=1, report=[tmp_path / f"t.{end}" for end in ("tex", "md", "csv", "svg")])
    assert len(list(ElementTree.parse(tmp_path / "t.svg").iter(f"{SVG}circle"))) == 5


def test_the_command_names_tests_and_exports(views, tmp_path):
    pd.DataFrame(views[0][0]).add_prefix("x").assign(y=views[1]).to_csv(tmp_path / "rows.csv", index=False)
    options = ["--label", "y", "--methods", f"{QUICK},concat:epochs=2", "--names", '"A, a",B', "--reference", "B"]
    options += ["--seeds", "2", "--metric", "log_loss", "--report", str(tmp_path / "t.md")]
    printed = CliRunner().invoke(app, ["compare", str(tmp_path / "rows.csv"), *options], catch_exceptions=False).stdout
    assert "Minus B" in printed and "| A, a |" in (tmp_path / "t.md").read_text(encoding="utf-8")
