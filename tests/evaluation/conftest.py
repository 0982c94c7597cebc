import miniature
import pytest

from fusewise import FusionClassifier


@pytest.fixture(scope="session")
def view_model():
    return FusionClassifier().fit(*miniature.make_views(120, (8, 6)))


@pytest.fixture
def views():
    """Test rows for `view_model`."""
    return miniature.make_views(150, (8, 6), seed=1)
