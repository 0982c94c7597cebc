"""Results as one self-contained HTML page: no scripts, nothing from the network. A comparison has other formats too."""

from fusewise.evaluation.report.curves import plot
from fusewise.evaluation.report.decisions import thresholds_grid
from fusewise.evaluation.report.exports import check_exports, export
from fusewise.evaluation.report.findings import evaluation_findings
from fusewise.evaluation.report.pages import check_destination, evaluation_page, write

__all__ = [
    "check_destination",
    "check_exports",
    "evaluation_findings",
    "evaluation_page",
    "export",
    "plot",
    "thresholds_grid",
    "write",
]
