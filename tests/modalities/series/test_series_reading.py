"""Every way to write a series gives the same vector, and a bad one a reason."""

import io
import json

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
from scipy.ndimage import gaussian_filter

from fusewise import InputError, limits
from fusewise.encoders.runtime import Runtime
from fusewise.io.files import read_table
from fusewise.modalities.base import Status
from fusewise.modalities.detection import recognise
from fusewise.modalities.series.kind import Series
from fusewise.table.objects import as_table
from fusewise.table.table import Table, cell_array

RNG, N = np.random.default_rng(0), 12
GRIDS = RNG.standard_normal((N, 3, 40)).round(2)
GRIDS[0, 1, 5] = GRIDS[2, :, 7:9] = np.nan


def fit(cells):
    return Series.fit("s", ["s"], as_table({"s": cells}), None, "default")


def encode(modality, *cells):
    return modality.encode(Table({"s": cell_array(cells)}), Runtime(device_name="cpu"))


def frame(grid):
    return pd.DataFrame(grid.T, columns=["x", "y", "z"])


def npy(array):
    file = io.BytesIO()
    np.save(file, array)
    return file.getvalue()


def savetxt(grid):
    np.savetxt(file := io.BytesIO(), grid.T, header="x y z")
    return file.getvalue()


def saved(folder, contents, suffix):
    paths = [folder / f"{n}.{suffix}" for n in range(len(contents))]
    for path, content in zip(paths, contents):
        path.write_bytes(content if isinstance(content, bytes) else content.encode())
    return list(map(str, paths))


def logged(grid):
    """With a clock, a date, a subject, a note and the label beside the channels."""
    own = int(abs(grid[0, 0]) * 100)
    extras = {"when": "2024-03-01", "trial": own, "note": "ok", "label": np.arange(40) % 2}
    return frame(grid).assign(**extras, Timestamp=own + np.arange(40) ** 2, n=np.arange(40) / 50)


@pytest.fixture(scope="module")
def series():
    return fit(GRIDS)


IN_MEMORY = {
    "lists": lambda grid: grid.tolist(),
    "time first": lambda grid: grid.T,
    "padded": lambda grid: np.pad(grid, ((0, 0), (0, 9)), constant_values=np.nan),
    "masked": lambda grid: np.ma.masked_equal(np.nan_to_num(grid, nan=-999), -999),
    "infinite gaps": lambda grid: np.nan_to_num(grid, nan=np.inf),
    "other units": lambda grid: grid * [[1000], [1], [0.001]] + 50,
    "frame": frame,
    "arrow": lambda grid: pa.array([grid.tolist()]).to_pandas()[0],
    "pandas text": lambda grid: str(grid.tolist()),
    "json text": lambda grid: json.dumps(grid.tolist()).replace("NaN", "null"),
    "numpy text": str,
}
IN_FILES = {
    "npy": ("npy", npy),
    "csv": ("csv", lambda grid: frame(grid).to_csv(index=False)),
    "saved index": ("csv", lambda grid: frame(grid).to_csv()),
    "no header": ("csv", lambda grid: frame(grid).to_csv(header=False)),
    "dates, no header": ("csv", lambda grid: frame(grid).assign(day="2024-03-01").to_csv(header=False, index=False)),
    "double spaced": ("csv", lambda grid: frame(grid).to_csv(index=False, lineterminator="\r\r\n")),
    "a line for each channel": ("csv", lambda grid: pd.DataFrame(grid).to_csv(header=False, index=False)),
    "german": ("csv", lambda grid: frame(grid).to_csv(index=False, sep=";", decimal=",")),
    "utf-16": ("tsv", lambda grid: frame(grid).to_csv(index=False, sep="\t").encode("utf-16")),
    "savetxt": ("txt", savetxt),
    "aligned": ("dat", lambda grid: frame(grid).to_string(index=False)),
    "aligned, german": ("txt", lambda grid: frame(grid).to_string(index=False, decimal=",")),
    "comments": ("txt", lambda grid: "# logged by unit 4\n# " + frame(grid).to_string(index=False).lstrip()),
    "commas in a txt": ("txt", lambda grid: frame(grid).to_csv(index=False)),
    "a logger's": ("csv", lambda grid: logged(grid).to_csv(index=False)),
}


