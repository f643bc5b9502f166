"""Which customer, prompt version or day the faults come from: replies counted by the values of one field."""

import sqlite3
import weakref
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import asdict, dataclass, field
from functools import cached_property
from typing import Any

from dialogentail.errors import InputError
from dialogentail.report.fields import NONE, PERIODS, Field, Value, own_fields
from dialogentail.report.tables import Table
from dialogentail.report.wording import format_count, format_share, listed_briefly, shorten
from dialogentail.scores.breakdowns import ReplyCounts
from dialogentail.scores.conversations import ScoredConversation
from dialogentail.scores.summary import Tally
from dialogentail.scores.table import ScoreTable
from dialogentail.stats.slices import FEWEST_CONVERSATIONS, Standing, Sums, standings

MOST_GROUPS = 10_000
OTHERS = "(others)"

_ROWS_PRINTED = 20
_REASONS_PRINTED = 3
_BAR_WIDTH = 12
_SUMS = """
    SELECT place, COUNT(*), SUM(n), SUM(b), SUM(n * n), SUM(n * b), SUM(b * b)
    FROM (SELECT settled(slice) AS place, COUNT(*) AS n, SUM(broken) AS b FROM judged GROUP BY place, conversation)
    GROUP BY place
"""


@dataclass(frozen=True)
class Group:
    """The replies that have one value of a field. `conversations` counts those with a judged reply."""

    value: Value
    counts: ReplyCounts
    conversations: int
    means: dict[str, float | None]
    standing: Standing

    def to_dict(self) -> dict[str, Any]:
        counts, interval = self.counts, self.standing.interval
        return {
            "value": self.value.text,
            "replies": counts.replies,
            "empty": counts.empty,
            "judged": counts.judged,
            "conversations": self.conversations,
            "broken": counts.broken,
            "broken_share": counts.broken_share if counts.judged else None,
            "interval": interval and asdict(interval),
            "p": self.standing.p,
            "worse": self.standing.is_worse,
            "reasons": dict(counts.reasons.most_common()),
            "means": self.means,
        }


@dataclass(frozen=True)
class Slices:
    """Periods are in their order. Other groups come worse ones first, and then by their number of broken replies."""

    field: str
    groups: Sequence[Group]

    @property
    def is_time(self) -> bool:
        return any(group.value.period is not None for group in self.groups)

    @property
    def is_judged(self) -> bool:
        return any(group.counts.judged for group in self.groups)

    @property
    def note(self) -> str:
        notes = ["Times are in UTC, and a week goes by its Monday." if self.field == "week" else "Times are in UTC."]
        notes *= self.is_time
        if self.is_judged:
            notes.append(
                'Shares are of judged replies. "Worse" is above the rest by more than chance, '
                f"on {FEWEST_CONVERSATIONS} conversations or more."
            )
        if len(self.groups) > MOST_GROUPS:
            notes.append(f"Values after the first {MOST_GROUPS:,} are counted together, as {OTHERS}.")
        return "\n".join(notes)

    def to_dict(self) -> dict[str, Any]:
        return {"field": self.field, "groups": [group.to_dict() for group in self.groups]}

    def table(self) -> Table:
        """The first groups, or the latest periods and any that are worse."""
        shown = self.groups[:_ROWS_PRINTED]
        if self.is_time:
            first = len(self.groups) - _ROWS_PRINTED
            shown = [group for place, group in enumerate(self.groups) if place >= first or group.standing.is_worse]
        highest = max((group.counts.broken_share for group in shown), default=0) or 1
        rows = [self._cells(group, highest) for group in shown]
        headers = [name for name in (rows[0] if rows else ()) if any(row[name] != "" for row in rows)]
        left_out = len(self.groups) - len(shown)
        more = [f"--json and the page have {format_count(left_out, 'more group')}."] * bool(left_out)
        cells = [
            [shorten(group.value.text, 40), *map(row.get, headers)] for group, row in zip(shown, rows, strict=True)
        ]
        return Table(f"By {self.field}", [self.field, *headers], cells, "\n".join([*more, self.note]).strip())

    def _cells(self, group: Group, highest: float) -> dict[str, object]:
        counts, interval = group.counts, group.standing.interval
        bar = "#" * round(_BAR_WIDTH * counts.broken_share / highest) if self.is_time else ""
        return {
            "replies": counts.replies,
            "empty": counts.empty or "",
            "broken": f"{counts.broken:,} ({format_share(counts.broken_share)})" if counts.judged else "",
            "95% interval": f"[{format_share(interval.low)}, {format_share(interval.high)}]" if interval else "",
            "trend": bar,
            "vs rest": "worse" if group.standing.is_worse else "",
            "commonest reasons": ", ".join(f"{name} {n:,}" for name, n in counts.reasons.most_common(_REASONS_PRINTED)),
            **group.means,
        }


