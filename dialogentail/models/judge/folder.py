"""A judge on disk: ``judge.json`` and safetensors files, in one of three formats. Reading it does not import torch."""

import json
import shutil
from collections.abc import Iterable, Mapping
from dataclasses import asdict, dataclass, replace
from pathlib import Path
from typing import Self

from dialogentail.errors import InputError, newer_format
from dialogentail.io.files import StrPath, write_text
from dialogentail.io.json_files import read_json
from dialogentail.models.fingerprint import identify
from dialogentail.models.transformer.checkpoint import find_checkpoint

FORMAT_VERSION = 3
DESCRIPTION = "judge.json"

_SHIPPED = Path(__file__).parent / "weights"
SMALL_JUDGE, LARGE_JUDGE = _SHIPPED / "coherence_v1", _SHIPPED / "coherence_large"
JUDGE = _SHIPPED / "coherence"
MULTILINGUAL = "multilingual"
"""The subfolder with the judge of other languages than English."""


Features = Mapping[str, tuple[str, ...]]
"""For each head, the groups of features that it reads: a detector's name, or ``quality``."""

_FEATURES_OF_FORMAT_2: Features = {
    "loop": ("loop",),
    "repeat": ("repeat",),
    "garbled": ("size", "garbled"),
    "no_answer": ("size", "prompt", "kinds", "substance", "novelty", "echo"),
    "drift": ("size", "prompt", "drift"),
    "off_topic": ("size", "prompt", "kinds", "similarity", "overlap"),
    "quality": (
        *("size", "prompt", "kinds", "substance", "novelty", "echo", "similarity", "overlap", "voice"),
        *("redundancy", "repeat", "loop", "garbled", "v1", "closeness", "v1_if_short", "off_topic"),
    ),
}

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
            raise InputError("is a newer kind of judge, and one of format 1 is needed", remedy=_REMEDY, path=judge.path)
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

    @property
    def settings(self) -> dict[str, str]:
        """What a signature says of it."""
        return _settings(self.identity, _unpinned(base.source for base in self.bases))


@dataclass(frozen=True)
class HeadsFolder:
    """Formats 2 and 3: small networks over the frozen `encoder`, a hub name with its revision or a folder.

    Format 3 names its `features`. It reads English, and its subfolder `MULTILINGUAL` names the `languages` it reads.
    In format 2 the quality head may read the small judge of format 1 that ships, and then falls under its terms.
    """

    path: Path
    encoder: str
    features: Features
    languages: tuple[str, ...] = ()
    version: int = FORMAT_VERSION
    builds_on_v1: bool = False

    def write_description(self) -> None:
        description = {"format_version": self.version, "encoder": self.encoder, "features": self.features}
        if self.languages:
            description["languages"] = self.languages
        write_text(self.path / DESCRIPTION, json.dumps(description, indent=2) + "\n")

    def copy_to(self, path: Path) -> Self:
        shutil.copytree(self.path, path, dirs_exist_ok=True, copy_function=shutil.copyfile)
        return replace(self, path=path)

    @property
    def detectors(self) -> Path:
        return self.path / "detectors.safetensors"

    @property
    def quality(self) -> Path:
        return self.path / "quality.safetensors"

    @property
    def multilingual(self) -> "HeadsFolder | None":
        if self.version == 2 or self.languages:
            return None
        if not (isinstance(judge := read_judge(self.path / MULTILINGUAL), HeadsFolder) and judge.languages):
            raise InputError("names no languages", remedy=_REMEDY, path=judge.path / DESCRIPTION)
        return judge

    @property
    def identity(self) -> str:
        files = (DESCRIPTION, self.detectors.name, self.quality.name)
        return identify(self.path, (*files, "corrections.*", *(f"{MULTILINGUAL}/{name}" for name in files)))

    @property
    def settings(self) -> dict[str, str]:
        """What a signature says of it."""
        bases = _unpinned(judge.encoder for judge in (self, self.multilingual) if judge)
        return _settings(self.identity, [*bases, read_judge(SMALL_JUDGE).identity] if self.builds_on_v1 else bases)


def read_judge(folder: StrPath) -> JudgeFolder | HeadsFolder:
    path = Path(folder).expanduser()
    if not holds_judge(path):
        raise InputError(f"is not a folder with a {DESCRIPTION}", remedy=_REMEDY, path=path)
    match description := read_json(path / DESCRIPTION):
        case {"format_version": int(version)} if version > FORMAT_VERSION:
            raise newer_format("a judge", version, FORMAT_VERSION, path)
        case {"format_version": 2, "encoder": str(encoder), "builds_on_v1": bool(builds_on_v1)}:
            return HeadsFolder(path, encoder, _FEATURES_OF_FORMAT_2, version=2, builds_on_v1=builds_on_v1)
        case {"format_version": 3, "encoder": str(encoder), "features": {"quality": _} as features} if all(
            map(_is_names, [*features.values(), languages := description.get("languages", [])])
        ):
            return HeadsFolder(path, encoder, {head: tuple(each) for head, each in features.items()}, tuple(languages))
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


def _is_names(value: object) -> bool:
    return isinstance(value, list) and all(isinstance(name, str) for name in value)


def _unpinned(sources: Iterable[str]) -> list[str]:
    """The identities of the models that are named without a commit, and so may change while ``judge.json`` does not."""
    checkpoints = {source: find_checkpoint(source) for source in sources}
    return [found.identity for source, found in checkpoints.items() if not source.endswith(f"@{found.revision}")]


def _settings(identity: str, bases: list[str]) -> dict[str, str]:
    return {"judge": identity} | ({"base": "+".join(bases)} if bases else {})
