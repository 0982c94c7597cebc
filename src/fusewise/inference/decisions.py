"""From answers to decisions: probabilities, thresholds, abstaining and sets, for the commands and the server alike."""

import math
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from fusewise.errors import InputError, suggest
from fusewise.inference.conformal import check_coverage
from fusewise.inference.predictor import Answers, Predictor
from fusewise.table.labels import label_codes
from fusewise.table.table import cell_array
from fusewise.tasks.base import Task
from fusewise.tasks.classification import Classification
from fusewise.tasks.multilabel import MultiLabel

_TYPED_LENGTH = 80  # of what a user typed, in a message


@dataclass(frozen=True)
class Decisions:
    """How a user wants answers turned into decisions. With no option set, the columns are those of `explain`."""

    probabilities: bool = False
    thresholds: tuple[tuple[int, float], ...] = ()  # the place of a class or tag, and the probability that gives it
    abstain: float | None = None  # the least confidence that is answered; for a number, the greatest spread
    coverage: float | None = None  # of the prediction sets or intervals

    @classmethod
    def read(
        cls,
        task: Task,
        probabilities: bool = False,
        thresholds: Sequence[str] = (),
        abstain: float | None = None,
        coverage: float | None = None,
    ) -> "Decisions":
        """The options as a user gave them, each threshold as "P" or "LABEL=P". It refuses any that misfit the task."""
        if coverage is not None:
            check_coverage(coverage)
        if abstain is not None:
            _check_abstain(task, abstain)
        if isinstance(task, Classification | MultiLabel):
            return cls(probabilities, tuple(_read_thresholds(task, thresholds).items()), abstain, coverage)
        if probabilities or thresholds:
            raise InputError(
                f"This model predicts a number, so it has no {'probabilities' if probabilities else 'threshold'}. "
                "A coverage adds each row's interval, and abstain leaves out the rows whose spread is large."
            )
        return cls(abstain=abstain, coverage=coverage)

    def columns(self, predictor: Predictor, answers: Answers) -> dict[str, np.ndarray]:
        """The columns of `explain`, with those that the options add after the prediction and its confidence."""
        task, estimates = predictor.task, answers.estimates
        explained = predictor.columns(answers)
        doubt = "spread" if task.continuous else "confidence"
        first = {name: explained.pop(name) for name in ("prediction", doubt)}
        if self.thresholds:
            decided = self.decide(task, estimates)
            first["confidence"] = _confidence(estimates, decided)
            first["prediction"] = task.shown(decided, np.ones(len(decided), bool))
        if self.abstain is not None:
            abstained = first[doubt] > self.abstain if task.continuous else first[doubt] < self.abstain
            first["abstained"] = abstained
            first["suggested"] = _blank_where(~abstained, first["prediction"])
            first["prediction"] = _blank_where(abstained, first["prediction"])
        if self.probabilities:
            first |= {f"probability_{label}": column for label, column in zip(_labels(task), estimates.T)}
        if self.coverage is not None:
            first |= predictor.set_columns(answers, self.coverage)
        return first | explained

    def describe(self, task: Task) -> list[str]:
        """Sentences that say which class or tags the thresholds refer to."""
        names: dict[float, list[str]] = defaultdict(list)
        for place, threshold in self.thresholds:
            names[threshold].append(repr(_labels(task)[place]))
        sentences = []
        for threshold, own in names.items():
            which = own[0] if len(own) == 1 else f"Each of {len(own):,} tags"
            sentences.append(f"{which} is predicted where its probability is at least {threshold}.")
        return sentences

    def decide(self, task: Task, estimates: np.ndarray) -> np.ndarray:
        """As `Task.decide`, under the thresholds. A class that misses its own gives way to the likeliest other."""
        decided = task.decide(estimates)
        for place, threshold in self.thresholds:
            reached = estimates[:, place].astype(float) >= threshold
            if isinstance(task, MultiLabel):
                decided[:, place] = reached
            else:
                is_other = np.arange(estimates.shape[1]) != place
                decided = np.where(reached, place, np.where(is_other, estimates, -1).argmax(1))
        return decided


def _confidence(probabilities: np.ndarray, decided: np.ndarray) -> np.ndarray:
    """The probability (n,) of each row's class, or of its least sure decision on a tag."""
    if decided.ndim == 2:
        return np.where(decided, probabilities, 1 - probabilities).min(1)
    return probabilities[np.arange(len(decided)), decided]


def _labels(task: Task) -> list[object]:
    return getattr(task, "labels", [])


def _blank_where(blank: np.ndarray, cells: np.ndarray) -> np.ndarray:
    blanked = cells.astype(object)
    blanked[blank] = None
    return blanked


def _check_abstain(task: Task, abstain: float) -> None:
    if task.continuous and not 0 < abstain < math.inf:
        raise InputError(
            f"For a number, abstain is the greatest spread to answer, in the target's unit. {abstain} cannot be one."
        )
    if not task.continuous and not 0 <= abstain <= 1:
        raise InputError(f"abstain is the least confidence to answer, from 0 to 1, such as 0.8. It is not {abstain}.")


def _read_thresholds(task: Classification | MultiLabel, typed: Sequence[str]) -> dict[int, float]:
    """The thresholds by the place of their class or tag. One that names a tag overrules one for all the tags."""
    if isinstance(task, Classification) and len(typed) > 1:
        raise InputError("A row has one class, so only one class can have a threshold.")
    thresholds: dict[int, float] = {}
    named: set[str] = set()
    for text in sorted(typed, key=lambda text: "=" in text):
        name, equals, number = text.rpartition("=")
        if name in named:
            raise InputError(f"There are two thresholds for {repr(name[:_TYPED_LENGTH]) if name else 'all the tags'}.")
        named.add(name)
        threshold = _probability(number)
        places = [_place_of(task, name)] if equals else _places_by_default(task, threshold)
        thresholds |= dict.fromkeys(places, threshold)
    return thresholds


def _probability(typed: str) -> float:
    try:
        probability = float(typed)
    except ValueError:
        probability = math.nan
    if not 0 <= probability <= 1:
        raise InputError(
            f"A threshold is a probability from 0 to 1, written as 0.3 or as LABEL=0.3, not {typed[:_TYPED_LENGTH]!r}."
        )
    return probability


def _places_by_default(task: Classification | MultiLabel, threshold: float) -> Sequence[int]:
    """What a threshold with no label refers to: every tag or, as in scikit-learn, the second of two classes."""
    if isinstance(task, MultiLabel):
        return range(len(task.labels))
    if len(task.labels) == 2:
        return [1]
    example = f"{task.labels[0]}={threshold}"
    raise InputError(
        f"This model has {task.describe()}, so a threshold must name its class, as in {example!r}. "
        "To leave out the rows in which no class is likely enough, use abstain."
    )


def _place_of(task: Classification | MultiLabel, name: str) -> int:
    """The place of the class or tag that a user named, in any spelling that a label column may have."""
    names = [str(label) for label in task.labels]
    place = names.index(name) if name in names else int(label_codes(cell_array([name]), task.classes)[0])
    if place < 0:
        name, what = name[:_TYPED_LENGTH], "tag" if isinstance(task, MultiLabel) else "class"
        raise InputError(f"The threshold names {name!r}, and the model has no such {what}. {suggest(name, names)}")
    return place
