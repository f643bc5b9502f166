"""The folder of one build of the judges. It keeps each finished step, so that a build can go on where it stopped."""

import json
import logging
from dataclasses import dataclass
from pathlib import Path

from dialogentail.errors import InputError, newer_format
from dialogentail.formats.files import write_text
from dialogentail.formats.json_files import read_json
from dialogentail.train.judge.lessons import Lesson, read_lessons, write_lessons

logger = logging.getLogger(__name__)

FORMAT_VERSION = 1


@dataclass(frozen=True)
class Workspace:
    path: Path

    @property
    def small_judge(self) -> Path:
        return self.path / "coherence"

    @property
    def large_judge(self) -> Path:
        return self.path / "coherence_large"

    def claim(self, flags: str) -> None:
        """Refuse steps that other `flags` made: above all, a permissive build must never adopt unrestricted ones."""
        note = self.path / "build.json"
        if self.path.is_file():
            raise InputError("is a file", remedy="Name a folder to write", path=self.path)
        if not note.exists():
            for folder in (self.small_judge, self.large_judge, self.path / "lessons"):
                if folder.exists():
                    cause = f"is there already, with no {note.name} to say how it was made"
                    raise InputError(cause, remedy="Name another --output_dir", path=folder)
            write_text(note, json.dumps({"format_version": FORMAT_VERSION, "flags": flags}, indent=2) + "\n")
            return
        match read_json(note):
            case {"format_version": int(version)} if version > FORMAT_VERSION:
                raise newer_format("a build", version, FORMAT_VERSION, self.path)
            case {"format_version": 1, "flags": str(earlier)}:
                if earlier != flags:
                    remedy = "Give those flags to go on with it, or another --output_dir"
                    raise InputError(f"holds a build made with {earlier}", remedy=remedy, path=self.path)
            case _:
                raise InputError("does not describe a build", remedy="Name another --output_dir", path=note)

    def lessons_file(self, name: str) -> Path:
        return self.path / "lessons" / f"{name}.json.gz"

    def read(self, name: str) -> list[Lesson]:
        return read_lessons(self.lessons_file(name))

    def write(self, name: str, lessons: list[Lesson]) -> None:
        write_lessons(self.lessons_file(name), lessons)
        logger.info("Wrote %s lessons to %s.", f"{len(lessons):,}", self.lessons_file(name))
