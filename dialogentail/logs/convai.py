"""ConvAI2 in ParlAI's text format, with any personas and with or without candidates."""

import re
from collections.abc import Iterator

from dialogentail.dialogue import Dialogue
from dialogentail.errors import InputError
from dialogentail.io.files import StrPath, read_lines

_NUMBERED_LINE = re.compile(r"\s*(\d{1,9})(?=\s|$)(.*)")
_PERSONA = re.compile(r"\s*(your|partner['’]s)\spersona:(.*)", re.IGNORECASE)
_FINAL_MARK = re.compile(r"(?<=\S)(?=[.!]$)")
_SILENCE = "__SILENCE__"


class ConvAIReader:
    """Iterates over a file's dialogues as ``(utterances, self_persona, partner_persona)``, three lists."""

    def __init__(self, path: StrPath) -> None:
        self.path = path

    def __iter__(self) -> Iterator[tuple[list[str], list[str], list[str]]]:
        for dialogue in read_convai(self.path):
            yield list(dialogue.turns), list(dialogue.self_persona), list(dialogue.partner_persona)


def read_convai(path: StrPath) -> Iterator[Dialogue]:
    lines: list[str] = []
    previous = 0
    for number, line in read_lines(path):
        if not line.strip():
            continue
        match = _NUMBERED_LINE.fullmatch(line)
        if not match or 1 < int(match[1]) <= previous:
            raise InputError(
                f"the line is numbered {match[1]} after {previous}" if match else "the line has no number",
                remedy="Number the lines of each dialogue from 1, as in '1 hello<TAB>hi there'",
                path=path,
                line=number,
            )
        previous = int(match[1])
        if previous == 1 and lines:
            yield _dialogue(lines)
            lines = []
        lines.append(match[2])
    if lines:
        yield _dialogue(lines)


def _dialogue(lines: list[str]) -> Dialogue:
    turns: list[str] = []
    own: list[str] = []
    partner: list[str] = []
    for line in lines:
        if persona := _PERSONA.match(line):
            (own if persona[1].lower() == "your" else partner).append(_FINAL_MARK.sub(" ", persona[2].strip()))
        else:
            # The fields are text, reply, reward and candidates.
            turns += [turn for field in line.split("\t")[:2] if (turn := field.strip()) not in ("", _SILENCE)]
    return Dialogue(tuple(turns), tuple(own), tuple(partner))
