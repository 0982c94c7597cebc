"""Held-out rows in which modalities are clean, damaged, missing or from another row."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from fusewise.methods.training_set import TrainingSet
from fusewise.modalities.base import Encoded, Status
from fusewise.modalities.rows import Context, Rows
from fusewise.models.base import Model, ModelOutput

_CLEAN, _DAMAGED, _MISSING, _MISMATCHED = range(4)  # what may befall a modality
_FAULT_SHARES = [0, 0.55, 0.25, 0.2]  # in that order
_MIXED_SHARE = 0.15  # of the faulty scenarios, in which each modality draws a fault of its own
_FEWER_DAMAGED = 1.5  # the power that makes damage to few modalities likelier than damage to many
_FAULTY_SCENARIOS, _MOST_PASSES = 2048, 16  # over a validation split


class Scenarios(NamedTuple):
    """k rows, each put together from training rows and their damaged copies."""

    rows: np.ndarray  # (k,) the training row whose true value holds
    source: np.ndarray  # (k, M) each modality's place among the n training rows and then their copies
    present: np.ndarray  # (k, M)

    def take(self, some: np.ndarray | slice) -> "Scenarios":
        return Scenarios(self.rows[some], self.source[some], self.present[some])

    def statuses(self, of_sources: np.ndarray) -> np.ndarray:
        """Each modality's (k, M), from those of the training rows and then their copies."""
        return np.where(self.present, np.take_along_axis(of_sources, self.source, 0), Status.MISSING)

    def gather(self, data: TrainingSet) -> Rows:
        """The scenarios as encoded rows."""
        parts = []
        for m in range(len(data.modalities)):
            status = np.where(self.present[:, m], Status.OK, Status.MISSING)
            parts.append(replace(gather_sources(data, m, self.source[:, m]), status=status))
        return Rows(parts)


def gather_sources(data: TrainingSet, m: int, source: np.ndarray) -> Encoded:
    """One modality at these places among the training rows and then their copies."""
    copied = source >= len(data)
    clean, damaged = (
        data.rows.parts[m].take(source[~copied]),
        data.copies.rows.parts[m].take(source[copied] - len(data)),
    )
    back_in_order = np.argsort(np.argsort(copied, kind="stable"))
    return Encoded.concat([clean, damaged]).take(back_in_order)


class HeldOut(NamedTuple):
    """A model's answers for scenarios of rows that it did not train on. The first `clean` are untouched rows."""

    scenarios: Scenarios
    output: ModelOutput
    clean: int
    nested: ModelOutput | None = None  # for the untouched rows, from models whose settings never saw them either


def draw_scenarios(
    data: TrainingSet, clean: np.ndarray, faulty: np.ndarray, folds: np.ndarray, rng: np.random.Generator
) -> Scenarios:
    """The `clean` rows as they are, then the `faulty` ones with random faults. A mismatch stays in its fold."""
    modalities = len(data.modalities)
    copy = _draw_among(data.copies.of, faulty, rng)[:, None]
    pool = np.union1d(clean, faulty)
    other = pool[_draw_among(folds[pool], folds[faulty].repeat(modalities), rng)].reshape(-1, modalities)
    faults = _draw_faults(len(faulty), modalities, rng)
    source = np.where((faults == _DAMAGED) & (copy >= 0), len(data) + copy, faulty[:, None])
    source = np.where(faults == _MISMATCHED, other, source)

    source = np.concatenate([np.repeat(clean[:, None], modalities, 1), source])
    present = np.take_along_axis(np.concatenate([data.rows.present, data.copies.rows.present]), source, 0)
    present[len(clean) :] &= faults != _MISSING
    return Scenarios(np.concatenate([clean, faulty]), source, present)


def hold_out(model: Model, data: TrainingSet, validation: np.ndarray, seed: int) -> HeldOut | None:
    """Run a model over the rows of a validation split: once clean, then several times with faults."""
    if len(validation) == 0:
        return None
    rows = np.sort(validation)
    passes = int(np.clip(_FAULTY_SCENARIOS // len(rows), 1, _MOST_PASSES))
    scenarios = draw_scenarios(data, rows, np.tile(rows, passes), np.zeros(len(data), int), np.random.default_rng(seed))
    gathered = scenarios.gather(data)
    if data.rows.context:  # each pass is a dialogue of its own
        dialogue, speaker = data.rows.context.take(scenarios.rows)
        own_pass = np.arange(len(dialogue)) // len(rows)
        gathered = replace(gathered, context=Context(dialogue * (passes + 1) + own_pass, speaker))
    return HeldOut(scenarios, model.predict(gathered, data.task), len(rows))


def _draw_faults(rows: int, modalities: int, rng: np.random.Generator) -> np.ndarray:
    """What befalls each modality, (rows, modalities).

    Faults seldom come together, and a gate that expected them to would doubt every lone modality. Damage may hit all
    modalities, absence all but one, and a mismatch half, since only the rest can reveal it.
    """
    mixed = rng.random((rows, 1)) < _MIXED_SHARE
    own_faults = rng.choice(len(_FAULT_SHARES), (rows, modalities), p=_FAULT_SHARES)
    shared_fault = rng.choice(len(_FAULT_SHARES), (rows, 1), p=_FAULT_SHARES)
    faults = np.where(mixed, own_faults, shared_fault)
    most_hit = np.array([0, modalities, modalities - 1, modalities // 2])[faults]
    share_hit = rng.random((rows, 1)) ** np.where(faults == _DAMAGED, _FEWER_DAMAGED, 1)
    turns = rng.permuted(np.tile(np.arange(modalities), (rows, 1)), axis=1)
    return np.where(turns < np.ceil(most_hit * share_hit), faults, _CLEAN)


def _draw_among(keys: np.ndarray, wanted: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """For each wanted key, a random place at which `keys` holds it, or -1."""
    order = np.argsort(keys, kind="stable")
    start = np.searchsorted(keys[order], wanted, "left")
    stop = np.searchsorted(keys[order], wanted, "right")
    drawn = (start + rng.random(len(wanted)) * (stop - start)).astype(int).clip(max=len(keys) - 1)
    return np.where(stop > start, order[drawn], -1)
