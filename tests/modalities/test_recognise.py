import uuid

import numpy as np
import pytest
from PIL import Image

from fusewise import InputError
from fusewise.modalities.detection import recognise
from fusewise.table.objects import as_table

RNG, N = np.random.default_rng(0), 120
ANCHOR = {"anchor": RNG.standard_normal(N)}


def reading(name, cells):
    plan = recognise(as_table(ANCHOR | {name: cells}))
    return plan.left_out.get(name) or next(kind for kind, columns in plan.modalities.values() if name in columns)


@pytest.mark.parametrize(
    ("name", "cells", "expected"),
    [
        ("n", np.arange(N), "a row number"),
        ("n", RNG.permutation(N) + 1, "a row number"),
        ("Unnamed: 0", RNG.permutation(10_000)[:N], "a row number"),
        ("Customer ID", RNG.integers(10_000, size=N), "an identifier"),
        ("key", [str(uuid.UUID(int=int(n))) for n in RNG.integers(2**62, size=N)], "an identifier"),
        ("order", [f"A-{n:05}" for n in range(N)], "an identifier"),
        ("n", np.delete(np.arange(N + 3), [5, 50, 70]), "a row number"),
        ("Order No", RNG.permutation(90_000)[:N], "an identifier"),
        (
            "scan",
            [f"scans/{n % 3}/page {n}.pdf" for n in range(N)],
            "links, or paths to files of a kind that is not read",
        ),
        ("photo", ["NA" if n % 3 else f"photos/{n}.heic" for n in range(N)], "image"),
        ("embedding", [str(row) for row in RNG.standard_normal((N, 3)).tolist()], "vector"),
        ("weight", ["05", *(f"{value:.2f}" for value in 90 * RNG.random(N - 1))], "tabular"),
        ("month", [f"{2000 + n // 12}-{n % 12 + 1:02}" for n in range(N)], "tabular"),
        ("time", [f"{n // 6}:{n % 6}5" for n in range(N)], "tabular"),
        ("nothing", [None, " "] * (N // 2), "empty"),
        ("salary", RNG.permutation(90_000)[:N], "tabular"),
        ("paid", RNG.permutation(90_000)[:N], "tabular"),
        ("shop_id", RNG.integers(4, size=N), "tabular"),
        ("colour", RNG.choice(["dark red", "blue"], N), "tabular"),
        ("when", [f"{day % 28 + 1} March {1900 + day}" for day in range(N)], "tabular"),
        ("amount", [f"{value:.3f}" for value in RNG.random(N)], "tabular"),
        ("review", [f"this is review number {n}" for n in range(N)], "text"),
        ("chinese", ["".join(map(chr, RNG.integers(0x4E00, 0x4F00, 9))) for _ in range(N)], "text"),
        ("caption", [f"a fine day, see {n}.jpg" if n % 3 == 0 else "a fine day out" for n in range(N)], "text"),
        ("photo", [None if n % 3 else f"photos/{n}.JPG" for n in range(N)], "image"),
        ("photo", [Image.new("RGB", (4, 4))] * N, "image"),
        ("photo", np.zeros((N, 8, 8, 3), np.uint8), "image"),
        ("embedding", RNG.random((N, 3)).tolist(), "vector"),
    ],
)
def test_guesses(name, cells, expected):
    assert reading(name, cells) == expected


def test_the_users_word_comes_first():
    X = ANCHOR | {name: np.arange(N) for name in ("n", "au1", "au2", "secret", "talk")}
    plan = recognise(as_table(X), {"N": "tabular", "face": ["au1", "au2"], "secret": "ignore", "talk": "dialogue"})
    assert plan.modalities == {"tabular": ("tabular", ["anchor", "n"]), "face": ("tabular", ["au1", "au2"])}
    assert (list(plan.left_out), plan.roles) == (["secret"], {"dialogue": "talk"})


def test_nothing_to_learn_from_says_why():
    with pytest.raises(InputError, match="'n' is a row number"):
        recognise(as_table({"n": np.arange(N)}))


SENTENCES = [f"the parcel came {n} days late" for n in range(N)]
GENRES = [RNG.choice(["喜剧", "爱情", "动作", "科幻", "悬疑"], 1 + n % 3, replace=False) for n in range(N)]


@pytest.mark.parametrize(
    ("cells", "expected"),
    [
        ([text.encode() for text in SENTENCES], "text"),
        ([[{"role": "user", "content": text}] for text in SENTENCES], "text"),
        ([b"red", b"blue"] * (N // 2), "tabular"),
        ([f"cats/{n}.dat".encode() for n in range(N)], "tabular"),
        ([f"1:{n % 60:02}.{n:03}" for n in range(N)], "tabular"),
    ],
    ids=["bytes", "chats", "categories in bytes", "paths in bytes", "lap times"],
)
def test_cells_that_all_differ_are_read_by_their_content(cells, expected):
    assert reading("c", cells) == expected


@pytest.mark.parametrize("separator", ["、", "\n"])
def test_tags_with_rarer_separators(separator):
    plan = recognise(as_table({"c": [separator.join(own) for own in GENRES]}))
    assert plan.types == {"c": "tags"}
