"""A judge on disk: ``judge.json`` and safetensors files, in either of two formats. Reading it does not import torch."""

import json
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Self

from dialogentail.errors import InputError, newer_format
from dialogentail.io.files import StrPath, write_text
from dialogentail.io.json_files import read_json
from dialogentail.models.fingerprint import identify

FORMAT_VERSION = 2
DESCRIPTION = "judge.json"

_SHIPPED = Path(__file__).parent / "weights"
SMALL_JUDGE, LARGE_JUDGE = _SHIPPED / "coherence_v1", _SHIPPED / "coherence_large"
JUDGE, OPEN_JUDGE = _SHIPPED / "coherence", _SHIPPED / "coherence_open"

_REMEDY = "Name a folder that `dialogentail train judge` or a script in training/ wrote"


@dataclass(frozen=True)
class Base:
    """The lowest `layers` layers of the encoder at `source`, a hub name with its revision or a folder."""

    source: str
    layers: int

    @property
    def name(self) -> str:
        return self.source.partition("@")[0]


@dataclass(frozen=True)
class JudgeFolder:
    """Format 1: cross-encoders. Each gives one logit for each of `outputs`, and the judge's are their means."""

    path: Path
    bases: tuple[Base, ...]
    outputs: tuple[str, ...]

    @classmethod
    def read(cls, folder: StrPath) -> Self:
        if not isinstance(judge := read_judge(folder), cls):
            raise InputError("is a judge of format 2, and one of format 1 is needed", remedy=_REMEDY, path=judge.path)
        return judge

    def write_description(self) -> None:
        bases = [asdict(base) for base in self.bases]
        description = {"format_version": 1, "bases": bases, "outputs": self.outputs}
        write_text(self.path / DESCRIPTION, json.dumps(description, indent=2) + "\n")

    def weights(self, network: int) -> Path:
        return self.path / f"member{network}.safetensors"

    @property
    def identity(self) -> str:
        return identify(self.path, (DESCRIPTION, "member*.safetensors"))


@dataclass(frozen=True)
class HeadsFolder:
    """Format 2: small networks over the frozen `encoder`, a hub name with its revision or a folder.

    With `builds_on_v1`, the quality head also reads the small judge of format 1 that ships, and falls under its terms.
    """

    path: Path
    encoder: str
    builds_on_v1: bool

    def write_description(self) -> None:
        description = {"format_version": 2, "encoder": self.encoder, "builds_on_v1": self.builds_on_v1}
        write_text(self.path / DESCRIPTION, json.dumps(description, indent=2) + "\n")

    @property
    def detectors(self) -> Path:
        return self.path / "detectors.safetensors"

    @property
    def quality(self) -> Path:
        return self.path / "quality.safetensors"

    @property
    def identity(self) -> str:
        return identify(self.path, (DESCRIPTION, self.detectors.name, self.quality.name))


def read_judge(folder: StrPath) -> JudgeFolder | HeadsFolder:
    path = Path(folder).expanduser()
    if not holds_judge(path):
        raise InputError(f"is not a folder with a {DESCRIPTION}", remedy=_REMEDY, path=path)
    match read_json(path / DESCRIPTION):
        case {"format_version": int(version)} if version > FORMAT_VERSION:
            raise newer_format("a judge", version, FORMAT_VERSION, path)
        case {"format_version": 2, "encoder": str(encoder), "builds_on_v1": bool(builds_on_v1)}:
            return HeadsFolder(path, encoder, builds_on_v1)
        case {"format_version": 1, "bases": [_, *_] as bases, "outputs": ["coherence", *_] as outputs} if all(
            map(_is_base, bases)
        ):
            return JudgeFolder(path, tuple(Base(base["source"], base["layers"]) for base in bases), tuple(outputs))
    raise InputError("does not describe a judge", remedy=_REMEDY, path=path / DESCRIPTION)


def holds_judge(folder: StrPath) -> bool:
    return (Path(folder).expanduser() / DESCRIPTION).is_file()


def _is_base(value: object) -> bool:
    match value:
        case {"source": str(), "layers": int(layers)}:
            return layers > 0
    return False