@pytest.mark.parametrize("form", [*IN_MEMORY, *IN_FILES])
def test_every_form_is_recognised_and_gives_the_same_vectors(form, series, tmp_path):
    if form in IN_FILES:
        suffix, write = IN_FILES[form]
        cells = saved(tmp_path, list(map(write, GRIDS)), suffix)
    else:
        cells = list(map(IN_MEMORY[form], GRIDS))
    assert recognise(as_table({"s": cells})).modalities["s"].kind == "series"
    np.testing.assert_allclose(encode(fit(cells), *cells).vectors, encode(series, *GRIDS).vectors, atol=1e-4)


def test_channels_are_matched_by_name_and_an_array_serves_for_a_file():
    series = fit(list(map(logged, GRIDS)))
    assert series.describe("s") == "series of x, y, z"
    shuffled = frame(GRIDS[0])[["z", "x", "y"]].rename(columns=str.upper).to_csv(index=False).encode()
    encoded = encode(series, logged(GRIDS[0]), shuffled, GRIDS[0], GRIDS[0].T, b"x,y\n1,2\n3,4\n5,7\n")
    assert (encoded.vectors[:4] == encoded.vectors[0]).all()
    assert encoded.problems == {4: "it has no channel 'z' that holds numbers"}


@pytest.mark.parametrize(
    ("cells", "kind"),
    [
        (RNG.random((N, 16, 500)), "series"),
        (RNG.standard_normal((N, 64, 256)), "series"),
        (RNG.integers(256, size=(N, 2, 50), dtype=np.uint8), "series"),
        ([RNG.standard_normal((12, 7 + n)) for n in range(N)], "series"),
        ([RNG.random(20 + n).tolist() for n in range(N)], "series"),
        ([RNG.random(20 + (n == 3)) for n in range(N)], "vector"),
        (RNG.random((N, 8, 8)), "image"),
        (RNG.standard_normal((N, 48, 64)), "image"),
        (RNG.random((N, 32, 100)), "image"),
        ([RNG.integers(256, size=(16, 200 + n), dtype=np.uint8) for n in range(N)], "image"),
    ],
)
def test_series_are_told_from_pictures_and_vectors(cells, kind):
    assert recognise(as_table({"s": cells})).modalities["s"].kind == kind