def broken_in_words(counts: ReplyCounts) -> str:
    noun = "reply" if counts.judged == 1 else "replies"
    whole = f"{counts.judged:,} {'judged ' * (counts.judged < counts.replies)}{noun}"
    if not counts.broken:
        return f"None of {whole} broke"
    return f"{counts.broken:,} of {whole} broke ({format_share(counts.broken_share)})"


def worse_in_words(all_slices: Sequence[Slices]) -> str | None:
    """A sentence on the marked groups; None if there was nothing to test."""
    named = [
        f"{slices.field} {shorten(group.value.text, 40)} ({format_share(group.counts.broken_share)})"
        for slices in all_slices
        for group in (slices.groups[::-1] if slices.is_time else slices.groups)
        if group.standing.is_worse
    ]
    if named:
        return f"Worse than the rest: {listed_briefly(named)}."
    tested = [slices.field for slices in all_slices if any(group.standing.p is not None for group in slices.groups)]
    return f"No {' or '.join(tested)} is clearly worse than the rest." if tested else None


@dataclass
class _Running:
    number: int
    counts: ReplyCounts = field(default_factory=ReplyCounts)
    tallies: dict[str, Tally] = field(default_factory=lambda: defaultdict(Tally))


class Slicer:
    """Watches a table's conversations pass, in flat memory. Ask for `slices` after the last."""

    def __init__(self, table: ScoreTable, name: str) -> None:
        self.field, self._table = Field(name), table
        self._running: dict[Value, _Running] = {}
        self._known_fields: list[str] | None = None
        # Rows of one conversation can stand far apart, so they are added up at the end, and wait on disk until then.
        self._spool = sqlite3.connect("", check_same_thread=False)
        self._spool.execute("CREATE TABLE judged (slice INTEGER, conversation INTEGER, broken INTEGER)")
        weakref.finalize(self, self._spool.close)
        table.watch(self._add)

    @cached_property
    def slices(self) -> Slices:
        if list(self._running) == [Value(NONE)] and self.field.name != "language":
            raise self._no_such_field()
        parts: dict[Value, list[_Running]] = defaultdict(list)
        for value, running in self._running.items():
            parts[self.field.settled(value)].append(running)
        places = {running.number: place for place, each in enumerate(parts.values()) for running in each}
        self._spool.create_function("settled", 1, places.get)
        found = {place: Sums(*sums) for place, *sums in self._spool.execute(_SUMS)}
        sums = [found.get(place, Sums()) for place in range(len(parts))]
        groups = list(map(self._group, parts, parts.values(), sums, standings(sums)))
        if any(value.period is not None for value in parts):
            groups.sort(key=lambda group: group.value.period or 0)
        else:
            groups.sort(key=lambda group: (not group.standing.is_worse, -group.counts.broken, -group.counts.replies))
        return Slices(self.field.name, groups)

    def _add(self, conversation: ScoredConversation) -> None:
        if self._known_fields is None:
            self._known_fields = list(own_fields(conversation.replies[0].example))
        for reply in conversation.replies:
            if (value := self.field.value(reply.example)) not in self._running:
                value = value if len(self._running) < MOST_GROUPS else Value(OTHERS)
                self._running.setdefault(value, _Running(len(self._running)))
            running = self._running[value]
            running.counts.add_reply(reply)
            for metric in self._table.specs:
                running.tallies[metric].add(reply, metric)
            if reply.is_judged:
                row = (running.number, hash(conversation.id), bool(reply.findings))
                self._spool.execute("INSERT INTO judged VALUES (?, ?, ?)", row)

    def _group(self, value: Value, parts: Sequence[_Running], sums: Sums, standing: Standing) -> Group:
        means: dict[str, float | None] = {}
        for metric in self._table.specs:
            scored = sum(part.tallies[metric].scored for part in parts)
            means[metric] = sum(part.tallies[metric].total for part in parts) / scored if scored else None
        return Group(value, sum((part.counts for part in parts), ReplyCounts()), sums.conversations, means, standing)

    def _no_such_field(self) -> InputError:
        name = self.field.name
        if name in PERIODS:
            return InputError(f"--by {name} found no row with a time", remedy="Give the log's rows a timestamp field")
        choices = ", ".join(dict.fromkeys([*(self._known_fields or ()), "language", *PERIODS]))
        return InputError(f"--by names {name!r}, which no row has", remedy=f"Choose from {choices}")
