import numpy as np
import pytest

from fusewise import InputError
from fusewise.table.objects import as_table
from fusewise.tasks.guessing import guess_task

RNG = np.random.default_rng(0)
PRICES = RNG.integers(500, 90_000, 200)
PAIRS = [RNG.choice(10, 2, replace=False) for _ in range(200)]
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
        "kilograms": [f"{price % 70 + 40} kg" for price in PRICES],
        "thousands": [f"${price // 1000}k" for price in PRICES],
        "thousands and bare": [f"{price // 1000}k" if price % 3 else str(price) for price in PRICES],
        "laps": [f"{price % 9}:{price % 60:02}" for price in PRICES],
        "even from 18": RNG.integers(18, 80, 300),
        "even from 1950": RNG.integers(1950, 2020, 300),
        "Age": np.arange(90).repeat(5),
        "exam_score": RNG.integers(0, 101, 300),
        "YearBuilt": RNG.integers(2005, 2020, 300),
        "tenths with a comma": [f"{price % 9 + 1},{price // 9 % 9 + 1}" for price in PRICES],
        "half stars": ["1", "1,5", "2", "2,5", "3", "3,5", "4", "4,5", "5"] * 20,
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
        "answers": ["No", "No, never", "Yes"] * 9,
        "qualified answers": ["No", "Yes", "No, often", "No, rarely", "Yes, often", "Yes, rarely"],
        "towns": ["Seattle, Washington", "Washington, DC", "Austin, Texas", "New York, New York"],
        "ranges": ["[0, 10]", "[10, 20]", "[20, 30]"],
        "memory": ["8 GB", "16 GB", "32 GB"] * 9,
        "places in a race": ["1st", "2nd", "3rd", "4th"],
        "score": RNG.integers(0, 11, 300),
        "age_group": RNG.integers(18, 80, 300),
        "from 101": np.arange(101, 169).repeat(5),
        "from 90001": np.arange(90_001, 90_069).repeat(5),
        "booleans": [True, False],
        "blank": [None, None],
    },
    "multilabel": {
        "bars": ["joy", "joy|love", "fear", None],
        "semicolons": ["a; b", "b", "a"],
        "commas": ["a, b", "b, c", "a, b, c", "a"],
        "numbered": ["3", "3,12", "12", "3,12,27", "27"],
        "at most two numbered": [",".join(map(str, pair[: 1 + row % 2])) for row, pair in enumerate(PAIRS)],
        "always two numbered": [f"{min(pair)},{max(pair)}" for pair in PAIRS],
        "always two": ["a|b", "a|c", "b|c"],
        "always two, with commas": [f"tag {first}, tag {second}" for first, second in PAIRS],
        "always two, in brackets": ["['red', 'hat']", "['blue', 'cap']"],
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


@pytest.mark.parametrize(
    ("task", "name", "other"),
    [
        ("classification", "68 people", "regression"),
        ("regression", "even from 18", "classification"),
        ("classification", "answers", "multilabel"),
        ("multilabel", "always two numbered", "regression"),
    ],
)
def test_a_doubtful_guess_names_the_other_task(task, name, other):
    assert f"--task {other}" in guess_task(as_table({name: COLUMNS[task][name]}), name).doubt


def test_too_few_cells_to_tell_decimals_from_tags_are_refused():
    with pytest.raises(InputError, match=r"'2,6', which may be one number or two numbered tags.*--task"):
        guess_task(as_table({"y": ["6,9", "2,6", "9"]}), "y")