def test_the_name_of_the_file_that_rows_came_from_is_no_series():
    plan = recognise(as_table({"size": RNG.random(N), "source": ["a.csv", "b.csv"] * (N // 2)}))
    assert list(plan.modalities) == ["tabular"]


def test_each_row_of_a_matrix_is_one_channel():
    table = as_table({"s": GRIDS[:, 0]})
    encoded = fit(GRIDS[:, 0]).encode(table, Runtime(device_name="cpu"))
    assert np.array_equal(encoded.vectors, encode(fit(GRIDS[:, :1]), *GRIDS[:, :1]).vectors)


def test_a_channel_that_never_varied_is_not_read():
    grids = GRIDS.copy()
    grids[:, 2] = 9.81
    first, second = encode(fit(grids), grids[1], GRIDS[1]).vectors
    assert np.array_equal(first, second)


@pytest.mark.parametrize("cell", [None, " ", "NA", [], [[], [], []], np.full((3, 40), np.nan), "[]", pd.DataFrame()])
def test_a_cell_without_values_is_missing(cell, series):
    assert encode(series, cell).status == [Status.MISSING]


@pytest.mark.parametrize(
    ("cell", "reason"),
    [
        (GRIDS[0][:, :2], "too short"),
        ("walking fast", "no file at"),
        ([["a", "b", "c"]] * 3, "must hold numbers"),
        ([[1, 2, 3], [1, 2], [1, 2, 3]], "equally many"),
        ([[10**400] * 5] * 3, "must hold numbers"),
        ({"x": [1, 2, 3]}, "must hold numbers"),
        (4.5, "has the shape"),
        (GRIDS, "has the shape"),
        (GRIDS[0] * 1j, "not real numbers"),
        (str(np.zeros((3, 2000))), "cut short"),
        (b"name\nann\nbob\n", "no column of numbers"),
        (b"1.5,2\n3,4\n5,7\n", "2 channel"),
        (npy(GRIDS[0])[:200], "cannot be read"),
        (npy(np.array([{}], object)), "cannot be read"),
        (np.broadcast_to(1.0, (3, 10**10)), "over the limit"),
    ],
    ids=lambda value: value[:20] if isinstance(value, str) else type(value).__name__,
)
def test_a_bad_cell_is_unreadable_alone(cell, reason, series):
    encoded = encode(series, GRIDS[0], cell)
    assert encoded.status.tolist() == [Status.OK, Status.UNREADABLE] and reason in encoded.problems[1]


def test_zeros_are_a_dead_sensor_unless_training_was_often_zero(series):
    assert encode(series, np.zeros((3, 40))).status == [Status.MISSING]
    assert encode(fit(GRIDS > 1), np.zeros((3, 40))).status == [Status.OK]


def test_extreme_values_give_finite_vectors(series):
    assert np.isfinite(encode(series, np.sign(GRIDS[1]) * 1e308, GRIDS[1] * 1e-308).vectors).all()


def test_files_past_a_limit_are_unreadable(series, monkeypatch):
    content = frame(GRIDS[0]).to_csv(index=False).encode()
    monkeypatch.setattr(limits, "MAX_SERIES_VALUES", 100)
    assert "over the limit" in encode(series, content).problems[0]
    monkeypatch.setattr(limits, "MAX_SERIES_BYTES", 100)
    assert "100 bytes" in encode(series, content).problems[0]


def test_mistakes_that_stop_the_work_say_why(series):
    with pytest.raises(InputError, match=r"row 1: 's'.* 2 channel.* have 3"):
        encode(series, GRIDS[0], GRIDS[0][:2])
    with pytest.raises(InputError, match=r"40 channel.* have 3"):
        encode(series, np.ones((40, 50)))
    with pytest.raises(InputError, match="the limit is 512"):
        fit(np.ones((2, 513, 20)))
    with pytest.raises(InputError, match=r"no readable series .*no file at"):
        fit(["a.csv", "b.csv"])
    with pytest.raises(InputError, match="takes no encoder"):
        Series.fit("s", ["s"], as_table({"s": GRIDS}), np.ravel, "default")


@pytest.mark.parametrize("channels_by_time", [(12, 30), (10, 60), (64, 100), (20, 150)], ids=str)
@pytest.mark.parametrize("time_first", [False, True])
def test_the_values_show_which_side_of_a_picture_shaped_array_is_time(channels_by_time, time_first):
    walks = 100 + RNG.standard_normal((N, *channels_by_time)).cumsum(2)
    walks[0, 1, 2] = np.nan
    cells = walks.transpose(0, 2, 1) if time_first else walks
    assert recognise(as_table({"s": cells})).modalities["s"].kind == "series"
    layout = fit(cells).layout
    assert (layout.count, layout.time_first) == (channels_by_time[0], time_first)


def test_smooth_grey_pictures_stay_pictures():
    pictures = RNG.standard_normal((N, 30, 90)).cumsum(1).cumsum(2)
    assert recognise(as_table({"s": pictures - pictures.min()})).modalities["s"].kind == "image"


@pytest.mark.parametrize("form", [" ", ",", ";", "parquet", "feather"])
def test_bare_numbers_and_columnar_files_are_series(form, tmp_path):
    values = [RNG.standard_normal(20 + n).round(2) for n in range(N)]
    if len(form) == 1:
        cells = [form.join(map(str, own)) for own in values]
    else:
        cells = [str(tmp_path / f"{n}.{form}") for n in range(N)]
        for path, own in zip(cells, values):
            getattr(pd.DataFrame({"x": own}), f"to_{form}")(path)
    assert recognise(as_table({"s": cells})).modalities["s"].kind == "series"
    np.testing.assert_array_equal(encode(fit(cells), *cells).vectors, encode(fit(values), *values).vectors)


@pytest.mark.parametrize("time_first", [False, True])
def test_a_clock_in_an_array_is_no_channel(time_first):
    def with_clock(start):
        grids = [np.vstack([start + 100 * n + 0.02 * np.arange(40), grid]) for n, grid in enumerate(GRIDS)]
        return [grid.T for grid in grids] if time_first else grids

    modality = fit(with_clock(1.7e9))
    expected = encode(fit(GRIDS), *GRIDS).vectors
    np.testing.assert_allclose(encode(modality, *with_clock(0)).vectors, expected, atol=1e-5)


def test_a_channel_whose_slope_differs_between_rows_is_no_clock():
    grids = [np.vstack([(1 + n % 2) * np.arange(40), grid]) for n, grid in enumerate(GRIDS)]
    assert fit(grids).layout.count == 4


@pytest.mark.parametrize("shape", [(16, 200), (300, 24), (32, 100)], ids=str)
def test_thin_pictures_of_floats_stay_pictures(shape):
    pictures = gaussian_filter(RNG.random((N, *shape)), (0, 1.5, 1.5))
    for cells in (pictures, (pictures - pictures.mean()) / pictures.std()):
        assert recognise(as_table({"s": cells})).modalities["s"].kind == "image"


@pytest.mark.parametrize(("channels", "level"), [(22, 0), (12, 100)])
def test_channels_that_follow_one_signal_are_no_picture(channels, level):
    shared = RNG.standard_normal((N, 1, 200)).cumsum(2)
    cells = level + shared + 0.5 * RNG.standard_normal((N, channels, 200))
    assert recognise(as_table({"s": cells})).modalities["s"].kind == "series"


def test_meshes_that_are_mostly_numbers_are_no_series(tmp_path):
    paths = [tmp_path / f"{n}.obj" for n in range(N)]
    for path in paths:
        path.write_text("".join(f"v {x} {y} {z}\n" for x, y, z in RNG.random((9, 3))))
    assert "s" not in recognise(as_table({"s": paths, "size": RNG.random(N)})).modalities


STEPS = np.arange(40)


@pytest.mark.parametrize(
    ("name", "values", "is_read"),
    [
        ("a", lambda row: np.where((row < 3) & (STEPS > 30), 5, row % 3), False),  # some run into the next activity
        ("a", lambda row: np.where(abs(STEPS - 20) < 10, 1 + row % 3, 0), False),  # 0 is no activity
        ("ActivityID", lambda row: np.where(STEPS > 20, 5, row % 3), False),
        ("spikes", lambda row: (STEPS % 9 == 0) * (row % 3 > 0) + (STEPS == 18) * (row == 1), True),
        ("door", lambda row: 1 * (20 + row < STEPS), True),
        ("activity", lambda row: STEPS * (row + 1) % 7, True),  # counts of movement
    ],
)
def test_the_code_of_an_activity_is_no_channel(name, values, is_read):
    cells = [frame(grid).assign(**{name: values(row)}) for row, grid in enumerate(GRIDS)]
    assert fit(cells).layout.names == ["x", "y", "z", name][: 3 + is_read]


def test_the_code_of_an_activity_in_an_array_is_no_channel(series):
    cells = [np.vstack([grid, np.full(40, row % 3)]) for row, grid in enumerate(GRIDS)]
    np.testing.assert_array_equal(encode(fit(cells), *cells).vectors, encode(series, *GRIDS).vectors)


def test_a_folder_of_text_files_of_numbers_holds_series(tmp_path):
    for label in "ab":
        (tmp_path / label).mkdir()
        saved(tmp_path / label, list(map(savetxt, GRIDS)), "txt")
    assert recognise(read_table([tmp_path]).drop(["path", "label"])).modalities["file"].kind == "series"
