"""A date such as 01/02/2024 follows the earlier rows of its own file, and never another request's."""

import numpy as np
import pandas as pd
import pytest

from fusewise import FusionClassifier
from fusewise.inference.streaming import Predictions
from fusewise.table.objects import as_table

DAY_FIRST, EITHER = "25/03/2024", "02/11/2024"  # the second is in November if the day comes first


@pytest.fixture(scope="module")
def model():
    """Fitted on dates with the month first."""
    days = pd.date_range("2024-01-01", "2024-12-31", freq="4D")
    return FusionClassifier().fit({"day": list(days.strftime("%m/%d/%Y"))}, np.where(days.month > 6, "late", "early"))


def tables(*cells):
    return [as_table({"day": [cell]}) for cell in cells]


def test_a_later_part_of_a_file_is_read_as_the_earlier_ones_were(model):
    parts = Predictions(model.fitted(), model.runtime(), lambda: iter(tables(DAY_FIRST, EITHER)), [], None)
    assert pd.concat(parts)["prediction"].tolist() == ["early", "late"]


def test_requests_in_one_batch_are_read_as_each_would_be_alone(model):
    predictor = model.fitted()
    together = predictor.estimate(predictor.encode(tables(DAY_FIRST, EITHER), model.runtime()))
    alone = [model.predict_proba({"day": [cell]})[0] for cell in (DAY_FIRST, EITHER)]
    np.testing.assert_allclose(together, alone, atol=1e-4)
    assert model.predict({"day": [EITHER]}).tolist() == ["early"]
