"""A judge on disk: ``judge.json`` and one safetensors file for each network. Reading it does not import torch."""

import json
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Self

from dialogentail.errors import InputError, newer_format
from dialogentail.formats.files import StrPath, write_text
from dialogentail.formats.json_files import read_json
from dialogentail.models.fingerprint import identify

FORMAT_VERSION = 1
DESCRIPTION = "judge.json"
SMALL_JUDGE = Path(__file__).parent / "weights" / "coherence"
LARGE_JUDGE = Path(__file__).parent / "weights" / "coherence_large"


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
    """Each network gives one logit for each of `outputs`, and the judge's logits are the networks' means."""

    path: Path
    bases: tuple[Base, ...]
    outputs: tuple[str, ...]

    @classmethod
    def read(cls, folder: StrPath) -> Self:
        path = Path(folder).expanduser()
        remedy = "Name a folder that `dialogentail train judge` or training/judge.sh wrote"
        if not holds_judge(path):
            raise InputError(f"is not a folder with a {DESCRIPTION}", remedy=remedy, path=path)
        match read_json(path / DESCRIPTION):
            case {"format_version": int(version)} if version > FORMAT_VERSION:
                raise newer_format("a judge", version, FORMAT_VERSION, path)
            case {"format_version": 1, "bases": [_, *_] as bases, "outputs": ["coherence", *_] as outputs} if all(
                map(_is_base, bases)
            ):
                return cls(path, tuple(Base(base["source"], base["layers"]) for base in bases), tuple(outputs))
        raise InputError("does not describe a judge", remedy=remedy, path=path / DESCRIPTION)

    def write_description(self) -> None:
        bases = [asdict(base) for base in self.bases]
        description = {"format_version": FORMAT_VERSION, "bases": bases, "outputs": self.outputs}
        write_text(self.path / DESCRIPTION, json.dumps(description, indent=2) + "\n")

    def weights(self, network: int) -> Path:
        return self.path / f"member{network}.safetensors"

    @property
    def identity(self) -> str:
        return identify(self.path, (DESCRIPTION, "member*.safetensors"))


def holds_judge(folder: StrPath) -> bool:
    return (Path(folder).expanduser() / DESCRIPTION).is_file()


def _is_base(value: object) -> bool:
    match value:
        case {"source": str(), "layers": int(layers)}:
            return layers > 0
    return False
