"""The address, size and hash of each file that can be downloaded.

A rated set lists its files beside its reader. The many files of corpora, grounding sets, pairs and embeddings are in
``manifest.txt``.
"""

import hashlib
from collections.abc import Mapping
from dataclasses import dataclass
from importlib.resources import files
from pathlib import Path

TOOLKIT_BUCKET = "https://s3.ca-central-1.amazonaws.com/ehsk-research"
"""Where the 2019 toolkit kept its data."""


@dataclass(frozen=True, slots=True)
class RemoteFile:
    url: str
    size: int | None = None
    sha256: str | None = None

    def fault(self, path: Path) -> str | None:
        """How the file at `path` differs from what is known of this one, as a predicate."""
        if (fault := self.size_fault(path)) or not self.sha256:
            return fault
        with path.open("rb") as file:
            same = hashlib.file_digest(file, "sha256").hexdigest() == self.sha256
        return None if same else f"does not have the SHA-256 {self.sha256}"

    def size_fault(self, path: Path) -> str | None:
        size = path.stat().st_size
        if self.size is not None and size != self.size:
            return f"has {size:,} bytes, not {self.size:,}"
        return None if size else "is empty"


MANIFEST: dict[str, RemoteFile] = {}
"""By path within the data folder."""


def remote_files(folder: str, address: str, pins: Mapping[str, tuple[int, str] | None]) -> tuple[str, ...]:
    """List files for download, and give their paths within the data folder, where `folder` mirrors `address`.

    `pins` holds each file's size in bytes and SHA-256, where known. A file that has another name at its address is
    written ``OURS=THEIRS``.
    """
    listed = {}
    for names, pin in pins.items():
        name, _, remote_name = names.partition("=")
        listed[f"{folder}/{name}"] = RemoteFile(f"{address}/{remote_name or name}", *pin or ())
    MANIFEST.update(listed)
    return tuple(listed)


def files_under(prefix: str) -> tuple[str, ...]:
    return tuple(path for path in MANIFEST if path.startswith(prefix))


def identify(path: Path) -> str | None:
    """The pinned file of which `path` is an exact copy, whatever it is called."""
    pinned = ((name, remote) for name, remote in MANIFEST.items() if remote.sha256)
    return next((name for name, remote in pinned if not remote.fault(path)), None) if path.is_file() else None


def _list_training_files() -> None:
    folder = address = ""
    for line in files("dialogentail.datasets").joinpath("manifest.txt").read_text(encoding="utf-8").splitlines():
        if line.startswith(" "):
            name, *pin = line.split()
            remote_files(folder, address, {name: (int(pin[0]), pin[1]) if pin else None})
        elif line and not line.startswith("#"):
            folder, address = line.split()


_list_training_files()
