"""A reply whose consistency is known, and the window that it gives to learn from."""

import re
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from random import Random
from typing import NamedTuple

from dialogentail.dialogue import Example, Turn
from dialogentail.metrics.base import MetricOptions
from dialogentail.models.checker.windows import WindowMaker

_EITHER = re.compile(r"\[([^\[\]]*)\]")


@dataclass(frozen=True)
class Case:
    """`chance` is that the reply contradicts the earlier texts in `about`.

    `claim` is the part of the reply that does so, if not all of it.
    """

    kind: str
    example: Example
    chance: float = 0.0
    about: tuple[str, ...] = ()
    claim: str = ""


class TrainingExample(NamedTuple):
    """A window, and for a contradiction the places of the tokens that clash, on either side."""

    kind: str
    ids: tuple[int, ...]
    marks: tuple[int, ...]
    chance: float
    about: list[int]
    claim: list[int]


def chat(turns: Sequence[str], system_prompt: str | None = None, persona: Sequence[str] = ()) -> Example:
    """The last of `turns` as the assistant's reply to the others, which alternate."""
    *history, reply = turns
    roles = ["user" if (len(history) - place) % 2 else "assistant" for place in range(len(history))]
    return Example(tuple(map(Turn, history, roles)), reply, persona=tuple(persona), system_prompt=system_prompt)


def pick_wording(template: str, random: Random) -> str:
    """One side of each ``[a|b]``, which may nest."""
    while _EITHER.search(template):
        template = _EITHER.sub(lambda either: random.choice(either[1].split("|")), template)
    return template


def training_examples(cases: Iterable[Case], maker: WindowMaker, random: Random) -> Iterator[TrainingExample]:
    """One window of each case, as scoring would make it. A contradiction that no window shows is left out."""
    for case in cases:
        windows = maker.windows(case.example, MetricOptions.consistency_turns)
        for window in random.sample(windows, len(windows)):
            earlier = [sentence.text for sentence in window.earlier]
            about = _places(earlier, window.spans, case.about)
            claim = _places(window.reply, window.spans[len(earlier) :], [case.claim or case.example.response])
            if claim and (about or case.chance < 0.5):
                clash = (about, claim) if case.chance > 0.5 else ([], [])
                yield TrainingExample(case.kind, window.tokens.ids, window.tokens.type_ids, case.chance, *clash)
                break


def _places(sentences: Sequence[str], spans: Sequence[slice], wanted: Sequence[str]) -> list[int]:
    """The tokens of the sentences that hold one of the `wanted` texts, or are part of one."""
    return [
        place
        for sentence, span in zip(sentences, spans, strict=False)
        if any(text in sentence or sentence in text for text in wanted)
        for place in range(span.start, span.stop)
    ]
