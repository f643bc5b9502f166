"""``model.tar.gz``: read as AllenNLP 0.8 and 2.x write it, and written as 0.8 does."""

import io
import json
import logging
import os
import tarfile
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import Any

from dialogentail.datasets.published import ELMO_OPTIONS
from dialogentail.dialogue import LABELS
from dialogentail.errors import InputError, newer_format
from dialogentail.formats.files import StrPath, atomic_path
from dialogentail.models.allennlp.config import ArchivedConfig, EsimConfig
from dialogentail.models.allennlp.elmo_options import ElmoOptions, read_elmo_options
from dialogentail.models.allennlp.locations import locate, locate_moved
from dialogentail.models.allennlp.members import (
    CONFIG_FILE,
    NEEDED,
    STAMP_FILE,
    WEIGHTS_FILE,
    Members,
    find_archive,
    read_members,
)
from dialogentail.models.allennlp.schema import parse
from dialogentail.models.allennlp.vocabulary import LABELS_FILE, PADDING, UNKNOWN, WORDS_FILE, Vocabulary
from dialogentail.models.fingerprint import fingerprint, identify
from dialogentail.version import __version__

logger = logging.getLogger(__name__)

_FORMAT_VERSION = 1


@dataclass(frozen=True)
class Archive:
    path: Path
    config: EsimConfig
    vocabulary: Vocabulary
    elmo_options: ElmoOptions | None
    weights_file: Path


@contextmanager
def open_archive(name: StrPath, elmo_options: StrPath | None = None) -> Iterator[Archive]:
    """Read all but the weights, whose file lasts for the block."""
    path = find_archive(name)
    with read_members(path) as members:
        config = _config(members)
        vocabulary, weights_file = _vocabulary(members, config), members.file(WEIGHTS_FILE)
        yield Archive(path, config, vocabulary, _elmo_options(members, config, elmo_options), weights_file)


def archive_identity(name: StrPath, elmo_options: StrPath | None = None) -> str:
    """The archive's name, with a hash of all that decides its scores: ELMo options kept outside it too."""
    path = find_archive(name)
    identity = identify(path, NEEDED)
    named = _remembered_outside_options(path, identity)
    return f"{identity}+{fingerprint(_find_options(path, named, elmo_options))}" if named else identity


def write_archive(
    path: Path, config: Mapping[str, Any], vocabulary: Vocabulary, weights_file: Path, named_files: Mapping[str, Path]
) -> None:
    """`named_files` are those that the model needs, by the dotted config key that names each."""
    documents = {CONFIG_FILE: config, STAMP_FILE: {"format_version": _FORMAT_VERSION, "written_by": __version__}}
    if named_files:
        documents["files_to_archive.json"] = {key: file.name for key, file in named_files.items()}
    texts = {name: json.dumps(document, indent=2) for name, document in documents.items()} | vocabulary.as_files()
    files = {WEIGHTS_FILE: weights_file} | {f"fta/{key}": file for key, file in named_files.items()}
    # Stored, not compressed: weights shrink by only 7%, which is not worth the wait at each save and load.
    with atomic_path(path) as scratch, tarfile.open(scratch, "w:gz", compresslevel=0) as archive:
        for name, text in texts.items():
            archive.addfile(_header(name, len(text.encode())), io.BytesIO(text.encode()))
        for name, file in files.items():
            with file.open("rb") as content:
                archive.addfile(_header(name, file.stat().st_size), content)


def _header(name: str, size: int) -> tarfile.TarInfo:
    header = tarfile.TarInfo(name)
    header.size = size
    return header


def _config(members: Members) -> EsimConfig:
    if STAMP_FILE in members.files:
        stamp = members.json(STAMP_FILE)
        version = stamp.get("format_version") if isinstance(stamp, dict) else None
        if not isinstance(version, int) or version > _FORMAT_VERSION:
            raise newer_format("an archive", f"{version!r:.20}", _FORMAT_VERSION, members.archive)
    config = members.json(CONFIG_FILE)
    if isinstance(config, dict) and "model_type" in config:
        raise InputError("holds a transformer, not ESIM", remedy="Name it with --bert_dir", path=members.archive)
    return parse(ArchivedConfig, config, members.archive / CONFIG_FILE)


def _vocabulary(members: Members, config: EsimConfig) -> Vocabulary:
    labels = tuple(label.strip() for label in members.lines(LABELS_FILE) if label.strip())
    if sorted(labels) != sorted(LABELS):
        raise InputError(
            f"the labels are {list(labels)!r:.100}",
            remedy=f"Use a model trained on {', '.join(LABELS)}",
            path=members.archive / LABELS_FILE,
        )
    words = (PADDING, *members.lines(WORDS_FILE)) if config.word_indexer else ()
    if words and UNKNOWN not in words:
        raise InputError(f"has no line {UNKNOWN}", remedy="Copy the model again", path=members.archive / WORDS_FILE)
    return Vocabulary(labels, words)


def _elmo_options(members: Members, config: EsimConfig, given: StrPath | None) -> ElmoOptions | None:
    if named := _outside_options(members, config):
        file = _find_options(members.archive, named, given)
        logger.info("Taking ELMo's options from %s.", file)
        return read_elmo_options(file)
    if given is not None:
        logger.warning("%s needs no ELMo options from outside, so %s is not used.", members.archive, given)
    if config.elmo is None:
        return None
    member = f"fta/{config.elmo[0]}.options_file"
    return parse(ElmoOptions, members.json(member), members.archive / member)


def _outside_options(members: Members, config: EsimConfig) -> str | None:
    """Where the config says that ELMo's options are, if it needs them and the archive lacks them."""
    if config.elmo is None:
        return None
    key, elmo = config.elmo
    return None if f"fta/{key}.options_file" in members.files else elmo.options_file or ELMO_OPTIONS


@cache
def _remembered_outside_options(path: Path, identity: str) -> str | None:
    """Unpacking a full-size archive takes seconds, so it is done once for each `identity`."""
    with read_members(path) as members:
        return _outside_options(members, _config(members))


def _find_options(archive: Path, named: str, given: StrPath | None) -> Path:
    if given is not None:
        if (file := locate(str(given))) is None:
            raise InputError("no such file", remedy="Give --elmo_options ELMo's options.json", path=given)
        return file
    place = Path(os.path.abspath(archive))  # noqa: PTH100 - resolve would follow a link away from its neighbours
    cause, remedy = f"does not hold its ELMo options, and {named} was not found", "Name that file with --elmo_options"
    try:
        file = locate_moved(named, [place, *place.parents[:2]])
    except InputError as error:
        raise InputError(f"{cause} ({error.cause})", remedy=remedy, path=archive) from error
    if file is None:
        raise InputError(cause, remedy=remedy, path=archive)
    return file
