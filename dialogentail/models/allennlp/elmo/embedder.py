"""ELMo as an embedding for the semantic and word metrics."""

from collections.abc import Iterator, Sequence
from pathlib import Path

import numpy as np

from dialogentail.errors import InputError
from dialogentail.formats.files import StrPath
from dialogentail.models.allennlp.elmo.hdf5 import load_bilm
from dialogentail.models.allennlp.elmo.inference import MAX_TOKENS, exact_inference, token_batches
from dialogentail.models.allennlp.elmo_options import read_elmo_options
from dialogentail.models.device import pick_device


class ElmoEmbedder:
    """The mean of ELMo's layers over words split at white space, as in the paper. Every text starts from a zero state.

    `folder` holds ``options.json`` and ``weights.hdf5``; the names may have a prefix, as the published ones do.
    """

    def __init__(self, folder: StrPath, device: str = "auto") -> None:
        place = pick_device(device)
        options = read_elmo_options(_only_file(Path(folder), "*options.json"))
        self._bilm = load_bilm(options, _only_file(Path(folder), "*.hdf5")).to(place)

    def embed_sentences(self, texts: Sequence[str]) -> list[np.ndarray | None]:
        means = {words: vectors.mean(axis=0) for words, vectors in self._embed(texts)}
        return [means.get(_words(text)) for text in texts]

    def embed_words(self, texts: Sequence[str]) -> list[np.ndarray]:
        vectors = dict(self._embed(texts))
        vectors[()] = np.zeros((0, 2 * self._bilm.options.lstm.projection_dim), dtype=np.float32)
        return [vectors[_words(text)] for text in texts]

    def _embed(self, texts: Sequence[str]) -> Iterator[tuple[tuple[str, ...], np.ndarray]]:
        """Each distinct sentence that has words, with their vectors."""
        sentences = sorted(filter(None, map(_words, texts)), key=len, reverse=True)
        for batch in token_batches({sentence: len(sentence) + 2 for sentence in sentences}):
            with exact_inference():
                vectors = self._bilm(batch).layers.mean(dim=0).cpu()
            for sentence, rows in zip(batch, vectors.split([len(sentence) for sentence in batch]), strict=True):
                yield sentence, rows.numpy()


def _words(text: str) -> tuple[str, ...]:
    """The last words, since a text this long is a history and its newest turns matter most."""
    return tuple(text.split()[-MAX_TOKENS:])


def _only_file(folder: Path, pattern: str) -> Path:
    files = [file for file in folder.glob(pattern) if not file.name.startswith(".")]
    if len(files) != 1:
        raise InputError(
            f"holds {len(files)} files named {pattern}",
            remedy="An ELMo folder has one options.json and one weights.hdf5",
            path=folder,
        )
    return files[0]
