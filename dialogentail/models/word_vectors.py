"""Embeddings that give each word one fixed vector: GloVe, word2vec, fastText and spaCy's."""

import hashlib
import logging
from array import array
from collections.abc import Callable, Sequence
from contextlib import suppress
from pathlib import Path
from tempfile import TemporaryFile
from typing import NamedTuple

import numpy as np

from dialogentail.errors import InputError
from dialogentail.io.files import atomic_path, cache_dir, private_cache_dir
from dialogentail.io.vectors import read_vectors
from dialogentail.models.fingerprint import fingerprint
from dialogentail.text import tokenize

logger = logging.getLogger(__name__)

Lookup = Callable[[str], np.ndarray | None]

_CACHE_FROM_BYTES = 2**20


class StaticEmbedder:
    """Looks each token up as written, and then in lower case. A vector of zeros is an unknown word."""

    def __init__(self, lookup: Lookup) -> None:
        self._lookup = lookup

    def embed_sentences(self, texts: Sequence[str]) -> list[np.ndarray | None]:
        return [words.mean(axis=0) if len(words := self._known_words(text)) else None for text in texts]

    def embed_words(self, texts: Sequence[str]) -> list[np.ndarray]:
        return [self._known_words(text) for text in texts]

    def _known_words(self, text: str) -> np.ndarray:
        vectors = []
        for token in tokenize(text.replace("’", "'")):
            for spelling in (token, token.lower()):
                if (vector := self._lookup(spelling)) is not None and vector.any():
                    vectors.append(vector)
                    break
        return np.array(vectors, np.float32) if vectors else np.empty((0, 0), np.float32)


def spacy_vectors(pipeline: Path) -> Lookup:
    """The vectors of a saved pipeline. Its components and config are not loaded, since they can name code to run."""
    from spacy.vocab import Vocab

    try:
        vocabulary = Vocab().from_disk(pipeline / "vocab", exclude=["lookups"])
    except (OSError, ValueError, EOFError) as error:
        cause = f"its vectors cannot be read ({error})"
        raise InputError(cause, remedy="Install or copy the pipeline again", path=pipeline) from error
    if not vocabulary.vectors.size:
        raise InputError(
            "has no word vectors", remedy="Name a pipeline that has, such as en_core_web_md", path=pipeline
        )
    return lambda word: np.asarray(vocabulary.get_vector(word)) if vocabulary.has_vector(word) else None


def vectors_in_file(path: Path) -> Lookup:
    """The vectors of a file. A large one is parsed once into the cache folder, and from then on memory-mapped."""
    if path.stat().st_size >= _CACHE_FROM_BYTES:
        stem = cache_dir() / "vectors" / fingerprint(path)
        for load in (_load_table, _load_table_of_format_1):
            with suppress(OSError, ValueError, EOFError):
                return load(stem).lookup
        try:
            _save_table(path, stem)
            return _load_table(stem).lookup
        except OSError as error:
            logger.warning("Cannot keep the parsed vectors in %s (%s): holding them in memory.", stem.parent, error)
    return dict(reversed(list(read_vectors(path)))).get


class _Table(NamedTuple):
    matrix: np.ndarray  # (words, dimensions), in the order of the file
    by_hash: np.ndarray  # (2, words): the words' hashes in rising order, and their rows of the matrix

    def lookup(self, word: str) -> np.ndarray | None:
        (hashes, rows), key = self.by_hash, np.uint64(_hash(word))
        place = hashes.searchsorted(key)
        return self.matrix[rows[place]] if place < len(hashes) and hashes[place] == key else None


def _table_files(stem: Path) -> list[Path]:
    return [stem.with_suffix(f".v2.{part}.npy") for part in _Table._fields]


def _save_table(path: Path, stem: Path) -> None:
    private_cache_dir(stem.parent.name)
    hashes = array("Q")
    with TemporaryFile(dir=stem.parent) as spill:  # The matrix may take gigabytes, so it is never held in memory.
        for word, vector in read_vectors(path):
            hashes.append(_hash(word))
            spill.write(vector.tobytes())
        spill.flush()
        matrix = np.memmap(spill, np.float32, mode="r").reshape(len(hashes), -1)
        rows = np.argsort(hashes, kind="stable")  # Of a repeated word, the first vector counts.
        table = _Table(matrix, np.array([np.asarray(hashes)[rows], rows], np.uint64))
        for file, part in zip(_table_files(stem), table, strict=True):
            with atomic_path(file) as scratch, scratch.open("wb") as stream:
                np.save(stream, part)


def _load_table(stem: Path) -> _Table:
    return _Table(*(np.asarray(np.load(file, mmap_mode="r")) for file in _table_files(stem)))


def _load_table_of_format_1(stem: Path) -> _Table:
    """One file: the matrix, padded to 8 bytes; then, as uint64, the hashes, their rows, and the matrix's shape."""
    numbers = np.asarray(np.memmap(stem.with_suffix(".v1"), np.uint64, mode="r"))
    count, dimensions = map(int, numbers[-2:])
    if not count or len(numbers) != (count * dimensions + 1) // 2 + 2 * count + 2:
        raise ValueError(f"{stem}.v1 is damaged")
    matrix = numbers.view(np.float32)[: count * dimensions].reshape(count, dimensions)
    return _Table(matrix, numbers[-2 - 2 * count : -2].reshape(2, count))


def _hash(word: str) -> int:
    """Searching mapped hashes spares building a dictionary of millions of words in every run."""
    return int.from_bytes(hashlib.blake2b(word.encode(errors="replace"), digest_size=8).digest())
