"""The score table that every job works from: a row for each response, whether just scored or read from a file."""

import logging
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from functools import cached_property
from statistics import fmean
from typing import TYPE_CHECKING, Any, NamedTuple, Self

from dialogentail.dialogue import Example, Turn
from dialogentail.errors import InputError, located
from dialogentail.io.files import StrPath, display_name
from dialogentail.io.score_cells import FORMAT_COLUMN, Record, is_signature
from dialogentail.logs.in_memory import Input
from dialogentail.logs.values import Notation, as_id, as_ratings, as_text, as_texts
from dialogentail.metrics import MetricSpec, column_spec
from dialogentail.scores.files.reading import as_score, read_rows
from dialogentail.scores.files.writing import write_records
from dialogentail.scores.scorer import Scored, Scorer
from dialogentail.scores.summary import Summary

if TYPE_CHECKING:
    import pandas as pd

logger = logging.getLogger(__name__)


class ScoreTable:
    """Rows, with the spec and signature of each metric. A column that we did not score has no signature.

    The rows are a stream that can be iterated once, in flat memory, unless `load` or `frame` keeps them first.
    `summary` is whole once the last row has passed. With `history_turns`, rows leave with only that many of their
    history's last turns; watchers see them whole.
    """

    def __init__(
        self,
        rows: Iterable[Record],
        specs: Iterable[MetricSpec],
        signatures: Mapping[str, str],
        score_columns: Sequence[str] = (),
    ) -> None:
        self.specs = {spec.name: spec for spec in specs}
        self.signatures = dict(signatures)
        self.summary = Summary(list(self.specs))
        self.score_columns = list(score_columns or self.specs)
        self.history_turns: int | None = None
        self._columns = ["id", "system", "conversation_id", *self.score_columns, "response", "history"]
        self._watchers: list[Callable[[Record], None]] = [self.summary.add]
        self._rows: Iterable[Record] = self._watched(rows)

    @classmethod
    def of(cls, scored: Iterable[Scored], scorer: Scorer) -> Self:
        """The table of what `scorer` gives."""
        specs = list(scorer.specs.values())
        return cls(_records(scored, specs), specs, scorer.signatures, scorer.columns)

    @classmethod
    def read(cls, path: Input) -> Self:
        signatures: dict[str, str] = {}
        rows = list(_sharing_turns(read_rows(path, signatures)))
        with located(display_name(str(path))):  # rows above the first signed one were read before it named a metric
            for row in rows:
                row |= {metric: as_score(row[metric], metric, Notation()) for metric in signatures if metric in row}
        columns = [column for metric in signatures for column in (metric, f"{metric}_reason")]
        held = [column for column in columns if any(column in row for row in rows)]
        return cls(rows, map(column_spec, signatures), signatures, held).load()

    @property
    def judges(self) -> list[str]:
        """The metrics that give a reason for a broken reply."""
        return [metric for metric in self.specs if f"{metric}_reason" in self.score_columns]

    def __iter__(self) -> Iterator[Record]:
        return iter(self._rows)

    def load(self) -> Self:
        self._rows = list(self._rows)
        return self

    def watch(self, watcher: Callable[[Record], None]) -> None:
        """Call `watcher` with each row: at once if they are kept, or else as the stream passes."""
        if isinstance(self._rows, list):
            for row in self._rows:
                watcher(row)
        else:
            self._watchers.append(watcher)

    @cached_property
    def frame(self) -> "pd.DataFrame":
        """The rows with NaN for no score, and the signatures in ``attrs["signatures"]``."""
        import pandas as pd

        rows = list(self.load())
        frame = pd.DataFrame(rows, columns=None if rows else self._columns).astype(dict.fromkeys(self.specs, float))
        frame.attrs["signatures"] = self.signatures
        return frame

    def select(self, specs: Sequence[MetricSpec], name: StrPath) -> "ScoreTable":
        """The same rows with `specs` as the metrics. Any column of numbers can be one; `name` is for errors."""
        with located(display_name(name)):
            if not (rows := list(_sharing_turns(self))):
                raise InputError("has no rows", remedy="Check the file")
            columns = [spec.name for spec in specs]
            if absent := [column for column in columns if not any(column in row for row in rows)]:
                raise InputError(f"has no {absent[0]} column", remedy="Choose from its columns, or score it again")
            rows = [row | {column: as_score(row.get(column), column, Notation()) for column in columns} for row in rows]
        signatures = {column: self.signatures[column] for column in columns if column in self.signatures}
        return ScoreTable(rows, specs, signatures, self.score_columns).load()

    def write(self, path: StrPath) -> None:
        write_records(self, path, columns=self._columns, signatures=self.signatures)

    def log_notices(self) -> None:
        for notice in self.summary.notices():
            logger.warning("%s", notice)

    def _watched(self, rows: Iterable[Record]) -> Iterator[Record]:
        for row in rows:
            for watcher in self._watchers:
                watcher(row)
            if self.history_turns is not None:
                row = row | {"history": row["history"][max(0, len(row["history"]) - self.history_turns) :]}
            yield row


