import numpy as np
import pandas as pd
import pytest
import scipy.sparse
from miniature import make_views

from fusewise import FusionClassifier, InputError
from fusewise.modalities.vector import SKETCH_WIDTH


@pytest.fixture(scope="module")
def model():
    return FusionClassifier().fit(*make_views(150))


def test_the_wrong_width_names_the_modality_and_both_widths(model):
    (first, second, third), _ = make_views(5)
    with pytest.raises(InputError, match=r"'view1', X has 4 features.*expecting 6"):
        model.predict([first, second[:, :4], third])


def test_gaps_and_infinities_inside_a_vector_are_alike_and_cost_little(model):
    views, y = make_views(300, seed=1)
    gappy, infinite = (
        [np.where(np.eye(300, v.shape[1])[np.arange(300) % 5], bad, v) for v in views] for bad in (np.nan, np.inf)
    )
    np.testing.assert_array_equal(model.predict_proba(gappy), model.predict_proba(infinite))
    assert model.score(gappy, y) > model.score(views, y) - 0.03


def test_a_huge_outlier_in_training_does_not_flatten_its_column():
    x = np.random.default_rng(0).standard_normal(200)
    X = pd.DataFrame({"x": np.append(x[:-1], 1e12), "constant": 1.0})
    assert FusionClassifier().fit(X, x > 0).score(X, x > 0) > 0.95


def test_sparse_equals_dense(model):
    views, y = make_views(150)
    sparse = [scipy.sparse.csr_array(view) for view in views]
    np.testing.assert_allclose(
        FusionClassifier().fit(sparse, y).predict_proba(sparse), model.predict_proba(views), atol=1e-4
    )


def test_a_very_wide_sparse_view_is_never_made_dense():
    rng, y = np.random.default_rng(0), np.arange(300) % 2
    words = np.hstack([rng.integers(10**7, size=(300, 20)), 1000 * rng.integers(8, size=(300, 5)) + y[:, None]])
    X = scipy.sparse.csr_array((np.ones(words.size), (np.arange(300).repeat(25), words.ravel())), shape=(300, 10**7))
    model = FusionClassifier().fit(X[:200], y[:200])
    assert model.fitted().modalities[0].width == SKETCH_WIDTH
    assert model.score(X[200:], y[200:]) > 0.95


def test_named_features_are_matched_by_name():
    (view, *_), y = make_views(60)
    frame = pd.DataFrame(view).add_prefix("f")
    model = FusionClassifier().fit({"view": frame}, y)
    np.testing.assert_array_equal(
        model.predict_proba({"view": frame.iloc[:, ::-1]}), model.predict_proba({"view": frame})
    )


def test_numbers_as_text_other_spellings_and_unseen_categories():
    rng = np.random.default_rng(0)
    days = pd.Timestamp("2024-01-13") + pd.to_timedelta(rng.integers(15, size=80), "D")
    X = pd.DataFrame({"price": rng.normal(50, 9, 80).round(2), "day": days, "shop": rng.choice(["North", "South"], 80)})
    model = FusionClassifier().fit(X, X["price"] > 50)
    typed = {"price": X["price"].astype(str), "day": days.strftime("%d/%m/%Y"), "shop": " " + X["shop"].str.upper()}
    np.testing.assert_allclose(model.predict_proba(typed), model.predict_proba(X), atol=1e-6)
    assert model.score(X.assign(shop="West"), X["price"] > 50) > 0.9


def test_a_flag_may_be_spelled_in_any_way():
    flags = np.arange(40) % 2 == 0
    model = FusionClassifier().fit({"flag": flags}, flags)
    assert model.predict({"flag": ["1", "0", "TRUE", "no"]}).tolist() == [True, False, True, False]


def test_one_slip_does_not_change_how_the_other_dates_read():
    model = FusionClassifier().fit({"day": [f"{day}/01/2024" for day in range(10, 30)]}, np.arange(20) % 2)
    with pytest.raises(InputError, match=r"row 1: '12/31/2024' .* unlike the dates at fit"):
        model.predict({"day": ["01/12/2024", "12/31/2024"]})


def test_the_day_of_the_week_can_be_learned():
    days = pd.date_range("2023-01-01", periods=600)
    model = FusionClassifier().fit({"day": days[::2]}, days[::2].day_of_week > 4)
    assert model.score({"day": days[1::2]}, days[1::2].day_of_week > 4) > 0.95
