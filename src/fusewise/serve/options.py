"""The query options of `POST /predict`. They are those of `fusewise predict`."""

from typing import Any, NamedTuple

from starlette.datastructures import QueryParams

from fusewise import limits
from fusewise.errors import InputError
from fusewise.inference.decisions import Decisions
from fusewise.tasks.base import Task

_TYPED_LENGTH = 80  # of a client's value, in a message
_SWITCH = {"": True, "true": True, "1": True, "false": False, "0": False}


class _Option(NamedTuple):
    schema: dict[str, Any]
    for_labels: str  # what it does to a model of classes or tags
    for_number: str | None  # None if it does not apply


_REASONS = (
    f"Adds so many `reasons` to each of at most {limits.MAX_REQUEST_REASON_ROWS} rows: "
    "the columns, words, regions or stretches of time that moved its answer most."
)
OPTIONS = {
    "probabilities": _Option({"type": "boolean"}, "Adds `probability_<label>` for each class or tag.", None),
    "threshold": _Option(
        {"type": "array", "items": {"type": "string"}},
        "`LABEL=P` predicts that class or tag where its probability is at least P. "
        "`P` alone is for every tag, or for the second of two classes in `/health`. Repeat it for several tags.",
        None,
    ),
    "abstain": _Option(
        {"type": "number"},
        "A row with a lower `confidence` is `abstained`: its `prediction` is null, and moves to `suggested`.",
        "A row with a higher `spread` is `abstained`: its `prediction` is null, and moves to `suggested`.",
    ),
    "coverage": _Option(
        {"type": "number"},
        "Adds the `set` of labels that holds the truth with this probability, such as 0.9.",
        "Adds the `low` and `high` ends of the interval that holds the truth with this probability, such as 0.9.",
    ),
    "reasons": _Option({"type": "integer", "minimum": 0, "maximum": limits.MAX_REQUEST_REASONS}, _REASONS, _REASONS),
}


class Options(NamedTuple):
    """What a client wants said of its rows."""

    decisions: Decisions
    reasons: int  # for each row


def read_options(query: QueryParams, task: Task, rows: int) -> Options:
    """The options of a request with so many rows. A bad or too costly one raises `InputError`."""
    switch = query.get("probabilities", "false")
    if switch.lower() not in _SWITCH:
        raise InputError(f"probabilities must be true or false, not {switch[:_TYPED_LENGTH]!r}.")
    abstain, coverage = _number(query, "abstain"), _number(query, "coverage")
    decisions = Decisions.read(task, _SWITCH[switch.lower()], query.getlist("threshold"), abstain, coverage)
    most_rows = limits.MAX_REQUEST_PROBABILITIES // len(getattr(task, "labels", [None]))
    if decisions.probabilities and rows > most_rows:
        raise InputError(f"With {task.describe()}, a request for probabilities may have {most_rows:,} rows at most.")
    return Options(decisions, _reasons(query, rows))


def openapi_parameters(task: Task) -> list[dict[str, Any]]:
    """The OpenAPI description of the options that apply to a task."""
    parameters = []
    for name, option in OPTIONS.items():
        if description := option.for_number if task.continuous else option.for_labels:
            parameters.append({"name": name, "in": "query", "schema": option.schema, "description": description})
    return parameters


def _reasons(query: QueryParams, rows: int) -> int:
    count = _number(query, "reasons") or 0
    if count not in range(limits.MAX_REQUEST_REASONS + 1):
        raise InputError(f"reasons must be a whole number from 0 to {limits.MAX_REQUEST_REASONS}, not {count:g}.")
    if count and rows > limits.MAX_REQUEST_REASON_ROWS:
        raise InputError(
            f"Reasons are costly, so a request for them may have {limits.MAX_REQUEST_REASON_ROWS} rows at most. "
            "For a whole file, use fusewise predict --reasons."
        )
    return int(count)


def _number(query: QueryParams, name: str) -> float | None:
    if name not in query:
        return None
    try:
        return float(query[name])
    except ValueError:
        raise InputError(f"{name} must be a number, not {query[name][:_TYPED_LENGTH]!r}.") from None
