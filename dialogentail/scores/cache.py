"""Scores kept in SQLite by content and signature. Whatever goes wrong here costs time, never a result."""

import hashlib
import json
import logging
import sqlite3
import zlib
from collections.abc import Mapping, Sequence
from contextlib import closing
from dataclasses import dataclass
from pathlib import Path

from dialogentail.dialogue import Example
from dialogentail.errors import InputError
from dialogentail.io.files import cache_dir
from dialogentail.io.score_cells import without_version
from dialogentail.metrics.base import Row

logger = logging.getLogger(__name__)

FORMAT = 1
_SECONDS_TO_WAIT_FOR_A_LOCK = 20
_KEYS_PER_QUERY = 500
_KEY_ENDING = "|dialogentail:0.1.0"  # part of the format: every release makes its keys as the first one did
_SCHEMA = f"""
    BEGIN IMMEDIATE;
    CREATE TABLE IF NOT EXISTS signatures (id INTEGER PRIMARY KEY, text TEXT NOT NULL UNIQUE);
    CREATE TABLE IF NOT EXISTS scores (
        key BLOB PRIMARY KEY, signature INTEGER NOT NULL, row BLOB NOT NULL, checksum INTEGER NOT NULL
    ) WITHOUT ROWID;
    PRAGMA user_version = {FORMAT};
    COMMIT;
"""


def cache_path() -> Path:
    return cache_dir() / "scores.sqlite"


def content_digest(example: Example, *, with_system_prompt: bool) -> bytes:
    """A hash of all that a metric may read. Ids, systems and ratings are left out: no score depends on them."""
    turns = [(turn.role, turn.content) for turn in example.history]
    content: list[object] = [turns, example.response, example.references, example.persona]
    if with_system_prompt and example.system_prompt:
        content.append(example.system_prompt)
    return hashlib.sha256(json.dumps(content).encode()).digest()


def cache_keys(signature: str, columns: Sequence[str], digests: Sequence[bytes]) -> list[bytes]:
    prefix = json.dumps([without_version(signature) + _KEY_ENDING, columns]).encode()
    return [hashlib.sha256(prefix + digest).digest()[:16] for digest in digests]


class ScoreCache:
    """Each call is one short transaction, so runs can share the file and a kill undoes only the call under way."""

    def __init__(self) -> None:
        self._path = cache_path()
        self._readable = self._writable = True

    def get(self, keys: Sequence[bytes]) -> dict[bytes, Row]:
        """The rows that are there and whole."""
        if not self._readable:
            return {}
        rows = {}
        try:
            with closing(_connect(self._path)) as database:
                for start in range(0, len(keys), _KEYS_PER_QUERY):
                    wanted = keys[start : start + _KEYS_PER_QUERY]
                    query = f"SELECT key, row, checksum FROM scores WHERE key IN ({','.join('?' * len(wanted))})"
                    for key, row, checksum in database.execute(query, wanted):
                        # SQLite notices damage to its own structure, but not a changed digit.
                        if isinstance(row, bytes) and zlib.crc32(key + row) == checksum:
                            rows[key] = json.loads(row)
        except (sqlite3.Error, OSError, ValueError) as error:
            self._readable = self._writable = False
            logger.warning(
                "The cache %s cannot be read (%s), so every row is scored afresh. "
                "Run `dialogentail cache clear`, or set DIALOGENTAIL_CACHE to another folder.",
                self._path,
                str(error).rstrip("."),
            )
            return {}
        return rows

    def put(self, signature: str, rows: Mapping[bytes, Row]) -> None:
        if not (rows and self._writable):
            return
        encoded = {key: json.dumps(row, separators=(",", ":")).encode() for key, row in rows.items()}
        try:
            with closing(_connect(self._path)) as database, database:
                database.execute("INSERT OR IGNORE INTO signatures (text) VALUES (?)", [signature])
                (number,) = database.execute("SELECT id FROM signatures WHERE text = ?", [signature]).fetchone() or [0]
                database.executemany(
                    "INSERT OR REPLACE INTO scores VALUES (?, ?, ?, ?)",
                    [(key, number, row, zlib.crc32(key + row)) for key, row in encoded.items()],
                )
        except (sqlite3.Error, OSError, ValueError) as error:
            self._writable = False
            logger.warning("The cache %s cannot be written (%s), so new scores are not kept.", self._path, error)


@dataclass(frozen=True)
class CacheInfo:
    path: Path
    size: int
    rows_by_signature: dict[str, int]

    @property
    def rows(self) -> int:
        return sum(self.rows_by_signature.values())


def cache_info() -> CacheInfo:
    path = cache_path()
    if not path.exists():
        return CacheInfo(path, 0, {})
    query = "SELECT text, count(*) FROM scores JOIN signatures ON signature = id GROUP BY text ORDER BY text"
    try:
        with closing(_connect(path)) as database:
            counts = dict(database.execute(query))
    except (sqlite3.Error, ValueError) as error:
        raise InputError(f"cannot be read ({error})", remedy="Run `dialogentail cache clear`", path=path) from error
    return CacheInfo(path, path.stat().st_size, counts)


def clear_cache() -> int:
    """Delete the cached scores, damaged or not, and return the bytes freed."""
    path = cache_path()
    size = path.stat().st_size if path.exists() else 0
    for file in (path, path.with_name(f"{path.name}-journal")):
        file.unlink(missing_ok=True)
    return size


def _connect(path: Path) -> sqlite3.Connection:
    # The default rollback journal, unlike WAL, works in a read-only folder and on a network drive.
    path.parent.mkdir(parents=True, exist_ok=True)
    database = sqlite3.connect(path, timeout=_SECONDS_TO_WAIT_FOR_A_LOCK)
    try:
        (version,) = database.execute("PRAGMA user_version").fetchone()
        if version > FORMAT:
            raise ValueError(f"a newer dialogentail wrote it in format {version}; this one reads format {FORMAT}")
        if version == 0:
            database.executescript(_SCHEMA)
    except BaseException:
        database.close()
        raise
    return database
