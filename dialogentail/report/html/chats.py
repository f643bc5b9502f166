"""Scored rows joined back into conversations for the page, which embeds a sample of them."""

import heapq
import math
import random
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, replace
from numbers import Real
from typing import Any

from dialogentail.dialogue import Example, Turn
from dialogentail.metrics import MetricSpec
from dialogentail.report.html.markdown import as_nodes
from dialogentail.scores.breakdowns import quote_spans
from dialogentail.scores.conversations import Finding, ScoredReply

TURNS_SHOWN = 40
CHARACTERS_SHOWN = 1500
CHARACTERS_SHOWN_OF_THE_WORST = 6000
RANDOM_CHATS = 1500
WORST_CHATS = 200
CHATS_PER_REASON = 50

_MOST_REASONS = 20
_EMPTY = Finding("", None, "empty", None, None, None, None)


@dataclass(frozen=True, slots=True)
class Reply:
    scores: dict[str, float | None]
    rating: float | None
    findings: list[Finding]
    contradicted_index: int | None


class Chat:
    """One system's side of one conversation: every reply that was scored, and the turns around them."""

    def __init__(self, example: Example, position: int) -> None:
        self.position = position
        self._latest = example
        self._replies: dict[int, Reply] = {}
        self._shown: dict[str, Any] = {}

    def is_continued_by(self, example: Example) -> bool:
        latest = self._latest
        return (
            (example.system, example.conversation_id) == (latest.system, latest.conversation_id)
            and len(example.history) > len(latest.history)
            and example.history[len(latest.history)].content == latest.response
            and example.history[: len(latest.history)] == latest.history
        )

    def add(self, reply: ScoredReply, metrics: Sequence[str]) -> None:
        example, row = reply.example, reply.scores
        found = list(reply.findings) or [_EMPTY] * reply.is_empty
        index = None
        for place, finding in enumerate(found):
            if finding.contradicted and (claimed := number(row.get(f"{finding.judge}_turn_index"))) is not None:
                found[place] = replace(finding, source="history")
                # The history may have been shortened since it was scored.
                if any(finding.contradicted in turn for turn in example.turns[int(claimed) :][:1]):
                    index = int(claimed)
        self._latest = example
        scores = {metric: number(row.get(metric)) for metric in metrics}
        self._replies[len(example.history)] = Reply(scores, example.rating, found, index)

    @property
    def reasons(self) -> dict[str, int]:
        """Each reason that a reply has, with the place of the first such reply."""
        return {f.reason: index for index, reply in reversed(self._replies.items()) for f in reply.findings}

    def worst(self, spec: MetricSpec) -> tuple[float, int] | None:
        """How bad the worst reply is (higher is worse) and its place among the turns; None if none has a score."""
        scores = ((reply.scores[spec.name], index) for index, reply in self._replies.items())
        return max(((-spec.sign * score, index) for score, index in scores if score is not None), default=None)

    def close(self, specs: Sequence[MetricSpec]) -> None:
        """Keep only what the page shows, so that the sample's size does not depend on how long its chats are."""
        example = self._latest
        turns = (*example.history, Turn(example.response, "assistant"))
        notable = {worst[1] for spec in specs if (worst := self.worst(spec))} | set(self.reasons.values())
        self._shown = {
            "name": str(example.id if len(self._replies) == 1 and example.id is not None else example.conversation_id),
            "system": example.system,
            "systemPrompt": _shortened(example.system_prompt or ""),
            "persona": [_shortened(line) for line in example.persona[:TURNS_SHOWN]],
            "turns": [self._turn(turns, i, i in notable) for i in self._indices_to_show(len(turns), notable)],
            "length": len(turns),
        }
        del self._latest, self._replies

    def for_page(self) -> dict[str, Any]:
        turns = [dict(turn) for turn in self._shown["turns"]]
        for turn in turns:
            turn["body"] = as_nodes(turn.pop("text"), turn.pop("marked"))
        return self._shown | {"turns": turns}

    def _indices_to_show(self, count: int, notable: set[int]) -> list[int]:
        """All turns, or in a long chat those that lead up to each notable reply, and what they contradict."""
        ends = sorted(notable)[:TURNS_SHOWN] or [count - 1]
        span = TURNS_SHOWN // len(ends)
        shown = {index for end in ends for index in range(max(0, end + 1 - span), end + 1)}
        contradicted = {self._replies[index].contradicted_index for index in shown & self._replies.keys()}
        return [index for index in range(count) if count <= TURNS_SHOWN or index in shown or index in contradicted]

    def _turn(self, turns: Sequence[Turn], index: int, is_notable: bool) -> dict[str, Any]:
        turn, reply = turns[index], self._replies.get(index)
        # Without roles, speakers can only be told apart by counting back from the reply.
        own = turn.role == "assistant" if turn.role else (len(turns) - index) % 2 == 1
        quotes = [finding.quote for finding in reply.findings] if reply else []
        text = _shortened(turn.content, CHARACTERS_SHOWN_OF_THE_WORST if is_notable else CHARACTERS_SHOWN, quotes)
        marked = sorted(span for quote in quotes for span in quote_spans(text, quote))
        shown: dict[str, Any] = {"index": index, "own": own, "text": text, "marked": marked}
        if reply:
            shown["scores"] = {name: score and float(f"{score:.6g}") for name, score in reply.scores.items()}
            shown["findings"] = [_finding(finding, text, reply.contradicted_index) for finding in reply.findings]
            if reply.rating is not None:
                shown["rating"] = round(reply.rating, 2)
        return shown


