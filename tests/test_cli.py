import io
import json
import subprocess
import sys
from functools import partial

import numpy as np
import pandas as pd
import pytest
from miniature import make_table, make_views

from fusewise import load
from fusewise.inference.streaming import whole_dialogues
from fusewise.table.objects import as_table


@pytest.fixture(scope="module")
def example(tmp_path_factory, colour_model):
    folder = tmp_path_factory.mktemp("example")
    X, y = make_table(folder)
    X["photo"] = [path.rpartition("/")[2] for path in X["photo"]]
    X.assign(order=[f"A{n:03}" for n in range(60)], colour=y).to_csv(folder / "train.csv")
    colour_model.save(folder / "model")
    return folder


def test_fit_says_how_it_read_the_table_and_how_well_it_does(run, example, encoders):
    options = [f"--encoder={kind}={folder}" for kind, folder in encoders.items()]
    status, out, _ = run("fit", example / "train.csv", "--label", "Colour", "--out", "m", *options)
    lines = [" ".join(line.split()) for line in out.splitlines()]
    assert status == 0 and set(load("m").modalities_) == {"photo", "note", "tabular"}
    expected = ["photo image", "note text", "size number, in tabular", "order left out: an identifier"]
    assert {*expected, "photo alone 100.0%", "guessing the commonest class 33.3%"} <= set(lines)
    assert any(line.startswith("fusion 100.0% ± 1.") for line in lines)
    assert "left out: a row number" in out


def test_predict_keeps_order_carries_columns_and_counts_statuses(run, example):
    table = pd.read_csv(example / "train.csv")
    table.loc[0, "photo"], table.loc[1, "note"], table.loc[2, "order"] = "gone.png", None, "=1+1"
    table.to_csv(example / "new.csv", index=False)
    status, out, err = run(
        "predict", example / "model", example / "new.csv", "--keep", "order,colour", "--coverage", 0.9
    )
    written = pd.read_csv(io.StringIO(out))
    assert status == 0 and list(written)[:5] == ["order", "colour", "prediction", "confidence", "set"]
    assert written["order"].tolist() == ["A000", "A001", "'=1+1", *table["order"][3:]]
    assert written["prediction"].tolist() == [json.loads(s)[0] for s in written["set"]] == table["colour"].tolist()
    counts = {line.split()[0]: line.split()[1:3] for line in err.splitlines() if line.strip()}
    assert (counts["photo"], counts["note"]) == (["0", "1"], ["1", "0"])
    assert "new.csv line 2: no file at" in err


def test_feature_views_and_groups_of_columns(run):
    views, y = make_views(60)
    np.savez("views.npz", first=views[0], second=views[1], y=y)
    assert run("fit", "views.npz", "--out", "m")[0] == run("predict", "m", "views.npz", "--out", "p.csv")[0] == 0
    assert (pd.read_csv("p.csv")["prediction"] == y).mean() > 0.9
    pd.DataFrame(views[2], columns=["au1", "au2", "b", "c", "d"]).assign(label=y).to_csv("wide.csv", index=False)
    run("fit", "wide.csv", "--out", "m", "--modality", "face=au*", "--modality", "d=ignore", "--group", "c")
    assert [(m.name, m.columns) for m in load("m").fitted().modalities] == [
        ("face", ["au1", "au2"]),
        ("tabular", ["b"]),
    ]


@pytest.mark.parametrize(
    ("command", "message"),
    [
        ("fit {}/train.csv --label color --out m", "Did you mean 'colour'"),
        ("fit {}/train.csv --out m", "--label"),
        ("fit {}/trian.csv --label colour --out m", "Did you mean 'train.csv'"),
        ("fit {}/train.csv --label size --out m --balanced", "the task is regression"),
        ("fit {}/train.csv --label size --out m --task regresion", "Did you mean 'regression'"),
        ("fit {}/train.csv --label colour --out m --task regression", "train.csv line 2"),
        ("fit {}/train.csv --label colour,size --out m", "each must be a tag with 0 or 1"),
        ("fit {}/train.csv --label colour --label sise --out m", "Did you mean 'size'"),
        ("fit {}/train.csv --label colour,size --task regression --out m", "Name one column"),
        ("fit {0}/train.csv --label colour --out {0}", "not a fusewise model"),
        ("fit {0}/train.csv --label colour --out {0}/train.csv", "is a file"),
        ("fit {}/train.csv --label colour --out m --modality photo=imgae", "Did you mean 'image'"),
        ("fit {}/train.csv --label colour --out m --modality photo", "NAME=VALUE"),
        ("fit {}/train.csv --label colour", "--out"),
        ("fit {}/train.csv --lable colour --out m", "--label"),
        ("predict {0}/model {0}/train.csv --out {0}/train.csv", "would replace the input"),
        ("predict {0}/model {0}/train.csv --out {0}/model/model.json", "would replace the input"),
        ("predict {0}/model {0}/train.csv --keep oder", "Did you mean 'order'"),
        ("predict {0}/model {0}/train.csv --coverage 90", "between 0 and 1"),
        ("predict {0}/model {0}/train.csv --out {0}/0-1.png", "ends in .csv"),
        ("predict {0}/model {0}/train.csv --id oder", "Did you mean 'order'"),
        ("fit {}/train.csv --label colour --group colour --out m", "--group names the label"),
        ("predict nowhere {}/train.csv", "not a fusewise model"),
        ("demo {}", "already holds other files"),
    ],
)
def test_a_mistake_gets_a_line_or_two(run, example, command, message):
    status, _, err = run(*command.format(example).split())
    assert status != 0 and message in err and len(err.strip().splitlines()) <= 2


