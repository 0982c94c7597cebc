"""What holds for any table."""

import tempfile

import numpy as np
import pandas as pd
from hypothesis import given, settings
from hypothesis import strategies as st

from fusewise import FusionClassifier, load

COLUMNS = {
    "number": lambda rng, n: rng.standard_normal(n) * 10.0 ** rng.integers(-8, 12),
    "outliers": lambda rng, n: rng.choice([0.5, 1.5, 2.5, 1e300, -np.inf], n),
    "constant": lambda rng, n: np.full(n, 3.5),
    "as text": lambda rng, n: [f"{value:.2f}" for value in rng.standard_normal(n)],
    "category": lambda rng, n: rng.choice(["a", "B", "007", "None"], n),
    "flag": lambda rng, n: rng.random(n) < 0.5,
    "date": lambda rng, n: [f"2024-{month:02}-15" for month in rng.integers(1, 13, n)],
    "text": lambda rng, n: [" ".join(rng.choice(["sea", "fire", "leaf", "é☃"], 4)) for _ in range(n)],
    "embedding": lambda rng, n: list(rng.choice([np.nan, np.inf, 1e30, 1, 2, 3, 4, 5], (n, 5))),
}


@st.composite
def tables(draw):
    rng, rows = np.random.default_rng(draw(st.integers(0, 10_000))), draw(st.integers(4, 40))
    gaps = draw(st.sampled_from([0, 0.3]))
    columns = {}
    for name in draw(st.lists(st.sampled_from(list(COLUMNS)), min_size=1, max_size=5, unique=True)):
        cells = COLUMNS[name](rng, rows)
        columns[name] = [None if row > 1 and rng.random() < gaps else cells[row] for row in range(rows)]
    return pd.DataFrame(columns), np.append([0, 1], rng.integers(draw(st.integers(2, 6)), size=rows - 2))


@settings(max_examples=25)
@given(tables())
def test_any_table(encoders, table):
    X, y = table
    model = FusionClassifier(encoders={"text": encoders["text"]}).fit(X, y)
    probabilities, frame = model.predict_proba(X), model.explain(X)
    assert np.isfinite(probabilities).all() and (probabilities >= 0).all()
    np.testing.assert_allclose(probabilities.sum(1), 1)

    weights, missing = frame.filter(like="weight_").to_numpy(), frame.filter(like="status_").eq("missing").to_numpy()
    assert (weights[missing] == 0).all()
    np.testing.assert_allclose(weights.sum(1), ~missing.all(1), atol=1e-5)

    np.testing.assert_allclose(model.predict_proba(X.iloc[::-1, ::-1]), probabilities[::-1], atol=1e-4)
    with tempfile.TemporaryDirectory() as folder:
        model.save(folder)
        np.testing.assert_array_equal(load(folder).predict_proba(X), probabilities)
