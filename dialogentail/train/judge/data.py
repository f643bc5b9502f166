"""What a cross-encoder judge learns from, and the gamed replies that it must go on scoring low."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from random import Random
from typing import NamedTuple

from dialogentail.text import normalize

Words = list[str]
Damage = Callable[[Words, Words, Random], Words]  # of a reply, with an unrelated turn to borrow from

_GAMING_CEILING = 0.2


class TrainingExample(NamedTuple):
    """A reply after a history, both normalized, and what a judge should say of it.

    `target` is a coherence from 0 to 1, or, where `kind` is an entailment label, unused.
    """

    history: tuple[str, ...]
    reply: str
    kind: str
    target: float = 0.0


def shuffled(reply: Words, other: Words, random: Random) -> Words:
    return random.sample(reply, len(reply))


def stuttered(reply: Words, other: Words, random: Random) -> Words:
    start, stop = random_span(reply, random, 1, 6)
    return reply[:start] + reply[start:stop] * random.randint(2, 5) + reply[stop:]


def looped(reply: Words, other: Words, random: Random) -> Words:
    start, stop = random.choice([(0, len(reply)), (0, random.randint(2, 6)), random_span(reply, random, 1, 5)])
    return reply[start:stop] * random.randint(2, 6)


GAMING: Mapping[str, Damage] = {damage.__name__: damage for damage in (shuffled, stuttered, looped)}
GAMING_KINDS = frozenset({"echo", *GAMING})


def damaged(kind: str, reply: str, other: str, random: Random, ways: Mapping[str, Damage] = GAMING) -> str:
    # Half of the time the full stop is left off, as it would otherwise land mid-reply and betray the damage.
    words = (reply.rstrip(".!?") if random.random() < 0.5 else reply).split() or [reply]
    return normalize(" ".join(ways[kind](words, other.split(), random)))


def with_scores(examples: Sequence[TrainingExample], scores: Iterable[float]) -> list[TrainingExample]:
    """`examples` with a judge's scores as their targets, but never a high one for a known way to game a judge."""
    return [
        example._replace(target=round(min(float(score), _GAMING_CEILING if example.kind in GAMING_KINDS else 1), 4))
        for example, score in zip(examples, scores, strict=True)
    ]


def random_span(words: Words, random: Random, shortest: int, longest: int) -> tuple[int, int]:
    length = min(len(words), random.randint(shortest, longest))
    start = random.randint(0, len(words) - length)
    return start, start + length
