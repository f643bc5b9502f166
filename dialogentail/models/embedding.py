"""Works out what ``--embedding`` names, and loads it once for all the metrics that use it."""

import re
from collections.abc import Callable, Iterable, Sequence
from functools import cached_property, partial
from importlib.metadata import entry_points
from pathlib import Path
from typing import Protocol
from weakref import WeakValueDictionary

import numpy as np

from dialogentail.errors import InputError
from dialogentail.models.fingerprint import identify, precision_setting
from dialogentail.models.transformer.checkpoint import Checkpoint, find_checkpoint
from dialogentail.models.word_vectors import StaticEmbedder, spacy_vectors, vectors_in_file


class Embedder(Protocol):
    """Turns texts into vectors. Unknown words and special tokens never count."""

    def embed_sentences(self, texts: Sequence[str]) -> list[np.ndarray | None]:
        """One vector for each text, or None if it has no known word."""

    def embed_words(self, texts: Sequence[str]) -> list[np.ndarray]:
        """One array of shape (known words, dimensions) for each text."""


DEFAULT_EMBEDDING = "sentence-transformers/all-MiniLM-L6-v2"
MAX_CHARACTERS = 20_000  # Greedy matching takes time and memory by the product of two texts' lengths.

# Generated replies often carry their decoder's markers, which another vocabulary would read as words.
_SPECIAL_TOKEN = re.compile(r"</?(?:s|unk|pad|mask|[bes]os)>|\[(?:cls|sep|unk|pad|mask)\]|\b_+unk_*\b", re.IGNORECASE)
_SPACY_PACKAGE = re.compile(r"[a-z]{2,3}_[a-z]+_[a-z]+_(?:sm|md|lg|trf)")
_VECTOR_SUFFIXES = (".txt", ".vec", ".bin", ".gz", ".zip")


class Embedding:
    """An `Embedder` that loads on first use. It keeps its last answers, which the next metric is about to ask for."""

    def __init__(self, settings: dict[str, str], load: Callable[[], Embedder]) -> None:
        self.settings = settings
        self._load = load
        self._sentences: dict[str, np.ndarray | None] = {}
        self._words: dict[str, np.ndarray] = {}

    def sentences(self, texts: Iterable[str]) -> dict[str, np.ndarray | None]:
        plain = _without_special_tokens(texts)
        if not plain.keys() <= (known := self._sentences).keys():
            known = self._sentences = dict(zip(plain, self._embedder.embed_sentences([*plain.values()]), strict=True))
        return known

    def words(self, texts: Iterable[str]) -> dict[str, np.ndarray]:
        plain = _without_special_tokens(texts)
        if not plain.keys() <= (known := self._words).keys():
            known = self._words = dict(zip(plain, self._embedder.embed_words([*plain.values()]), strict=True))
        return known

    @cached_property
    def _embedder(self) -> Embedder:
        return self._load()


_in_use: WeakValueDictionary[tuple[str, ...], Embedding] = WeakValueDictionary()


def find_embedding(name: str | None, device: str = "auto", fast: bool = False) -> Embedding:
    name = name or DEFAULT_EMBEDDING
    embedding = _resolve(name, device, fast)
    return _in_use.setdefault((name, device, *embedding.settings.values()), embedding)


def _resolve(name: str, device: str, fast: bool) -> Embedding:
    path = _published(name) or _spacy_package(name) or Path(name).expanduser()
    if path.is_file():
        return Embedding({"vectors": identify(path)}, lambda: StaticEmbedder(vectors_in_file(path)))
    if (path / "config.cfg").is_file():
        return Embedding({"spacy": identify(path, ["vocab/*"])}, lambda: StaticEmbedder(spacy_vectors(path)))
    if any(path.glob("*.hdf5")):
        return Embedding({"elmo": identify(path, ["*.hdf5", "*options.json"])}, partial(_elmo, path, device))
    if name.endswith(_VECTOR_SUFFIXES) and not path.exists():
        raise InputError("there is no such vector file", remedy="Check the path given as --embedding", path=path)
    checkpoint = find_checkpoint(name)
    settings = {"model": checkpoint.identity} | precision_setting(fast)
    return Embedding(settings, partial(_transformer, checkpoint, device, fast))


def _published(name: str) -> Path | None:
    if name.lower() not in {"elmo", "glove", "word2vec"}:
        return None
    from dialogentail.datasets import published

    return published.elmo_folder() if name.lower() == "elmo" else published.vectors_file(name.lower())


def _spacy_package(name: str) -> Path | None:
    """The data folder of the installed pipeline `name`, found without importing the package."""
    if Path(name).exists() or "/" in name:
        return None
    for entry in entry_points(group="spacy_models", name=name):
        if entry.dist:
            return Path(str(entry.dist.locate_file(f"{name}/{name}-{entry.dist.version}")))
    if _SPACY_PACKAGE.fullmatch(name):
        raise InputError(f"the spaCy pipeline {name} is not installed", remedy=f"Run: python -m spacy download {name}")
    return None


def _elmo(folder: Path, device: str) -> Embedder:
    from dialogentail.models.allennlp.elmo import ElmoEmbedder

    return ElmoEmbedder(folder, device)


def _transformer(checkpoint: Checkpoint, device: str, fast: bool) -> Embedder:
    from dialogentail.models.transformer.embedder import TransformerEmbedder

    return TransformerEmbedder(checkpoint, device, fast)


def _without_special_tokens(texts: Iterable[str]) -> dict[str, str]:
    return {text: " ".join(_SPECIAL_TOKEN.sub(" ", text[-MAX_CHARACTERS:]).split()) for text in dict.fromkeys(texts)}
