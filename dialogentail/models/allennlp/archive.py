"""``model.tar.gz``: read as AllenNLP 0.8 and 2.x write it, and written as 0.8 does.

The files that its config names were often named on another machine, and are looked for here too.
"""

import io
import json
import logging
import os
import tarfile
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cache
from pathlib import Path, PurePosixPath
from typing import Any

from dialogentail.datasets.download import fetch, fetch_url, is_url
from dialogentail.datasets.manifest import MANIFEST
from dialogentail.datasets.published import ELMO_OPTIONS, ELMO_WEIGHTS, INFERCONVAI, elmo_folder, inferconvai
from dialogentail.dialogue import LABELS
from dialogentail.errors import InputError, newer_format
from dialogentail.io.archive import unpacked
from dialogentail.io.files import StrPath, atomic_path
from dialogentail.io.json_files import read_json
from dialogentail.models.allennlp.config import ArchivedConfig, ElmoOptions, EsimConfig, parse, read_elmo_options
from dialogentail.models.fingerprint import fingerprint, identify
from dialogentail.version import __version__

logger = logging.getLogger(__name__)

LABELS_FILE, WORDS_FILE = "vocabulary/labels.txt", "vocabulary/tokens.txt"
PADDING, UNKNOWN = "@@PADDING@@", "@@UNKNOWN@@"


@dataclass(frozen=True)
class Vocabulary:
    """Which label each logit stands for, and which word each embedding row.

    `words` starts with `PADDING` and holds `UNKNOWN`; it is empty for a model with no word embedding.
    """

    labels: tuple[str, ...]
    words: tuple[str, ...] = ()

    def as_files(self) -> dict[str, str]:
        files = {LABELS_FILE: self.labels, "vocabulary/non_padded_namespaces.txt": ("*tags", "*labels")}
        if self.words:
            files[WORDS_FILE] = self.words[1:]
        return {name: "".join(f"{entry}\n" for entry in entries) for name, entries in files.items()}


ARCHIVE_NAME, CONFIG_FILE, WEIGHTS_FILE, STAMP_FILE = "model.tar.gz", "config.json", "weights.th", "dialogentail.json"
NEEDED = (STAMP_FILE, CONFIG_FILE, WEIGHTS_FILE, LABELS_FILE, WORDS_FILE, "fta/*.options_file")


@dataclass(frozen=True)
class Members:
    """The files of an archive that scoring needs, packed or not. Errors name the member, not its scratch copy."""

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
            error.path = str(self.archive / name)
            raise

    def lines(self, name: str) -> tuple[str, ...]:
        # Not splitlines, which also breaks at characters that a word may hold.
        text = self.file(name).read_bytes().decode("utf-8-sig", errors="replace")
        return tuple(text.replace("\r\n", "\n").removesuffix("\n").split("\n"))


def _find_archive(name: StrPath) -> Path:
    """An archive, its unpacked folder or, given the folder that training wrote, the archive in it."""
    path = Path(name).expanduser()
    if not path.exists():
        raise InputError("no such file or folder", remedy=f"Name a {ARCHIVE_NAME} or its unpacked folder", path=path)
    return path / ARCHIVE_NAME if (path / ARCHIVE_NAME).is_file() and not (path / WEIGHTS_FILE).exists() else path


@contextmanager
def _read_members(path: Path) -> Iterator[Members]:
    if path.is_dir():
        found = (file for pattern in NEEDED for file in path.glob(pattern) if file.is_file())
        yield Members(path, {file.relative_to(path).as_posix(): file for file in found})
        return
    with unpacked(path, lambda name: any(map(PurePosixPath(name).match, NEEDED))) as files:
        # Someone who packs an unpacked folder again usually packs the folder, not its content.
        root = min(
            (name.removesuffix(CONFIG_FILE) for name in files if name.endswith(CONFIG_FILE)), key=len, default=""
        )
        yield Members(path, {name.removeprefix(root): file for name, file in files.items() if name.startswith(root)})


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
    path = _find_archive(name)
    with _read_members(path) as members:
        config = _config(members)
        vocabulary, weights_file = _vocabulary(members, config), members.file(WEIGHTS_FILE)
        yield Archive(path, config, vocabulary, _elmo_options(members, config, elmo_options), weights_file)


def archive_identity(name: StrPath, elmo_options: StrPath | None = None) -> str:
    """The archive's name, with a hash of all that decides its scores: ELMo options kept outside it too."""
    path = _find_archive(name)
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
    with _read_members(path) as members:
        return _outside_options(members, _config(members))


def _find_options(archive: Path, named: str, given: StrPath | None) -> Path:
    if given is not None:
        if (file := locate(str(given))) is None:
            raise InputError("no such file", remedy="Give --elmo_options ELMo's options.json", path=given)
        return file
    place = Path(os.path.abspath(archive))  # noqa: PTH100 - resolve would follow a link away from its neighbours
    cause, remedy = f"does not hold its ELMo options, and {named} was not found", "Name that file with --elmo_options"
    try:
        file = _locate_moved(named, [place, *place.parents[:2]])
    except InputError as error:
        raise InputError(f"{cause} ({error.cause})", remedy=remedy, path=archive) from error
    if file is None:
        raise InputError(cause, remedy=remedy, path=archive)
    return file


def locate(location: str, folders: Sequence[Path] = ()) -> Path | None:
    """The file at `location`: as it stands, under one of `folders`, or downloaded if it is public data or a URL."""
    if is_url(location):
        # AllenNLP's bucket has two addresses, one in the configs of each generation.
        url = location.replace("//allennlp.s3.amazonaws.com/", "//s3-us-west-2.amazonaws.com/allennlp/")
        published = next((name for name, remote in MANIFEST.items() if remote.url == url), None)
        return _fetch_public(published) if published else fetch_url(location)
    file = _first_file([Path(location), *(folder / location for folder in folders)])
    return _fetch_public(location) if file is None and location in MANIFEST else file


def _locate_moved(location: str, folders: Sequence[Path]) -> Path | None:
    """As `locate`, but before any download try each tail of `location`, down to its last part, under `folders`."""
    parts = PurePosixPath(location.replace("\\", "/").lstrip("/")).parts
    tails = [folder.joinpath(*parts[start:]) for start in range(len(parts)) for folder in folders]
    return _first_file([Path(location), *tails]) or locate(location)


def _fetch_public(name: str) -> Path:
    """A file of the manifest. Those that have no known hash are checked by parsing."""
    if split := next((split for split, each in INFERCONVAI.items() if each == name), None):
        return inferconvai(split)
    if name == ELMO_WEIGHTS:
        return elmo_folder() / PurePosixPath(name).name
    return fetch(name, read_json if name == ELMO_OPTIONS else None)


def _first_file(candidates: Iterable[Path]) -> Path | None:
    # Path.is_file raises at a folder that may not be entered, such as the home of whoever trained the model.
    return next(filter(os.path.isfile, candidates), None)
