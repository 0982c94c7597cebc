"""What every registered kind must do. A new kind needs a line in `CELLS`."""

import miniature_media
import numpy as np
import pytest

from fusewise.encoders.runtime import Runtime
from fusewise.modalities.base import Corruption, Status
from fusewise.modalities.registry import KINDS
from fusewise.table.table import Table, cell_array

RUNTIME = Runtime(device_name="cpu", allow_bfloat16=False)
CELLS = {
    "vector": lambda rng: rng.standard_normal(6),
    "series": lambda rng: rng.standard_normal((3, rng.integers(20, 30))),
    "tabular": lambda rng: rng.standard_normal(),
    "text": lambda rng: " ".join(rng.choice(["sea", "fire", "leaf", "ice"], 12)),
    "image": lambda rng: rng.integers(256, size=(20, 20, 3), dtype=np.uint8),
    "audio": lambda rng: (rng.normal(0, 0.1, 8000), 16_000),
    "video": lambda rng: rng.integers(256, size=(10, 20, 20, 3), dtype=np.uint8),
}


@pytest.fixture(scope="module", params=KINDS)
def fitted(request, encoders, tmp_path_factory):
    kind, rng = KINDS[request.param], np.random.default_rng(0)
    table = Table({"input": cell_array([*(CELLS[kind.kind](rng) for _ in range(11)), None])})
    encoders = encoders | {"audio": miniature_media.save_whisper(tmp_path_factory.mktemp("tiny-audio"))}
    return kind.fit("input", ["input"], table, kind.encoder_among("input", encoders), "default"), table


def test_it_gives_finite_vectors_and_zeros_for_a_blank(fitted):
    modality, table = fitted
    encoded = modality.encode(table, RUNTIME)
    vectors, status, problems = encoded.vectors, encoded.status, encoded.problems
    assert status.tolist() == [Status.OK] * 11 + [Status.MISSING] and not problems
    assert np.isfinite(np.asarray(vectors)).all() and not vectors[-1].any()
    assert len(np.unique(vectors, axis=0)) == 12


def test_a_vector_does_not_depend_on_its_batch(fitted):
    modality, table = fitted
    together, alone = modality.encode(table, RUNTIME), modality.encode(table.take(slice(3, 4)), RUNTIME)
    np.testing.assert_allclose(alone.vectors[0], together.vectors[3], atol=1e-4, rtol=0)


def test_each_damage_is_seeded_changes_the_vectors_and_leaves_blanks_missing(fitted):
    modality, table = fitted
    clean = modality.encode(table, RUNTIME).vectors
    for name, damage in modality.damages.items():
        first, second = (modality.encode(table, RUNTIME, Corruption(name, damage.levels[-1], seed=3)) for _ in range(2))
        assert np.array_equal(first.vectors, second.vectors) and np.isfinite(np.asarray(first.vectors)).all()
        assert not np.allclose(first.vectors, clean), name
        assert first.status[-1] == Status.MISSING
    assert np.array_equal(modality.encode(table, RUNTIME).vectors, clean)
