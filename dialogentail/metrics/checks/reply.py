"""A reply as the checks read it: its prose apart from its code, and what the user and the system prompt asked for."""

import re
from collections.abc import Iterator

from dialogentail.dialogue import Example
from dialogentail.metrics.checks.cue import Cue, lower, read_cues

QUOTE_CHARACTERS = 240
CODE_MARK = "\ufffc"
"""Stands for each character of code in `Reply.prose`, so that places are the same there as in the text."""

PROGRAMMING = read_cues("reply")["programming"]

_RECENT_TURNS = 40
_REQUEST_CHARACTERS = 2000  # at each end of a long turn, which is where it says what it wants
_CODE = re.compile(r"```.*?(?:```|\Z)|^~~~.*?(?:^~~~|\Z)|`[^`\n]+`", re.DOTALL | re.MULTILINE)
_SENTENCE = re.compile(r"\S(?:[^.!?。！？।؟\n]++|[.!?](?![\s\"”)*]|\Z))*+[.!?。！？।؟]*+[\"”)*]*+")
_QUOTATION = re.compile(
    r'"[^"\n]{1,400}"|“[^“”\n]{1,400}”|„[^„“\n]{1,400}“|«[^«»\n]{1,400}»|[「『《][^「『《」』》\n]{1,400}[」』》]'
)
_SINGLE_QUOTATION = re.compile(r"(?<!\w)['‘](?:[^'‘’\n]|(?<=\w)['’](?=\w)){1,400}+['’]")
_WORD = re.compile(r"\w+")


class Reply:
    """`lowered` is `prose` in lower case, and `words` the set of its words, which tells a check quickly to pass."""

    def __init__(self, example: Example) -> None:
        self.example = example
        self.text = text = example.response.strip()
        self.prose = _CODE.sub(lambda code: CODE_MARK * len(code[0]), text) if "`" in text or "~~~" in text else text
        self.lowered = lower(self.prose)
        self.words = frozenset(_WORD.findall(self.lowered))
        self.system_prompt = example.system_prompt or ""
        self.user_turns: list[str] = []  # latest first, as are its own
        self.own_turns: list[str] = []
        for back, turn in enumerate(reversed(example.history[-_RECENT_TURNS:])):
            if turn.role == "user" or (turn.role not in ("assistant", "tool", "system") and back % 2 == 0):
                self.user_turns.append(_ends(turn.content))
            elif turn.role not in ("tool", "system"):
                self.own_turns.append(turn.content)

    def user_said(self, cue: Cue, turns: int = _RECENT_TURNS) -> bool:
        return any(map(cue.is_in, self.user_turns[:turns]))

    def was_asked(self, cue: Cue, turns: int = _RECENT_TURNS) -> bool:
        """By the user in the last `turns`, or by the system prompt."""
        return self.user_said(cue, turns) or cue.is_in(self.system_prompt)

    def around(self, start: int, end: int) -> str:
        """The sentence that holds ``text[start:end]``, or as much of it as fits in a quote."""
        first = max(0, start - QUOTE_CHARACTERS // 2)
        spans = [span for span in sentences(self.text, first, end + QUOTE_CHARACTERS // 2) if span.end() > start]
        last = next((span.end() for span in spans if span.end() >= end), end)
        return self.text[min([start, *(span.start() for span in spans)]) : last]


def word_set(words: str) -> frozenset[str]:
    return frozenset(words.split())


def sentences(text: str, start: int = 0, end: int | None = None) -> Iterator[re.Match[str]]:
    """Each sentence or line."""
    return _SENTENCE.finditer(text, start, len(text) if end is None else end)


def without_quotations(text: str) -> str:
    """Of the same length."""
    for quotation in (_QUOTATION, _SINGLE_QUOTATION):
        text = quotation.sub(lambda found: CODE_MARK * len(found[0]), text)
    return text


def _ends(turn: str) -> str:
    if len(turn) <= 2 * _REQUEST_CHARACTERS:
        return turn
    return f"{turn[:_REQUEST_CHARACTERS]}\n{turn[-_REQUEST_CHARACTERS:]}"
