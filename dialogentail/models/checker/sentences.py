"""Cuts a conversation into sentences, exactly as written, and says whose each one is."""

import re
from collections import Counter
from collections.abc import Iterator
from functools import lru_cache
from itertools import pairwise
from typing import Literal, NamedTuple

from dialogentail.dialogue import Example

Speaker = Literal["self", "persona", "user", "system"]

MAX_CHARACTERS = 50_000  # of any one text: the search takes time by the product of two lengths

_SOURCE_OF_ROLE: dict[str | None, Speaker] = {"assistant": "self", "user": "user", "system": "system"}
SENTENCE_END = re.compile(r"(?<=[.!?])(?<!\b[MD][rs]\.)(?<!\bMrs\.)(?<!\b\w\.\w\.)(?<!\b\d\.)\s|(?<=\d\.) (?=[A-Z])|\n")
_RUN_OF_WORDS = re.compile(r"\S{1,60}(?:\s+\S{1,60}){0,47}")


class Sentence(NamedTuple):
    text: str
    source: Speaker
    turn: str  # the whole turn or line of the persona; of a system prompt, which can run to pages, only `text`
    place: int | None = None  # in the history


@lru_cache(2**12)  # Turns recur from one reply of a log to the next.
def sentences_as_written(text: str) -> tuple[str, ...]:
    """A sentence that runs on and on counts as several."""
    text = text[:MAX_CHARACTERS]
    ends = pairwise([0, *(match.end() for match in SENTENCE_END.finditer(text)), len(text)])
    return tuple(run for start, end in ends for run in _RUN_OF_WORDS.findall(text, start, end))


def earlier_sentences(example: Example, turns: int) -> Iterator[Sentence]:
    """The system prompt, the persona, and each speaker's last `turns` turns, in that order."""
    yield from (Sentence(text, "system", text) for text in sentences_as_written(example.system_prompt or ""))
    yield from (Sentence(text, "persona", line) for line in example.persona for text in sentences_as_written(line))
    history = example.history
    if any(turn.role for turn in history):
        sources = [_SOURCE_OF_ROLE.get(turn.role) for turn in history]
    else:
        sources = ["user" if (len(history) - place) % 2 else "self" for place in range(len(history))]
    left = Counter(sources)
    for place, (turn, source) in enumerate(zip(history, sources, strict=True)):
        left[source] -= 1
        if source and left[source] < turns:
            yield from (Sentence(text, source, turn.content, place) for text in sentences_as_written(turn.content))
