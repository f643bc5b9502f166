"""The unit of the judges' training data, and its file."""

import gzip
import json
from collections.abc import Iterable
from pathlib import Path
from typing import NamedTuple

from dialogentail.formats.files import atomic_path


class Lesson(NamedTuple):
    """A reply after a history, both normalized, and what a judge should say of it.

    `target` is a coherence from 0 to 1, or, where `kind` is an entailment label, unused.
    """

    history: tuple[str, ...]
    reply: str
    kind: str
    target: float = 0.0


def write_lessons(path: Path, lessons: Iterable[Lesson]) -> None:
    with atomic_path(path) as scratch, gzip.open(scratch, "wt", encoding="utf-8", compresslevel=1) as stream:
        stream.write(json.dumps(list(lessons)))


def read_lessons(path: Path) -> list[Lesson]:
    with gzip.open(path, "rt", encoding="utf-8") as stream:
        return [Lesson(tuple(history), *rest) for history, *rest in json.load(stream)]
