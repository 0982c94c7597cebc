"""Grows boosted trees with LightGBM, and copies them into a `Forest`. A prediction needs no LightGBM and no pickle."""

import os
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np

from fusewise.errors import InputError
from fusewise.learners.tables.forest import MOST_LEAVES, Forest
from fusewise.tasks.base import Boosting
from fusewise.tasks.weights import Weights, weighted

_MOST_ROUNDS = 1500
_LEAST_GAIN = 2e-4  # the share of the loss that counts as a gain
_CHECK_EVERY, _PATIENCE = 10, 30  # rounds between looks at the held-out loss, and rounds without a gain before the end
# One thread: on macOS, LightGBM's worker threads crash beside PyTorch's. The folds run side by side instead.
_FIXED = {"num_threads": 1, "verbosity": -1, "force_col_wise": True, "deterministic": True, "feature_pre_filter": False}


class Grown(NamedTuple):
    forests: list[Forest]  # one for each fold
    gain: np.ndarray  # (columns,) how far each column's splits lowered the training loss


def grow(
    columns: np.ndarray,
    categories: list[int],
    problems: list[Boosting],
    held_out: list[np.ndarray],
    settings: dict[str, Any],
    weights: Weights = None,
) -> Grown:
    """Boost without each fold, whose rows a mask (n,) marks.

    All stop together, when their loss on their own folds stops falling. Stopping each alone would flatter its fold.
    """
    lightgbm, gain = _import_lightgbm(), np.zeros(columns.shape[1])
    builders = [_ForestBuilder(gain) for _ in held_out]
    for problem in problems:
        parameters = _FIXED | settings | problem.parameters
        start = np.tile(problem.start, (len(columns), 1)).squeeze()
        every = lightgbm.Dataset(
            columns, problem.labels, weight=weights, init_score=start, categorical_feature=categories, params=parameters
        )
        boosters = []
        for mask in held_out:
            training, own = (every.subset(np.flatnonzero(rows).tolist()) for rows in (~mask, mask))
            boosters.append(lightgbm.Booster(parameters, training).add_valid(own, "held out"))
        rounds = _best_rounds(boosters, [float(weighted(mask, weights).sum()) for mask in held_out])
        for builder, booster in zip(builders, boosters if rounds else ()):
            for place, tree in enumerate(booster.dump_model(num_iteration=rounds)["tree_info"]):
                builder.add(tree["tree_structure"], problem.directions[place % len(problem.directions)])
    return Grown([builder.forest(problems[0].directions.shape[1]) for builder in builders], gain)


def _best_rounds(boosters: list[Any], sizes: list[float]) -> int:
    """Boost, and return the number of rounds with the least held-out loss."""

    def advance(booster: Any) -> float:
        for _ in range(_CHECK_EVERY):
            booster.update()
        return booster.eval_valid()[0][2]

    best_rounds, least_loss = 0, np.dot(sizes, [booster.eval_valid()[0][2] for booster in boosters])
    with ThreadPoolExecutor(min(len(boosters), os.cpu_count() or 1), initializer=_silence) as threads:
        for rounds in range(_CHECK_EVERY, _MOST_ROUNDS + 1, _CHECK_EVERY):
            loss = np.dot(sizes, list(threads.map(advance, boosters)))
            if loss < least_loss * (1 - _LEAST_GAIN):
                best_rounds, least_loss = rounds, loss
            elif rounds - best_rounds >= _PATIENCE:
                break
    return best_rounds


def _silence() -> None:
    """LightGBM keeps its verbosity for each thread, and sets it whenever it reads parameters."""
    _import_lightgbm().Dataset(np.zeros((1, 1)), params=_FIXED).construct()


def _import_lightgbm() -> Any:
    try:
        import lightgbm
    except OSError as error:
        raise InputError(
            "Fitting a table needs LightGBM, which could not load its OpenMP library. "
            "On macOS run `brew install libomp`; on Debian or Ubuntu, `apt install libgomp1`."
        ) from error
    return lightgbm


@dataclass
class _ForestBuilder:
    """Collects trees from LightGBM's nested description of them."""

    gain: np.ndarray
    leaves: list[list[float]] = field(default_factory=list)  # of each tree, from left to right
    directions: list[np.ndarray] = field(default_factory=list)
    splits: list[tuple[int, int, float, bool, int]] = field(default_factory=list)
    left_categories: list[tuple[int, int]] = field(default_factory=list)

    def add(self, root: dict[str, Any], direction: np.ndarray) -> None:
        self.leaves.append([])
        self.directions.append(direction)
        self._visit(root)

    def _visit(self, node: dict[str, Any]) -> int:
        """Add a node and all below it. Returns its leaves, as bits."""
        if "leaf_value" in node:
            self.leaves[-1].append(node["leaf_value"])
            return 1 << (len(self.leaves[-1]) - 1)
        left, right = self._visit(node["left_child"]), self._visit(node["right_child"])
        threshold = node["threshold"]
        if node["decision_type"] == "==":
            self.left_categories += [(len(self.splits), int(category)) for category in threshold.split("||")]
            threshold = np.nan
        # Where its rows had no gaps, LightGBM reads a gap as 0.
        gap_goes_left = node["default_left"] if node["missing_type"] == "NaN" else threshold >= 0
        self.splits.append((len(self.leaves) - 1, node["split_feature"], threshold, gap_goes_left, left))
        self.gain[node["split_feature"]] += node["split_gain"]
        return left | right

    def forest(self, scores: int) -> Forest:
        leaf_values = np.zeros((len(self.leaves), MOST_LEAVES), np.float32)
        for row, values in zip(leaf_values, self.leaves):
            row[: len(values)] = values
        tree, column, threshold, gap_goes_left, left_leaves = np.array(self.splits, float).reshape(-1, 5).T
        return Forest(
            leaf_values,
            np.array(self.directions, np.float32).reshape(-1, scores),
            tree.astype(np.int32),
            column.astype(np.int32),
            threshold.copy(),
            gap_goes_left.astype(bool),
            left_leaves.astype(np.uint32),
            np.array(self.left_categories, np.int32).reshape(-1, 2),
        )
