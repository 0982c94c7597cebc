"""Values for each row, such as `y` and `groups`, in the order of the rows."""

from collections.abc import Mapping
from typing import Any

import pandas as pd

from fusewise.table.arrow import as_series
from fusewise.table.objects import in_order_of


def aligned(X: Any, values: Any, name: str) -> Any:
    """`values`, which a message calls `name`, in the order of X's rows. An Arrow column becomes a named Series."""
    columns = X.values() if isinstance(X, Mapping) else [X]
    index = next((column.index for column in columns if isinstance(column, pd.Series | pd.DataFrame)), None)
    if index is None:
        return as_series(values)
    if isinstance(values, pd.Series | pd.DataFrame):
        return in_order_of(index, values, name)
    series = as_series(values)
    return series.set_axis(index) if isinstance(series, pd.Series) and len(series) == len(index) else series
