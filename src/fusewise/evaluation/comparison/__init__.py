"""Several methods, over seeds and training sizes, under each condition of a protocol."""

from fusewise.evaluation.comparison.results import Comparison
from fusewise.evaluation.comparison.running import compare_methods

__all__ = ["Comparison", "compare_methods"]
