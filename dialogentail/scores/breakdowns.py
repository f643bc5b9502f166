"""What broke: turns that got no reply, refusals, canned answers, and replies in which a judge found a fault."""

import re
from collections import Counter, defaultdict
from collections.abc import Mapping
from dataclasses import dataclass, field, fields
from fractions import Fraction
from typing import Any

from dialogentail.io.score_cells import NEVER_REPLIED, ONLY_CALLED
from dialogentail.logs.unanswered import Ending, counts_on
from dialogentail.scores.conversations import Finding, ScoredConversation, ScoredReply
from dialogentail.scores.table import ScoreTable

CANNED_FROM = 10
"""An answer is canned once it was given to this many different questions."""

_LONGEST_LOOSE_QUOTE = 200  # words
_ANSWERS_KEPT = 64


def quote_spans(text: str, quote: str | None) -> list[tuple[int, int]]:
    """Wherever `quote` stands in `text`: as it is or, failing that, with other case, spacing or punctuation."""
    if not quote:
        return []
    loose = r"[\W_]*".join(re.findall(r"[^\W_]+", quote)[:_LONGEST_LOOSE_QUOTE])
    exact = re.escape(quote)
    for pattern in (rf"(?<!\w){exact}(?!\w)", exact, *([f"(?i){loose}"] if loose else [])):
        if spans := [match.span() for match in re.finditer(pattern, text)]:
            return spans
    return []


def wording(text: str) -> int:
    """The same for two texts that differ only in case, spacing and punctuation. It holds within one run."""
    return hash(tuple(re.findall(r"\w+", text.casefold())))


def ending(conversation: ScoredConversation) -> Ending | None:
    """How it ends, if not with a reply."""
    return next(filter(None, (Ending.of(reply.example) for reply in conversation.replies)), None)


def only_greeted(conversation: ScoredConversation) -> bool:
    """Whether the bot spoke first, and never again once the user had."""
    end = ending(conversation)
    in_a_row = all(reply.turn == place for place, reply in enumerate(conversation.replies))
    return end is not None and not end.in_call and in_a_row


@dataclass
class Answers:
    """The commonest answers, in flat memory: rare ones are forgotten, so a count may be a little low."""

    counts: Counter[int] = field(default_factory=Counter)
    questions: dict[int, set[int]] = field(default_factory=dict)

    def __add__(self, other: "Answers") -> "Answers":
        counts = self.counts + other.counts
        return Answers(counts, {a: self.questions.get(a, set()) | other.questions.get(a, set()) for a in counts})

    def add(self, reply: ScoredReply) -> None:
        answer = wording(reply.example.response)
        self.counts[answer] += 1
        if len(questions := self.questions.setdefault(answer, set())) < CANNED_FROM:
            questions.add(wording(reply.last_turn))
        if len(self.counts) > 2 * _ANSWERS_KEPT:
            for rare, _ in self.counts.most_common()[_ANSWERS_KEPT:]:
                del self.counts[rare], self.questions[rare]

    @property
    def canned(self) -> int:
        """Only the commonest counts: a bot that picks among many fixed answers is doing its job."""
        return max((n for answer, n in self.counts.items() if len(self.questions[answer]) >= CANNED_FROM), default=0)


@dataclass
class ReplyCounts:
    """One system's, or one slice's. Each attribute counts replies, or below the gap, conversations."""

    replies: int = 0
    empty: int = 0
    judged: int = 0
    unjudged: int = 0
    broken: int = 0
    refused: int = 0
    missing_turns: int = 0  # of a script that the baseline went through
    reasons: Counter[str] = field(default_factory=Counter)
    removed: Counter[str] = field(default_factory=Counter)  # by the kind of markup
    answers: Answers = field(default_factory=Answers)

    conversations: int = 0  # that have a reply
    never_replied: int = 0
    only_called: int = 0
    stopped: int = 0  # on a turn of the user's that was owed a reply
    ended_in_call: int = 0  # those that only called a tool included
    missing_conversations: int = 0

    def __add__(self, other: "ReplyCounts") -> "ReplyCounts":
        return ReplyCounts(*(getattr(self, each.name) + getattr(other, each.name) for each in fields(self)))

    def add_reply(self, reply: ScoredReply) -> None:
        self.replies += 1
        self.empty += reply.is_empty
        self.judged += reply.is_judged
        self.unjudged += reply.is_unjudged
        self.refused += reply.is_refusal
        if reply.findings:
            self.broken += 1
            self.reasons.update(dict.fromkeys((finding.reason for finding in reply.findings), 1))
        if removed := reply.example.generation.removed:
            self.removed.update(dict.fromkeys(removed, 1))

    @property
    def unanswered(self) -> int:
        return self.never_replied + self.stopped

    @property
    def silence(self) -> tuple[int, int, str]:
        """How often the bot said nothing: a count, its whole, and what both count.

        Of the two measures the larger holds, since a few long chats would hide many that were never answered.
        """
        absent = self.unanswered + self.missing_turns
        by_turn = (self.empty + absent, self.replies + absent, "turn")
        conversations = self.conversations + self.only_called + self.never_replied + self.missing_conversations
        by_conversation = (self.unanswered + self.missing_conversations, conversations, "conversation")
        return max(by_turn, by_conversation, key=lambda measure: Fraction(measure[0], measure[1] or 1))

    @property
    def empty_share(self) -> float:
        count, whole, _ = self.silence
        return count / (whole or 1)

    @property
    def broken_share(self) -> float:
        return self.share(self.broken)

    def share(self, count: int) -> float:
        """Of the judged replies."""
        return count / (self.judged or 1)

    def shares(self) -> dict[str, float]:
        replies = self.replies or 1
        return {
            "empty_share": self.empty_share,
            "broken_share": self.broken_share,
            "refused_share": self.share(self.refused),
            "canned_share": self.answers.canned / replies,
        }

    def change_from(self, baseline: "ReplyCounts") -> dict[str, Any]:
        before = baseline.shares()
        return {name: share - before[name] for name, share in self.shares().items()} | {
            "reasons": {
                reason: self.share(self.reasons[reason]) - baseline.share(baseline.reasons[reason])
                for reason in self.reasons + baseline.reasons
            },
            "removed_markup": {
                kind: self.removed[kind] / (self.replies or 1) - baseline.removed[kind] / (baseline.replies or 1)
                for kind in self.removed + baseline.removed
            },
        }

    def to_dict(self) -> dict[str, Any]:
        names = ("replies", "empty", "unanswered", "missing_turns", "missing_conversations", "ended_in_call")
        counts = {name: getattr(self, name) for name in (*names, "judged", "unjudged", "broken", "refused")}
        by_kind = {"reasons": dict(self.reasons.most_common()), "removed_markup": dict(self.removed)}
        return counts | {"canned": self.answers.canned} | self.shares() | by_kind


