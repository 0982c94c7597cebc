"""Bounds the gate's work where targets or classes are many. Its unit is a pair of a scenario and a target."""

from typing import NamedTuple

import numpy as np

from fusewise.fusion.arrays import sigmoid
from fusewise.methods.auto.expert import ExpertOutput
from fusewise.methods.auto.model import AutoModel
from fusewise.models.base import ModelOutput
from fusewise.sampling import chunks
from fusewise.tasks.base import Task

_TRAINING_TARGETS = 8  # of each scenario, on average, that the gate trains on
# Numbers of scores: one for each scenario, target and outcome.
_SCORES_AT_ONCE = 2**19
_MOST_CLEAN_SCORES = 2**23  # many, since each target's threshold is chosen on the clean scenarios
_MOST_FAULTY_SCORES = 2**22
_MOST_FAULTY_PAIRS, _FEWEST_FAULTY = 2**17, 2048  # the second is in scenarios


class ScenarioCounts(NamedTuple):
    clean: int
    faulty: int


def most_scenarios(task: Task) -> ScenarioCounts:
    """How many scenarios can be afforded with this task's targets and outcomes."""
    faulty = max(_MOST_FAULTY_PAIRS // len(task.prior), _FEWEST_FAULTY)
    return ScenarioCounts(_MOST_CLEAN_SCORES // task.prior.size, min(faulty, _MOST_FAULTY_SCORES // task.prior.size))


def draw_pairs(experts: ExpertOutput, present: np.ndarray, task: Task, seed: int) -> tuple[np.ndarray, np.ndarray]:
    """The scenario (k,) and the target (k,) of each pair that the gate trains on: all of them, if they are few.

    Of many tags, most are plainly absent from any row, and teach nothing. So a pair is drawn more often the likelier
    some expert finds the tag. The truth plays no part in the draw, which keeps the gate's probabilities unbiased.
    """
    scenarios, targets = experts.evidence.shape[:2]
    if targets <= _TRAINING_TARGETS:
        pairs = np.arange(scenarios * targets)
    else:
        log_ratios = (experts.evidence[..., 1] - experts.evidence[..., 0]) * present[:, None]
        likeliest = sigmoid(log_ratios.max(-1) + task.log_prior[:, 1] - task.log_prior[:, 0])
        chances = likeliest.ravel().astype(float) + 1 / targets**2
        pairs = np.random.default_rng(seed).choice(
            len(chances), scenarios * _TRAINING_TARGETS, p=chances / chances.sum()
        )
    return np.divmod(pairs, targets)


def fuse_in_chunks(
    model: AutoModel, experts: ExpertOutput, joint: ExpertOutput | None, present: np.ndarray, task: Task
) -> ModelOutput:
    """`AutoModel.fuse` for any number of scenarios, with `present` (n, M)."""
    outputs = []
    for rows in chunks(len(present), max(1, _SCORES_AT_ONCE // task.prior.size)):
        own_joint = None if joint is None else joint.take(rows)
        outputs.append(model.fuse(experts.take(rows), own_joint, present[rows, None], task.log_prior[:, None]))
    return ModelOutput.concat(outputs)
