"""The parts of a stress test's report that depend on the task."""

from typing import Any

from fusewise.evaluation.report.sections.base import Sections, Verdict
from fusewise.evaluation.report.sections.classification import ClassSections
from fusewise.evaluation.report.sections.multilabel import TagSections
from fusewise.evaluation.report.sections.regression import NumberSections
from fusewise.evaluation.stress import Evaluation
from fusewise.tasks.classification import Classification
from fusewise.tasks.multilabel import MultiLabel
from fusewise.tasks.regression import Regression

_BY_TASK: dict[str, type[Sections[Any]]] = {
    Classification.name: ClassSections,
    Regression.name: NumberSections,
    MultiLabel.name: TagSections,
}

__all__ = ["Sections", "Verdict", "sections_for"]


def sections_for(evaluation: Evaluation) -> Sections[Any]:
    """Those of the model's task."""
    return _BY_TASK[evaluation.clean.predictor.task.name](evaluation)
