from dataclasses import dataclass, replace

import miniature
import numpy as np
import pandas as pd
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

from fusewise import InputError, compare
from fusewise.encoders.base import Custom
from fusewise.evaluation.splits import Split, cross_validation, subset
from fusewise.methods.base import Fit, Method
from fusewise.models.network import Network, Output


class NearestMean(Network):
    def __init__(self, data, dynamic):
        super().__init__([])
        classes = range(len(data.task.classes))
        self.means = [
            torch.stack([torch.from_numpy(v[data.y == c]).mean(0) for c in classes]) for v in data.rows.vectors
        ]
        self.dynamic = dynamic

    def forward(self, vectors, present, context=None):
        scores = torch.stack([-torch.cdist(v, means).square() / 2 for v, means in zip(vectors, self.means)], 1)
        weights = present * (scores.softmax(-1).amax(-1) if self.dynamic else 1.0)
        weights = weights / weights.sum(1, keepdim=True).clamp(min=1e-9)
        return Output((weights[..., None] * scores).sum(1).softmax(-1), scores, weights)


@dataclass
class Quick(Method):
    """Fits at once, and remembers on what. Its fine-tuning negates the encoders."""

    name = "quick"
    dynamic: bool = False

    def __post_init__(self):
        self.seen = []

    def fit(self, data, seed, finetune):
        if finetune:
            data = data.read_by([replace(m, encoder=Custom.adopt(lambda x: -x)) for m in data.modalities])
        self.seen.append((data.origin, model := NearestMean(data, self.dynamic)))
        return Fit(model, data, None)


def test_the_default_sets_fusion_against_each_modality_alone(views):
    y = (np.arange(150) % 3 > 0).astype(int)
    X = [view + 2 * y[:, None] for view in views[0]]
    results = compare(X, y, seeds=1).set_index(["method", "condition"])
    assert results.index.unique("method").tolist() == ["auto", "only:view0", "only:view1"]
    alone = results.loc["only:view0", "accuracy"]
    assert alone["view0 missing"] == pytest.approx(2 / 3)
    assert alone["view1 missing"] == alone["clean"] > 0.9


def test_summaries_and_the_papers_measures():
    (X, y), (tests, truth) = (miniature.make_views(90, signal=0.5, seed=seed) for seed in (0, 1))
    fixed, dynamic = Quick(), Quick(dynamic=True)
    results = compare(X, y, [fixed, dynamic], test=(tests, truth), seeds=3, sizes=30, protocol="clean")
    assert results["aggregate_covariance"][0] == 0 and results["gdp"].tolist() == [0, 1]

    accuracies, conflicts, covariances = [], [], []
    for _, model in dynamic.seen:
        output = model([torch.tensor(view).float() for view in tests], torch.ones(90, 3, dtype=bool))
        right = output.probabilities.argmax(1).numpy() == truth
        losses = -output.scores.log_softmax(-1)[np.arange(90), :, truth]
        covariance = np.cov(output.weights.T, losses.T, bias=True)[:3, 3:]
        accuracies.append(right.mean())
        conflicts.append(right[[len(set(row)) > 1 for row in output.scores.argmax(-1).tolist()]].mean())
        covariances.append(covariance.trace() - 2 * (covariance.sum() - covariance.trace()))
    row = results.iloc[1]
    expected = [np.mean(accuracies), np.std(accuracies, ddof=1), min(accuracies), np.mean(conflicts)]
    assert row[["accuracy", "accuracy_std", "accuracy_worst", "conflict_accuracy"]].tolist() == pytest.approx(expected)
    assert row["aggregate_covariance"] == pytest.approx(np.mean(covariances), rel=0.02)
    assert row["log_loss_worst"] > row["log_loss"]


def test_test_rows_that_were_trained_on_are_counted(views):
    X, y = views
    train, test = (([view[rows] for view in X], y[rows]) for rows in (slice(100), slice(90, None)))
    assert "10 of 60 test rows" in compare(*train, [Quick()], test=test, seeds=1).attrs["notes"][-1]


def test_each_version_of_a_row_is_encoded_once():
    read, y = [], np.arange(40) % 2

    def encoder(texts):
        read.extend(texts)
        return np.array([[text.count("yes"), len(text)] for text in texts], float)

    X = pd.DataFrame({"note": [f"row {row} says {'yes' if label else 'no'} to it" for row, label in enumerate(y)]})
    options = {"encoders": {"text": encoder}, "modalities": {"note": "text"}, "protocol": "gaussian"}
    compare(X, y, [Quick()], seeds=5, **options)
    once = len(read)
    compare(X, y, [Quick(), Quick(dynamic=True)], seeds=10, sizes=[10, "all"], **options)
    assert len(read) == 2 * once
    assert once == (1 + 2 + 2) * 40  # clean, two levels of noise, two damaged copies for training


def test_a_fine_tuned_model_reads_the_test_rows_with_its_own_encoders(views):
    frozen, tuned = (compare(*views, [Quick()], seeds=2, finetune=finetune) for finetune in (False, True))
    assert tuned["accuracy"][[0, 1, 3]].tolist() == frozen["accuracy"][[0, 1, 3]].tolist()
    assert tuned["accuracy"][0] > 0.9


@pytest.mark.parametrize("as_dialogues", [False, True])
def test_sizes_count_whole_groups(views, as_dialogues):
    (X, y), groups, method = views, np.arange(150) // 10, Quick()
    options = {"modalities": {"talk": "dialogue"}} if as_dialogues else {"groups": groups}
    table = {"view": X[0]} | ({"talk": groups} if as_dialogues else {})
    results = compare(table, y, [method], seeds=1, sizes=[4, "all"], protocol="clean", **options)
    assert results[["size", "rows"]].to_numpy().tolist() == [[4, 30], [12, 30]]
    assert [np.unique(groups[rows], return_counts=True)[1].tolist() for rows, _ in method.seen] == [[10] * 4, [10] * 12]


@given(st.integers(0, 99), st.integers(2, 5))
def test_as_many_seeds_as_folds_score_each_row_once_and_split_no_group(seed, folds):
    labels, units = np.arange(80) % 3, np.random.default_rng(seed).integers(15, size=80)
    splits = cross_validation(labels, units, range(folds), folds)
    assert sorted(np.concatenate([split.test for split in splits])) == list(range(80))
    assert not any(set(units[split.train]) & set(units[split.test]) for split in splits)


@given(st.integers(0, 99), st.integers(3, 99))
def test_subsets_are_stratified_and_nested(seed, size):
    labels, split = np.repeat([0, 1, 2], [70, 28, 2]), Split(seed, np.arange(100), np.arange(0))
    small, large = (subset(split, count, labels, None) for count in (size, size + 1))
    counts = np.bincount(labels[small], minlength=3)
    assert counts.sum() == size and counts.all() and set(small) < set(large)
    assert counts == pytest.approx(np.bincount(labels) * size / 100, abs=2)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"methods": ["only:veiw0"]}, "Did you mean 'view0'"),
        ({"method": "auto"}, "Did you mean 'methods'"),
        ({"sizes": [500]}, "more than the 120 training rows"),
        ({"sizes": [0.5]}, "whole number"),
        ({"seeds": 0}, "seeds must be"),
        ({"groups": np.arange(150) % 2}, "too few for 5 folds"),
        ({"test": ({"view0": np.ones((2, 8))}, [0, 1])}, "no column 'view1'"),
    ],
)
def test_bad_input_is_named(views, options, message):
    with pytest.raises(InputError, match=message):
        compare(*views, **options)
