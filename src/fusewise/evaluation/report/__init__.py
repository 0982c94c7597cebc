"""Results as one self-contained HTML page: no scripts, nothing from the network."""

from fusewise.evaluation.report.curves import plot
from fusewise.evaluation.report.decisions import thresholds_grid
from fusewise.evaluation.report.findings import evaluation_findings
from fusewise.evaluation.report.pages import check_destination, comparison_page, evaluation_page, write

__all__ = [
    "check_destination",
    "comparison_page",
    "evaluation_findings",
    "evaluation_page",
    "plot",
    "thresholds_grid",
    "write",
]
