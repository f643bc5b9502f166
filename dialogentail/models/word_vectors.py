"""Embeddings that give each word one fixed vector: GloVe, word2vec, fastText and spaCy's."""

import hashlib
import logging
from array import array
from collections.abc import Callable, Sequence
from contextlib import suppress
from pathlib import Path
from tempfile import TemporaryFile
from typing import BinaryIO

import numpy as np

from dialogentail.errors import InputError
from dialogentail.formats.files import atomic_path, cache_dir
from dialogentail.formats.vectors import read_vectors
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
        table = cache_dir() / "vectors" / f"{fingerprint(path)}.v1"
        with suppress(OSError, ValueError):
            return _map_table(table)
        try:
            table.parent.mkdir(parents=True, exist_ok=True)
            TemporaryFile(dir=table.parent).close()  # Tells a read-only cache from a fault in the vector file.
            with atomic_path(table) as scratch, scratch.open("wb") as stream:
                _write_table(path, stream)
            return _map_table(table)
        except OSError as error:
            logger.warning("Cannot keep the parsed vectors in %s (%s): holding them in memory.", table.parent, error)
    return dict(reversed(list(read_vectors(path)))).get


def _write_table(path: Path, stream: BinaryIO) -> None:
    """A row of float32 for each word; then, as uint64, the words' hashes in order, their rows, and the shape."""
    hashes, dimensions = array("Q"), 0
    for word, vector in read_vectors(path):
        hashes.append(_hash(word))
        dimensions = len(vector)
        stream.write(vector.tobytes())
    stream.write(bytes(stream.tell() % 8))
    rows = np.argsort(hashes, kind="stable")  # Of a repeated word, the first vector counts.
    for part in (np.asarray(hashes)[rows], rows, np.array([len(rows), dimensions])):
        stream.write(part.astype(np.uint64).tobytes())


def _map_table(table: Path) -> Lookup:
    numbers = np.asarray(np.memmap(table, np.uint64, mode="r"))
    count, dimensions = map(int, numbers[-2:])
    if not count or len(numbers) != (count * dimensions + 1) // 2 + 2 * count + 2:
        raise ValueError(f"{table} is damaged")
    matrix = numbers.view(np.float32)[: count * dimensions].reshape(count, dimensions)
    hashes, rows = numbers[-2 - 2 * count : -2].reshape(2, count)

    def lookup(word: str) -> np.ndarray | None:
        key = np.uint64(_hash(word))
        place = hashes.searchsorted(key)
        return matrix[rows[place]] if place < count and hashes[place] == key else None

    return lookup


def _hash(word: str) -> int:
    """Searching mapped hashes spares building a dictionary of millions of words in every run."""
    return int.from_bytes(hashlib.blake2b(word.encode(errors="replace"), digest_size=8).digest())
