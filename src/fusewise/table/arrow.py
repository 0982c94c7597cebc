"""Arrow tables and Hugging Face data sets as pandas objects, without importing either library."""

import json
from collections.abc import Mapping, Sequence
from typing import Any

import pandas as pd

_NO_CLASS = -1  # Hugging Face's code for a row with no label


def is_arrow_table(value: Any) -> bool:
    """Whether a value is an Arrow table or record batch, or a Hugging Face data set."""
    return hasattr(value, "to_pandas") and hasattr(value, "column_names")


def to_frame(table: Any) -> tuple[pd.DataFrame, frozenset[str]]:
    """A table's rows with classes by name and no saved index, and the columns that Hugging Face calls class labels."""
    if hasattr(table, "features"):
        frame = table.to_pandas()
        features = table.features or {}
        classes = {column: feature.names for column, feature in features.items() if hasattr(feature, "names")}
    else:
        frame = table.to_pandas(ignore_metadata=True, integer_object_nulls=True, maps_as_pydicts="lossy")
        classes = _class_names(table.schema.metadata or {})
    frame = frame.drop(columns=[name for name in frame if name.startswith("__index_level_")])
    for column, names in classes.items():
        if column in frame and frame[column].dropna().isin(range(_NO_CLASS, len(names))).all():
            frame[column] = frame[column].map(dict(enumerate(names))).astype(object)
    return frame, frozenset(classes)


def as_series(value: Any) -> Any:
    """A column of an Arrow table or of a data set as a Series with its name. Any other value is returned as it is."""
    if hasattr(value, "column_name") and hasattr(value, "features"):
        column = value[:]  # a list, an array or a tensor, by the data set's format
        cells = column.tolist() if getattr(column, "ndim", 0) == 1 else list(column)
        if hasattr(value.features, "names"):
            cells = [None if code == _NO_CLASS else code for code in cells]
        return pd.Series(cells, name=value.column_name, dtype=object)
    if hasattr(value, "to_pandas") and hasattr(value, "null_count") and hasattr(value, "type"):
        return value.to_pandas(integer_object_nulls=True)
    return value


def _class_names(metadata: Mapping[bytes, bytes]) -> dict[str, Sequence[str]]:
    """For each column that Hugging Face stores as class codes, the name of each code."""
    features = json.loads(metadata.get(b"huggingface", "{}")).get("info", {}).get("features", {})
    return {
        column: feature["names"]
        for column, feature in features.items()
        if isinstance(feature, dict) and feature.get("_type") == "ClassLabel"
    }
