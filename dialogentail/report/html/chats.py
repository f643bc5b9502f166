"""Scored conversations as the page's data. Each is held whole if it can be: a label must have all that was said."""

import hashlib
import json
import math
import sys
from collections import Counter
from collections.abc import Collection, Hashable, Iterator, Mapping, Sequence
from dataclasses import asdict, dataclass
from itertools import pairwise
from numbers import Real
from typing import Any, Generic, TypeVar

from dialogentail.dialogue import Example, Generation, Turn, starts_with
from dialogentail.metrics import MetricSpec
from dialogentail.report.fields import Field, Value, own_fields
from dialogentail.report.html.alike import Alike
from dialogentail.report.html.markdown import Node, as_nodes
from dialogentail.scores.breakdowns import quote_spans
from dialogentail.scores.conversations import Finding, ScoredConversation, ScoredReply

MOST_CHARACTERS = 500_000
"""Of a longer conversation the page holds a few replies, with the turns that lead up to them."""
TURNS_BEFORE = 5

_SHORTENED = 3000  # characters
_ITEM_SIZE = 40  # what a turn or a field takes besides its text, in characters
_EMPTY = Finding("", None, "empty")
_LARGEST_JAVASCRIPT_INTEGER = 2**53 - 1

K = TypeVar("K", bound=Hashable)


def findings_of(reply: ScoredReply) -> Sequence[Finding]:
    """An empty reply wants a look too, though no judge gives it a reason."""
    return reply.findings or [_EMPTY] * reply.is_empty


def reasons_of(reply: ScoredReply) -> list[str]:
    return list(dict.fromkeys(finding.reason for finding in findings_of(reply)))


def badness(reply: ScoredReply, spec: MetricSpec) -> float:
    return -math.inf if (score := _number(reply.scores.get(spec.name))) is None else -spec.sign * score


def threads(conversation: ScoredConversation) -> Iterator[Sequence[ScoredReply]]:
    """Its replies, parted wherever one does not know all that the one before knew, as where histories were cut."""
    replies, start = conversation.replies, 0
    for place, (before, after) in enumerate(pairwise(reply.example for reply in replies), start=1):
        if not (
            len(after.history) > len(before.history)
            and (after.system_prompt, after.persona) == (before.system_prompt, before.persona)
            and starts_with(after.history, before.history)
            and starts_with(after.sources, before.sources)
        ):
            yield replies[start:place]
            start = place
    yield replies[start:]


@dataclass(frozen=True, slots=True)
class _Reply:
    """`shown` goes to the page as it is."""

    text: str
    findings: Sequence[Finding]
    sliced: dict[Field, Value]
    fields: dict[str, str]
    group: Alike | None
    shown: dict[str, Any]


class Chat:
    """One of `threads`, with only what the page needs. `groups` has the flagged replies, by their place."""

    def __init__(
        self,
        replies: Sequence[ScoredReply],
        groups: Mapping[int, Alike],
        position: int,
        specs: Sequence[MetricSpec],
        fields: Sequence[Field],
    ) -> None:
        last = replies[-1].example
        self.position, self.id, self.system = position, last.conversation_id, last.system
        turns = (*last.history, Turn(last.response, "assistant"))
        self.length = len(turns)
        self.is_whole = _characters(last) <= MOST_CHARACTERS
        places: Collection[int] = range(len(replies)) if self.is_whole else _notable(replies, specs)
        indices = range(self.length) if self.is_whole else _leading_up_to([replies[place] for place in places])
        self.turns = [(i, turns[i].role, self._held(turns[i].content)) for i in indices if i < self.length]
        self.sources = tuple(last.sources) if self.is_whole else ()
        self.prompt = last.system_prompt and sys.intern(self._held(last.system_prompt))
        self.persona = list(last.persona) if self.is_whole else []
        self.replies = [self._reply(replies[place], groups.get(place), specs, fields) for place in places]
        texts = [text for *_, text in self.turns] + [source.text for source in self.sources] + self.persona
        texts += [value for reply in self.replies for value in reply.fields.values()]
        self.size = sum(len(text) + _ITEM_SIZE for text in texts)

    def _reply(
        self, reply: ScoredReply, group: Alike | None, specs: Sequence[MetricSpec], fields: Sequence[Field]
    ) -> _Reply:
        example, findings = reply.example, findings_of(reply)
        is_too_large = isinstance(example.id, int) and abs(example.id) > _LARGEST_JAVASCRIPT_INTEGER
        scores = {spec.name: _number(reply.scores.get(spec.name)) for spec in specs}
        shown = {
            "id": str(example.id) if is_too_large else example.id,
            "at": len(example.history),
            "sources": len(example.sources),
            "scores": {name: score and float(f"{score:.6g}") for name, score in scores.items()},
            "rating": _number(example.rating),
            "isPassed": not (findings or reply.is_unjudged),
        }
        if example.generation != Generation():
            shown["generation"] = asdict(example.generation)
        sliced = {field: field.value(example) for field in fields}
        own = own_fields(example) | ({"refused": "true"} if reply.is_refusal else {})
        text = self._held(example.response, [finding.quote for finding in findings])
        return _Reply(text, findings, sliced, own, group, shown)

    def _held(self, text: str, quotes: Sequence[str | None] = ()) -> str:
        return text if self.is_whole else _shortened(text, quotes)