def _finding(finding: Finding, text: str, contradicted_index: int | None) -> dict[str, Any]:
    shown = {name: _shortened(value) for name, value in vars(finding).items() if isinstance(value, str)}
    place = {"index": contradicted_index} if finding.contradicted and finding.source == "history" else {}
    return shown | place | {"isMarked": bool(quote_spans(text, finding.quote))}


def number(value: object) -> float | None:
    """A score as a plain float; None for each of the ways in which a table spells a missing one."""
    return float(value) if isinstance(value, Real) and math.isfinite(value) else None


def _shortened(text: str, length: int = CHARACTERS_SHOWN, quotes: Sequence[str | None] = ()) -> str:
    """The start of `text`, and any quoted passage that this would leave out."""
    if len(text) <= length:
        return text
    firsts = (spans[0] for quote in quotes if (spans := quote_spans(text, quote)))
    later = [text[max(start - 100, 0) : min(end + 100, start + length)] for start, end in firsts if end > length]
    return "…\n\n…".join([text[:length], *later]) + "…"


# Entries are ordered by rank and then by position, which is unique, so chats are never compared.
_Heap = list[tuple[float, int, Chat]]


class ChatSample:
    """A seeded random sample of the chats offered, plus the worst by each metric and some for each reason."""

    def __init__(self, specs: Sequence[MetricSpec]) -> None:
        self._random = random.Random(0)
        self._drawn: _Heap = []
        self._worst: dict[MetricSpec, _Heap] = {spec: [] for spec in specs}
        self._by_reason: dict[str, _Heap] = defaultdict(list)

    def offer(self, chat: Chat) -> None:
        """`chat` has had its last reply."""
        luck = self._random.random()
        kept = [_keep_highest(self._drawn, RANDOM_CHATS, luck, chat)]
        for spec, heap in self._worst.items():
            if worst := chat.worst(spec):
                kept.append(_keep_highest(heap, WORST_CHATS, worst[0], chat))
        for reason in chat.reasons:
            if reason in self._by_reason or len(self._by_reason) < _MOST_REASONS:
                kept.append(_keep_highest(self._by_reason[reason], CHATS_PER_REASON, luck, chat))
        if any(kept):
            chat.close(list(self._worst))

    def chats(self) -> list[Chat]:
        kept = {chat for heap in (self._drawn, *self._worst.values(), *self._by_reason.values()) for _, _, chat in heap}
        return sorted(kept, key=lambda chat: chat.position)


def _keep_highest(heap: _Heap, size: int, rank: float, chat: Chat) -> bool:
    """Whether `chat` is among the `size` highest so far."""
    entry = (rank, -chat.position, chat)
    if len(heap) < size:
        heapq.heappush(heap, entry)
        return True
    return heapq.heappushpop(heap, entry) is not entry
