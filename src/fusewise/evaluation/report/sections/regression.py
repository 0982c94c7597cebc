"""Predicted against true, residuals and coverage. A row's true value is shown only if the user asked for rows."""

from collections.abc import Iterator
from typing import Any

from scipy.stats import sem

from fusewise.evaluation.report import charts
from fusewise.evaluation.report.sections.base import Sections, Verdict
from fusewise.evaluation.scoring import COVERAGE
from fusewise.evaluation.tables import amount, percent
from fusewise.tasks.metrics import NumberOutcomes

_CLEAR = 3  # standard errors from which a bias, or a lack of coverage, is mentioned
_NOTABLE_BIAS = 0.1  # as a share of the mean absolute error
_ERROR_DIGITS = 2  # significant, in the error of one row


class NumberSections(Sections[NumberOutcomes]):
    """The report's parts for a regression."""

    def opening(self) -> Iterator[str]:
        truth, residuals = self.outcomes.truth, self.outcomes.residuals
        yield (
            f"R² is {percent(self.clean['r2'])} on {self.on_clean_rows()}, and a prediction is off by "
            f"{amount(self.clean['mae'], 3)} on average. "
            f"Always guessing the training mean has an R² of {percent(self.task.baseline(truth)['mean'])}."
        )
        bias = residuals.mean()
        if len(truth) > 1 and abs(bias) > max(_CLEAR * sem(residuals), _NOTABLE_BIAS * self.clean["mae"]):
            yield f"Predictions are too {'low' if bias > 0 else 'high'} by {amount(abs(bias), 3)} on average."

    def closing(self) -> Iterator[str]:
        results, clean = self.evaluation.results, self.clean
        yield (
            f"Its 90% intervals hold the true value in {percent(clean['interval_coverage'])} of clean rows, "
            f"and their median width is {amount(clean['interval_width'], 3)}."
        )
        damaged = results.iloc[1:]
        if damaged.empty:
            return
        standard_errors = (COVERAGE * (1 - COVERAGE) / damaged["rows"]) ** 0.5
        short = (damaged["interval_coverage"] < COVERAGE - _CLEAR * standard_errors).sum()
        worst = damaged.loc[damaged["interval_coverage"].idxmin()]
        how_often = f"{short} of the {len(damaged)}" if short else f"none of the {len(damaged)}"
        yield (
            f"Coverage falls clearly short in {how_often} damaged conditions. "
            f"It is lowest under “{worst['condition']}”, at {percent(worst['interval_coverage'])}."
        )

    def written(self, prediction: Any, row: int) -> str:
        if self.evaluation.show_rows:
            return amount(prediction)
        error = prediction - self.outcomes.truth[row]
        return f"{amount(abs(error), _ERROR_DIGITS)} too {'high' if error > 0 else 'low'}"

    def verdict(self, row: int) -> Verdict:
        verdict = super().verdict(row)
        return verdict if self.evaluation.show_rows else verdict._replace(truth=None)

    def error_charts(self) -> list[str]:
        """Predicted against true, and the residuals."""
        outcomes = self.outcomes
        return [charts.density(outcomes.truth, outcomes.predicted), charts.residuals(outcomes.residuals)]
