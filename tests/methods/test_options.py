import subprocess
import sys

import numpy as np
import pytest
from miniature import make_views

from fusewise import FusionClassifier
from fusewise.errors import InputError
from fusewise.methods import PDF, AutoCODES, Only, label, resolve


@pytest.mark.parametrize(
    ("text", "method"),
    [
        ("pdf", PDF()),
        ("pdf:holo=false:calibration=none", PDF(holo=False, calibration="none")),
        ("pdf:learning_rate=1e-05:patience=none", PDF(learning_rate=1e-5, patience=None)),
        (r"pdf:checkpoint=C:\Runs:holo=false", PDF(checkpoint=r"C:\Runs", holo=False)),
        ("auto-codes:alpha=0.5:mix=true", AutoCODES(alpha=0.5, mix=True)),
        ("only:a:b=C", Only("a:b=C")),
    ],
)
def test_label_is_the_inverse_of_resolve(text, method):
    assert resolve(text) == method
    assert label(method) == text


def test_case_spaces_and_hyphens_are_forgiven():
    assert resolve(" PDF: Batch-Size = 16 : holo=No:") == PDF(batch_size=16, holo=False)


@pytest.mark.parametrize(
    ("method", "message"),
    [
        ("pfd", "Did you mean 'pdf'"),
        ("pdf:hollo=false", "Did you mean 'holo'"),
        ("pdf:holo", "no value"),
        ("pdf:holo=true:holo=false", "twice"),
        ("pdf:holo=maybe", "true or false, not 'maybe'"),
        ("pdf:epochs=2.5", "a whole number of at least 1"),
        ("pdf:certainty=dew", "one of 'du'"),
        ("pdf:learning_rate=nan", "above 0"),
        ("auto:epochs=3", "no option 'epochs'"),
        (PDF(holo="false"), "true or false"),
        (PDF(epochs=True), "a whole number"),
        (PDF(dropout=True), "a number of at least 0 and at most 0.9, not True"),
        ("pdf:weight_decay=inf", "a number of at least 0, not .inf."),
        (AutoCODES(alpha=2), "at most 1 or none"),
    ],
)
def test_bad_options_are_named(method, message):
    with pytest.raises(InputError, match=message):
        resolve(method)


def test_a_saved_model_takes_numpy_options_and_omits_the_checkpoint(tmp_path):
    method = PDF(epochs=np.int64(1), holo=np.False_, checkpoint=tmp_path / "private-runs")
    FusionClassifier(method=method).fit(*make_views(30)).save(tmp_path / "model")
    assert "private-runs" not in (tmp_path / "model" / "model.json").read_text()


def test_importing_methods_loads_no_heavy_library():
    code = "import sys, fusewise.methods; print({'accelerate', 'transformers'} & set(sys.modules))"
    assert subprocess.check_output([sys.executable, "-c", code], text=True).strip() == "set()"


def test_the_base_classes_and_the_formulas_need_no_pytorch():
    code = """
import sys, numpy as np
from fusewise.fusion import pdf_weights
from fusewise.methods import Method
from fusewise.models import Model, ModelOutput
pdf_weights(np.ones((1, 2)), np.ones((1, 2, 3)), mono=False, calibration="relative")
print({"torch", "pydantic"} & set(sys.modules))
"""
    assert subprocess.check_output([sys.executable, "-c", code], text=True).strip() == "set()"


def test_loading_and_predicting_do_not_import_pydantic(tmp_path):
    X, y = {"size": np.sin(np.arange(30))}, np.arange(30) % 2
    FusionClassifier(method="pdf:epochs=1").fit(X, y).save(tmp_path / "model")
    code = "import sys, fusewise; fusewise.load('model').predict({'size': [0.5]}); print('pydantic' in sys.modules)"
    assert subprocess.check_output([sys.executable, "-c", code], cwd=tmp_path, text=True).strip() == "False"
