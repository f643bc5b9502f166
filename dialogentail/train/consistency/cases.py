"""A reply whose consistency is known, and the pairs of passages that it gives to learn from."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from random import Random
from typing import NamedTuple

from dialogentail.dialogue import Example, Turn
from dialogentail.metrics.base import MetricOptions
from dialogentail.models.consistency.passages import choose_pairs, sentences_as_written
from dialogentail.models.embedding import Embedding

_MOST_PAIRS_ABOUT = 2
_SHARE_WITH_ANOTHER_PAIR = 0.35


@dataclass(frozen=True)
class Case:
    """`chance` is that the reply contradicts the earlier texts in `about`; at 0, those are what it only seems to.

    `claim` is the part of the reply that does so, if not all of it.
    """

    kind: str
    example: Example
    chance: float = 0.0
    about: tuple[str, ...] = ()
    claim: str = ""


class TrainingPair(NamedTuple):
    kind: str
    premise: list[str]
    hypothesis: str
    chance: float


def chat(turns: Sequence[str], system_prompt: str | None = None, persona: Sequence[str] = ()) -> Example:
    """The last of `turns` as the assistant's reply to the others, which alternate."""
    *history, reply = turns
    roles = ["user" if (len(history) - place) % 2 else "assistant" for place in range(len(history))]
    return Example(tuple(map(Turn, history, roles)), reply, persona=tuple(persona), system_prompt=system_prompt)


def training_pairs(cases: Sequence[Case], embedding: Embedding, random: Random) -> Iterator[TrainingPair]:
    """Pairs as scoring would choose them, so that the network learns with the context that it will have."""
    chosen = choose_pairs([case.example for case in cases], embedding, MetricOptions.consistency_turns)
    for case, pairs in zip(cases, chosen, strict=True):
        random.shuffle(pairs)
        about = [
            pair
            for pair in pairs
            if any(_holds_part(pair.earlier.text, text) for text in case.about)
            and _holds_part(pair.reply, case.claim or case.example.response)
        ]
        taken = [(pair, case.chance) for pair in about[:_MOST_PAIRS_ABOUT]]
        # Of a contradicting reply, nothing says what else it may contradict.
        if case.chance == 0 and (not about or random.random() < _SHARE_WITH_ANOTHER_PAIR):
            taken += [(pair, 0.0) for pair in pairs if pair not in about][:1]
        yield from (TrainingPair(case.kind, *pair.texts, chance) for pair, chance in taken)


def _holds_part(passage: str, text: str) -> bool:
    """Whether `passage` holds the longest sentence of `text`, however that is cased."""
    return max(sentences_as_written(text), key=len).lower() in passage.lower()
