"""A file that is predicted in parts is read as it would be whole."""

import pandas as pd
import pytest

from fusewise import FusionClassifier
from fusewise.errors import InputError
from fusewise.inference.streaming import Predictions
from fusewise.io.files import stream_table


@pytest.fixture(scope="module")
def day_first_model():
    dates = [f"{day:02}/{month:02}/2024" for month in (1, 2) for day in range(1, 21)]
    return FusionClassifier().fit({"when": dates}, ["January"] * 20 + ["February"] * 20)


def predicted(model, path, dates, rows):
    path.write_text("\n".join(["when", *dates]))
    frames = Predictions(model.fitted(), model.runtime(), lambda: stream_table([path], rows), keep=[], decisions=None)
    return pd.concat(frames)["prediction"].tolist()


def test_later_parts_keep_the_date_order_that_earlier_parts_showed(day_first_model, tmp_path):
    dates = ["01/13/2024", "01/14/2024", "01/15/2024", "01/02/2024", "01/02/2024", "01/02/2024"]
    assert predicted(day_first_model, tmp_path / "new.csv", dates, rows=3) == ["January"] * 6


def test_each_group_of_files_settles_its_own_date_order(day_first_model, tmp_path):
    (tmp_path / "val.csv").write_text("when\n01/13/2024\n01/14/2024\n01/02/2024")
    (tmp_path / "test.csv").write_text("when\n13/02/2024\n10/02/2024")
    paths = [tmp_path / "val.csv", tmp_path / "test.csv"]
    frames = Predictions(day_first_model.fitted(), day_first_model.runtime(), lambda: stream_table(paths), [], None)
    assert pd.concat(frames)["prediction"].tolist() == ["January"] * 3 + ["February"] * 2


def test_an_object_and_its_fields_can_be_kept(day_first_model, tmp_path):
    (path := tmp_path / "new.jsonl").write_text('{"when": "2024-01-02", "meta": {"id": 7}}')
    keep = ["meta", "meta.id"]
    (frame,) = Predictions(
        day_first_model.fitted(), day_first_model.runtime(), lambda: stream_table([path]), keep, None
    )
    assert frame.loc[0, keep].tolist() == [{"id": 7}, 7]


def test_a_later_part_may_not_change_the_date_order(day_first_model, tmp_path):
    with pytest.raises(InputError, match="earlier dates"):
        predicted(day_first_model, tmp_path / "new.csv", ["01/02/2024", "01/13/2024"], rows=1)
