"""Scores kept in SQLite by content and signature. Whatever goes wrong here costs time, never a result."""

import hashlib
import json
import logging
import sqlite3
import zlib
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import closing, suppress
from dataclasses import astuple, dataclass
from pathlib import Path
from typing import Any, Generic, TypeVar

from dialogentail.dialogue import Example, Generation, Source, Turn, starts_with
from dialogentail.errors import InputError
from dialogentail.io.files import cache_dir, private_cache_dir
from dialogentail.metrics.base import Row
from dialogentail.scores.passages import may_quote, with_offsets, with_passages
from dialogentail.scores.signatures import meaning, meaning_in_format_1, without_version

logger = logging.getLogger(__name__)

T = TypeVar("T")

FORMAT = 2
_OWNER_ONLY = 0o600
_SECONDS_TO_WAIT_FOR_A_LOCK = 20
_KEYS_PER_QUERY = 500
_KEY_ENDING = "|dialogentail:0.1.0"  # part of the format: every release makes its keys as the first one did
_ERASED = "erased"  # marks a row that lost its quotes in the migration
_TABLES = (
    "signatures (id INTEGER PRIMARY KEY, text TEXT NOT NULL UNIQUE)",
    "scores (key BLOB PRIMARY KEY, signature INTEGER NOT NULL, row BLOB NOT NULL, checksum INTEGER NOT NULL) "
    "WITHOUT ROWID",
    # A key cannot be made anew without its text, so a signature of format 1 passes to the first run that matches it.
    "former_signatures (text TEXT PRIMARY KEY, heir TEXT)",
)


def cache_path() -> Path:
    return cache_dir() / "scores.sqlite"


class _ListHasher(Generic[T]):
    """Hashes the JSON of a list, going on from the list before it where that is a prefix, as in a chat."""

    def __init__(self, plain: Callable[[T], object]) -> None:
        self._plain = plain
        self._items: Sequence[T] = ()
        self._hash = hashlib.sha256(b"[[")

    def __call__(self, items: Sequence[T]) -> "hashlib._Hash":
        if not (known := len(self._items) if starts_with(items, self._items) else 0):
            self._hash = hashlib.sha256(b"[[")
        if added := items[known:]:
            self._hash.update(b", " * bool(known) + json.dumps(list(map(self._plain, added)))[1:-1].encode())
        self._items = items
        return self._hash.copy()


class ContentDigests:
    """A hash of all that a metric may read. Ids, systems and ratings are left out: no score depends on them."""

    def __init__(self) -> None:
        self._history = _ListHasher[Turn](lambda turn: (turn.role, turn.content))
        self._sources = _ListHasher[Source](astuple)

    def __call__(self, example: Example) -> bytes:
        rest: list[object] = [example.response, example.references, example.persona]
        if example.system_prompt:
            rest.append(example.system_prompt)
        if example.sources:
            rest.append({"sources": self._sources(example.sources).hexdigest()})
        if example.generation != Generation():
            rest.append({"generation": astuple(example.generation)})
        digest = self._history(example.history)
        digest.update(b"], " + json.dumps(rest)[1:].encode())
        return digest.digest()


class ScoreCache:
    """Each call is one short transaction, so runs can share the file and a kill undoes only the call under way."""

    def __init__(self) -> None:
        self._path = cache_path()
        self._readable = self._writable = True

    def get(self, signature: str, columns: Sequence[str], examples: Mapping[bytes, Example]) -> dict[bytes, Row]:
        """By digest, the rows that are there and whole."""
        if not self._readable:
            return {}
        rows: dict[bytes, Row] = {}
        try:
            with closing(_connect(self._path)) as database:
                for spelling in _spellings(database, signature):
                    wanted = _keys(spelling, columns, [digest for digest in examples if digest not in rows])
                    for key, stored in _select(database, list(wanted)):
                        if _ERASED not in stored:
                            rows[wanted[key]] = with_passages(stored, examples[wanted[key]])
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

    def put(
        self, signature: str, columns: Sequence[str], rows: Mapping[bytes, Row], examples: Mapping[bytes, Example]
    ) -> None:
        if not (rows and self._writable):
            return
        keys = _keys(signature, columns, list(rows))
        sealed = {key: _sealed(key, with_offsets(rows[digest], examples[digest])) for key, digest in keys.items()}
        try:
            with closing(_connect(self._path)) as database, database:
                database.execute("INSERT OR IGNORE INTO signatures (text) VALUES (?)", [signature])
                (number,) = database.execute("SELECT id FROM signatures WHERE text = ?", [signature]).fetchone() or [0]
                database.executemany(
                    "INSERT OR REPLACE INTO scores VALUES (?, ?, ?, ?)",
                    [(key, number, *row_and_checksum) for key, row_and_checksum in sealed.items()],
                )
        except (sqlite3.Error, OSError, ValueError) as error:
            self._writable = False
            logger.warning("The cache %s cannot be written (%s), so new scores are not kept.", self._path, error)


