"""Compares new, unlabelled rows with the summaries of the training rows that a model has saved."""

from collections.abc import Iterable
from dataclasses import astuple, fields, replace

import numpy as np
import pandas as pd

from fusewise.diagnostics.monitor.estimate import estimate_score, held_out_score
from fusewise.diagnostics.monitor.findings import Change
from fusewise.diagnostics.monitor.modality import Finding, ModalityReview
from fusewise.diagnostics.monitor.periods import for_any_period
from fusewise.diagnostics.monitor.relations import Loss, losses_between
from fusewise.diagnostics.monitor.sample import Sample
from fusewise.encoders.runtime import Runtime
from fusewise.errors import InputError
from fusewise.inference.baseline.relations import agreements
from fusewise.inference.predictor import Predictor
from fusewise.table.table import Table

ROWS_AT_ONCE = 2048
_SERIOUS_LOSS, _SURE_LOSS = 0.3, 5.0  # a share of some relations, and its standard errors, for a finding


def monitor_tables(predictor: Predictor, runtime: Runtime, tables: Iterable[Table]) -> pd.DataFrame:
    """What `fusewise.monitor` returns, for a file that comes in parts."""
    baseline = predictor.baseline
    if baseline is None:
        raise InputError(
            "This model was saved in format 1, which has no summaries of the training rows. Fit it again to monitor it."
        )
    predictor = replace(predictor, outliers=list(map(for_any_period, predictor.outliers, predictor.modalities)))
    sample = Sample(predictor, runtime)
    for table in tables:
        sample.add(table)
    rows = sample.rows()
    answers = predictor.answer(rows)
    reviews = [ModalityReview(sample, baseline, m, part) for m, part in enumerate(rows.parts)]

    faulty = np.array([any(one.alert for one in review.findings) or review.loss.share > 0 for review in reviews])
    disagreements = [Loss()] * len(reviews)
    if answers.scores is not None and baseline.agreement is not None:
        agreement = agreements(answers.scores, rows.present, predictor.task.prior)
        disagreements = losses_between(baseline, agreement, rows.present, faulty)

    findings = [one for review in reviews for one in review.findings]
    if not any(one.alert for one in findings):  # a broken column would explain a lost relation
        findings += _lost_relations(reviews, disagreements)
    distrust = np.array([max(review.distrust, loss.share) for review, loss in zip(reviews, disagreements)])
    mended = replace(rows, parts=[review.mended() for review in reviews])
    frame = _ranked(findings)
    frame.attrs = {
        "rows": sample.statuses.rows,
        "score_name": predictor.task.score_name,
        "estimate": estimate_score(predictor, baseline, mended, answers, distrust),
        "held_out": held_out_score(predictor),
    }
    return frame


def _lost_relations(reviews: list[ModalityReview], disagreements: list[Loss]) -> list[Finding]:
    found = []
    for review, disagreement in zip(reviews, disagreements):
        losses = {
            "has columns that no longer go together": review.loss,
            "no longer agrees with the other modalities": disagreement,
        }
        for finding, loss in losses.items():
            if loss.share >= _SERIOUS_LOSS and loss.errors >= _SURE_LOSS:
                found.append(review.finding(Change(finding, loss.share)))
    return found


def _ranked(findings: list[Finding]) -> pd.DataFrame:
    """The columns that the model relies on most come first."""
    types = {field.name: field.type for field in fields(Finding)}
    frame = pd.DataFrame(map(astuple, findings), columns=list(types)).astype(types)
    return frame.sort_values(["reliance", "share"], ascending=False, kind="stable", ignore_index=True)
