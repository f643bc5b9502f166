"""The edge at which scored conversations become rows, for files and DataFrames, and rows become replies again."""

from bisect import bisect_left
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import asdict
from functools import cache
from operator import attrgetter
from statistics import fmean
from typing import Any, Generic, TypeVar

from dialogentail.dialogue import Example, Generation, Prefix, Source, Turn, starts_with
from dialogentail.errors import InputError
from dialogentail.io.score_cells import FORMAT_COLUMN, SHORTENED, Record, is_reserved, is_signature
from dialogentail.logs.credentials import without_credentials
from dialogentail.logs.values import Notation, as_id, as_ratings, as_text, as_texts
from dialogentail.metrics import MetricSpec
from dialogentail.scores.conversations import ScoredConversation, ScoredReply, Verdicts
from dialogentail.scores.files.reading import as_score

T = TypeVar("T")


def to_rows(
    conversation: ScoredConversation, specs: Sequence[MetricSpec], history_turns: int | None = None
) -> Iterator[Record]:
    """Who said what, its scores, and the user's own fields. A chat's rows also get their conversation's."""
    shared = _conversation_columns(conversation.replies, specs) if conversation.is_chat else {}
    history, sources = _Cells(_turn_cell), _Cells[Source](asdict)
    for reply in conversation.replies:
        example = reply.example
        row: Record = {"id": example.id, "system": example.system, "conversation_id": example.conversation_id}
        row |= {**reply.scores, **shared, **_texts(example, history_turns, history, sources)}
        for name, value in example.extra.items():
            name = str(name)
            # A score file that is scored again must not pass its old signatures off as this run's.
            if name == "system_prompt" and name in row and value in (None, "", row[name]):
                continue
            if name != FORMAT_COLUMN and not (is_signature(name, value) and "|dialogentail:" in str(value)):
                while name in row:
                    name = f"input_{name}"
                row[name] = value
        yield row


def _conversation_columns(replies: Sequence[ScoredReply], specs: Sequence[MetricSpec]) -> Record:
    columns: Record = {}
    for spec in specs:
        metric = spec.name
        scored = [(score, r.example.extra["turn"]) for r in replies if (score := r.scores.get(metric)) is not None]
        worst, turn = min(scored, key=lambda pair: spec.sign * pair[0]) if scored else (None, None)
        columns[f"{metric}_conversation_mean"] = fmean(score for score, _ in scored) if scored else None
        columns[f"{metric}_conversation_worst"] = worst
        columns[f"{metric}_conversation_worst_turn"] = turn
    return columns


class _Cells(Generic[T]):
    """The lists of a chat's rows. Each item is spelled once, however many rows repeat it."""

    def __init__(self, spell: Callable[[T], Any]) -> None:
        self._spell = spell
        self._items: Sequence[T] = ()
        self._cells: list[Any] = []

    def __call__(self, items: Sequence[T], start: int) -> list[Any]:
        if not starts_with(items, self._items):
            self._cells = []
        self._cells += map(self._spell, items[len(self._cells) :])
        self._items = items
        return self._cells[start:]


def _turn_cell(turn: Turn) -> Record:
    return {"role": turn.role, "content": turn.content}


def _texts(example: Example, history_turns: int | None, history: _Cells[Turn], sources: _Cells[Source]) -> Record:
    dropped = 0 if history_turns is None else max(0, len(example.history) - history_turns)
    turns = history(example.history, dropped)
    if not any(turn["role"] for turn in turns):
        turns = [turn["content"] for turn in turns]
    kept = sources(example.sources, bisect_left(example.sources, dropped, key=attrgetter("after")))
    row: Record = {"response": example.response, "history": turns}
    where_known = {
        "references": list(example.references),
        "persona": list(example.persona),
        "system_prompt": example.system_prompt,
        "sources": [cell | {"after": cell["after"] - dropped} for cell in kept] if dropped else kept,
        "generation": example.generation != Generation()
        and asdict(example.generation) | {"removed": list(example.generation.removed)},
        SHORTENED: int(dropped > 0),
    }
    row |= {column: cell for column, cell in where_known.items() if cell}
    return row | {"rating": example.rating} if example.ratings else row


def to_replies(rows: Iterable[Record], verdicts: Verdicts) -> Iterator[ScoredReply]:
    """As much of each example as its row holds; other tools' scores may come with no text at all."""
    metrics = [spec.name for spec in verdicts.specs]
    prefixes, notation = tuple(f"{metric}_" for metric in metrics), Notation()
    history, sources = _Growing(_turn), _Growing(lambda cell: Source(**cell))

    @cache
    def is_detail(column: str) -> bool:
        return column.startswith(prefixes) and not is_reserved(column)

    for row in rows:
        scores = {name: cell for name, cell in row.items() if name in metrics or is_detail(str(name))}
        scores |= {metric: as_score(row.get(metric), metric, notation) for metric in metrics}
        extra = {name: cell for name, cell in row.items() if name not in scores}
        turns = extra.pop("history", None)
        known: dict[str, Any] = {}
        for field, column, read in (
            ("references", "references", lambda cell: as_texts([cell], "references", notation)),
            ("persona", "persona", lambda cell: as_texts([cell], "persona", notation)),
            ("system_prompt", "system_prompt", lambda cell: as_text(cell, "system_prompt") or None),
            ("ratings", "rating", lambda cell: as_ratings([cell], notation)),
            ("sources", "sources", sources),
            ("generation", "generation", _generation),
        ):
            # In another tool's file, or one of format 1, these names may be the user's own.
            with suppress(InputError, TypeError, KeyError):
                if (cell := extra[column]) is not None:
                    known[field] = read(cell)
                del extra[column]
        example = Example(
            history=history(turns if isinstance(turns, list) else [turns] if isinstance(turns, str) else []),
            response=as_text(extra.pop("response", None), "response"),
            id=as_id(extra.pop("id", None)),
            system=extra.pop("system", None),
            conversation_id=str(extra.pop("conversation_id", None) or row.get("id") or ""),
            extra=without_credentials(extra),  # files of format 1 kept them
            **known,
        )
        yield verdicts(example, scores, has_text="response" in row)


class _Growing(Generic[T]):
    """Every row of a chat repeats the list of the row before it. Only what it adds is read, and the rest is shared."""

    def __init__(self, read: Callable[[Any], T]) -> None:
        self._read = read
        self._cells: list[Any] = []
        self._items: Prefix[T] = Prefix()

    def __call__(self, cells: list[Any]) -> Prefix[T]:
        if self._cells and cells[: len(self._cells)] == self._cells:
            self._items = self._items.then(*map(self._read, cells[len(self._cells) :]))
        else:
            self._items = Prefix(map(self._read, cells))
        self._cells = cells
        return self._items


def _turn(cell: object) -> Turn:
    match cell:
        case {"role": str() | None as role, "content": str(content)}:
            return Turn(content, role)
    return Turn(str(cell))


def _generation(cell: Any) -> Generation:
    return Generation(**cell | {"removed": tuple(cell["removed"])})
