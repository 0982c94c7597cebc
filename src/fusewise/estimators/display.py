"""A fitted model at a glance: how each column was read, and its held-out scores."""

from collections import defaultdict
from html import escape
from typing import Any, NamedTuple

from sklearn import get_config
from sklearn.utils import estimator_html_repr

from fusewise.inference.predictor import Predictor

_COLUMNS_LISTED = 20  # more columns than this that are read alike share one line
_EXAMPLES = 3  # of such columns
_BASELINES = ("commonest", "mean")  # `held_out_` has one of these


class Lines(NamedTuple):
    """A table of text, for a terminal or a notebook."""

    header: list[str]
    rows: list[list[str]]
    text_columns: int  # the rest are numbers


def column_lines(predictor: Predictor) -> Lines:
    """How each column was read, or why it was left out."""
    alike = defaultdict(list)
    for column, reading in predictor.summary.columns.items():
        alike[reading].append(column)
    rows = []
    for reading, columns in alike.items():
        if len(columns) > _COLUMNS_LISTED:
            columns = [", ".join(map(repr, columns[:_EXAMPLES])) + f" and {len(columns) - _EXAMPLES} more"]
        rows += [[column, reading] for column in columns]
    return Lines(["Column", "Read as"], rows, text_columns=2)


def score_lines(predictor: Predictor) -> Lines | None:
    """The held-out scores of each modality, of the fusion and of a guess; None if no rows were held out."""
    task, scores = predictor.task, predictor.summary.held_out
    if scores is None:
        return None
    error = f"± {scores['standard_error']:.1%}" if "standard_error" in scores else ""  # an older model has none
    rows = [[f"{name} alone", f"{score:.1%}", ""] for name, score in scores["alone"].items()]
    rows.append(["fusion", f"{scores['fusion']:.1%}", error])
    rows += [[f"guessing {task.baseline_name}", f"{scores[key]:z.1%}", ""] for key in _BASELINES if key in scores]
    how = "Validation" if predictor.summary.history else "Out-of-fold"
    return Lines([f"{how} {task.score_name}, {scores['rows']:,} rows", "Score", "Standard error"], rows, text_columns=1)


class NotebookDisplay:
    """Puts a fitted estimator's summary above scikit-learn's diagram of its parameters."""

    def _repr_html_(self) -> str | None:
        if get_config()["display"] != "diagram":
            return None
        predictor = getattr(self, "predictor_", None)
        return (_summary(predictor) if predictor else "") + estimator_html_repr(self)

    def _repr_mimebundle_(self, **options: Any) -> dict[str, str]:
        html = self._repr_html_()
        return {"text/plain": repr(self)} | ({"text/html": html} if html else {})


def _summary(predictor: Predictor) -> str:
    """It sets no colour or font, so that it takes the notebook's theme."""
    scores = score_lines(predictor)
    sentences = [f"Fitted on {predictor.summary.rows:,} rows: {predictor.task.describe()}."]
    if scores is None:
        sentences.append(f"They are too few to hold any out, so there is no estimate of {predictor.task.score_name}.")
    sentences += [f"The column {column!r} alone gives the label away." for column in predictor.summary.giveaways]
    tables = _table(column_lines(predictor)) + (_table(scores) if scores else "")
    side_by_side = "display: flex; flex-wrap: wrap; gap: 0 3em; align-items: flex-start"
    summary = f'<p>{escape(" ".join(sentences))}</p><div style="{side_by_side}">{tables}</div>'
    # These classes keep Jupyter from typesetting the text between two dollar signs as a formula.
    return f'<div class="tex2jax_ignore mathjax_ignore">{summary}</div>'


def _table(lines: Lines) -> str:
    def row(tag: str, cells: list[str]) -> str:
        written = []
        for place, cell in enumerate(cells):
            side = "left" if place < lines.text_columns else "right"
            written.append(f'<{tag} style="text-align: {side}">{escape(cell)}</{tag}>')
        return f"<tr>{''.join(written)}</tr>"

    body = "".join(row("td", cells) for cells in lines.rows)
    table = f"<table><thead>{row('th', lines.header)}</thead><tbody>{body}</tbody></table>"
    return f'<div style="max-height: 24em; overflow: auto">{table}</div>'
