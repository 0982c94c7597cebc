"""Finds the values of a quantity that are no values of it: typing errors, and codes for unknown such as 9999.

A heavy tail has far values too, but it thins out gradually. So a gap is judged against the tail that leads up to it.
"""

import re

import numpy as np

from fusewise.table.quantities import FEW_VALUES, is_numbering
from fusewise.table.table import Table
from fusewise.tasks.explained import explained_rows

_FEWEST_ROWS = 10  # that must remain, to show what is usual
_MOST_TYPOS, _TYPO_SHARE = 5, 0.02  # rows, and their share; more far rows may be a kind that a model can learn
# How many times as far from the median a stray value lies as any other. Few distinct values leave wider gaps.
_LEAST_RATIO, _LEAST_RATIO_IF_FEW = 3.0, 10.0
_FALSE_ALARMS = 0.005  # the chance that a Pareto tail leaves a gap that is taken for an error
_FEWEST_IN_TAIL = 2  # values, from which to judge a gap
_CODE = re.compile(r"-?(9{2,}[6-9]?(\.9+)?|([1-9])\3{2,})")  # 999, 9998, 999.9, -7777
_NEGATIVE_DIGITS = range(-9, 0)  # codes too, where no other value is negative
_PLAIN_CODE = -99  # from here down, a code among values that are never negative need not be far


def stray_rows(y: np.ndarray, inputs: Table | None = None) -> np.ndarray:
    """Which of the finite values (n,) are typing errors or codes for unknown. Those that `inputs` explain are not.

    >>> stray_rows(np.array([*range(40, 60), 5100])).nonzero()
    (array([20]),)
    """
    codes = [value for value in np.unique(y).tolist() if _CODE.fullmatch(f"{value:.15g}")]
    if y.min() in _NEGATIVE_DIGITS and len(np.unique(y[y < 0])) == 1:
        codes.append(y.min())
    like_codes = np.isin(y, codes)
    others = y[~like_codes]
    strays = np.zeros(len(y), bool)
    if len(others) >= max(_FEWEST_ROWS, like_codes.sum()):
        strays = like_codes & _out_of_place(y, others[~far_rows(others)])
    strays[~strays] = far_rows(y[~strays])
    for alike in (strays & like_codes & (y > 0), strays & ~like_codes):  # a negative code is never a real value
        if inputs is not None and alike.any():
            strays[alike & explained_rows(inputs, y, alike)] = False
    return strays


def far_rows(y: np.ndarray) -> np.ndarray:
    """The few rows (n,), if any, that lie beyond a gap too wide for the tail of the others."""
    distances = np.abs(y - np.median(y))
    falling = np.sort(distances[distances > 0])[::-1]
    least_ratio = _LEAST_RATIO if len(np.unique(y)) > FEW_VALUES else _LEAST_RATIO_IF_FEW
    most = min(_MOST_TYPOS, max(1, int(_TYPO_SHARE * len(y))), len(y) - _FEWEST_ROWS)
    for count in range(most, 0, -1):
        tail = falling[count:][: 1 + round(len(y) ** 0.5)]
        if len(tail) > _FEWEST_IN_TAIL:
            gap = np.log(falling[count - 1] / tail[0])
            if gap > max(np.log(least_ratio), _widest_gap(tail)):
                return distances > tail[0]
    return np.zeros(len(y), bool)


def _widest_gap(tail: np.ndarray) -> float:
    """The largest log-ratio to a further value that a tail, in falling order, makes plausible.

    Under a Pareto law that log-ratio is exponential, with the mean that Hill's estimator gives. The factor allows for
    the estimate's own error.
    """
    count = len(tail) - 1
    hill = np.log(tail[:-1] / tail[-1]).mean()
    return float(hill * count * (_FALSE_ALARMS ** (-1 / count) - 1))


def _out_of_place(y: np.ndarray, usual: np.ndarray) -> np.ndarray:
    """Which values (n,) lie where the usual ones do not. None does beside a short list, such as of prices 9 and 19."""
    distinct = np.unique(usual)
    is_scale = len(distinct) > 1 and not (distinct % 1).any() and is_numbering(distinct)  # such as ratings
    if len(distinct) <= FEW_VALUES and not is_scale:
        return np.zeros(len(y), bool)
    middle = np.median(distinct)
    lowest, highest = middle + _LEAST_RATIO * (distinct[[0, -1]] - middle)
    return (y < lowest) | (y > highest) | ((y <= _PLAIN_CODE) & (distinct[0] >= 0))