def _keys(signature: str, columns: Sequence[str], digests: Sequence[bytes]) -> dict[bytes, bytes]:
    prefix = json.dumps([without_version(signature) + _KEY_ENDING, columns]).encode()
    return {hashlib.sha256(prefix + digest).digest()[:16]: digest for digest in digests}


def _sealed(key: bytes, stored: Mapping[str, Any]) -> tuple[bytes, int]:
    """SQLite notices damage to its own structure, but not a changed digit."""
    row = json.dumps(stored, separators=(",", ":")).encode()
    return row, zlib.crc32(key + row)


def _select(database: sqlite3.Connection, keys: Sequence[bytes]) -> Iterator[tuple[bytes, dict[str, Any]]]:
    for start in range(0, len(keys), _KEYS_PER_QUERY):
        wanted = keys[start : start + _KEYS_PER_QUERY]
        query = f"SELECT key, row, checksum FROM scores WHERE key IN ({','.join('?' * len(wanted))})"
        for key, row, checksum in database.execute(query, wanted).fetchall():
            if isinstance(row, bytes) and zlib.crc32(key + row) == checksum:
                yield key, json.loads(row)


def _spellings(database: sqlite3.Connection, signature: str) -> Iterator[str]:
    """`signature`, and as format 1 spelled it."""
    yield signature
    for text, heir in database.execute("SELECT text, heir FROM former_signatures").fetchall():
        if heir is None and meaning(text) == meaning_in_format_1(signature):
            heir = meaning(signature)
            with suppress(sqlite3.OperationalError), database:  # a read-only cache still serves
                database.execute("UPDATE former_signatures SET heir = ? WHERE text = ?", [heir, text])
        if heir == meaning(signature):
            yield text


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
    private_cache_dir()
    if not path.exists():
        path.touch(_OWNER_ONLY)  # SQLite gives its journal the same mode
    database = sqlite3.connect(path, timeout=_SECONDS_TO_WAIT_FOR_A_LOCK)
    try:
        (version,) = database.execute("PRAGMA user_version").fetchone()
        if version > FORMAT:
            raise ValueError(f"a newer dialogentail wrote it in format {version}; this one reads format {FORMAT}")
        if version < FORMAT:
            _migrate(database, path)
    except BaseException:
        database.close()
        raise
    return database


def _migrate(database: sqlite3.Connection, path: Path) -> None:
    """From an empty file, or from format 1, which kept quoted text and was readable by all."""
    path.chmod(path.stat().st_mode & _OWNER_ONLY)
    database.execute("PRAGMA secure_delete = ON")
    database.create_function("without_text", 3, _without_text)
    database.create_function("crc32", 2, lambda key, row: zlib.crc32(key + row))
    with database:
        database.execute("BEGIN IMMEDIATE")
        (version,) = database.execute("PRAGMA user_version").fetchone()  # another run may have got here first
        for table in _TABLES:
            database.execute(f"CREATE TABLE IF NOT EXISTS {table}")
        if version == 1:
            database.execute("INSERT INTO former_signatures (text) SELECT text FROM signatures")
            database.execute("UPDATE scores SET row = without_text(key, row, checksum)")
            database.execute("UPDATE scores SET checksum = crc32(key, row)")
        database.execute(f"PRAGMA user_version = {FORMAT}")
    if version == 1:
        database.execute("VACUUM")  # pages that were freed earlier may hold text too


def _without_text(key: bytes, row: object, checksum: int) -> bytes:
    if not isinstance(row, bytes) or zlib.crc32(key + row) != checksum:
        return json.dumps({_ERASED: True}).encode()
    cells = json.loads(row)
    kept = {column: cell for column, cell in cells.items() if not may_quote(column, cell)}
    return row if len(kept) == len(cells) else json.dumps(kept | {_ERASED: True}).encode()
