"""Scored conversations: what the scorer's stream becomes, and what the counts, the gates and the page take."""

import re
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from dialogentail.dialogue import Example
from dialogentail.logs.unanswered import turn_number
from dialogentail.metrics import MetricSpec

_LABEL = re.compile(r"\w{1,30}(?:[ -]\w{1,30}){0,2}")


@dataclass(frozen=True)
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
    """`scores` holds every column of every metric, with None for what could not be scored.

    `unscored` names the metrics that had all that they need, and still gave no score. `excused` names the judges
    whose reason the user has asked to ignore.
    """

    example: Example
    scores: Mapping[str, Any]
    findings: tuple[Finding, ...] = ()
    is_empty: bool = False
    is_judged: bool = False
    is_refusal: bool = False
    is_unjudged: bool = False  # a judge should have scored it, and none did
    unscored: tuple[str, ...] = ()
    excused: tuple[str, ...] = ()

    @property
    def turn(self) -> int | None:
        """Its number in a chat log."""
        return turn_number(self.example.extra.get("turn"))

    @property
    def last_turn(self) -> str:
        """What it answers; empty if that is not known."""
        return self.example.history[-1].content if self.example.history else ""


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

    @property
    def is_chat(self) -> bool:
        return _is_logged(self.replies[0].example)


@dataclass(frozen=True)
class Verdicts:
    """Reads the metrics' columns, once for each reply. A judge is a metric with a ``<name>_reason`` column."""

    specs: Sequence[MetricSpec]
    judges: Sequence[str]
    ignored_reasons: Collection[str] = ()

    def __call__(self, example: Example, scores: Mapping[str, Any], *, has_text: bool = True) -> ScoredReply:
        """Without `has_text` the row is another tool's bare score, and null stands for an empty reply."""
        null = [spec for spec in self.specs if scores.get(spec.name) is None]
        unscored = tuple(spec.name for spec in null if not has_text or has_what_it_needs(example, spec))
        if _is_empty(example.response, bool(unscored)) if has_text else unscored:
            return ScoredReply(example, scores, is_empty=True)
        found = [finding for judge in self.judges if (finding := _finding(judge, scores))]
        is_judged = bool(found) or any(scores.get(judge) is not None for judge in self.judges)
        return ScoredReply(
            example,
            scores,
            tuple(finding for finding in found if finding.reason not in self.ignored_reasons),
            is_judged=is_judged,
            is_refusal=any(scores.get(f"{judge}_refused") for judge in self.judges),
            is_unjudged=not is_judged and any(judge in unscored for judge in self.judges),
            unscored=unscored,
            excused=tuple(finding.judge for finding in found if finding.reason in self.ignored_reasons),
        )


def has_what_it_needs(example: Example, spec: MetricSpec) -> bool:
    if spec.needs == "history":  # a stored history may be shortened to nothing
        return bool(example.history or turn_number(example.extra.get("turn")))
    if spec.needs == "sources":
        return any(source.is_evidence for source in reversed(example.sources))
    return bool(example.references)


def in_conversations(replies: Iterable[ScoredReply]) -> Iterator[ScoredConversation]:
    chat: list[ScoredReply] = []
    for reply in replies:
        if chat and not _follows(chat[-1], reply):
            yield ScoredConversation(tuple(chat))
            chat = []
        chat.append(reply)
    if chat:
        yield ScoredConversation(tuple(chat))


def is_label(text: str) -> bool:
    """Whether `text` can be counted as a reason, as a sentence cannot."""
    return bool(_LABEL.fullmatch(text))


def _finding(judge: str, scores: Mapping[str, Any]) -> Finding | None:
    def text(ending: str) -> str | None:
        cell = scores.get(f"{judge}_{ending}")
        return cell if isinstance(cell, str) and cell.strip() else None

    if not (reason := text("reason")):
        return None
    explanation = text("explanation")
    if not is_label(reason):
        reason, explanation = judge, explanation or reason
    contradicted = text("source_quote") or text("turn_quote") or text("turn")
    turn = turn_number(scores.get(f"{judge}_turn_index"))
    return Finding(judge, scores.get(judge), reason, explanation, text("quote"), contradicted, text("source"), turn)


def _is_empty(response: str, is_unscored: bool) -> bool:
    """Whether the reply shows nothing, or has no word and got no score: either way, it would not lower a mean."""
    if any(map(str.isalnum, response)):
        return False
    return is_unscored or not any(each.isprintable() and not each.isspace() for each in response)


def _is_logged(example: Example) -> bool:
    return "turn" in example.extra and all(turn.role for turn in example.history[-1:])


def _follows(earlier: ScoredReply, later: ScoredReply) -> bool:
    before, after = earlier.example, later.example
    if (before.system, before.conversation_id) != (after.system, after.conversation_id):
        return False
    # Logs without ids name a conversation by what the user said, so two in a row can share a name.
    has_grown = len(after.history) >= len(before.history) + bool(before.response)
    return _is_logged(before) and _is_logged(after) and (has_grown or (later.turn or 0) > (earlier.turn or 0))
