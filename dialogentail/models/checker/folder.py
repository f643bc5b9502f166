"""A consistency model on disk: ``consistency.json`` and one safetensors file. Reading it does not import torch."""

import json
import re
from dataclasses import dataclass
from pathlib import Path
from typing import Self

from dialogentail.errors import InputError, newer_format
from dialogentail.io.files import StrPath, write_text
from dialogentail.io.json_files import read_json
from dialogentail.models.fingerprint import fingerprint
from dialogentail.models.transformer.checkpoint import find_checkpoint

FORMAT_VERSION = 2
DESCRIPTION, WEIGHTS = "consistency.json", "adapters.safetensors"
SHIPPED = Path(__file__).parent / "weights" / "consistency"


@dataclass(frozen=True)
class ConsistencyFolder:
    """The weights are differences from the NLI checkpoint `base`. `bias` is added to the log-odds.

    A model of format 1 knew nothing of tools, and keeps its numbers by going on without them.
    """

    path: Path
    base: str
    bias: float = 0.0
    heeds_tools: bool = True

    @classmethod
    def read(cls, folder: StrPath) -> Self:
        path = Path(folder).expanduser()
        match read_json(path / DESCRIPTION):
            case {"format_version": int(version)} if version > FORMAT_VERSION:
                raise newer_format("a consistency model", version, FORMAT_VERSION, path)
            case {"format_version": 1 | 2 as version, "base": str(base), "bias": float(bias) | int(bias)}:
                return cls(path, base, bias, heeds_tools=version > 1)
        remedy = "Name a folder that training/consistency.sh wrote"
        raise InputError("does not describe a consistency model", remedy=remedy, path=path / DESCRIPTION)

    def write_description(self) -> None:
        description = {"format_version": FORMAT_VERSION, "base": self.base, "bias": self.bias}
        write_text(self.path / DESCRIPTION, json.dumps(description, indent=2) + "\n")

    @property
    def weights(self) -> Path:
        return self.path / WEIGHTS

    @property
    def identity(self) -> str:
        return fingerprint(self.path, (DESCRIPTION, WEIGHTS))

    @property
    def base_setting(self) -> dict[str, str]:
        """For a signature: the weights that it builds on, unless the description pins them by their commit."""
        return {} if re.search(r"@[0-9a-f]{40}$", self.base) else {"base": find_checkpoint(self.base).identity}


def holds_consistency_model(folder: StrPath) -> bool:
    return (Path(folder).expanduser() / DESCRIPTION).is_file()
