"""`audit`, in Python and as a command, on rows with planted faults."""

import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from fusewise import InputError, audit


def clusters(rows=150, seed=0):
    """Three classes that lie well apart in six numbers."""
    rng = np.random.default_rng(seed)
    codes = np.arange(rows) % 3
    numbers = rng.normal(size=(rows, 6)) + 4 * np.eye(3).repeat(2, 1)[codes]
    return pd.DataFrame(numbers.round(4)).add_prefix("x"), np.array(["cat", "dog", "hen"], dtype=object)[codes]


def with_finding(found, finding):
    return found[found["finding"].str.contains(finding)].set_index("row")


@pytest.fixture(scope="module")
def found():
    """Rows are named from 1000. Three labels are wrong, one is mistyped, two are blank, and row 1100 is copied."""
    X, y = clusters()
    y[[9, 40, 77, 60, 3, 20]] = "dog", "hen", "cat", "catt", None, None
    X.iloc[149], y[149] = X.iloc[100] + 0.001, "cat"
    X.index += 1000
    return audit(X, y)


def test_wrong_labels_come_first_with_the_right_one_suggested(found):
    assert list(found)[:4] == ["row", "label", "suggested", "score"]
    assert found["score"].is_monotonic_decreasing and found["score"].between(0, 1).all()
    top = {row: (label, suggested) for row, label, suggested in found.iloc[:5, :3].to_numpy()}
    wrong = {1009: ("dog", "cat"), 1040: ("hen", "dog"), 1077: ("cat", "hen"), 1149: ("cat", "dog")}
    assert top == wrong | {1060: ("catt", "cat")}
    assert set(with_finding(found, "doubtful label").index) == set(wrong)
    assert list(with_finding(found, "only row of its class").index) == [1060]


def test_rows_without_a_label_are_left_out(found):
    assert set(found["row"]) == set(range(1000, 1150)) - {1003, 1020}


def test_one_near_copy_with_another_label_is_found(found):
    copies = with_finding(found, "copy with another label")
    assert copies["copy"].to_dict() == {1149: 1100, 1100: 1149} and set(copies["suggested"]) == {"dog"}


def test_a_swapped_view_is_named_even_between_rows_of_one_class():
    rng = np.random.default_rng(0)
    y = np.arange(400) % 2
    hidden = rng.normal(size=(400, 12)) + 2 * y[:, None]
    views = {name: hidden @ rng.normal(size=(12, 20)) + rng.normal(size=(400, 20)) for name in ("a", "b", "c")}
    swapped = np.arange(0, 400, 40)
    views["b"][swapped] = views["b"][np.roll(swapped, 1)]
    named = with_finding(audit(views, y), "mismatched modality")["modality"]
    assert set(named.index) <= set(swapped) and len(named) >= 7 and set(named) == {"b"}


def test_wrong_numbers_are_found():
    X, _ = clusters(rows=300)
    true = 100 + 5 * X["x0"] + 3 * X["x2"]
    y = true + np.random.default_rng(1).normal(size=300)
    y[[5, 80]] += [40, -40]
    top = audit(X, y).head(2)
    assert set(top["row"]) == {5, 80} and (top["finding"] == "doubtful label").all()
    assert np.abs(top["suggested"] - true[top["row"]].to_numpy()).max() < 8


def test_a_group_that_holds_a_whole_class_is_said_to_be_unjudged():
    X, y = clusters(rows=45)
    y[:2] = "owl"
    groups = np.arange(45) // 3
    assert set(with_finding(audit(X, y, groups=groups), "never held out").index) == {0, 1, 2}


@pytest.mark.parametrize(
    ("rows", "options", "message"),
    [(30, {"method": "pdf"}, "'auto'"), (30, {"random_state": -1}, "random_state"), (3, {}, "too few")],
)
def test_what_cannot_be_audited_is_refused(rows, options, message):
    with pytest.raises(InputError, match=message):
        audit(*clusters(rows), **options)


def test_the_command_finds_a_wrong_tag_and_leads_to_its_line(run):
    X, y = clusters()
    tags = pd.Series(y).map({"cat": "fur|purrs", "dog": "fur", "hen": "eggs"})
    tags[[2, 5, 31]] = None, None, "eggs|fur"
    X.assign(tags=tags).to_csv("train.csv", index=False)
    status, out, _ = run("audit", "train.csv", "--label", "tags", "--task", "multilabel")
    first = pd.read_csv("audit.csv").iloc[0]
    assert status == 0 and "Wrote audit.csv and audit.html" in out
    assert (json.loads(first["label"]), json.loads(first["suggested"])) == (["eggs", "fur"], ["fur"])
    assert (first["row"], first["where"]) == (31, "train.csv line 33")
    assert Path("train.csv").read_text().splitlines()[32].endswith("eggs|fur")


def test_the_page_shows_pictures_and_all_text_stays_text(run, colours, encoders):
    X, y = colours
    labels = pd.Series(y).replace(y[0], "=1+<i>")
    labels[0] = next(label for label in y if label != y[0])
    X = X.assign(note=X["note"] + " <script>alert(1)</script>", label=labels)
    X.to_csv("train.csv", index=False)
    chosen = [f"--encoder={kind}={folder}" for kind, folder in encoders.items()]
    assert run("audit", "train.csv", "--label", "label", "--out", "out/rows.csv", *chosen)[0] == 0
    assert pd.read_csv("out/rows.csv").loc[0, ["row", "suggested"]].tolist() == [0, "'=1+<i>"]
    page = Path("out/rows.html").read_text()
    assert "train.csv line 2 " in page and '<img src="data:image/jpeg' in page
    assert "&lt;script&gt;" in page and "<script" not in page and "=1+<i>" not in page


@pytest.mark.parametrize("option", ["--out=train.csv", "--report=train.csv", "--out=rows.png", "--report=audit.csv"])
def test_the_command_replaces_no_input(run, option):
    Path("train.csv").write_text("x,label\n1,a\n2,b\n")
    assert run("audit", "train.csv", "--label", "label", option)[0] == 1
    assert Path("train.csv").read_text() == "x,label\n1,a\n2,b\n"


def test_by_default_the_command_replaces_only_an_earlier_audit(run):
    X, y = clusters(rows=12)
    X.assign(label=y).to_csv("train.csv", index=False)
    assert [run("audit", "train.csv", "--label", "label")[0] for _ in range(2)] == [0, 0]
    for path in (Path("audit.html"), Path("audit.csv")):
        path.write_text("the user's own")
        status, _, err = run("audit", "train.csv", "--label", "label")
        assert status == 1 and f"{path} exists" in err and path.read_text() == "the user's own"
