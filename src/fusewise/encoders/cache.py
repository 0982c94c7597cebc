"""A size-capped disk cache of encoded vectors, which several processes may share."""

import logging
import os
import sqlite3
import time
import zlib
from collections.abc import Iterator, Mapping, Sequence
from contextlib import closing, contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Self

import numpy as np
from platformdirs import user_cache_dir

from fusewise.errors import InputError

_SCHEMA = """
PRAGMA synchronous = OFF;
CREATE TABLE IF NOT EXISTS vectors (key BLOB PRIMARY KEY, written REAL, checksum INTEGER, vector BLOB);
CREATE INDEX IF NOT EXISTS by_age ON vectors (written);
"""
_USED_BYTES = """
SELECT (page_count - freelist_count) * page_size FROM pragma_page_count, pragma_freelist_count, pragma_page_size
"""
_DELETE_OLDEST = "DELETE FROM vectors WHERE key IN (SELECT key FROM vectors ORDER BY written LIMIT 16)"
_DEFAULT_MEGABYTES = 2048
_LOCK_SECONDS = 30  # to wait while another process writes


@dataclass(frozen=True)
class VectorCache:
    """Vectors by key, in one SQLite file. If anything goes wrong with it, vectors are just computed again."""

    folder: Path
    max_bytes: int

    @classmethod
    def from_environment(cls) -> Self | None:
        """The cache that FUSEWISE_CACHE_DIR and FUSEWISE_CACHE_MB describe; None if it is switched off."""
        folder = os.environ.get("FUSEWISE_CACHE_DIR") or user_cache_dir("fusewise")
        try:
            megabytes = float(os.environ.get("FUSEWISE_CACHE_MB", _DEFAULT_MEGABYTES))
            max_bytes = int(megabytes * 2**20)
        except (ValueError, OverflowError) as error:
            raise InputError("FUSEWISE_CACHE_MB must be a number of megabytes, or 0 for no cache.") from error
        return cls(Path(folder), max_bytes) if max_bytes > 0 else None

    def get(self, keys: Sequence[bytes]) -> dict[bytes, np.ndarray]:
        """The vectors of those keys that the cache holds intact."""
        found = {}
        with self._skipped_on_error(), self._connect() as db:
            for key in keys:
                row = db.execute("SELECT checksum, vector FROM vectors WHERE key = ?", (key,)).fetchone()
                checksum, content = row or (None, None)
                if isinstance(content, bytes) and checksum == zlib.crc32(key + content):
                    found[key] = np.frombuffer(content, np.float32)
        return found

    def put(self, vectors: Mapping[bytes, np.ndarray]) -> None:
        """Store float32 vectors, then drop the oldest entries until the cache is within its cap."""
        rows = []
        for key, vector in vectors.items():
            content = vector.tobytes()
            rows.append((key, time.time(), zlib.crc32(key + content), content))
        with self._skipped_on_error(), self._connect() as db, db:  # the last makes it one transaction
            db.executemany("INSERT OR REPLACE INTO vectors VALUES (?, ?, ?, ?)", rows)
            while db.execute(_USED_BYTES).fetchone()[0] > self.max_bytes:
                deleted = db.execute(_DELETE_OLDEST).rowcount
                if not deleted:
                    break

    @property
    def _file(self) -> Path:
        return self.folder / "vectors.sqlite"

    @contextmanager
    def _connect(self) -> Iterator[sqlite3.Connection]:
        self.folder.mkdir(mode=0o700, parents=True, exist_ok=True)
        with closing(sqlite3.connect(self._file, timeout=_LOCK_SECONDS)) as db:
            db.executescript(_SCHEMA)
            yield db

    @contextmanager
    def _skipped_on_error(self) -> Iterator[None]:
        try:
            yield
        except (OSError, sqlite3.DatabaseError) as error:
            logging.getLogger("fusewise").info("The cache in %s was skipped: %s", self.folder, error)
            if type(error) is sqlite3.DatabaseError:  # the file is damaged; a busy or full one raises a subclass
                with suppress(OSError):
                    self._file.unlink()