def _sharing_turns(rows: Iterable[Record]) -> Iterator[Record]:
    """Every row of a chat repeats the turns before it. Rows that are kept need only one copy of those."""
    before: list[object] = []
    for row in rows:
        if isinstance(history := row.get("history"), list):
            if history[: len(before)] == before:
                history = row["history"] = before + history[len(before) :]
            before = history
        yield row


def row_example(row: Mapping[Any, Any]) -> Example:
    """As much of the example as a row holds; other tools' scores may come with no text at all."""
    notation, prompt = Notation(), row.get("system_prompt")
    return Example(
        history=tuple(map(_turn, row_history(row))),
        response=as_text(row.get("response"), "response"),
        id=as_id(row.get("id")),
        system=row.get("system"),
        conversation_id=row["conversation_id"],
        persona=as_texts([row.get("persona")], "persona", notation),
        ratings=as_ratings([row.get("rating")], notation),
        system_prompt=prompt if isinstance(prompt, str) else None,
    )


def row_history(row: Mapping[Any, Any]) -> list[object]:
    history = row.get("history")
    return history if isinstance(history, list) else [history] if isinstance(history, str) else []


def last_turn(row: Mapping[Any, Any]) -> str:
    """What the row's reply answers; empty if that is not known."""
    return "".join(_turn(item).content for item in row_history(row)[-1:])


def _turn(item: object) -> Turn:
    match item:
        case {"role": str() | None as role, "content": str(content)}:
            return Turn(content, role)
    return Turn(str(item))


class _Reply(NamedTuple):
    """A reply that waits for its conversation's end. Its history lacks the `known` turns of the reply before it."""

    example: Example
    scores: Record
    known: int = 0


def _records(scored: Iterable[Scored], specs: Sequence[MetricSpec]) -> Iterator[Record]:
    """Who said what, its scores, and the user's own fields. A chat log's rows also get their conversation's."""
    for replies in _conversations(scored):
        shared = _conversation_columns(replies, specs) if _is_logged(replies[0].example) else {}
        history: tuple[Turn, ...] = ()
        for example, scores, known in replies:
            history = (*history[:known], *example.history)
            yield _record(replace(example, history=history) if known else example, {**scores, **shared})


def _conversations(scored: Iterable[Scored]) -> Iterator[list[_Reply]]:
    replies: list[_Reply] = []
    before = None
    for example, scores in scored:
        if before and _follows(before, example):
            known = len(before.history) if example.history[: len(before.history)] == before.history else 0
            replies.append(_Reply(replace(example, history=example.history[known:]), scores, known))
        else:
            if replies:
                yield replies
            replies = [_Reply(example, scores)]
        before = example
    if replies:
        yield replies


def _is_logged(example: Example) -> bool:
    return "turn" in example.extra and all(turn.role for turn in example.history[-1:])


def _follows(before: Example, after: Example) -> bool:
    # Logs without ids name a conversation by what the user said, so two in a row can share a name.
    return (
        _is_logged(before)
        and _is_logged(after)
        and (before.system, before.conversation_id) == (after.system, after.conversation_id)
        and len(after.history) >= len(before.history) + bool(before.response)
    )


def _conversation_columns(replies: Sequence[_Reply], specs: Sequence[MetricSpec]) -> Record:
    columns: Record = {}
    for spec in specs:
        metric = spec.name
        scored = [(score, e.extra["turn"]) for e, row, _ in replies if isinstance(score := row[metric], int | float)]
        pick = max if spec.better == "lower" else min
        worst, turn = pick(scored, key=lambda pair: pair[0]) if scored else (None, None)
        columns[f"{metric}_conversation_mean"] = fmean(score for score, _ in scored) if scored else None
        columns[f"{metric}_conversation_worst"] = worst
        columns[f"{metric}_conversation_worst_turn"] = turn
    return columns


def _record(example: Example, scores: Record) -> Record:
    record: Record = {"id": example.id, "system": example.system, "conversation_id": example.conversation_id}
    record |= scores
    record |= {"response": example.response, "history": _history(example)}
    if example.references:
        record["references"] = list(example.references)
    if example.persona:
        record["persona"] = list(example.persona)
    if example.system_prompt and "system_prompt" not in example.extra:
        record["system_prompt"] = example.system_prompt
    if example.ratings:
        record["rating"] = example.rating
    for name, value in example.extra.items():
        name = str(name)
        # A score file that is scored again must not pass its old signatures off as this run's.
        if name != FORMAT_COLUMN and not (is_signature(name, value) and "|dialogentail:" in str(value)):
            while name in record:
                name = f"input_{name}"
            record[name] = value
    return record


def _history(example: Example) -> list[str] | list[dict[str, str | None]]:
    if all(turn.role is None for turn in example.history):
        return list(example.turns)
    return [{"role": turn.role, "content": turn.content} for turn in example.history]
