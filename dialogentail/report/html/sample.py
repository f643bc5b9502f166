"""Which conversations a page embeds, chosen in one pass and in bounded memory."""

import heapq
import random
from collections.abc import Sequence

from dialogentail.report.html.chats import Chat

RANDOM_CHATS = 1500
WORST_CHATS = 200

# Entries are ordered by rank and then by position, which is unique, so chats are never compared.
_Heap = list[tuple[float, int, Chat]]


class ChatSample:
    """A seeded random sample of the chats offered, plus the worst by each metric."""

    def __init__(self, metrics: Sequence[str]) -> None:
        self._random = random.Random(0)
        self._drawn: _Heap = []
        self._worst: dict[str, _Heap] = {metric: [] for metric in metrics}

    def offer(self, chat: Chat) -> None:
        _keep_highest(self._drawn, RANDOM_CHATS, self._random.random(), chat)
        for metric, heap in self._worst.items():
            if worst := chat.worst(metric):
                _keep_highest(heap, WORST_CHATS, worst[0], chat)

    def chats(self) -> list[Chat]:
        kept = {chat for heap in (self._drawn, *self._worst.values()) for _, _, chat in heap}
        return sorted(kept, key=lambda chat: chat.position)


def _keep_highest(heap: _Heap, size: int, rank: float, chat: Chat) -> None:
    push = heapq.heappush if len(heap) < size else heapq.heappushpop
    push(heap, (rank, -chat.position, chat))
