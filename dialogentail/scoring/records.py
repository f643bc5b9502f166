"""Scored examples as the rows that users get: who said what, its scores, and their own fields."""

from collections.abc import Iterable, Iterator, Sequence
from statistics import fmean

from dialogentail.dialogue import Example
from dialogentail.formats.score_files.cells import FORMAT_COLUMN, Record, is_signature
from dialogentail.metrics import LOWER_IS_BETTER
from dialogentail.scoring.chunks import Scored

MODEL_LABELLED = "rating_is_model_labelled"


def record_columns(score_columns: Sequence[str]) -> list[str]:
    """The columns that every row has."""
    return ["id", "system", "conversation_id", *score_columns, "response", "history"]


def records(scored: Iterable[Scored], metrics: Sequence[str]) -> Iterator[tuple[Example, Record]]:
    """Each example with its row. A chat log's rows also get their conversation's mean and worst turn."""
    for replies in _conversations(scored):
        summary = _conversation_columns(replies, metrics) if _is_logged(replies[0][0]) else {}
        for example, scores in replies:
            yield example, _record(example, {**scores, **summary})


def _conversations(scored: Iterable[Scored]) -> Iterator[list[Scored]]:
    replies: list[Scored] = []
    for example, scores in scored:
        if replies and not _follows(replies[-1][0], example):
            yield replies
            replies = []
        replies.append((example, scores))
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


def _conversation_columns(replies: Sequence[Scored], metrics: Sequence[str]) -> Record:
    columns: Record = {}
    for metric in metrics:
        scored = [(score, e.extra["turn"]) for e, row in replies if isinstance(score := row[metric], int | float)]
        pick = max if metric in LOWER_IS_BETTER else min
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
