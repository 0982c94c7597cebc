"""Boosted trees on a table's raw columns, with native categories and gaps."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from fusewise.learners.base import ALWAYS_TRAINED, MODEL_FOLDS, CrossFit, Examples, Learner, Prediction, by_fold
from fusewise.learners.tables.forest import Forest
from fusewise.modalities.base import COLUMNS, Inputs

# LightGBM's parameters.
_COLUMN_TREES: Mapping[str, Any] = {
    "learning_rate": 0.06,
    "num_leaves": 24,
    "min_data_in_leaf": 8,
    "feature_fraction": 0.6,
    "bagging_fraction": 0.85,
    "bagging_freq": 1,
    "max_cat_to_onehot": 64,  # with no more categories, a split sets one apart; subsets of them overfit
    "min_data_per_group": 20,
    "lambda_l2": 1.0,
}
# For inputs that are already scores: small trees with random thresholds, which overfit them less.
STACKED_TREES = {**_COLUMN_TREES, "learning_rate": 0.1, "num_leaves": 8, "min_data_in_leaf": 20, "extra_trees": True}
_FEWEST_ROWS = 60  # held-out rows; on fewer, trees cannot tell when to stop
_FEWEST_TO_SAMPLE = 6  # columns; with fewer, every tree sees them all
_MANY_COLUMNS, _SHARE_OF_MANY_COLUMNS = 40, 0.35  # that each tree sees
_ROWS_FOR_DETAIL, _FINER_BINS, _MORE_LEAVES = 12_000, 1023, 4 / 3  # so many rows can support finer trees
_MANY_ROWS, _RATE_IF_MANY_ROWS = 30_000, 0.12


class TreeFit(NamedTuple):
    cross_fit: CrossFit
    gain: np.ndarray  # (columns,) how far each one's splits lowered the training loss


@dataclass(frozen=True, eq=False)
class Trees(Learner):
    """The mean of the fold models."""

    reads = COLUMNS

    forest: Forest

    @classmethod
    def suits(cls, examples: Examples) -> bool:
        scored = examples.folds[examples.folds != ALWAYS_TRAINED]
        enough = len(scored) >= _FEWEST_ROWS and len(np.unique(scored % MODEL_FOLDS)) == MODEL_FOLDS
        return enough and bool(examples.task.boosting(examples.y))

    @classmethod
    def fit(cls, examples: Examples, rng: np.random.Generator) -> CrossFit:
        return fit_trees(examples, rng).cross_fit

    def predict(self, inputs: Inputs) -> Prediction:
        return Prediction(self.forest.scores(inputs[COLUMNS]))


def fit_trees(examples: Examples, rng: np.random.Generator, settings: Mapping[str, Any] = _COLUMN_TREES) -> TreeFit:
    """As `Trees.fit`, with other settings, and with each column's gain."""
    from fusewise.learners.tables.boosting import grow

    columns, problems = examples.inputs[COLUMNS], examples.task.boosting(examples.y)
    categories = [place for place, column in enumerate(examples.columns) if column.type == "category"]
    settings = _sized(settings, *columns.shape) | {"seed": int(rng.integers(2**31))}

    held_out = [examples.in_model_fold(fold) for fold in range(MODEL_FOLDS)]
    forests, gain = grow(columns, categories, problems, held_out, settings, examples.weights)
    return TreeFit(CrossFit(Trees(Forest.average(forests)), by_fold([Trees(forest) for forest in forests])), gain)


def _sized(settings: Mapping[str, Any], rows: int, columns: int) -> dict[str, Any]:
    """The settings for a table of this size."""
    sized = dict(settings)
    if columns < _FEWEST_TO_SAMPLE:
        sized["feature_fraction"] = 1.0
    if columns > _MANY_COLUMNS:
        sized["feature_fraction"] = _SHARE_OF_MANY_COLUMNS
    if rows > _ROWS_FOR_DETAIL:
        sized |= {"max_bin": _FINER_BINS, "num_leaves": int(settings["num_leaves"] * _MORE_LEAVES)}
    if rows > _MANY_ROWS:
        sized["learning_rate"] = _RATE_IF_MANY_ROWS
    return sized
