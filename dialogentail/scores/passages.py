"""Rows as the cache keeps them: where a cell quotes its example, it holds the offsets and not the words."""

import re
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from dialogentail.dialogue import Example
from dialogentail.metrics.base import Row
from dialogentail.scores.conversations import is_label

Piece = str | list[int]
"""The metric's own words; or which of the example's texts, and the start and end in it."""

_LABEL_COLUMNS = ("_reason", "_label", "_language", "_source")


def may_quote(column: str, cell: object) -> bool:
    return isinstance(cell, str) and not (column.endswith(_LABEL_COLUMNS) and is_label(cell))


def with_offsets(row: Row, example: Example) -> dict[str, Any]:
    return {column: _pieces(str(cell), example) if may_quote(column, cell) else cell for column, cell in row.items()}


def with_passages(stored: Mapping[str, Any], example: Example) -> Row:
    return {column: _joined(cell, example) if isinstance(cell, list) else cell for column, cell in stored.items()}


def _pieces(cell: str, example: Example) -> list[Piece]:
    if place := _find(cell, example):
        return [place]
    # An LLM's explanation mixes its own words with the user's.
    return [(part.isalnum() and _find(part, example)) or part for part in re.findall(r"[^\W_]+|[\W_]+", cell)]


def _find(passage: str, example: Example) -> list[int] | None:
    for number, text in enumerate(_texts(example)):
        if (start := text.find(passage)) >= 0:
            return [number, start, start + len(passage)]
    return None


def _joined(pieces: Sequence[Piece], example: Example) -> str:
    last = max((piece[0] for piece in pieces if isinstance(piece, list)), default=0)
    texts = [text for _, text in zip(range(last + 1), _texts(example), strict=False)]
    return "".join(piece if isinstance(piece, str) else texts[piece[0]][piece[1] : piece[2]] for piece in pieces)


def _texts(example: Example) -> Iterator[str]:
    """The order is part of the cache's format."""
    yield example.response
    yield example.generation.ran_on or ""
    yield example.system_prompt or ""
    yield from example.persona
    yield from example.references
    yield from (turn.content for turn in reversed(example.history))
    yield from (source.text for source in reversed(example.sources))
