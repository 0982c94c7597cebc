"""What has changed in each column. Nothing is found that chance would explain more than once in a million files."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from fusewise.inference.baseline import Profile
from fusewise.inference.baseline.histograms import Histograms
from fusewise.learners.tables.checks import ColumnChecks, surprise
from fusewise.modalities.base import Inputs, Status

_LEAST_SURPRISE = ColumnChecks.least_surprise
_SMALL_SHIFT, _LARGE_SHIFT = 0.1, 0.2  # the share of a histogram that has moved, for a finding and for an alert
_ONE_WAY = 0.8  # the share of a number's movement that must be upward, or downward, for it to be called so
_STATUS_FAULTS = {
    Status.UNREADABLE: "is unreadable",
    Status.MISSING: "is blank",
    Status.SUSPECT: "looks damaged, or unlike the training rows",
}


class Change(NamedTuple):
    """In one column, or in a whole modality."""

    finding: str  # a predicate, such as "is blank"
    share: float  # of the rows
    usual: float = np.nan  # the share that training leads one to expect
    serious: bool = True  # it is an alert, if the model relies on the column
    example: str = ""


def column_faults(checks: ColumnChecks, inputs: Inputs, rows: int) -> dict[str, Change]:
    """By column, what the model's own checks find, here in the columns that do not matter too.

    They name a column even in a table of one row, which suits a warning. A finding must be beyond chance.
    """
    changes = {}
    for broken in replace(checks, importance=np.ones(len(checks.names))).broken_columns(inputs):
        share = float(broken.rows.mean())
        if _is_surprising(share, broken.usual, rows, checks.ranges.rows):
            is_in_a_tail = "nearly all" in broken.fault  # its usual share is then only an allowance
            changes[broken.name] = Change(broken.fault, share, np.nan if is_in_a_tail else broken.usual)
    return changes


def status_changes(counts: np.ndarray, profile: Profile, training_rows: int, example: str) -> dict[Status, Change]:
    """From how many rows have each Status. An unreadable cell is always found, though a few are not serious."""
    changes, rows = {}, int(counts.sum())
    for status, finding in _STATUS_FAULTS.items():
        share, usual = counts[status] / rows, float(profile.statuses[status])
        is_rare = usual < ColumnChecks.rare and status != Status.SUSPECT  # a few sound rows are always suspect
        least_rise = ColumnChecks.least_share if is_rare else min(ColumnChecks.least_rise, (1 - usual) / 2)
        expected = max(usual, 2 * ColumnChecks.rare) if status == Status.SUSPECT else usual
        serious = share >= usual + least_rise and _is_surprising(share, expected, rows, training_rows)
        if serious or (status == Status.UNREADABLE and share > 0):
            changes[status] = Change(finding, share, usual, serious, example if status == Status.UNREADABLE else "")
    return changes


def shifts(histograms: Histograms, values: np.ndarray, independence: float) -> dict[int, Change]:
    """By place, the columns of values (n, k) whose histograms have changed.

    `independence` is the share of the training rows that were independent of each other.
    """
    changes = {}
    for place, (before, now) in enumerate(zip(histograms.counts, histograms.count(values))):
        of_all = _moved(before, now, independence)
        beside_zeros = _moved(before[1:], now[1:], independence)  # a column of mostly zeros may change its unit too
        if (moved := max(of_all, beside_zeros)) < _SMALL_SHIFT:
            continue
        rows_moved = max(of_all * now.sum(), beside_zeros * now[1:].sum())
        finding = "has its categories in other proportions"
        if not histograms.is_category[place]:
            finding = _direction(before[1:], now[1:]) if beside_zeros else "has a changed share of zeros"
        changes[place] = Change(finding, rows_moved / len(values), serious=moved >= _LARGE_SHIFT)
    return changes


def _is_surprising(share: float, usual: float, rows: int, training_rows: int) -> bool:
    """The usual share is itself known only from so many training rows."""
    expected = min(usual + 1 / training_rows, (1 + usual) / 2, 1 - 1e-9)
    return surprise(share, expected, 1 / (1 / rows + 1 / training_rows)) > _LEAST_SURPRISE


def _moved(before: np.ndarray, now: np.ndarray, independence: float) -> float:
    """The total variation between two histograms, or 0 if chance may explain it.

    Two bounds can rule chance out: Bretagnolle, Huber and Carol's, for any change, and Dvoretzky, Kiefer and
    Wolfowitz's, which needs fewer rows for a move in one direction.
    """
    if not before.any() or not now.any():
        return 0.0
    changes = before / before.sum() - now / now.sum()
    distance, largest_gap = np.abs(changes).sum() / 2, np.abs(changes.cumsum()).max()
    rows = independence / (1 / before.sum() + 1 / now.sum())
    of_any_change = 2 * rows * distance**2 - np.count_nonzero(before + now) * np.log(2)
    of_one_direction = 2 * rows * largest_gap**2 - np.log(2)
    return float(distance) if max(of_any_change, of_one_direction) > _LEAST_SURPRISE else 0.0


def _direction(before: np.ndarray, now: np.ndarray) -> str:
    rises = np.cumsum(before / before.sum() - now / now.sum())  # the share that has crossed each edge upward
    upward = rises.clip(min=0).sum() / np.abs(rises).sum()
    if upward >= _ONE_WAY:
        return "is higher than in training"
    return "is lower than in training" if 1 - upward >= _ONE_WAY else "is spread differently than in training"
