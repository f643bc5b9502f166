"""Runs a recipe as steps that each leave a file, so that an interrupted build goes on where it stopped."""

import json
import logging
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import ClassVar, NamedTuple

import torch

from dialogentail.errors import InputError, newer_format
from dialogentail.io.files import write_text
from dialogentail.io.json_files import read_json
from dialogentail.train.runs import RunFolder

logger = logging.getLogger(__name__)

_FORMAT_VERSION = 1


class Step(NamedTuple):
    """`make` is given `result`, and must write it last and atomically: a step whose result exists is done."""

    title: str
    result: Path
    make: Callable[[Path], object]


class BuildFolder(RunFolder):
    """The folder of one build. `results` names what the recipe writes there."""

    results: ClassVar[tuple[str, ...]]

    def run(self, steps: Sequence[Step], flags: str, seed: int) -> None:
        """`flags` are all that decides the results. Each step is seeded anew, so resuming changes no weight."""
        self.claim(flags)
        with self.locked():
            for number, (title, result, make) in enumerate(steps, start=1):
                logger.info("Step %d of %d: %s%s.", number, len(steps), title, " (done before)" * result.exists())
                if not result.exists():
                    torch.manual_seed(1000 * seed + number)
                    make(result)

    def claim(self, flags: str) -> None:
        """Refuse steps that other `flags` made: above all, a permissive build must never adopt unrestricted ones."""
        note = self.path / "build.json"
        if not note.exists():
            for result in (self.path / name for name in self.results):
                if result.exists():
                    cause = f"is there already, with no {note.name} to say how it was made"
                    raise InputError(cause, remedy="Name another --output_dir", path=result)
            write_text(note, json.dumps({"format_version": _FORMAT_VERSION, "flags": flags}, indent=2) + "\n")
            return
        match read_json(note):
            case {"format_version": int(version)} if version > _FORMAT_VERSION:
                raise newer_format("a build", version, _FORMAT_VERSION, self.path)
            case {"format_version": 1, "flags": str(earlier)}:
                if earlier != flags:
                    remedy = "Give those flags to go on with it, or another --output_dir"
                    raise InputError(f"holds a build made with {earlier}", remedy=remedy, path=self.path)
            case _:
                raise InputError("does not describe a build", remedy="Name another --output_dir", path=note)
