"""Bidirectional DialogueRNN (Majumder et al., 2019): each utterance's features in the light of its dialogue."""

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn.utils.rnn import pad_sequence

from fusewise import limits
from fusewise.errors import InputError

_MOST_TURNS = 8192  # in a batch, with its padding
_EXTRA_EMOTION_DROPOUT, _MAX_DROPOUT = 0.15, 0.9  # the emotion states get more dropout than the rest


def split_dialogues(dialogue: Tensor) -> list[Tensor]:
    """The rows of each dialogue, in their order."""
    sizes = dialogue.unique(return_counts=True)[1].tolist()
    if max(sizes, default=0) > limits.MAX_TURNS:
        raise InputError(
            f"A dialogue has {max(sizes):,} rows, and the limit is {limits.MAX_TURNS:,}. "
            "Check the dialogue column, split the dialogue into scenes, or set the method's option context=false."
        )
    return list(dialogue.argsort(stable=True).split(sizes))


def batch_by_length(dialogues: list[Tensor], most: int = _MOST_TURNS) -> list[list[Tensor]]:
    """Batches of at most so many dialogues of similar length, each of which takes bounded memory."""
    batches: list[list[Tensor]] = []
    room = 0
    for rows in sorted(dialogues, key=len, reverse=True):
        if room == 0:
            room = min(most, _MOST_TURNS // len(rows), limits.MAX_TURNS**2 // len(rows) ** 2)
            batches.append([])
        batches[-1].append(rows)
        room -= 1
    return batches


class DialogueRNN(nn.Module):
    """Gives each utterance features that depend on its whole dialogue, later turns included. It does its own padding.

    Parameters
    ----------
    width : int
        Of an utterance's vector.
    state : int, default=150
        The width of the global state and of each speaker's state.
    emotion : int, default=100
        The width of the emotion state in each direction. The features are twice as wide.
    dropout : float, default=0.1

    Examples
    --------
    >>> rnn = DialogueRNN(width=8)
    >>> rnn(torch.ones(3, 8), dialogue=torch.tensor([0, 0, 1]), speaker=torch.tensor([0, 1, 0])).shape
    torch.Size([3, 200])
    """

    def __init__(self, width: int, state: int = 150, emotion: int = 100, dropout: float = 0.1) -> None:
        super().__init__()
        self.state, self.width = state, 2 * emotion

        def uniform(*shape: int) -> nn.Parameter:
            return nn.Parameter(torch.empty(shape).uniform_(-(state**-0.5), state**-0.5))

        # Within a turn neither the global nor the party GRU needs the other's result, so the four cells run as
        # one batch: global forward, global backward, party forward, party backward.
        self.from_utterance, self.input_bias = uniform(4, width, 3 * state), uniform(4, 1, 3 * state)
        self.from_input = uniform(4, state, 3 * state)
        self.from_state, self.state_bias = uniform(4, state, 3 * state), uniform(4, 1, 3 * state)
        self.query = uniform(2, width, state)
        self.emotions = nn.ModuleList(nn.GRU(state, emotion) for _ in range(2))
        self.match = nn.Linear(self.width, self.width)
        self.output = nn.Linear(self.width, self.width)
        self.dropout = nn.Dropout(dropout)
        self.emotion_dropout = nn.Dropout(min(dropout + _EXTRA_EMOTION_DROPOUT, _MAX_DROPOUT) if dropout else 0)

    def forward(self, utterances: Tensor, dialogue: Tensor, speaker: Tensor) -> Tensor:
        """The features of n utterances.

        Parameters
        ----------
        utterances : Tensor of shape (n, width)
            A dialogue's rows must be in spoken order, but need not be adjacent.
        dialogue, speaker : Tensor of shape (n,)
            Codes, which may be any integers.

        Returns
        -------
        Tensor of shape (n, 2 * emotion)
        """
        features = utterances.new_zeros(len(utterances), self.width)
        speaker = speaker.cpu()
        for batch in batch_by_length(split_dialogues(dialogue.cpu())):
            features[torch.cat(batch)] = self._dialogues(utterances, speaker, batch)
        return features

    def _dialogues(self, utterances: Tensor, speaker: Tensor, batch: list[Tensor]) -> Tensor:
        device = utterances.device
        rows = pad_sequence(batch).to(device)  # (T, B)
        parties = [torch.from_numpy(np.unique(speaker[own].numpy(), return_inverse=True)[1]) for own in batch]
        party = pad_sequence(parties).to(device)
        turn = torch.arange(len(rows), device=device)[:, None]
        lengths = torch.tensor([len(own) for own in batch], device=device)
        real = turn < lengths
        mirror = torch.where(real, lengths - 1 - turn, turn)  # padding stays at the end, where it affects nothing

        both_ways = utterances[torch.stack([rows, rows.gather(0, mirror)])]
        states = self._party_states(both_ways, torch.stack([party, party.gather(0, mirror)]))
        ahead, _ = self.emotions[0](states[0])
        back, _ = self.emotions[1](states[1])
        emotions = torch.cat([ahead, back.take_along_dim(mirror[..., None], 0)], -1).transpose(0, 1)
        emotions = self.emotion_dropout(emotions)
        similarity = self.match(emotions) @ emotions.mT
        attention = similarity.masked_fill(~real.T[:, None], -torch.inf).softmax(-1)
        attended = (attention @ emotions)[real.T]
        return self.dropout(self.output(attended).relu())

    def _party_states(self, utterances: Tensor, party: Tensor) -> Tensor:
        """The speaker's state after each turn (2, T, B, state), from utterances (2, T, B, width) in each direction."""
        _, turns, count, _ = utterances.shape
        flat = utterances.flatten(1, 2)
        inputs = self.input_bias.baddbmm(flat.repeat(2, 1, 1), self.from_utterance).unflatten(1, (turns, count))
        queries = (flat @ self.query).unflatten(1, (turns, count))
        speaker_indices = party[..., None, None].expand(-1, -1, -1, 1, self.state)
        parties = utterances.new_zeros(2, count, int(party.max()) + 1, self.state)
        history = parties[:, :, :0]  # the global states so far
        overall = parties[:, :, 0]  # the latest of them
        states = []
        for given, query, index in zip(inputs.unbind(1), queries.unbind(1), speaker_indices.unbind(1)):
            own = parties.gather(2, index).squeeze(2)
            attention = (history * query[:, :, None]).sum(-1, keepdim=True).softmax(2)
            context = (attention * history).sum(2)  # zero at the first turn
            projected = given.baddbmm(torch.cat([own, context]), self.from_input)
            updated = self._cells(projected, torch.cat([overall, own]))
            overall, own = self.dropout(updated).chunk(2)
            history = torch.cat([history, overall[:, :, None]], 2)
            parties = parties.scatter(2, index, own[:, :, None])
            states.append(own)
        return torch.stack(states, 1)

    def _cells(self, inputs: Tensor, states: Tensor) -> Tensor:
        """`nn.GRUCell`, four at once, on inputs that are already projected."""
        sizes = [2 * self.state, self.state]
        gates, new = inputs.split(sizes, -1)
        state_gates, state_new = self.state_bias.baddbmm(states, self.from_state).split(sizes, -1)
        reset, keep = (gates + state_gates).sigmoid().chunk(2, -1)
        return new.addcmul(reset, state_new).tanh().lerp(states, keep)
