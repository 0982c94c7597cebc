import numpy as np
import pytest

from fusewise import InputError
from fusewise.evaluation.evaluation_set import EvaluationSet
from fusewise.evaluation.protocols import PROTOCOLS, Condition, Perturbation, Protocol
from fusewise.modalities.registry import KINDS
from fusewise.table.objects import as_table


def unfitted(kind):
    modality = object.__new__(kind)
    modality.name = kind.kind
    return modality


EVERY_KIND = [unfitted(kind) for kind in KINDS.values()]


def perturbations(protocol, level):
    return {
        perturbation.modality: perturbation[1:]
        for perturbation in Protocol.named(protocol, [level]).conditions(EVERY_KIND)[1].perturbations
    }


@pytest.mark.parametrize("protocol", PROTOCOLS)
def test_a_protocol_names_only_damages_that_each_kind_has(protocol):
    conditions = Protocol.named(protocol).conditions(EVERY_KIND)
    assert len({condition.describe()["condition"] for condition in conditions}) == len(conditions)
    for perturbation in (perturbation for condition in conditions for perturbation in condition.perturbations):
        assert perturbation.damage in ("missing", "mismatched", *KINDS[perturbation.modality].damages)


def test_the_papers_levels():
    gaussian = perturbations("gaussian", 5)
    assert gaussian["image"] == gaussian["video"] == ("noise", 50, 0.5)
    assert (gaussian["text"], gaussian["vector"]) == (("blanked words", 0.5, 0.5), ("noise", 5, 0.5))
    assert perturbations("time-varying", 50)["audio"] == ("varying noise", -20, 0.5)
    assert perturbations("salt-and-pepper", 5)["image"] == ("salt and pepper", 0.1, 0.25)


@pytest.mark.parametrize(
    ("name", "levels", "message"),
    [("gausian", None, "'gaussian'"), ("stress", [1], "no levels"), ("sweep", [-1], "numbers"), ("sweep", "5", "numb")],
)
def test_a_bad_protocol_is_refused(name, levels, message):
    with pytest.raises(InputError, match=message):
        Protocol.named(name, levels)


@pytest.fixture
def test_set(view_model, views):
    views[0][0][:10] = np.nan
    table = as_table(views[0])
    return EvaluationSet(view_model.fitted().modalities, table, view_model.encode(table), view_model.runtime())


def test_coins_are_fair_and_differ_by_modality_and_seed(test_set):
    noisy, at = Protocol.named("gaussian", [5]).conditions(test_set.modalities)[1], np.arange(10, 150)
    coins = [
        (damaged != clean[at]).any(1).astype(float)
        for seed in (0, 1)
        for damaged, clean in zip(test_set.under(noisy, at, seed).vectors, test_set.clean.vectors)
    ]
    assert np.mean(coins, 1) == pytest.approx([0.5] * 4, abs=0.12)
    assert np.corrcoef(coins) == pytest.approx(np.eye(4), abs=0.25)


def test_a_mismatch_takes_another_row_and_leaves_gaps_alone(test_set):
    rows = test_set.under(Condition(perturbations=(Perturbation("view0", "mismatched"),)), np.arange(150), 0)
    before, after = test_set.clean.vectors[0][10:, 0], rows.vectors[0][10:, 0]
    assert (before != after).all() and sorted(before) == sorted(after)
    assert (rows.status == test_set.clean.status).all() and (rows.vectors[1] == test_set.clean.vectors[1]).all()
