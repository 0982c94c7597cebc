import os
import sys

import miniature
import pytest
import torch
from hypothesis import settings

from fusewise import FusionClassifier, cli

settings.register_profile("seeded", derandomize=True, deadline=None, database=None, max_examples=30)
settings.load_profile("seeded")
os.environ["OMP_NUM_THREADS"] = "1"  # the tests run side by side
torch.set_num_threads(1)


@pytest.fixture(scope="session", autouse=True)
def _private_cache(tmp_path_factory):
    os.environ["FUSEWISE_CACHE_DIR"] = str(tmp_path_factory.mktemp("cache"))


@pytest.fixture(scope="session")
def encoders(tmp_path_factory):
    """Miniature encoders by kind, as `FusionClassifier(encoders=...)` takes them."""
    return {
        "text": miniature.save_text_encoder(tmp_path_factory.mktemp("tiny-text")),
        "image": miniature.save_image_encoder(tmp_path_factory.mktemp("tiny-image")),
    }


@pytest.fixture(scope="session")
def colours(tmp_path_factory):
    """A table of photo, note and size, and its labels. Do not change it in place."""
    return miniature.make_table(tmp_path_factory.mktemp("colours"))


@pytest.fixture(scope="session")
def colour_model(colours, encoders):
    return FusionClassifier(encoders=encoders).fit(*colours)


@pytest.fixture
def run(monkeypatch, capsys, tmp_path):
    """Runs a command in an empty folder, and gives its status, output and errors."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr("gc.freeze", lambda: None)

    def run(*arguments):
        monkeypatch.setattr(sys, "argv", ["fusewise", *map(str, arguments)])
        with pytest.raises(SystemExit) as stop:
            cli.main()
        out, err = capsys.readouterr()
        code = stop.value.code
        return (1, out, err + code) if isinstance(code, str) else (code or 0, out, err)

    return run
