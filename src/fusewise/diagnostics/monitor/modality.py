"""One modality of the new rows, set against its profile."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from fusewise.diagnostics.monitor.findings import Change, column_faults, shifts, status_changes
from fusewise.diagnostics.monitor.periods import calendar_parts
from fusewise.diagnostics.monitor.relations import Loss, loss_within
from fusewise.diagnostics.monitor.sample import Sample
from fusewise.inference.baseline import Baseline, measure
from fusewise.learners.tables.checks import ColumnChecks
from fusewise.modalities.base import COLUMNS, Encoded, Status
from fusewise.modalities.features import Features

_LEAST_RELIANCE = 0.02  # of a modality, for its findings to be alerts
# The evidence that is left is the correlation that is left, to this power: 1 under noise, and 0.5 under swapped cells.
_EVIDENCE_POWER = 0.75


@dataclass(frozen=True)
class Finding:
    """One row of what `monitor` returns."""

    column: str
    finding: str
    share: float
    alert: bool
    usual: float
    reliance: float
    example: str


class ModalityReview:
    """The findings in modality `m`, whose part of the sample is `part`."""

    def __init__(self, sample: Sample, baseline: Baseline, m: int, part: Encoded) -> None:
        predictor = sample.predictor
        self.sample, self.part, self.training_rows = sample, part, baseline.independent_rows
        self.modality, self.detector = predictor.modalities[m], predictor.outliers[m]
        self.profile, self.reliance = baseline.profiles[m], float(baseline.reliance[m])
        self.independence = baseline.independent_rows / predictor.summary.rows
        self.values = measure(part, self.detector, self.profile.directions)
        if isinstance(self.detector, ColumnChecks):  # like dates, these are not compared with training
            self.values[:, list(calendar_parts(self.detector))] = np.nan

    @cached_property
    def findings(self) -> list[Finding]:
        """A column that is absent or refused has no other finding."""
        sample, found = self.sample, []
        for column in self.modality.columns:
            for counts, finding in ((sample.absent, "is missing"), (sample.refused, "cannot be read")):
                if column in counts:
                    change = Change(finding, counts[column] / sample.statuses.rows, 0.0, example=sample.reasons[column])
                    found.append(self.finding(change, column, always_alert=counts is sample.refused))
        lost = {one.column for one in found}
        if lost == set(self.modality.columns):
            return found
        if not isinstance(self.detector, ColumnChecks):
            return found + [self.finding(change) for change in self._changes_of_vectors()]
        changes = self._changes_of_columns(self.detector)
        found += [self.finding(change, column) for column, change in changes.items() if column not in lost]
        if Status.SUSPECT in self._statuses and not any(one.alert for one in found):
            found.append(self.finding(self._statuses[Status.SUSPECT]))
        return found

    @cached_property
    def loss(self) -> Loss:
        """Of the relations between a table's columns."""
        if not isinstance(self.detector, ColumnChecks):
            return Loss()
        return loss_within(self.profile, self.values, self.detector.importance, self.training_rows)

    @property
    def distrust(self) -> float:
        """The share of the evidence that is spoilt, and that the model believes all the same."""
        if self.sample.predictor.model.ignores_damage and Status.SUSPECT in self._statuses:
            return self._statuses[Status.SUSPECT].share
        if not isinstance(self.detector, ColumnChecks) or self.loss.share == 0:
            return 0.0
        spoilt = 1 - (1 - self.loss.share) ** _EVIDENCE_POWER
        # Where several columns say the same, their errors partly cancel. Each column counts itself.
        echoes = np.nansum(np.square(self.profile.correlations), 1).clip(min=1)
        redundancy = float(np.average(echoes, weights=self.detector.importance[self.profile.related]))
        return spoilt / (spoilt + (1 - spoilt) * redundancy)

    def mended(self) -> Encoded:
        """The part as it may have been meant.

        A number that is mostly faulty is taken to be in another unit. In one that is not, an extreme cell is unknown.
        """
        if not isinstance(self.detector, ColumnChecks) or not isinstance(self.modality, Features) or not self._faults:
            return self.part
        given, ranges = self.part.representations[COLUMNS], self.detector.ranges
        values = np.where(ranges.faults(given).extreme & self._is_faulty(0), ranges.typical, given)
        has_histogram = np.isfinite(ranges.tails[0])  # a date or a counter has none
        for place in np.flatnonzero(has_histogram & self._is_faulty(0.5)).tolist():
            values[:, place] = self.profile.histograms.matched(place, given[:, place])
        beyond_mending = ranges.garbled(given, self.detector.importance)
        values[beyond_mending] = given[beyond_mending]
        without_cycles = values[:, : len(self.modality.centre)]  # those of dates are derived again
        return self.modality.encode_values(without_cycles, self.sample.runtime, None)

    def finding(self, change: Change, column: str | None = None, always_alert: bool = False) -> Finding:
        """A change in a column or, by default, in the whole modality."""
        importance = self._importance.get(column or "", 1.0)
        matters = importance > 0 and self.reliance >= _LEAST_RELIANCE
        alert = always_alert or (change.serious and matters)
        name = column or (self.modality.columns[0] if len(self.modality.columns) == 1 else self.modality.name)
        reliance = self.reliance * importance
        return Finding(name, change.finding, change.share, bool(alert), change.usual, reliance, change.example)

    @cached_property
    def _importance(self) -> dict[str, float]:
        """Each column's share of what the model relies on in a table. A column may have several parts."""
        if not isinstance(self.detector, ColumnChecks):
            return {}
        shares, total = dict.fromkeys(self.detector.names, 0.0), self.detector.importance.sum()
        for name, importance in zip(self.detector.names, self.detector.importance):
            shares[name] += float(importance / (total or 1))
        return shares

    @cached_property
    def _statuses(self) -> dict[Status, Change]:
        statuses, name = self.sample.statuses, self.modality.name
        example = next(iter(statuses.examples[name]), "")
        return status_changes(statuses.counts[name], self.profile, self.sample.predictor.summary.rows, example)

    @cached_property
    def _faults(self) -> dict[str, Change]:
        assert isinstance(self.detector, ColumnChecks)
        return column_faults(self.detector, self.part.inputs, len(self.values))

    def _changes_of_columns(self, checks: ColumnChecks) -> dict[str, Change]:
        """One for each changed column: a fault if it has one, else the loss of whole rows, else a shift."""
        changes = dict(self._faults)
        if Status.MISSING in self._statuses:
            blank = np.isnan(self.part.representations[COLUMNS]).mean(0)
            for name, share, usual in zip(checks.names, blank.tolist(), checks.ranges.blank_share.tolist()):
                changes.setdefault(name, self._statuses[Status.MISSING]._replace(share=share, usual=usual))
        for place, shift in self._shifts():
            changes.setdefault(checks.names[place], shift)
        return changes

    def _changes_of_vectors(self) -> list[Change]:
        changes, moved = list(self._statuses.values()), self._shifts()
        if moved and Status.SUSPECT not in self._statuses:
            _, largest = moved[0]
            changes.append(largest._replace(finding="has shifted away from the training rows"))
        return changes

    def _shifts(self) -> list[tuple[int, Change]]:
        """Each with its place, the largest first."""
        by_place = shifts(self.profile.histograms, self.values, self.independence)
        return sorted(by_place.items(), key=lambda item: -item[1].share)

    def _is_faulty(self, least_share: float) -> np.ndarray:
        """Which of a table's columns (k,) have a fault in more than this share of the rows."""
        names = [column.name for column in self.modality.column_layout()]
        return np.isin(names, [name for name, fault in self._faults.items() if fault.share > least_share])
