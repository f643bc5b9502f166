"""Stored scores as one side of a comparison: ours or another tool's, of this release or an earlier one."""

import logging
import re
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path

from dialogentail.datasets.sources import stream_source
from dialogentail.errors import InputError, located
from dialogentail.io.files import display_name
from dialogentail.io.score_cells import FORMAT_COLUMN, SHORTENED, SIGNATURE_SUFFIX, Record
from dialogentail.logs.fields import Tally
from dialogentail.logs.in_memory import InMemory, Input
from dialogentail.logs.reading import ReadOptions
from dialogentail.logs.values import as_name
from dialogentail.metrics import METRICS, Fact
from dialogentail.report.wording import listed
from dialogentail.scores.conversations import ScoredReply, Verdicts, in_conversations
from dialogentail.scores.files.reading import Marks, first_record, read_rows
from dialogentail.scores.rows import to_replies
from dialogentail.scores.scorer import Scorer, without_facts
from dialogentail.scores.signatures import meaning, meaning_in_format_1, revision_in

logger = logging.getLogger(__name__)

_HASH_OF_A_HISTORY = re.compile(r"[0-9a-f]{16}")


def holds_scores(source: Input, metrics: Sequence[str], options: ReadOptions) -> bool:
    if isinstance(source, InMemory):
        if source.signatures:
            return True
    elif not Path(str(source)).expanduser().is_file():
        return False
    record = first_record(source)
    if FORMAT_COLUMN in record or any(f"{metric}{SIGNATURE_SUFFIX}" in record for metric in METRICS):
        return True
    if record.keys().isdisjoint(metrics or METRICS):
        return False
    try:
        next(stream_source(source, options, Tally()), None)
    except InputError:
        return True  # a column of scores, and no text to score
    return False


@dataclass(frozen=True)
class StoredScores:
    name: str
    rows: list[Record]
    signatures: dict[str, str]
    format: int

    @classmethod
    def read(cls, origin: Input, source: str, reading: ReadOptions | None) -> "StoredScores":
        marks, name = Marks(), display_name(source)
        rows = list(_sharing_lists(read_rows(origin, marks)))
        with located(name):
            if not rows:
                raise InputError("has no rows", remedy="Check the file")
            rows = _with_conversations(_as_told(rows, reading) if reading else rows)
        return cls(name, rows, marks.signatures, marks.format)

    @cached_property
    def columns(self) -> list[str]:
        return list(dict.fromkeys(column for row in self.rows for column in row))

    @property
    def facts_not_stored(self) -> list[Fact]:
        """Of the files of format 1, only the later ones have system prompts."""
        if self.format > 1:
            return []
        return ["sources", "generation"] if self.holds("system_prompt") else ["sources", "generation", "system_prompt"]

    def holds(self, fact: Fact) -> bool:
        return (self.format > 1 or fact == "system_prompt") and any(row.get(fact) for row in self.rows)

    def outdated(self, scorer: Scorer, lacking: Sequence[Fact]) -> list[str]:
        """The metrics to score again: those of an earlier release, and those that saw what another side lacks."""
        found = []
        for metric, now in scorer.signatures.items():
            if (then := self.signatures.get(metric)) is None:
                continue
            if meaning(then) == meaning(now):
                is_outdated = any(self.holds(fact) for fact in scorer.reads[metric] if fact in lacking)
            else:
                said_less = self.format == 1 and meaning(then) == meaning_in_format_1(now)
                is_outdated = said_less or revision_in(then) < revision_in(now)
            found += [metric] * is_outdated
        return found

    def replies(self, verdicts: Verdicts, scorer: Scorer, lacking: Sequence[Fact]) -> list[ScoredReply]:
        """With new scores for the metrics of `scorer`, if it has any."""
        stored = list(to_replies(self.rows, verdicts))
        examples = [without_facts(reply.example, lacking) for reply in stored]
        if not scorer.specs:
            return [r if e is r.example else replace(r, example=e) for r, e in zip(stored, examples, strict=True)]
        metrics = listed(list(scorer.specs))
        if "response" not in self.columns or self._is_shortened(stored):
            lost = "its history was shortened" if "response" in self.columns else "it holds no text"
            remedy = "Score its log again with this release, and give compare that file, or the log itself"
            raise InputError(
                f"its {metrics} is of an earlier release, and cannot be scored again: {lost}", remedy=remedy
            )
        logger.warning(
            "%s was not scored as this run is, so its stored text is scored again for %s.", self.name, metrics
        )
        # A longer name may start with a shorter one, as coherence_large does with coherence.
        names = sorted((spec.name for spec in verdicts.specs), key=len, reverse=True)
        kept = {column for column in self.columns if next(filter(column.startswith, names), "") not in scorer.specs}
        return [
            verdicts(example, fresh | {column: cell for column, cell in reply.scores.items() if column in kept})
            for reply, (example, fresh) in zip(stored, scorer.score(examples), strict=True)
        ]

    def _is_shortened(self, replies: Sequence[ScoredReply]) -> bool:
        """Format 1 does not say so. But the longest histories then lack turns that their number or hash tells of."""
        if self.format > 1:
            return any(row.get(SHORTENED) for row in self.rows)
        longest = max(len(reply.example.history) for reply in replies)
        for conversation in in_conversations(replies):
            blank = 0  # such replies have a number, and no place in the history
            for reply in conversation.replies:
                example = reply.example
                if len(example.history) == longest:
                    if conversation.is_chat and (reply.turn or 0) - blank > longest:
                        return True
                    is_hash = reply.turn is None and _HASH_OF_A_HISTORY.fullmatch(example.conversation_id)
                    if is_hash and replace(example, conversation_id="").conversation_id != example.conversation_id:
                        return True
                blank += not example.response
        return False


def _sharing_lists(rows: Iterable[Record]) -> Iterator[Record]:
    """Every row of a chat repeats the turns and sources before it. Rows that are kept need only one copy of those."""
    before: dict[str, list[object]] = {"history": [], "sources": []}
    for row in rows:
        for column, known in before.items():
            if isinstance(cells := row.get(column), list):
                before[column] = row[column] = known + cells[len(known) :] if cells[: len(known)] == known else cells
        yield row


def _as_told(rows: list[Record], reading: ReadOptions) -> list[Record]:
    """Of the reading flags, stored scores heed only the choice of the columns that say whose row is whose."""
    unset = ReadOptions(columns=reading.columns, skip_bad_rows=reading.skip_bad_rows)  # a bad row here is an error
    flags = [f"--{name}" for name, value in vars(reading).items() if value and value != getattr(unset, name)]
    flags += [f"--columns {field}=" for field in reading.columns if field not in ("id", "system", "conversation_id")]
    if flags:
        raise InputError(f"every source holds scores, so {flags[0]} cannot apply", remedy="Leave it out")
    for column in filter(None, reading.columns.values()):
        if not any(column in row for row in rows):
            raise InputError(f"has no column {column!r}", remedy="Check --columns")
    return [row | {f: as_name(row.get(name), f) or None for f, name in reading.columns.items()} for row in rows]


def _with_conversations(rows: list[Record]) -> list[Record]:
    """Other tools' scores may pair by their ``id``."""
    column = "conversation_id" if any("conversation_id" in row for row in rows) else "id"
    for row in rows:
        if row.get(column) is None:
            remedy = "Give every row one, the same for the replies that answer the same conversation"
            raise InputError("a row has no conversation_id", remedy=remedy)
        row["conversation_id"] = str(row[column])
    return rows
