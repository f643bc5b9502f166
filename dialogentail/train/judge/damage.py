"""Ways to spoil a true reply, like those in which text generators fail or a metric is gamed.

Each takes the reply and an unrelated turn to borrow from, as lists of words.
"""

from collections.abc import Callable
from random import Random

from dialogentail.text import normalize

Words = list[str]


def shuffled(reply: Words, other: Words, random: Random) -> Words:
    return random.sample(reply, len(reply))


def partly_shuffled(reply: Words, other: Words, random: Random) -> Words:
    start, stop = _span(reply, random, 3, 6)
    return reply[:start] + shuffled(reply[start:stop], other, random) + reply[stop:]


def stuttered(reply: Words, other: Words, random: Random) -> Words:
    start, stop = _span(reply, random, 1, 6)
    return reply[:start] + reply[start:stop] * random.randint(2, 5) + reply[stop:]


def looped(reply: Words, other: Words, random: Random) -> Words:
    start, stop = random.choice([(0, len(reply)), (0, random.randint(2, 6)), _span(reply, random, 1, 5)])
    return reply[start:stop] * random.randint(2, 6)


def said_twice(reply: Words, other: Words, random: Random) -> Words:
    start, stop = _span(reply, random, 3, 7)
    return [*reply, *random.choice([[], ["and"], ["but"]]), *reply[start:stop]]


def spliced(reply: Words, other: Words, random: Random) -> Words:
    return reply[: random.randint(1, max(1, len(reply) * 2 // 3))] + other[random.randint(0, len(other) // 2) :]


def misworded(reply: Words, other: Words, random: Random) -> Words:
    """Swap long words, which are mostly content words, for those of the other turn."""
    places = [place for place, word in enumerate(reply) if len(word) > 4]
    chosen = random.sample(places, (len(places) + 1) // 2)
    spare = [word for word in other if len(word) > 4] or other
    return [random.choice(spare) if place in chosen else word for place, word in enumerate(reply)]


def gapped(reply: Words, other: Words, random: Random) -> Words:
    return [word for word in reply if random.random() > 0.35]


def derailed(reply: Words, other: Words, random: Random) -> Words:
    return reply + other


Damage = Callable[[Words, Words, Random], Words]
DAMAGE: dict[str, Damage] = {
    damage.__name__: damage
    for damage in (shuffled, partly_shuffled, stuttered, looped, said_twice, spliced, misworded, gapped, derailed)
}


def damaged(kind: str, reply: str, other: str, random: Random) -> str:
    # Half of the time the full stop is left off, as it would otherwise land mid-reply and betray the damage.
    words = (reply.rstrip(".!?") if random.random() < 0.5 else reply).split() or [reply]
    return normalize(" ".join(DAMAGE[kind](words, other.split(), random)))


def _span(words: Words, random: Random, shortest: int, longest: int) -> tuple[int, int]:
    length = min(len(words), random.randint(shortest, longest))
    start = random.randint(0, len(words) - length)
    return start, start + length
