"""DailyDialog (Li et al. 2017): a dialogue a line, each turn ended by ``__eou__``."""

from collections.abc import Iterator

from dialogentail.dialogue import Dialogue
from dialogentail.errors import InputError
from dialogentail.formats.files import StrPath, read_lines

END_OF_TURN = "__eou__"


def read_dailydialog(path: StrPath) -> Iterator[Dialogue]:
    for number, line in read_lines(path):
        if END_OF_TURN in line:
            yield Dialogue(tuple(turn.strip() for turn in line.split(END_OF_TURN) if turn.strip()))
        elif line.strip():
            remedy = "Write one dialogue a line, and end each turn with it"
            raise InputError(f"the line has no {END_OF_TURN}", remedy=remedy, path=path, line=number)
