import numpy as np
import pytest

from fusewise.table.objects import as_table
from fusewise.tasks.guessing import guess_task

RNG = np.random.default_rng(0)
PRICES = RNG.integers(500, 90_000, 200)
COLUMNS = {
    "regression": {
        "prices": PRICES,
        "prices as text": PRICES.astype(str),
        "amounts": [f"${price:,}" for price in PRICES],
        "grouped digits": [f"{price:,}" for price in PRICES],
        "prices and a word": [*PRICES.astype(str), "sold"],
        "decimals": ["0.5", "-1", "2.25", ""],
        "decimal commas": ["0,5", "1", "2,25"],
        "temperatures": np.arange(-25, 40).repeat(5),
        "ages": RNG.normal(45, 12, 5000).round(),
    },
    "classification": {
        "ratings": RNG.integers(1, 6, 200),
        "68 people": np.arange(1, 69).repeat(10),
        "68 people, unevenly": RNG.integers(1, 69, 700),
        "codes by frequency": np.arange(40).repeat(400 // np.arange(1, 41)),
        "padded codes": [f"{price:06}" for price in PRICES],
        "codes, with some for no answer": np.arange(-9, 40).repeat(5),
        "tiers": ["$5", "$10", "$20"] * 5,
        "numbers and words": ["1", "2", "3", "4+"] * 5,
        "places": ["Paris, France", "Lyon, France", "Bern, Switzerland", "Monaco"],
        "departments": ["Bed, bath", "Toys", "Food, drink and tobacco"],
        "pairs": ["red, hat", "red, cap", "red, tie", "blue, hat", "blue, cap", "blue, tie"],
        "booleans": [True, False],
        "blank": [None, None],
    },
    "multilabel": {
        "bars": ["joy", "joy|love", "fear", None],
        "semicolons": ["a; b", "b", "a"],
        "commas": ["a, b", "b, c", "a, b, c", "a"],
        "numbered": ["3", "3,12", "12", "3,12,27", "27"],
        "brackets": ["['a', 'b']", "['a']", "[]", "['b']"],
        "lists": [["a"], ["a", "b"]],
    },
}
CASES = [(task, name) for task, columns in COLUMNS.items() for name in columns]


@pytest.mark.parametrize(("task", "name"), CASES)
def test_the_task_of_a_column(task, name):
    assert guess_task(as_table({name: COLUMNS[task][name]}), name).task == task


def test_a_guess_says_why():
    assert guess_task(as_table({"mood": ["joy", "joy|love", "love"]}), "mood").reason == (
        "'mood' holds 2 tags joined by a bar"
    )
