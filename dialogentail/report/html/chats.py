"""Scored rows joined back into conversations for the page, which embeds a sample of them."""

import heapq
import math
import random
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from numbers import Real
from typing import Any

from dialogentail.dialogue import Example, Turn
from dialogentail.metrics import MetricSpec

TURNS_SHOWN = 40
CHARACTERS_SHOWN = 1500
RANDOM_CHATS = 1500
WORST_CHATS = 200


@dataclass(frozen=True, slots=True)
class Reply:
    scores: dict[str, float | None]
    rating: float | None
    contradicted_text: str | None
    contradicted_index: int | None


class Chat:
    """One system's side of one conversation: every reply that was scored, and the turns around them."""

    def __init__(self, example: Example, position: int) -> None:
        self.position = position
        self._latest = example
        self._replies: dict[int, Reply] = {}

    def is_continued_by(self, example: Example) -> bool:
        latest = self._latest
        return (
            (example.system, example.conversation_id) == (latest.system, latest.conversation_id)
            and len(example.history) > len(latest.history)
            and example.history[len(latest.history)].content == latest.response
            and example.history[: len(latest.history)] == latest.history
        )

    def add(self, example: Example, row: Mapping[Any, Any], metrics: Sequence[str]) -> None:
        text, index = row.get("consistency_turn"), number(row.get("consistency_turn_index"))
        self._latest = example
        self._replies[len(example.history)] = Reply(
            scores={metric: number(row.get(metric)) for metric in metrics},
            rating=example.rating,
            contradicted_text=text if isinstance(text, str) else None,
            contradicted_index=None if index is None else int(index),
        )

    def worst(self, spec: MetricSpec) -> tuple[float, int] | None:
        """How bad the worst reply is (higher is worse) and its place among the turns; None if none has a score."""
        scores = ((reply.scores[spec.name], index) for index, reply in self._replies.items())
        return max(((-spec.sign * score, index) for score, index in scores if score is not None), default=None)

    def for_page(self, specs: Sequence[MetricSpec]) -> dict[str, Any]:
        example = self._latest
        turns = (*example.history, Turn(example.response, "assistant"))
        return {
            "position": self.position,
            "name": str(example.id if len(self._replies) == 1 and example.id is not None else example.conversation_id),
            "system": example.system,
            "persona": [_shortened(line) for line in example.persona[:TURNS_SHOWN]],
            "turns": [self._turn(turns, index) for index in self._indices_to_show(len(turns), specs)],
            "length": len(turns),
        }

    def _indices_to_show(self, count: int, specs: Sequence[MetricSpec]) -> list[int]:
        """All turns, or in a long chat those that lead up to each metric's worst reply, and what they contradict."""
        ends = {worst[1] for spec in specs if (worst := self.worst(spec))} or {count - 1}
        span = TURNS_SHOWN // len(ends)
        shown = {index for end in ends for index in range(max(0, end + 1 - span), end + 1)}
        contradicted = {self._replies[index].contradicted_index for index in shown & self._replies.keys()}
        return [index for index in range(count) if count <= TURNS_SHOWN or index in shown or index in contradicted]

    def _turn(self, turns: Sequence[Turn], index: int) -> dict[str, Any]:
        turn = turns[index]
        # Without roles, speakers can only be told apart by counting back from the reply.
        own = turn.role == "assistant" if turn.role else (len(turns) - index) % 2 == 1
        shown: dict[str, Any] = {"index": index, "own": own, "text": _shortened(turn.content)}
        if reply := self._replies.get(index):
            shown["scores"] = {name: score and round(score, 4) for name, score in reply.scores.items()}
            if reply.rating is not None:
                shown["rating"] = round(reply.rating, 2)
            if reply.contradicted_text is not None:
                shown["contradicts"] = {"index": reply.contradicted_index, "text": _shortened(reply.contradicted_text)}
        return shown


def number(value: object) -> float | None:
    """A score as a plain float; None for each of the ways in which a table spells a missing one."""
    return float(value) if isinstance(value, Real) and math.isfinite(value) else None


def _shortened(text: str) -> str:
    return text if len(text) <= CHARACTERS_SHOWN else f"{text[:CHARACTERS_SHOWN]}…"


# Entries are ordered by rank and then by position, which is unique, so chats are never compared.
_Heap = list[tuple[float, int, Chat]]


class ChatSample:
    """A seeded random sample of the chats offered, plus the worst by each metric."""

    def __init__(self, specs: Sequence[MetricSpec]) -> None:
        self._random = random.Random(0)
        self._drawn: _Heap = []
        self._worst: dict[MetricSpec, _Heap] = {spec: [] for spec in specs}

    def offer(self, chat: Chat) -> None:
        _keep_highest(self._drawn, RANDOM_CHATS, self._random.random(), chat)
        for spec, heap in self._worst.items():
            if worst := chat.worst(spec):
                _keep_highest(heap, WORST_CHATS, worst[0], chat)

    def chats(self) -> list[Chat]:
        kept = {chat for heap in (self._drawn, *self._worst.values()) for _, _, chat in heap}
        return sorted(kept, key=lambda chat: chat.position)


def _keep_highest(heap: _Heap, size: int, rank: float, chat: Chat) -> None:
    push = heapq.heappush if len(heap) < size else heapq.heappushpop
    push(heap, (rank, -chat.position, chat))
