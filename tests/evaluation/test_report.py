import base64
import io
import json
from html.parser import HTMLParser
from xml.etree import ElementTree

import numpy as np
import pandas as pd
import pytest
from PIL import Image
from typer.testing import CliRunner

from fusewise import FusionClassifier, InputError, evaluate
from fusewise.cli import app
from fusewise.evaluation import plot
from fusewise.evaluation.tables import percent

HOSTILE = '<script>"[/b]{{1}}\x1b[2J'


class Page(HTMLParser):
    def __init__(self, path):
        super().__init__()
        self.tags, self.links, self.text = set(), [], ""
        self.feed(path.read_text(encoding="utf-8"))

    def handle_starttag(self, tag, attributes):
        self.tags.add(tag)
        self.links += [value for name, value in attributes if name in ("src", "href")]

    def handle_data(self, data):
        self.text += data


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    """A table whose labels, cells and a column's name hold markup, and a model of it."""
    folder, rng = tmp_path_factory.mktemp("markup"), np.random.default_rng(0)
    y = np.arange(60) % 2
    table = pd.DataFrame({HOSTILE: y + rng.standard_normal(60), "b": rng.choice([HOSTILE, "<img src=x>"], 60)})
    table.assign(label=np.array([HOSTILE, "</svg>"])[y]).to_csv(folder / "rows.csv", index=False)
    run("fit", folder / "rows.csv", "--label", "label", "--modality", f"<script>[/b]={HOSTILE}", "--out", folder / "m")
    return folder


def run(*arguments):
    return CliRunner().invoke(app, list(map(str, arguments)), catch_exceptions=False).stdout


def strict(text):
    return json.loads(text, parse_constant=lambda constant: pytest.fail(f"{constant} is not JSON"))


def test_the_report_states_findings_and_shows_mistakes(colour_model, colours, tmp_path):
    X, y = colours
    y = np.concatenate([np.where(y[:2] == "red", "blue", "red"), y[2:]])
    results = evaluate(colour_model, X, y, sample=6, report=tmp_path / "report.html", show_rows=True)
    page = Page(tmp_path / "report.html")
    assert f"right on {percent(results['accuracy'][0])} of 60 clean rows" in page.text
    assert X["note"][0] in page.text and "Weight given to photo" in page.text
    assert len(page.links) == (colour_model.predict(X) != y).sum()
    for link in page.links:
        assert Image.open(io.BytesIO(base64.b64decode(link.removeprefix("data:image/jpeg;base64,")))).format == "JPEG"


@pytest.fixture
def private(colour_model, colours, tmp_path):
    """Files joined on people's names, with two wrong labels, a URL and an absent picture. It gives their cells too."""
    X, y = colours
    table = X.assign(person=[f"Person{n:02}" for n in range(len(X))], note=X["note"] + " zebra")
    table.loc[[4, 5], "photo"] = ["https://example.invalid/scan.png", "absent-scan.png"]
    labels = np.concatenate([[""], np.where(y[1:3] == "red", "blue", "red"), y[3:]])
    table.assign(colour=labels).to_csv(tmp_path / "whole.csv", index=False)
    table.to_csv(tmp_path / "rows.csv", index=False)
    table[["person"]].assign(colour=labels).to_csv(tmp_path / "labels.csv", index=False)
    colour_model.save(tmp_path / "model")
    return ["Person0", "zebra", "example.invalid", "data:image"]


@pytest.mark.parametrize("joined", [False, True])
def test_rows_are_named_by_number_and_shown_only_on_request(private, tmp_path, joined):
    data = [tmp_path / "whole.csv", "--label", "colour"]
    if joined:
        data = [tmp_path / "rows.csv", "--label", tmp_path / "labels.csv", "--id", "person"]
    report = tmp_path / "report.html"
    command = ["evaluate", tmp_path / "model", *data, "--protocol", "clean", "--json"]

    passed_on = run(*command, "--report", report) + report.read_text(encoding="utf-8")
    assert not [content for content in private if content in passed_on]
    places = ["joined row 2", "joined row 3", "joined row 5."] if joined else ["line 3", "line 4", "whole.csv line 6."]
    assert all(place in passed_on for place in places)

    run(*command, "--report", report, "--show-rows")
    assert all(content in report.read_text(encoding="utf-8") for content in private[0 if joined else 1 :])


