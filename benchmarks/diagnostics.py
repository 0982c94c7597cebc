"""What reasons and importance cost, and how faithful the reasons are."""

import re
import time
from collections.abc import Iterator
from contextlib import chdir
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd

from benchmarks import inputs
from benchmarks.measure import Row, seconds
from fusewise import FusionClassifier, importance

SIZES = {  # rows to fit, and rows to explain
    "tabular": (2000, 200),
    "vector": (2000, 200),
    "text": (200, 50),
    "image": (20, 8),
    "audio": (20, 20),
    "video": (10, 4),
}
_JUDGED_ROWS, _REMOVED, _TRIALS = 200, 3, 5
_cpu_seconds = partial(seconds, clock=time.process_time)


def reasons_and_importance(scratch: Path, data: list[Path]) -> Iterator[Row]:
    """Processor time for each kind with nothing cached. Then the faithfulness on each of the user's folders."""
    for kind, (training_rows, rows) in SIZES.items():
        model = FusionClassifier(cache=False, random_state=0).fit(*inputs.table([kind], training_rows, scratch))
        yield {"kind": kind} | costs(model, *inputs.table([kind], rows, scratch, seed=1))
    for folder in filter(Path.is_dir, data):
        with chdir(folder):  # where its media's paths start
            training, test = pd.read_csv("train.csv"), pd.read_csv("test.csv", nrows=_JUDGED_ROWS)
            labels = test.pop(test.columns[-1])
            model = FusionClassifier(cache=False, random_state=0).fit(training[test.columns], training[labels.name])
            row = {"data": folder.name} | costs(model, test, labels)
        can_be_edited = set(model.modalities_.values()) <= {"tabular", "text"}
        yield row | faithfulness(model, training, test) if can_be_edited else row


def costs(model: FusionClassifier, X: pd.DataFrame, y: np.ndarray) -> Row:
    """Of a fitted model on these rows."""
    model.reasons(X[:1])  # loads whatever is loaded on first use
    predict, reasons = _cpu_seconds(partial(model.predict, X)), _cpu_seconds(partial(model.reasons, X))
    return {
        "predict, ms a row": 1000 * predict / len(X),
        "reasons, ms a row": 1000 * reasons / len(X),
        "ratio": reasons / predict,
        "importance, s": _cpu_seconds(partial(importance, model, X, y)),
    }


def faithfulness(model: FusionClassifier, training: pd.DataFrame, test: pd.DataFrame) -> Row:
    """How far the prediction's probability moves without a row's top reasons, and without parts at random.

    The rows are edited here as a user would edit them: a word is deleted, and a cell is taken from a training row.
    """
    rng = np.random.default_rng(0)
    texts = [name for name, kind in model.modalities_.items() if kind == "text"]
    cells = [name for name, reading in model.columns_.items() if reading.endswith("in tabular")]
    reasons, before = model.reasons(test, top=_REMOVED), model.predict_proba(test)

    def top_parts(row: int) -> list[tuple[str, str]]:
        return reasons.loc[reasons["row"] == row, ["modality", "part"]].to_numpy().tolist()

    def random_parts(row: int) -> list[tuple[str, str]]:
        parts = [("tabular", name) for name in cells]
        for name in test.loc[row, texts].dropna().index:
            parts += [(name, word) for word in sorted(set(re.findall(r"\w+(?:'\w+)*", test.loc[row, name].lower())))]
        return [parts[place] for place in rng.permutation(len(parts))[:_REMOVED]]

    moves = {}
    for title, choose in (("top", top_parts), ("random", random_parts)):
        trials = []
        for _ in range(_TRIALS):
            edited = test.copy()
            for row in test.index:
                _remove(edited, row, choose(row), training, rng)
            change = before - model.predict_proba(edited)
            trials.append(np.abs(change[np.arange(len(test)), before.argmax(1)]))
        moves[title] = float(100 * np.mean(trials))
    return {f"{title} move, points": move for title, move in moves.items()} | {"times": moves["top"] / moves["random"]}


def _remove(
    table: pd.DataFrame, row: int, parts: list[tuple[str, str]], training: pd.DataFrame, rng: np.random.Generator
) -> None:
    for modality, part in parts:
        if modality == "tabular":
            table.loc[row, part] = training[part].iloc[rng.integers(len(training))]
        else:
            word = rf"(?<![\w']){re.escape(part)}(?![\w'])"
            table.loc[row, modality] = re.sub(word, "", table.loc[row, modality], flags=re.IGNORECASE)
