"""What broke: turns that got no reply, and replies in which a judge found a fault.

A judge is any metric with a ``<name>_reason`` column, which it fills only for a broken reply.
"""

import re
from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field, fields
from fractions import Fraction
from typing import Any

from dialogentail.io.score_cells import UNANSWERED_TURN, Record
from dialogentail.logs.messages import ASSISTANT
from dialogentail.logs.unanswered import never_replied, turn_number
from dialogentail.scores.table import ScoreTable, last_turn, row_history

_LABEL = re.compile(r"\w{1,30}(?:[ -]\w{1,30}){0,2}")
_LONGEST_LOOSE_QUOTE = 200  # words


@dataclass(frozen=True)
class Finding:
    """What one judge found wrong with a reply. `contradicted` is a passage of `source`, such as the persona."""

    judge: str
    score: float | None
    reason: str
    explanation: str | None
    quote: str | None
    contradicted: str | None
    source: str | None


def findings(row: Mapping[str, Any], judges: Iterable[str]) -> list[Finding]:
    found = []
    for judge in judges:
        contradicted = _text(row.get(f"{judge}_turn_quote")) or _text(row.get(f"{judge}_turn"))
        if reason := _text(row.get(f"{judge}_reason")) or (contradicted and "contradiction"):
            explanation, quote, source = (
                _text(row.get(f"{judge}_{end}")) for end in ("explanation", "quote", "source")
            )
            if not _LABEL.fullmatch(reason):  # sentences cannot be counted, so they go under the judge's name
                reason, explanation = judge, explanation or reason
            found.append(Finding(judge, row.get(judge), reason, explanation, quote, contradicted, source))
    return found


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


def is_empty(row: Mapping[str, Any], metrics: Iterable[str]) -> bool:
    """Whether the reply shows nothing, or has no word and got no score: either way, it would not lower a mean."""
    text = "" if (response := row.get("response")) is None else str(response)
    if any(map(str.isalnum, text)):
        return False
    is_blank = "response" in row and not any(each.isprintable() and not each.isspace() for each in text)
    return is_blank or any(row.get(metric) is None for metric in metrics)


def only_greeted(row: Mapping[str, Any]) -> bool:
    """Whether the row ends a conversation in which the bot spoke first, and never again once the user had."""
    if row.get(UNANSWERED_TURN) is None:
        return False
    by_bot = [turn for turn in row_history(row) if isinstance(turn, dict) and turn.get("role") == ASSISTANT]
    return len(by_bot) == turn_number(row.get("turn"))


@dataclass
class ReplyCounts:
    """One system's. `stopped` conversations have rows, but end on a turn of the user's that was due an answer."""

    replies: int = 0
    conversations: int = 0  # that have a reply
    empty: int = 0
    never_replied: int = 0
    stopped: int = 0
    judged: int = 0
    broken: int = 0
    reasons: Counter[str] = field(default_factory=Counter)
    # By metric: the replies that have all that it needs, and those of them that it gave no score.
    scorable: Counter[str] = field(default_factory=Counter)
    unscored: Counter[str] = field(default_factory=Counter)

    def __add__(self, other: "ReplyCounts") -> "ReplyCounts":
        return ReplyCounts(*(getattr(self, each.name) + getattr(other, each.name) for each in fields(self)))

    @property
    def unanswered(self) -> int:
        return self.never_replied + self.stopped

    @property
    def silence(self) -> tuple[int, int, str]:
        """How often the bot said nothing: a count, its whole, and what both count.

        Of the two measures the larger holds, since a few long chats would hide many that were never answered.
        """
        by_turn = (self.empty + self.unanswered, self.replies + self.unanswered, "turn")
        by_conversation = (self.unanswered, self.conversations + self.never_replied, "conversation")
        return max(by_turn, by_conversation, key=lambda measure: Fraction(measure[0], measure[1] or 1))

    @property
    def empty_share(self) -> float:
        count, whole, _ = self.silence
        return count / (whole or 1)

    def share(self, count: int) -> float:
        return count / (self.replies or 1)

    def change_from(self, baseline: "ReplyCounts") -> dict[str, Any]:
        return {
            "empty_share": self.empty_share - baseline.empty_share,
            "broken_share": self.share(self.broken) - baseline.share(baseline.broken),
            "reasons": {
                reason: self.share(self.reasons[reason]) - baseline.share(baseline.reasons[reason])
                for reason in self.reasons + baseline.reasons
            },
        }

    def to_dict(self) -> dict[str, Any]:
        counts = {name: getattr(self, name) for name in ("replies", "empty", "unanswered", "empty_share", "broken")}
        return counts | {"broken_share": self.share(self.broken), "reasons": dict(self.reasons.most_common())}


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
    """Watches a table's rows pass. It keeps counts, and the worst reply of the `worst` most broken conversations.

    `baselines` maps each candidate to its baseline; if there are any, only candidates' replies are kept.
    """

    def __init__(self, table: ScoreTable, worst: int, baselines: Mapping[str, str] | None = None) -> None:
        self.judges = table.judges
        self.baselines = baselines or {}
        self.by_system: dict[str | None, ReplyCounts] = defaultdict(ReplyCounts)
        self._specs, self._size = table.specs, worst
        self._needs = {metric: spec.needs for metric, spec in table.specs.items() if metric in table.signatures}
        self._latest: dict[str | None, tuple[str, int]] = {}
        self._worst: dict[tuple[str | None, str], tuple[float, BrokenReply]] = {}
        table.watch(self._add)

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

    def _add(self, row: Record) -> None:
        system, conversation, turn = row.get("system"), row["conversation_id"], turn_number(row.get("turn")) or 0
        counts = self.by_system[system]
        counts.replies += 1
        if is_empty(row, self._specs):
            counts.empty += 1
        else:
            for metric, needs in self._needs.items():
                if row.get(needs) or (needs == "history" and turn):  # a stored history may be shortened to nothing
                    counts.scorable[metric] += 1
                    counts.unscored[metric] += row.get(metric) is None
        counts.stopped += only_greeted(row)
        latest, latest_turn = self._latest.get(system, (None, 0))
        counts.conversations += conversation != latest or turn <= latest_turn
        self._latest[system] = (conversation, turn)
        for silent, count in never_replied(row).items():
            self.by_system[silent].never_replied += count

        found = findings(row, self.judges)
        counts.judged += bool(found) or any(row.get(judge) is not None for judge in self.judges)
        if found:
            counts.broken += 1
            counts.reasons.update(dict.fromkeys((finding.reason for finding in found), 1))
            if not self.baselines or system in self.baselines:
                self._offer(row, min(found, key=self._goodness))

    def _goodness(self, finding: Finding) -> float:
        return 1.0 if finding.score is None else self._specs[finding.judge].sign * finding.score

    def _offer(self, row: Record, finding: Finding) -> None:
        key, goodness = (row.get("system"), row["conversation_id"]), self._goodness(finding)
        if key not in self._worst or goodness < self._worst[key][0]:
            reply = BrokenReply(*key, row.get("id"), last_turn(row), _text(row.get("response")) or "", finding)
            self._worst[key] = (goodness, reply)
        if len(self._worst) > self._size:
            del self._worst[max(reversed(self._worst), key=lambda kept: self._worst[kept][0])]


def _text(cell: object) -> str | None:
    return cell if isinstance(cell, str) and cell.strip() else None
