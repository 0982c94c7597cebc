import numpy as np
import pandas as pd
import pytest
import torch
from torch import nn

from fusewise import FusionClassifier, load
from fusewise.errors import InputError
from fusewise.limits import MAX_TURNS
from fusewise.methods import CrossEntropy
from fusewise.methods.papers.splits import shuffled_batches
from fusewise.models.dialogue import DialogueRNN, batch_by_length

ROLES = {"scene": "dialogue", "who": "speaker"}


def conversations(count, seed):
    """Only a dialogue's first row shows its mood."""
    rng = np.random.default_rng(seed)
    scene, mood = np.repeat(np.arange(count), 4), np.repeat(rng.permutation(count) % 2, 4)
    cue = (np.arange(4 * count) % 4 == 0) * (2 * mood - 1) + 0.05 * rng.standard_normal(4 * count)
    return {"scene": scene, "who": rng.choice(["Ann", "Bo"], 4 * count), "cue": np.outer(cue, [1, -1])}, mood


def one_direction(rnn, direction, utterances, speakers):
    """The paper's equations, one turn at a time."""

    def cell(k):
        gru = nn.GRUCell(utterances.shape[1] + rnn.state, rnn.state)
        gru.weight_ih.data, gru.bias_ih.data = (
            torch.cat([rnn.from_utterance[k], rnn.from_input[k]]).T,
            rnn.input_bias[k, 0],
        )
        gru.weight_hh.data, gru.bias_hh.data = rnn.from_state[k].T, rnn.state_bias[k, 0]
        return gru

    overall, party, zero = cell(direction), cell(2 + direction), torch.zeros(rnn.state)
    history, parties, states = [], {}, []
    for x, speaker in zip(utterances, speakers):
        own, context = parties.get(speaker, zero), zero
        if history:
            context = (torch.stack(history) @ (x @ rnn.query[direction])).softmax(0) @ torch.stack(history)
        history.append(overall(torch.cat([x, own]), history[-1] if history else zero))
        parties[speaker] = party(torch.cat([x, context]), own)
        states.append(parties[speaker])
    return rnn.emotions[direction](torch.stack(states))[0]


@torch.no_grad()
def test_batched_dialogues_follow_the_equations():
    with torch.random.fork_rng():
        torch.manual_seed(0)
        rnn, utterances = DialogueRNN(3, state=5, emotion=4).eval(), 3 * torch.randn(10, 3)
    dialogue, speaker = torch.tensor([7, -2, 7, 7, 99, -2, 7, 7, -2, 7]), torch.tensor([5, 5, 9, 5, 1, 8, 70, 9, 5, 5])
    features = rnn(utterances, dialogue, speaker)
    for code in (7, -2, 99):
        x, who = utterances[dialogue == code], speaker[dialogue == code].tolist()
        both = torch.cat([one_direction(rnn, 0, x, who), one_direction(rnn, 1, x.flip(0), who[::-1]).flip(0)], 1)
        expected = rnn.output((rnn.match(both) @ both.T).softmax(1) @ both).relu()
        assert torch.allclose(features[dialogue == code], expected, atol=1e-6)


@pytest.mark.parametrize("name", ["cross-entropy", "focal", "soft-hgr", "auto-codes:alpha=0.1"])
def test_context_reveals_what_a_row_alone_cannot(name, tmp_path):
    model = FusionClassifier(ROLES, f"{name}:epochs=5:hidden=16:batch_size=6").fit(*conversations(30, 0))
    X, y = conversations(20, 1)
    assert model.score(X, y) > 0.95
    model.save(tmp_path)
    interleaved = np.argsort(np.arange(80) % 4, kind="stable")
    moved = {column: cells[interleaved] for column, cells in X.items()} | {"scene": 500 - X["scene"][interleaved]}
    assert np.allclose(load(tmp_path).predict_proba(moved), model.predict_proba(X)[interleaved], atol=1e-5)


def test_context_can_be_turned_off():
    model = FusionClassifier(ROLES, "cross-entropy:epochs=5:context=false").fit(*conversations(30, 0))
    assert not model.fitted().model.uses_context
    assert model.score(*conversations(20, 1)) < 0.85


def test_no_split_or_batch_divides_a_dialogue_whatever_the_groups():
    X, y = conversations(30, 0)
    y[5] = 2  # a class of one row
    data, _ = FusionClassifier(ROLES).prepare(X, y, groups=(np.arange(120) + 2) // 10)
    for seed in range(5):
        trainer = CrossEntropy().trainer(data, seed)
        drawn = shuffled_batches(trainer.rows, trainer.context, 4, torch.Generator().manual_seed(seed))
        pieces = [piece for batch in drawn for piece in batch]
        assert sorted(torch.cat(pieces).tolist()) == trainer.rows.tolist()
        assert all(piece.diff().tolist() == [1, 1, 1] for piece in pieces)
        assert 5 in trainer.rows
        for rows in (trainer.validation, *(held for _, held in trainer.folds(3))):
            assert set(pd.Series(X["scene"][rows]).value_counts()) <= {4}


def test_memory_is_bounded():
    assert [len(batch) for batch in batch_by_length([torch.arange(n) for n in [3, MAX_TURNS, 3, MAX_TURNS]])] == [
        1,
        1,
        2,
    ]
    codes = torch.zeros(MAX_TURNS + 1, dtype=torch.long)
    with pytest.raises(InputError, match="limit is 1,024"):
        DialogueRNN(2)(torch.zeros(MAX_TURNS + 1, 2), codes, codes)
