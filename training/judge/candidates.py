"""For each history, a true reply and wrong or doubtful ones of many kinds."""

import re
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from random import Random

import numpy as np
import torch

from dialogentail.paper.inferconvai import DULL_REPLIES
from dialogentail.text import normalize
from dialogentail.train.judge.data import GAMING, TrainingExample, Words, damaged, random_span, shuffled
from training.judge.sources import Exchange

TRUE_TARGET = 0.96

# Kind: (how often it is drawn, its target). Targets are higher where the reply is more often passable by chance.
WRONG_KINDS = {
    "random": (20, 0.04),
    "same_topic": (15, 0.12),
    "same_word": (12, 0.08),
    "later_turn": (10, 0.2),
    "adversarial": (25, 0.06),
    "echo": (4, 0.03),
    "earlier_turn": (4, 0.08),
    "dull": (4, 0.3),
    "shuffled": (3, 0.02),
    "partly_shuffled": (2, 0.15),
    "stuttered": (4, 0.05),
    "looped": (3, 0.03),
    "said_twice": (2, 0.15),
    "spliced": (5, 0.15),
    "misworded": (5, 0.15),
    "gapped": (2, 0.2),
    "derailed": (2, 0.45),
}

TEACHER_MIX = {kind: share for kind, (share, _) in WRONG_KINDS.items()}
# Nobody knows how good these two kinds are until the large judge has scored them, so only the small one sees them.
STUDENT_MIX = TEACHER_MIX | {"retrieved": 50, "paraphrase": 25}

_HISTORY_TURNS = (1, 2, 2, 2, 3, 3, 4, 6)
_EMPTY_REPLIES = (
    *DULL_REPLIES, "Ok.", "I see.", "Yes.", "No.", "Sure.", "Me too.", "That's nice.", "That is cool.", "Interesting.",
    "Really?", "Thank you.", "I'm sorry.", "Good for you.", "Sounds good.", "I think so.", "How are you?",
)  # fmt: skip


class Candidates:
    """Draws examples from one corpus. Wrong replies come from the same corpus, so that style gives nothing away."""

    def __init__(self, exchanges: Sequence[Exchange], lookalikes: "Lookalikes", random: Random) -> None:
        self._exchanges, self._lookalikes, self._random = exchanges, lookalikes, random

    def draw(self, histories: int, wrong_each: int, mix: Mapping[str, int]) -> Iterator[TrainingExample]:
        """Go round the corpus in random order until `histories` have been used."""
        order = self._random.sample(range(len(self._exchanges)), len(self._exchanges))
        for count in range(histories):
            index = order[count % len(order)]
            exchange = self._exchanges[index]
            history = exchange.history[-self._random.choice(_HISTORY_TURNS) :]
            truth = exchange.truths[count // len(order) % len(exchange.truths)]
            yield TrainingExample(history, truth, "true", TRUE_TARGET)
            lacking = {"adversarial": not exchange.adversarial, "later_turn": not exchange.later_turns}
            shares = [0 if lacking.get(kind) else share for kind, share in mix.items()]
            for kind in self._random.choices(list(mix), shares, k=wrong_each):
                reply = self._reply(kind, index, history, truth)
                if reply and reply not in exchange.truths:
                    yield TrainingExample(history, reply, kind, WRONG_KINDS[kind][1] if kind in WRONG_KINDS else 0.5)

    def _reply(self, kind: str, index: int, history: tuple[str, ...], truth: str) -> str:
        random, exchange = self._random, self._exchanges[index]
        match kind:
            case "random":
                return random.choice(random.choice(self._exchanges).truths)
            case "same_topic" | "retrieved" | "paraphrase":
                return random.choice(self._exchanges[self._lookalikes.by_meaning(kind, index, random)].truths)
            case "same_word":
                return self._exchanges[self._lookalikes.by_wording(index, random)].truths[0]
            case "later_turn":
                return random.choice(exchange.later_turns)
            case "adversarial":
                return random.choice(exchange.adversarial)
            case "echo":
                return history[-1]
            case "earlier_turn":
                return random.choice(history[-3:-1] or history)
            case "dull":
                return normalize(random.choice(_EMPTY_REPLIES))
            case _:
                other = random.choice(self._exchanges).truths[0]
                return damaged(kind, truth, other, random, DAMAGE)


_NEIGHBOURS = 40
_QUERIES_AT_ONCE = 1024
_WORD = re.compile(r"[a-z]{4,}")


class Lookalikes:
    """Finds, by index, exchanges of other conversations that resemble one in wording or in meaning.

    The vectors are those of each exchange's last turn and first true reply.
    """

    def __init__(self, exchanges: Sequence[Exchange], last_turns: torch.Tensor, replies: torch.Tensor) -> None:
        self._exchanges = exchanges
        self._neighbours = {
            "same_topic": _nearest(last_turns, replies),
            "retrieved": _nearest(last_turns, last_turns),
            "paraphrase": _nearest(replies, replies),
        }
        self._replies_with: dict[str, list[int]] = defaultdict(list)
        for index, exchange in enumerate(exchanges):
            for word in dict.fromkeys(_WORD.findall(exchange.truths[0].lower())):
                self._replies_with[word].append(index)

    def by_meaning(self, kind: str, index: int, random: Random) -> int:
        """An exchange whose reply is near this one's last turn (``same_topic``) or near its reply (``paraphrase``),
        or whose last turn is near this one's, as a retrieval bot would choose (``retrieved``).
        """
        return int(random.choice(self._neighbours[kind][index]))

    def by_wording(self, index: int, random: Random) -> int:
        """An exchange whose reply has one of the rarer words of this one's last turn."""
        words = _WORD.findall(self._exchanges[index].history[-1].lower())
        postings = sorted((p for word in words if len(p := self._replies_with.get(word, [])) > 2), key=len)
        return random.choice(random.choice(postings[:3])) if postings else random.randrange(len(self._exchanges))


def _nearest(queries: torch.Tensor, keys: torch.Tensor) -> np.ndarray:
    count = min(_NEIGHBOURS, len(keys))
    return torch.cat([(part @ keys.T).topk(count).indices for part in queries.split(_QUERIES_AT_ONCE)]).cpu().numpy()


# Further ways to spoil a true reply, like those in which text generators fail.
def partly_shuffled(reply: Words, other: Words, random: Random) -> Words:
    start, stop = random_span(reply, random, 3, 6)
    return reply[:start] + shuffled(reply[start:stop], other, random) + reply[stop:]


def said_twice(reply: Words, other: Words, random: Random) -> Words:
    start, stop = random_span(reply, random, 3, 7)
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


DAMAGE = dict(GAMING) | {
    damage.__name__: damage for damage in (partly_shuffled, said_twice, spliced, misworded, gapped, derailed)
}
