"""The large files of the 2019 toolkit. Their hashes are not known, so a download is checked by parsing it."""

import gzip
import logging
import shutil
import zipfile
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from dialogentail.datasets.download import Check, DownloadError, data_dir, fetch
from dialogentail.datasets.manifest import files_under
from dialogentail.errors import InputError
from dialogentail.io.files import atomic_path
from dialogentail.io.json_files import read_json
from dialogentail.logs.nli import read_nli_pairs

logger = logging.getLogger(__name__)

GLOVE_ZIP, GLOVE = "vectors/glove.840B.300d.zip", "vectors/glove.840B.300d.txt"
WORD2VEC = "vectors/word2vec-google-news-300.gz"
ELMO_OPTIONS, ELMO_WEIGHTS = files_under("elmo/")
INFERCONVAI = dict(zip(("train", "validation"), files_under("nli/inferconvai/"), strict=True))
INFERCONVAI_ARCHIVES = tuple(f"nli/inferconvai/InferConvAI_v1.3_{layout}.tar.gz" for layout in ("jsonl", "tsv"))


def vectors_file(name: str) -> Path:
    """``glove`` (840B.300d, as text) or ``word2vec`` (GoogleNews, binary and gzipped)."""
    otherwise = "give --embedding a vector file of your own"
    if name == "word2vec":
        return _fetch(WORD2VEC, _check_gzip, otherwise)
    text = data_dir() / GLOVE
    if not text.exists():
        archive = _fetch(GLOVE_ZIP, _check_zip, otherwise)
        logger.info("Unpacking %s", archive)
        with (
            _damage_reported(archive),
            zipfile.ZipFile(archive) as members,
            members.open(text.name) as member,
            atomic_path(text) as scratch,
            scratch.open("wb") as copy,
        ):
            shutil.copyfileobj(member, copy)
    return text


def elmo_folder() -> Path:
    """The folder of the original ELMo's options and weights."""
    otherwise = "name a folder that holds ELMo's options and weights"
    _fetch(ELMO_OPTIONS, read_json, otherwise)
    return _fetch(ELMO_WEIGHTS, _check_hdf5, otherwise).parent


def inferconvai(split: str) -> Path:
    """The file to give `read_nli_pairs` for ``train`` or ``validation``: a hand-fetched archive, or the download."""
    for archive in INFERCONVAI_ARCHIVES:
        if (data_dir() / archive).exists():
            return data_dir() / archive
    otherwise = (
        "make your own, and train on the two files that this writes: "
        "dialogentail synthesize convai2 --split 0.1 --exclude report"
    )
    return _fetch(INFERCONVAI[split], read_nli_pairs, otherwise)


def _fetch(relative_path: str, check: Check, otherwise: str) -> Path:
    try:
        return fetch(relative_path, check)
    except DownloadError as error:
        raise DownloadError(error.cause, remedy=f"{error.remedy}, or {otherwise}") from error


@contextmanager
def _damage_reported(path: Path) -> Iterator[None]:
    try:
        yield
    except (zipfile.BadZipFile, gzip.BadGzipFile, zlib.error, EOFError, KeyError) as error:
        raise InputError("the archive is cut off or damaged", remedy="Delete it and run again", path=path) from error


def _check_zip(path: Path) -> None:
    with _damage_reported(path), zipfile.ZipFile(path) as members:
        members.getinfo(Path(GLOVE).name)


def _check_gzip(path: Path) -> None:
    with _damage_reported(path), gzip.open(path) as stream:
        while stream.read(2**20):
            pass


def _check_hdf5(path: Path) -> None:
    import h5py

    try:
        h5py.File(path).close()
    except OSError as error:
        raise InputError("the weights are cut off or are not HDF5", path=path) from error