@dataclass(frozen=True)
class BrokenReply:
    system: str | None
    conversation_id: str
    id: object
    last_turn: str
    response: str
    finding: Finding

    def to_dict(self) -> dict[str, Any]:
        reply = {name: value for name, value in vars(self).items() if name != "finding"}
        return reply | vars(self.finding) | {"quote_spans": quote_spans(self.response, self.finding.quote)}


class Breakdowns:
    """Watches a table's conversations pass. It keeps counts, and the worst reply of the `worst` most broken ones.

    `baselines` maps each candidate to its baseline; if there are any, only candidates' replies are kept.
    """

    def __init__(self, table: ScoreTable, worst: int, baselines: Mapping[str, str] | None = None) -> None:
        self.baselines = baselines or {}
        self.by_system: dict[str | None, ReplyCounts] = defaultdict(ReplyCounts)
        self._table, self._size = table, worst
        self._worst: dict[tuple[str | None, str], tuple[float, BrokenReply]] = {}
        table.watch(self._add)

    @property
    def judges(self) -> list[str]:
        return self._table.judges

    @property
    def marks_refusals(self) -> bool:
        return any(f"{judge}_refused" in self._table.score_columns for judge in self.judges)

    @property
    def overall(self) -> ReplyCounts:
        return sum(self.by_system.values(), ReplyCounts())

    @property
    def worst(self) -> list[BrokenReply]:
        return [reply for _, reply in sorted(self._worst.values(), key=lambda entry: entry[0])]

    def to_dict(self) -> dict[str, Any]:
        systems = []
        for system, counts in self.by_system.items():
            systems.append({"system": system, **counts.to_dict()})
            if system is not None and (baseline := self.baselines.get(system)):
                systems[-1] |= {"baseline": baseline, "change": counts.change_from(self.by_system[baseline])}
        return {"judges": self.judges, "systems": systems, "worst": [reply.to_dict() for reply in self.worst]}

    def _add(self, conversation: ScoredConversation) -> None:
        counts = self.by_system[conversation.system]
        counts.conversations += 1
        if end := ending(conversation):
            counts.ended_in_call += end.in_call
            counts.stopped += only_greeted(conversation)
        for reply in conversation.replies:
            counts.add_reply(reply)
            if not reply.is_empty:
                counts.answers.add(reply)
            if NEVER_REPLIED in reply.example.extra or ONLY_CALLED in reply.example.extra:
                self._add_those_without_replies(reply)
            if reply.findings and (not self.baselines or conversation.system in self.baselines):
                self._offer(reply, min(reply.findings, key=self._goodness))

    def _add_those_without_replies(self, neighbour: ScoredReply) -> None:
        for system, count in counts_on(neighbour.example, NEVER_REPLIED).items():
            self.by_system[system].never_replied += count
        for system, count in counts_on(neighbour.example, ONLY_CALLED).items():
            self.by_system[system].only_called += count
            self.by_system[system].ended_in_call += count

    def _goodness(self, finding: Finding) -> float:
        return 1.0 if finding.score is None else self._table.specs[finding.judge].sign * finding.score

    def _offer(self, reply: ScoredReply, finding: Finding) -> None:
        example, goodness = reply.example, self._goodness(finding)
        key = (example.system, example.conversation_id)
        if key not in self._worst or goodness < self._worst[key][0]:
            self._worst[key] = (goodness, BrokenReply(*key, example.id, reply.last_turn, example.response, finding))
        if len(self._worst) > self._size:
            del self._worst[max(reversed(self._worst), key=lambda kept: self._worst[kept][0])]
