"""``model.tar.gz``: read as AllenNLP 0.8 and 2.x write it, and written as 0.8 does."""

import io
import json
import logging
import tarfile
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from dialogentail.dialogue import LABELS
from dialogentail.errors import InputError
from dialogentail.formats.archive import unpacked
from dialogentail.formats.files import StrPath, atomic_path
from dialogentail.formats.json_files import read_json
from dialogentail.models.allennlp.config import ArchivedConfig, EsimConfig
from dialogentail.models.allennlp.elmo_options import ElmoOptions, read_elmo_options
from dialogentail.models.allennlp.locations import PUBLISHED_ELMO_OPTIONS, locate, locate_moved
from dialogentail.models.allennlp.schema import parse
from dialogentail.models.allennlp.vocabulary import LABELS_FILE, PADDING, UNKNOWN, WORDS_FILE, Vocabulary
from dialogentail.version import __version__

logger = logging.getLogger(__name__)

ARCHIVE_NAME, CONFIG_FILE, WEIGHTS_FILE = "model.tar.gz", "config.json", "weights.th"
_STAMP_FILE, _FORMAT_VERSION = "dialogentail.json", 1


@dataclass(frozen=True)
class Archive:
    config: EsimConfig
    vocabulary: Vocabulary
    elmo_options: ElmoOptions | None
    weights_file: Path


@contextmanager
def open_archive(path: StrPath, elmo_options: StrPath | None = None) -> Iterator[Archive]:
    """Read an archive, its unpacked folder or the folder that holds it. The weights file lasts for the block."""
    path = Path(path)
    if (path / ARCHIVE_NAME).is_file() and not (path / WEIGHTS_FILE).exists():
        path /= ARCHIVE_NAME
    with _member_files(path) as files:
        members = _Members(path, files)
        if _STAMP_FILE in files:
            _check_format(members.json(_STAMP_FILE), path)
        config = parse(ArchivedConfig, members.json(CONFIG_FILE), path / CONFIG_FILE)
        vocabulary, weights_file = _vocabulary(members, config), members.file(WEIGHTS_FILE)
        yield Archive(config, vocabulary, _elmo_options(members, config, elmo_options), weights_file)


def write_archive(
    path: Path, config: Mapping[str, Any], vocabulary: Vocabulary, weights_file: Path, named_files: Mapping[str, Path]
) -> None:
    """`named_files` are those that the model needs, by the dotted config key that names each."""
    documents = {CONFIG_FILE: config, _STAMP_FILE: {"format_version": _FORMAT_VERSION, "written_by": __version__}}
    if named_files:
        documents["files_to_archive.json"] = {key: file.name for key, file in named_files.items()}
    texts = {name: json.dumps(document, indent=2) for name, document in documents.items()} | vocabulary.as_files()
    files = {WEIGHTS_FILE: weights_file} | {f"fta/{key}": file for key, file in named_files.items()}
    # Weights hardly compress, so more effort would only cost time.
    with atomic_path(path) as scratch, tarfile.open(scratch, "w:gz", compresslevel=1) as archive:
        for name, text in texts.items():
            archive.addfile(_header(name, len(text.encode())), io.BytesIO(text.encode()))
        for name, file in files.items():
            with file.open("rb") as content:
                archive.addfile(_header(name, file.stat().st_size), content)


def _header(name: str, size: int) -> tarfile.TarInfo:
    header = tarfile.TarInfo(name)
    header.size = size
    return header


@dataclass(frozen=True)
class _Members:
    """An archive's files. Errors name the member, not its scratch copy."""

    archive: Path
    files: Mapping[str, Path]

    def file(self, name: str) -> Path:
        if name not in self.files:
            raise InputError(
                f"holds no {name}", remedy=f"Name the {ARCHIVE_NAME} that training wrote", path=self.archive
            )
        return self.files[name]

    def json(self, name: str) -> Any:
        file = self.file(name)
        try:
            return read_json(file)
        except InputError as error:
            raise InputError(error.cause, remedy=error.remedy, path=self.archive / name, line=error.line) from error

    def lines(self, name: str) -> tuple[str, ...]:
        # Not splitlines: a word may hold any character but a line end.
        text = self.file(name).read_text(encoding="utf-8-sig", errors="replace")
        return tuple(text.removesuffix("\n").split("\n"))


@contextmanager
def _member_files(path: Path) -> Iterator[dict[str, Path]]:
    if path.is_dir():
        files = {file.relative_to(path).as_posix(): file for pattern in ("*", "*/*") for file in path.glob(pattern)}
        yield {name: file for name, file in files.items() if _is_needed(name) and file.is_file()}
        return
    with unpacked(path, _is_needed) as files:
        # Someone who packs an unpacked folder again usually packs the folder, not its content.
        root = min(
            (name.removesuffix(CONFIG_FILE) for name in files if name.endswith(CONFIG_FILE)), key=len, default=""
        )
        yield {name.removeprefix(root): file for name, file in files.items() if name.startswith(root)}


def _is_needed(name: str) -> bool:
    needed = (_STAMP_FILE, CONFIG_FILE, WEIGHTS_FILE, LABELS_FILE, WORDS_FILE)
    return name.endswith(".options_file") or f"/{name}".endswith(tuple(f"/{each}" for each in needed))


def _check_format(stamp: Any, path: Path) -> None:
    version = stamp.get("format_version") if isinstance(stamp, dict) else None
    if not isinstance(version, int) or version > _FORMAT_VERSION:
        cause = f"is an archive of format {version!r:.20}, and this release reads up to {_FORMAT_VERSION}"
        raise InputError(cause, remedy="Upgrade dialogentail", path=path)


def _vocabulary(members: _Members, config: EsimConfig) -> Vocabulary:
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


def _elmo_options(members: _Members, config: EsimConfig, given: StrPath | None) -> ElmoOptions | None:
    if config.elmo is None:
        return None
    key, elmo = config.elmo
    if (member := f"fta/{key}.options_file") in members.files:
        if given is not None:
            logger.warning("%s holds its own ELMo options, so %s is not used.", members.archive, given)
        return parse(ElmoOptions, members.json(member), members.archive / member)
    if given is not None:
        return read_elmo_options(locate(str(given)) or Path(given))

    named = elmo.options_file or PUBLISHED_ELMO_OPTIONS
    place = members.archive.absolute()
    cause, remedy = f"does not hold its ELMo options, and {named} was not found", "Name that file with --elmo_options"
    try:
        file = locate_moved(named, [place, *place.parents[:2]])
    except InputError as error:
        raise InputError(f"{cause} ({error.cause})", remedy=remedy, path=members.archive) from error
    if file is None:
        raise InputError(cause, remedy=remedy, path=members.archive)
    return read_elmo_options(file)
