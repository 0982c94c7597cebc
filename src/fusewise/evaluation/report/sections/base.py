"""What each task must add to the report of a stress test."""

from collections.abc import Iterator
from functools import cached_property
from typing import Any, Generic, NamedTuple, TypeVar, cast

from fusewise.evaluation.report.charts import shorten
from fusewise.evaluation.stress import Evaluation
from fusewise.evaluation.tables import percent
from fusewise.tasks.metrics import Outcomes

_LONGEST_LABEL = 60
_Outcomes = TypeVar("_Outcomes", bound=Outcomes)


class Verdict(NamedTuple):
    """One mistake in words: `truth` was taken for `predicted`."""

    truth: str | None  # None if it is withheld, and `predicted` says only how far off it was
    predicted: str
    remark: str = ""


class Sections(Generic[_Outcomes]):
    """The parts of a report that depend on the task. The template of the task's name lays them out."""

    def __init__(self, evaluation: Evaluation) -> None:
        self.evaluation = evaluation
        self.task = evaluation.clean.predictor.task
        self.outcomes = cast(_Outcomes, evaluation.clean.outcomes)
        self.clean = evaluation.results.iloc[0]

    def opening(self) -> Iterator[str]:
        """The first findings: how good the model is on clean rows."""
        raise NotImplementedError

    def closing(self) -> Iterator[str]:
        """The last findings: how well it knows its own doubt."""
        raise NotImplementedError

    def written(self, prediction: Any, row: int) -> str:
        """A prediction for a row, as a mistake shows it."""
        raise NotImplementedError

    def verdict(self, row: int) -> Verdict:
        """How a row went wrong."""
        return Verdict(self.written(self.outcomes.truth[row], row), self.written(self.outcomes.predicted[row], row))

    @cached_property
    def labels(self) -> list[str]:
        """The model's classes or tags, then those that it lacks."""
        return [shorten(str(label), _LONGEST_LABEL) for label in self.evaluation.test.labels]

    def on_clean_rows(self) -> str:
        """The rows and the main metric's interval, as in "200 clean rows (95% interval 81% to 90%)"."""
        low, high = (percent(self.clean[self.outcomes.metrics[0] + end]) for end in ("_low", "_high"))
        return f"{self.clean['rows']:,} clean rows (95% interval {low} to {high})"
