"""The files of an archive that scoring needs, whether it is packed or not."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path, PurePosixPath
from typing import Any

from dialogentail.errors import InputError
from dialogentail.formats.archive import unpacked
from dialogentail.formats.files import StrPath
from dialogentail.formats.json_files import read_json
from dialogentail.models.allennlp.vocabulary import LABELS_FILE, WORDS_FILE

ARCHIVE_NAME, CONFIG_FILE, WEIGHTS_FILE, STAMP_FILE = "model.tar.gz", "config.json", "weights.th", "dialogentail.json"
NEEDED = (STAMP_FILE, CONFIG_FILE, WEIGHTS_FILE, LABELS_FILE, WORDS_FILE, "fta/*.options_file")


@dataclass(frozen=True)
class Members:
    """Errors name the member, not its scratch copy."""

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


def find_archive(name: StrPath) -> Path:
    """An archive, its unpacked folder or, given the folder that training wrote, the archive in it."""
    path = Path(name).expanduser()
    if not path.exists():
        raise InputError("no such file or folder", remedy=f"Name a {ARCHIVE_NAME} or its unpacked folder", path=path)
    return path / ARCHIVE_NAME if (path / ARCHIVE_NAME).is_file() and not (path / WEIGHTS_FILE).exists() else path


@contextmanager
def read_members(path: Path) -> Iterator[Members]:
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
