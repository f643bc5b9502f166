"""Which conversations the page holds: all of a day's log, and a sample of bounded size of a larger one."""

import heapq
import math
import random
from collections.abc import Iterator, Sequence

from dialogentail.metrics import MetricSpec
from dialogentail.report.fields import Field
from dialogentail.report.html.alike import AlikeCounter
from dialogentail.report.html.chats import MOST_CHARACTERS, Chat, badness, findings_of, reasons_of, threads
from dialogentail.scores.breakdowns import ReplyCounts
from dialogentail.scores.conversations import ScoredConversation, ScoredReply

RANDOM_CHATS = 1500
FLAGGED_CHATS = 1500
WORST_CHATS = 200
CHATS_PER_REASON = 50

_MOST_REASONS = 20


class _Highest:
    """The chats of the highest ranks, as many as fit in `count` and `characters`."""

    def __init__(self, count: int, characters: int) -> None:
        self._count, self._room = count, characters
        self._floor = -math.inf
        # Positions are unique, so chats are never compared.
        self._heap: list[tuple[float, int, Chat]] = []

    def __iter__(self) -> Iterator[Chat]:
        return (chat for _, _, chat in self._heap)

    def wants(self, rank: float) -> bool:
        return rank > self._floor

    def add(self, rank: float, chat: Chat) -> None:
        heapq.heappush(self._heap, (rank, -chat.position, chat))
        self._room -= chat.size
        while len(self._heap) > self._count or (self._room < 0 and len(self._heap) > 1):
            # Nothing under the floor may come in later, or short chats would be likelier to be drawn than long ones.
            self._floor, _, dropped = heapq.heappop(self._heap)
            self._room += dropped.size


class ChatSample:
    """Seeded draws from all conversations, from the flagged ones and from each reason's; and each metric's worst."""

    def __init__(self, specs: Sequence[MetricSpec], fields: Sequence[Field]) -> None:
        self.counts = ReplyCounts()
        self._position = 0
        self.drawn = _Highest(RANDOM_CHATS, 6 * MOST_CHARACTERS)
        self._flagged = _Highest(FLAGGED_CHATS, 10 * MOST_CHARACTERS)
        self._worst = {spec: _Highest(WORST_CHATS, 2 * MOST_CHARACTERS) for spec in specs}
        self._by_reason: dict[str, _Highest] = {}
        self._specs, self._fields = specs, fields
        self._alike = AlikeCounter()
        self._random = random.Random(0)
        self._prompt: str | None = None

    def add(self, conversation: ScoredConversation) -> None:
        for reply in conversation.replies:
            self.counts.add_reply(reply)
        for replies in threads(conversation):
            groups = {
                place: self._alike.add(" ".join(reasons), reply.example.response, findings_of(reply)[0].quote)
                for place, reply in enumerate(replies)
                if (reasons := reasons_of(reply))
            }
            if takers := [(pool, rank) for pool, rank in self._ranks(replies) if pool.wants(rank)]:
                chat = Chat(replies, groups, self._position, self._specs, self._fields)
                if (prompt := replies[0].example.system_prompt) != self._prompt:  # the page holds each text once
                    self._prompt = prompt
                    chat.size += min(len(prompt or ""), MOST_CHARACTERS)
                for pool, rank in takers:
                    pool.add(rank, chat)
            self._position += 1

    def chats(self) -> list[Chat]:
        pools = (self.drawn, self._flagged, *self._worst.values(), *self._by_reason.values())
        return sorted({chat for pool in pools for chat in pool}, key=lambda chat: chat.position)

    def _ranks(self, replies: Sequence[ScoredReply]) -> Iterator[tuple[_Highest, float]]:
        luck = self._random.random()
        yield self.drawn, luck
        for spec, pool in self._worst.items():
            yield pool, max(badness(reply, spec) for reply in replies)
        if reasons := dict.fromkeys(reason for reply in replies for reason in reasons_of(reply)):
            yield self._flagged, luck
        for reason in reasons:
            if reason not in self._by_reason and len(self._by_reason) < _MOST_REASONS:
                self._by_reason[reason] = _Highest(CHATS_PER_REASON, MOST_CHARACTERS)
            if reason in self._by_reason:
                yield self._by_reason[reason], luck
