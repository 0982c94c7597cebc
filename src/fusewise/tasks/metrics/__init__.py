"""Each task's metrics on test rows. A prediction never imports them, since they need SciPy."""

from fusewise.tasks.classification import Classification
from fusewise.tasks.metrics.base import METRICS, Outcomes, Truth
from fusewise.tasks.metrics.bootstrap import Resamples
from fusewise.tasks.metrics.classification import ClassOutcomes
from fusewise.tasks.metrics.curves import Curve
from fusewise.tasks.metrics.multilabel import TagOutcomes
from fusewise.tasks.metrics.regression import NumberOutcomes
from fusewise.tasks.multilabel import MultiLabel
from fusewise.tasks.regression import Regression

OUTCOMES: dict[str, type[Outcomes]] = {  # by the task's name
    Classification.name: ClassOutcomes,
    Regression.name: NumberOutcomes,
    MultiLabel.name: TagOutcomes,
}
LOWER_IS_BETTER = {name for name, metric in METRICS.items() if metric.lower_is_better}

__all__ = [
    "LOWER_IS_BETTER",
    "METRICS",
    "OUTCOMES",
    "ClassOutcomes",
    "Curve",
    "NumberOutcomes",
    "Outcomes",
    "Resamples",
    "TagOutcomes",
    "Truth",
]
