"""For each history, a true reply and wrong or doubtful ones of many kinds."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from random import Random

from dialogentail.synthesis.dull_replies import DULL_REPLIES
from dialogentail.text import normalize
from dialogentail.train.judge.damage import damaged
from dialogentail.train.judge.lessons import Lesson
from dialogentail.train.judge.lookalikes import Lookalikes
from dialogentail.train.judge.sources import Exchange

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
GAMING_KINDS = frozenset({"echo", "shuffled", "stuttered", "looped"})
_GAMING_CEILING = 0.2

TEACHER_MIX = {kind: share for kind, (share, _) in WRONG_KINDS.items()}
# Nobody knows how good these two kinds are until the large judge has scored them, so only the small one sees them.
STUDENT_MIX = TEACHER_MIX | {"retrieved": 50, "paraphrase": 25}

_HISTORY_TURNS = (1, 2, 2, 2, 3, 3, 4, 6)
_EMPTY_REPLIES = (
    *DULL_REPLIES, "Ok.", "I see.", "Yes.", "No.", "Sure.", "Me too.", "That's nice.", "That is cool.", "Interesting.",
    "Really?", "Thank you.", "I'm sorry.", "Good for you.", "Sounds good.", "I think so.", "How are you?",
)  # fmt: skip


class Candidates:
    """Draws lessons from one corpus. Wrong replies come from the same corpus, so that style gives nothing away."""

    def __init__(self, exchanges: Sequence[Exchange], lookalikes: Lookalikes, random: Random) -> None:
        self._exchanges, self._lookalikes, self._random = exchanges, lookalikes, random

    def draw(self, histories: int, wrong_each: int, mix: Mapping[str, int]) -> Iterator[Lesson]:
        """Go round the corpus in random order until `histories` have been used."""
        order = self._random.sample(range(len(self._exchanges)), len(self._exchanges))
        for count in range(histories):
            index = order[count % len(order)]
            exchange = self._exchanges[index]
            history = exchange.history[-self._random.choice(_HISTORY_TURNS) :]
            truth = exchange.truths[count // len(order) % len(exchange.truths)]
            yield Lesson(history, truth, "true", TRUE_TARGET)
            lacking = {"adversarial": not exchange.adversarial, "later_turn": not exchange.later_turns}
            shares = [0 if lacking.get(kind) else share for kind, share in mix.items()]
            for kind in self._random.choices(list(mix), shares, k=wrong_each):
                reply = self._reply(kind, index, history, truth)
                if reply and reply not in exchange.truths:
                    yield Lesson(history, reply, kind, WRONG_KINDS[kind][1] if kind in WRONG_KINDS else 0.5)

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
                return damaged(kind, truth, other, random)


def with_scores(lessons: Sequence[Lesson], scores: Iterable[float]) -> list[Lesson]:
    """`lessons` with a judge's scores as their targets, but never a high one for a known way to game a judge."""
    return [
        lesson._replace(target=round(min(float(score), _GAMING_CEILING if lesson.kind in GAMING_KINDS else 1), 4))
        for lesson, score in zip(lessons, scores, strict=True)
    ]
