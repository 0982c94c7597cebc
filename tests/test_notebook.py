"""What a notebook shows: a model, and the progress of long work."""

import queue
import sys
from pathlib import Path
from types import SimpleNamespace

import pandas as pd
import pytest
from miniature import make_views
from sklearn import config_context
from sklearn.pipeline import make_pipeline
from sklearn.utils import estimator_html_repr

from fusewise import FusionClassifier, FusionRegressor, load, progress


@pytest.fixture(scope="module")
def pipeline():
    (view,), y = make_views(60, (2,))
    return make_pipeline(FusionClassifier()).fit(pd.DataFrame(view, columns=["<b>a", "b"]).assign(same=1), y)


def test_a_fitted_model_shows_its_columns_as_text_and_its_scores(pipeline):
    model = pipeline[-1]
    shown = model._repr_mimebundle_()["text/html"]
    assert "&lt;b&gt;a</td>" in shown and "<b>a" not in shown and f">{model.columns_['same']}<" in shown
    assert f">{model.held_out_['fusion']:.1%}<" in shown and "Out-of-fold accuracy, 60 rows" in shown
    with config_context(display="text"):
        assert model._repr_mimebundle_() == {"text/plain": "FusionClassifier()"}


def test_unfitted_nested_and_older_models_show_too(pipeline):
    unfitted = FusionRegressor(preset="fast")._repr_html_()
    assert "preset" in unfitted and "Read as" not in unfitted
    assert "FusionClassifier" in estimator_html_repr(pipeline)
    assert "Read as" in load(Path(__file__).parent / "saved/format-1/late")._repr_html_()


@pytest.fixture
def outputs(monkeypatch):
    """What a stand-in for a Jupyter kernel is asked to show."""
    shown = queue.Queue()

    def show(bundle, raw):
        shown.put(bundle["text/html"])

    display = SimpleNamespace(DisplayHandle=lambda: SimpleNamespace(display=show, update=show))
    monkeypatch.setitem(sys.modules, "IPython", SimpleNamespace(get_ipython=lambda: SimpleNamespace(kernel=1)))
    monkeypatch.setitem(sys.modules, "IPython.display", display)
    return shown


def test_a_long_step_draws_a_bar_and_clears_it_even_after_an_error(outputs, monkeypatch):
    monkeypatch.setattr(progress, "_REDRAW_SECONDS", 0.001)
    with pytest.raises(KeyboardInterrupt), progress.task("Encoding <photo>", 5) as advance:
        assert outputs.get(timeout=30) == 'Encoding &lt;photo&gt; <progress value="0" max="5"></progress> 0 of 5'
        advance(2)
        while "2 of 5" not in outputs.get(timeout=30):
            pass
        raise KeyboardInterrupt
    assert outputs.queue[-1] == ""


def test_a_short_step_draws_nothing(outputs, monkeypatch):
    monkeypatch.setattr(progress, "_REDRAW_SECONDS", 600)
    with progress.task("Encoding", 1) as advance:
        advance(1)
    assert outputs.empty()