def test_an_interrupt_stops_cleanly_and_keeps_the_old_output(run, example, monkeypatch, tmp_path):
    def interrupt(*_):
        raise KeyboardInterrupt

    (tmp_path / "p.csv").write_text("old")
    monkeypatch.setattr("fusewise.inference.predictor.Predictor.answer", interrupt)
    assert run("predict", example / "model", example / "train.csv", "--out", "p.csv")[0] == 130
    assert [file.read_text() for file in tmp_path.iterdir()] == ["old"]


def test_help_imports_nothing_heavy():
    code = "import sys, fusewise.cli; print({'torch', 'pandas', 'numpy', 'sklearn'} & set(sys.modules))"
    assert subprocess.check_output([sys.executable, "-c", code], text=True).strip() == "set()"


def test_streaming_never_cuts_a_dialogue():
    table = as_table({"talk": ["a", "a", "b", "a", "b", None, "c", "c", "c", "c", "d"], "row": np.arange(11)})
    parts = partial(map, table.take, [slice(start, start + 2) for start in range(0, 11, 2)])
    cut = [part.column("row").tolist() for part in whole_dialogues(parts, "talk")]
    assert cut == [[0, 1, 2, 3, 4, 5], [6, 7, 8, 9], [10]]


@pytest.mark.pretrained
def test_the_demo(run, tmp_path):
    status, out, _ = run("demo", "example")
    predictions = pd.read_csv(tmp_path / "example/predictions.csv")
    assert status == 0 and "$ fusewise fit" in out and "picture ruined" in out
    assert (predictions["prediction"] == predictions["group"]).mean() > 0.85
    assert (tmp_path / "example/report.html").stat().st_size > 10_000


@pytest.fixture
def sorted_table():
    """Sorted by class, so that anything that follows the rows' order gives the label away."""
    rng, y = np.random.default_rng(0), np.repeat(list("abc"), 20)
    return pd.DataFrame(
        {"x": (np.arange(60) // 20 * 5 + rng.random(60)).round(2), "z": rng.random(60).round(2), "y": y}
    )


@pytest.mark.parametrize("key", ["PassengerId", "specimen"])
def test_a_label_file_is_joined_on_the_shared_key_and_its_copy_is_no_feature(run, sorted_table, key):
    table = sorted_table.assign(**{key: [f"s{n}" for n in range(60)]})
    table.drop(columns="y").to_csv("features.csv", index=False)
    table[[key, "y"]].sample(frac=1, random_state=0).to_csv("labels.csv", index=False)
    run("fit", "features.csv", "--label", "labels.csv", "--out", "m")
    assert load("m").held_out_["fusion"] == 1
    sorted_table.to_csv("with_label.csv", index=False)
    sorted_table[["y"]].to_csv("labels.csv", index=False)
    run("fit", "with_label.csv", "--label", "labels.csv", "--out", "m")
    assert list(load("m").columns_) == ["x", "z"]


def test_every_file_named_is_used_in_the_order_given(run, sorted_table):
    for name, rows in {"train": slice(0, 50), "val": slice(50, 60), "test": slice(0, 6)}.items():
        sorted_table[rows].to_csv(f"{name}.csv", index=False)
    _, out, err = run("fit", "train.csv", "val.csv", "test.csv", "--label", "y", "--out", "m")
    assert "60 rows" in out and "Not training on test.csv" in err
    for name, rows in {"week9": slice(57, 60), "april": slice(0, 3)}.items():
        sorted_table[["x", "z"]][rows].to_csv(f"{name}.csv", index=False)
    for files, labels in ((["week9.csv", "april.csv"], "cccaaa"), (["val.csv", "test.csv"], "c" * 10 + "a" * 6)):
        assert "".join(pd.read_csv(io.StringIO(run("predict", "m", *files)[1]))["prediction"]) == labels


def test_files_that_may_be_parts_or_views_are_refused(run, sorted_table):
    sorted_table[::2].to_csv("jan.csv", index=False)
    sorted_table[1::2].to_csv("feb.csv", index=False)
    assert "same header and labels" in run("fit", "jan.csv", "feb.csv", "--label", "y", "--out", "m")[2]


def test_rows_that_are_passed_over_are_named(run, example, tmp_path):
    (tmp_path / "new.csv").write_text("note,size\nsea,1\n,\nfire,2\nleaf,0\nTotal,3\n,\n")
    _, out, err = run("predict", example / "model", "new.csv")
    assert len(out.splitlines()) == 4
    assert "1 empty row(s), the first at new.csv line 3" in err and "totals at new.csv line 6" in err


def test_the_label_of_an_array_file_is_the_variable_named(run):
    (view, *_), y = make_views(60)
    np.savez("views.npz", view=view, y=np.arange(60) % 2, diagnosis=y)
    assert "Did you mean 'diagnosis'" in run("fit", "views.npz", "--label", "diagnosys", "--out", "m")[2]
    run("fit", "views.npz", "--label", "diagnosis", "--out", "m")
    assert list(load("m").modalities_) == ["view"]
    assert (
        json.loads(run("evaluate", "m", "views.npz", "--protocol", "clean", "--json")[1])["results"][0]["accuracy"]
        > 0.8
    )
