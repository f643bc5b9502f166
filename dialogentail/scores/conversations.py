"""Scored conversations: what the scorer gives, and what the counts, the gates and the page take."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from dialogentail.dialogue import Example


@dataclass(frozen=True, slots=True)
class Finding:
    """What one judge found wrong with a reply. `contradicted` is a passage of `source`, such as the persona."""

    judge: str
    score: float | None
    reason: str
    explanation: str | None = None
    quote: str | None = None
    contradicted: str | None = None
    source: str | None = None
    turn: int | None = None  # the place in the history of the turn that holds `contradicted`


@dataclass(frozen=True, slots=True)
class ScoredReply:
    """`scores` holds every column of every metric, with None for what could not be scored."""

    example: Example
    scores: Mapping[str, Any]
    findings: tuple[Finding, ...] = ()
    is_empty: bool = False
    is_judged: bool = False
    is_refusal: bool = False


@dataclass(frozen=True, slots=True)
class ScoredConversation:
    """One system's replies in one chat, in order. A reply that is of no chat log is a conversation by itself."""

    replies: tuple[ScoredReply, ...]

    @property
    def system(self) -> str | None:
        return self.replies[0].example.system

    @property
    def id(self) -> str:
        return self.replies[0].example.conversation_id
