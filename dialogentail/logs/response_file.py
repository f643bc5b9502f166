"""The 2019 response file: for each sample a line of history, the ground truth, and one line for each system."""

import math
import tempfile
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import count

from dialogentail.dialogue import Example, Turn
from dialogentail.errors import InputError
from dialogentail.io.files import StrPath, display_name, read_lines
from dialogentail.logs.messages import check_turn_count

PAPER_SYSTEMS = ("THRED", "HRED", "Seq2Seq", "TA-Seq2Seq")


@dataclass(frozen=True, slots=True)
class Sample:
    history: tuple[str, ...]
    ground_truth: str
    responses: dict[str, str]


def read_response_file(path: StrPath, generator_types: Sequence[str] | None = None) -> list[Sample]:
    """The samples of a file whose systems are `generator_types`, by default the paper's."""
    return list(parse_samples(read_lines(path), display_name(path), generator_types))


def parse_samples(
    lines: Iterable[tuple[int, str]], name: str, generator_types: Sequence[str] | None
) -> Iterator[Sample]:
    """The samples in numbered lines. None is given before the whole file is known to fit the systems."""
    systems = tuple(generator_types or PAPER_SYSTEMS)
    if repeated := [system for system, times in Counter(systems).items() if times > 1]:
        raise InputError(f"--generator_types names {repeated[0]!r} twice", remedy="Give each system its own name")
    block = len(systems) + 2
    with tempfile.TemporaryFile("w+", encoding="utf-8", newline="\n") as spool:
        shape = _Shape(block)
        for number, line in lines:
            shape.add(number, line)
            spool.write(line + "\n")
        shape.check(systems, name)
        spool.seek(0)
        for start in range(1, shape.filled + 1, block):
            history, ground_truth, *responses = (spool.readline().strip() for _ in range(block))
            yield Sample(split_history(history, name, start), ground_truth, dict(zip(systems, responses, strict=True)))


def split_history(line: str, name: str, number: int) -> tuple[str, ...]:
    """The turns of a line of history, which tabs separate."""
    turns = tuple(filter(None, map(str.strip, line.split("\t"))))
    try:
        check_turn_count(len(turns))
    except InputError as error:
        raise InputError(error.cause, remedy="Keep the last turns only", path=name, line=number) from None
    return turns


def sample_examples(samples: Iterable[Sample]) -> Iterator[Example]:
    """An example for each system's response, with the ground truth as its reference."""
    ids = count()
    for sample in samples:
        history = tuple(map(Turn, sample.history))
        references = (sample.ground_truth,) if sample.ground_truth else ()
        for system, response in sample.responses.items():
            yield Example(history, response, id=next(ids), system=system, references=references)


@dataclass
class _Shape:
    """How many lines a file has, and how far apart its histories are, going by their tabs."""

    block: int
    lines: int = 0
    filled: int = 0  # the number of the last line that is not blank
    with_tabs: int = 0
    period: int = 0
    misplaced: int | None = None  # the first line with tabs that does not start a block

    def add(self, number: int, line: str) -> None:
        self.lines = number
        if line.strip():
            self.filled = number
        if "\t" in line.strip():
            self.with_tabs += 1
            self.period = math.gcd(self.period, number - 1)
            if self.misplaced is None and (number - 1) % self.block:
                self.misplaced = number

    def check(self, systems: Sequence[str], name: str) -> None:
        block = self.block
        # Blank lines at the end are empty responses as far as the last block needs them, and otherwise nothing.
        fits = math.ceil(self.filled / block) * block <= self.lines
        # 30 lines divide into blocks of 5 as well as 6; only the tabs can tell. Histories of one turn have none.
        regular = self.period > 2 and self.with_tabs > max(self.filled / self.period / 2, 1)
        other_block = regular and self.period != block and (self.misplaced or self.with_tabs > 5)
        if fits and not other_block:
            return
        need = f"{len(systems)} system{'s' * (len(systems) > 1)} ({', '.join(systems)}) make blocks of {block} lines"
        cause = f"has {self.filled} lines, but {need}"
        if other_block and self.misplaced:
            cause += f", which puts the tab-separated history of line {self.misplaced} in the middle of one"
        elif other_block:
            cause += f", while its tab-separated histories are {self.period} lines apart"
        remedy = (
            "A block is the history, the ground truth and a line for each system: list the systems with "
            "--generator_types, and keep an empty line for an empty response"
        )
        raise InputError(cause, remedy=remedy, path=name)