def test_a_comparison_quotes_no_cell(private, encoders, tmp_path):
    options = [f"--encoder={kind}={folder}" for kind, folder in encoders.items()]
    options += ["--label", "colour", "--methods", "only:note", "--seeds", 1, "--protocol", "clean", "--json"]
    report = tmp_path / "report.html"
    printed = run("compare", tmp_path / "whole.csv", "--test", tmp_path / "whole.csv", *options, "--report", report)
    passed_on = printed + report.read_text(encoding="utf-8")
    assert "whole.csv line 6." in passed_on and not [content for content in private if content in passed_on]


def test_the_modality_that_matters_is_named(tmp_path):
    rng, y = np.random.default_rng(0), np.arange(200) % 2
    X = pd.DataFrame({"useful": 9 * y + rng.standard_normal(200), "idle": rng.standard_normal(200)})
    model = FusionClassifier(modalities={"signal": ["useful"], "static": ["idle"]}).fit(X[:100], y[:100])
    results = evaluate(model, X[100:], y[100:], protocol="light", report=tmp_path / "report.html")
    text = Page(tmp_path / "report.html").text
    assert f"Without signal, accuracy falls from 100% to {results['accuracy'][1]:.0%}." in text
    assert "Losing static makes no clear difference" in text


@pytest.mark.parametrize(("protocol", "modality"), [("stress", "view1"), ("sweep", "view0"), ("gaussian", None)])
def test_a_plot_stands_alone(view_model, views, protocol, modality):
    results = evaluate(view_model, *views, protocol=protocol, sample=20)
    assert len(ElementTree.fromstring(plot(results, modality)).findall(".//*[@role='img']")) == 2
    with pytest.raises(InputError, match="no curve"):
        plot(results, "photo")


@pytest.mark.parametrize("command", ["evaluate", "compare"])
def test_users_text_stays_text(folder, command):
    groups = ["--modality", f"<script>[/b]={HOSTILE}"]
    options = [folder / "m"] if command == "evaluate" else ["--label", "label", "--seeds", 1, *groups]
    options += ["--show-rows"] if command == "evaluate" else []
    printed = run(command, *options, folder / "rows.csv", "--report", folder / "report.html")
    page = Page(folder / "report.html")
    assert "<script>[/b] missing" in printed and "\x1b" not in printed
    assert "<script>[/b] missing" in page.text and not page.tags & {"script", "img", "link"} and not page.links


def test_json_is_strict_and_alone(folder):
    report = ["--json", "--report", folder / "report.html"]
    found = strict(
        run("evaluate", folder / "m", folder / "rows.csv", "--protocol", "sweep", "--levels", "0.5", *report)
    )
    assert [row["level"] for row in found["results"]] == [None, 0.5, 0.5]
    options = ["--label", "label", "--methods", "auto", "--seeds", 1, "--sizes", "20,all", "--protocol", "gaussian"]
    found = strict(run("compare", folder / "rows.csv", "--test", folder / "rows.csv", *options, *report))
    assert [(row["size"], row["accuracy_std"]) for row in found["results"]] == [(20, None)] * 3 + [(60, None)] * 3


def test_a_report_never_replaces_data(folder, view_model, views):
    before = (folder / "rows.csv").read_bytes()
    with pytest.raises(InputError, match="would replace the input"):
        run("evaluate", folder / "m", folder / "rows.csv", "--report", folder / "rows.csv")
    with pytest.raises(InputError, match="not a web page"):
        evaluate(view_model, *views, report=folder / "rows.csv")
    assert (folder / "rows.csv").read_bytes() == before