def _characters(example: Example) -> int:
    texts = [example.response, example.system_prompt or "", *example.persona, *example.turns]
    return sum(len(text) + _ITEM_SIZE for text in [*texts, *(source.text for source in example.sources)])


def _notable(replies: Sequence[ScoredReply], specs: Sequence[MetricSpec]) -> list[int]:
    """The places of the worst reply by each metric, and of the first with each reason."""
    places = range(len(replies))
    worst = {max(places, key=lambda place: badness(replies[place], spec)) for spec in specs}
    first = {reason: place for place in reversed(places) for reason in reasons_of(replies[place])}
    return sorted(worst | set(first.values())) or [0]


def _leading_up_to(replies: Sequence[ScoredReply]) -> list[int]:
    ends = [len(reply.example.history) for reply in replies]
    contradicted = {finding.turn for reply in replies for finding in reply.findings if finding.turn is not None}
    return sorted({index for end in ends for index in range(max(0, end - TURNS_BEFORE), end + 1)} | contradicted)


def _shortened(text: str, quotes: Sequence[str | None] = ()) -> str:
    """The start of `text`, and any quoted passage that this would leave out."""
    if len(text) <= _SHORTENED:
        return text
    firsts = (spans[0] for quote in quotes if (spans := quote_spans(text, quote)))
    later = [
        text[max(start - 100, 0) : min(end + 100, start + _SHORTENED)] for start, end in firsts if end > _SHORTENED
    ]
    return "…\n\n…".join([text[:_SHORTENED], *later]) + "…"


def _number(value: object) -> float | None:
    """A score as a plain float; None for each of the ways in which a table spells a missing one."""
    return float(value) if isinstance(value, Real) and math.isfinite(value) else None


class _Numbered(dict[K, int], Generic[K]):
    """Gives each new key the next number."""

    def __missing__(self, key: K) -> int:
        self[key] = len(self)
        return self[key]


class ChatData:
    """What the page's script reads. Chats refer by number to `texts`, `fields` and `groups`, which repeat much."""

    def __init__(self) -> None:
        self._texts, self._groups = _Numbered[str](), _Numbered[Alike]()
        self._fields = _Numbered[tuple[tuple[str, str], ...]]()
        self._bodies: dict[int, list[Node] | None] = {}
        self._keys: Counter[str] = Counter()
        self._chats: list[dict[str, Any]] = []

    def add(self, chat: Chat, *, is_drawn: bool) -> None:
        self._chats.append(
            {
                "id": chat.id,
                "system": chat.system,
                "length": chat.length,
                "isWhole": chat.is_whole,
                "isDrawn": is_drawn,
                "prompt": self._texts[chat.prompt] if chat.prompt else None,
                "persona": chat.persona,
                "turns": [(index, role, self._turn_text(text)) for index, role, text in chat.turns],
                "sources": [asdict(source) | {"text": self._texts[source.text]} for source in chat.sources],
                "replies": [self._reply(reply, chat) for reply in chat.replies],
            }
        )

    def to_dict(self) -> dict[str, Any]:
        return {
            "chats": self._chats,
            "texts": list(self._texts),
            "bodies": {number: body for number, body in self._bodies.items() if body},
            "fields": list(self._fields),
            "groups": [group.count for group in self._groups],
        }

    def _turn_text(self, text: str) -> int:
        if (number := self._texts[text]) not in self._bodies:
            self._bodies[number] = None if (body := as_nodes(text)) == [["p", text]] else body
        return number

    def _reply(self, reply: _Reply, chat: Chat) -> dict[str, Any]:
        spans = [quote_spans(reply.text, finding.quote) for finding in reply.findings]
        sliced = {field.name: field.settled(value).text for field, value in reply.sliced.items()}
        shown = reply.shown | {
            "key": self._key(reply, chat),
            "text": self._turn_text(reply.text),
            "fields": self._fields[tuple((sliced | reply.fields | sliced).items())],
            "findings": [_finding(finding, bool(each)) for finding, each in zip(reply.findings, spans, strict=True)],
        }
        if reply.group:
            shown["group"] = self._groups[reply.group]
        # A mark on the whole reply would point at nothing.
        if marked := sorted(span for each in spans for span in each if span != (0, len(reply.text))):
            shown["body"] = as_nodes(reply.text, marked)
        return shown

    def _key(self, reply: _Reply, chat: Chat) -> str:
        """Names the reply's label in the browser, so that a page written anew from the same log still has it."""
        at = reply.shown["at"]
        prompt = chat.turns[at - 1] if at and chat.is_whole else None
        name = json.dumps([chat.id, chat.system, reply.shown["id"], prompt, reply.text])
        name = hashlib.sha256(name.encode()).hexdigest()
        self._keys[name] += 1  # a log may hold the very same exchange many times
        return hashlib.sha256(f"{name} {self._keys[name]}".encode()).hexdigest()[:16]


def _finding(finding: Finding, is_marked: bool) -> dict[str, Any]:
    shown = {name: _shortened(value) for name, value in asdict(finding).items() if isinstance(value, str)}
    return shown | {"turn": finding.turn, "isMarked": is_marked}
