"""Records that are read one by one, and then put together if they are of one trace, session or thread."""

import pickle
import sqlite3
from collections.abc import Iterable, Iterator, Mapping
from contextlib import closing
from dataclasses import replace
from itertools import chain
from typing import NamedTuple

from dialogentail.dialogue import Example, Turn
from dialogentail.errors import InputError
from dialogentail.logs.columns import Record, first_at, plain_name
from dialogentail.logs.conversations import conversation_examples
from dialogentail.logs.fields import Reading, Row
from dialogentail.logs.layouts import Shape, Span
from dialogentail.logs.messages import ASSISTANT, USER, check_turn_count
from dialogentail.logs.responses import response_examples
from dialogentail.logs.turn_order import Clock, Position, grouped
from dialogentail.logs.values import as_name, from_cell, is_filled, is_list

INNER_SPAN = "inner span"

_MODEL_CALLS = ("llm", "generation", "chat", "chatmodel", "textcompletion", "generatecontent")
_NEVER_SHOWN = ("tool", "executetool", "retriever", "embedding", "embeddings", "event", "guardrail", "evaluator")


class Call(NamedTuple):
    """The examples of one record, or why it has none. `session` is set if they may continue other records'."""

    line: int
    examples: Iterable[Example]
    session: str | None = None
    position: Position | None = None
    trace: str | None = None
    is_model_call: bool = False
    fault: InputError | None = None


def span_rows(row: Row, span: Span, original: Record, reading: Reading) -> list[Row]:
    """`row` with its trace, if it is a call of a model or a trace's root. No user saw the other spans."""
    trace, kind, parent = (as_name(first_at(original, paths), "span") for paths in span)
    has_messages = is_filled(row.record.get("history", row.record.get("input", True)))
    is_model_call = plain_name(kind) in _MODEL_CALLS or bool(parent and not kind)
    if has_messages and (is_model_call or not (parent or plain_name(kind) in _NEVER_SHOWN)):
        return [row._replace(trace=trace or None, is_model_call=is_model_call)]
    reading.tally.left_out[INNER_SPAN] += 1
    return []


def record_examples(rows: Iterable[Row], reading: Reading) -> Iterator[Example]:
    """The examples of rows that each hold a response or a conversation. A session's come where it starts."""
    clock = Clock(reading)
    calls = _calls(rows, reading, clock)
    for first in calls:
        if first.trace or first.session:
            break
        yield from first.examples
    else:
        return
    traces = grouped((call.trace, call._replace(examples=list(call.examples))) for call in chain([first], calls))
    for _, session in grouped((call.session, call) for _, spans in traces for call in _shown(spans, reading)):
        try:
            check_turn_count(len(session))
            yield from _continued(session, clock) if len(session) > 1 else session[0].examples
        except InputError as error:
            reading.bad_rows.report(error, error.line or session[0].line)


def _calls(rows: Iterable[Row], reading: Reading, clock: Clock) -> Iterator[Call]:
    number, conversation_id = -1, ""
    with closing(_Threads()) as threads:
        for row in rows:
            line, record, layout = row[:3]
            if not row.is_further_side:
                number, conversation_id = number + 1, ""
            try:
                if layout.shape is Shape.CONVERSATION:
                    yield Call(line, conversation_examples(record, layout, reading, number, line))
                    continue
                examples = _responses(row, reading, number)
                if conversation_id:
                    examples = [replace(example, conversation_id=conversation_id) for example in examples]
                conversation_id = examples[0].conversation_id if examples else ""
                follows_links = reading.layouts.chosen.get("parent") != "" and "parent" not in layout.paths
                if follows_links and "previous_response_id" in record:
                    previous = as_name(record["previous_response_id"], "previous_response_id")
                    examples = [threads.continued(example, previous) for example in examples]
                session, position = _session(row, examples, reading, clock) if layout.in_sessions else (None, None)
                yield Call(line, examples, session, position, row.trace, row.is_model_call)
            except InputError as error:
                if row.trace and not row.is_model_call:  # which does not matter if the trace has a call of a model
                    yield Call(line, (), trace=row.trace, fault=error)
                else:
                    reading.bad_rows.report(error, line)


def _responses(row: Row, reading: Reading, number: int) -> list[Example]:
    if row.layout.shape is not Shape.RESPONSE:
        raise InputError("this is a single turn, unlike the first record", remedy="Keep one layout in a file")
    examples = response_examples(row.record, row.layout, reading, number)
    is_blank = examples and not (examples[0].history or examples[0].response or examples[0].references)
    if is_blank and reading.decoder.notation.lists_as_text:
        raise InputError("the row has neither a history nor a response", remedy="Delete it if it is a note")
    return examples


def _session(row: Row, examples: list[Example], reading: Reading, clock: Clock) -> tuple[str | None, Position | None]:
    """The session that a bare question continues, and when. A list of messages is all that the model was given."""
    if len(examples) != 1 or len(examples[0].history) > 1:
        return None, None
    columns = reading.layouts.columns(row.layout, tuple(row.record))
    asked = from_cell(columns.value(row.record, "history"))
    is_whole = is_list(asked) or (isinstance(asked, Mapping) and "messages" in asked)
    if is_whole or not (session := as_name(columns.value(row.record, "conversation_id"), "conversation_id")):
        return None, None
    position = clock.position(row.record, columns, session)
    return (session, position) if position or reading.layouts.forced else (None, None)


def _shown(spans: list[Call], reading: Reading) -> list[Call]:
    """Of a trace's root and its calls of a model, those whose reply the user saw. A call has more of the history."""
    models = [span for span in spans if span.is_model_call]
    roots = [span for span in spans if not span.is_model_call]
    if not models:
        for root in roots:
            if root.fault:
                reading.bad_rows.report(root.fault, root.line)
        return [root for root in roots if not root.fault]
    replies = {example.response for root in roots for example in root.examples} - {""}
    shown = [span for span in models if not replies or any(example.response in replies for example in span.examples)]
    shown = shown or [root for root in roots if not root.fault]
    reading.tally.left_out[INNER_SPAN] += len(spans) - len(shown)
    return shown


def _continued(calls: list[Call], clock: Clock) -> list[Example]:
    """Calls that each hold one question, with the session's earlier questions and answers put before it."""
    order = clock.order([call.position for call in calls], [call.line for call in calls])
    examples = [example for place in order for example in calls[place].examples]
    first, second = examples[:2]
    question, later = "".join(first.turns), "".join(second.turns)
    is_sampled = len({example.turns for example in examples}) == 1
    is_cumulative = question and first.response and later.startswith(question) and first.response in later
    if is_sampled or is_cumulative:
        return [example for call in calls for example in call.examples]  # each has all its history already
    openings = {example.system: example.turns for example in reversed(examples)}
    side_by_side = len(set(openings.values())) == 1
    histories: dict[str | None, list[Turn]] = {}
    prompt = None
    continued = []
    for example in examples:
        history = histories.setdefault(example.system if side_by_side else None, [])
        history += [Turn(text, USER) for text in example.turns]
        prompt = example.system_prompt or prompt
        extra = {"turn": len(history), **example.extra}
        continued.append(replace(example, history=tuple(history), extra=extra, system_prompt=prompt))
        history += [Turn(example.response, ASSISTANT)] if example.response else []
    systems = list(histories)
    return sorted(continued, key=lambda example: systems.index(example.system)) if side_by_side else continued


class _Threads:
    """Calls that name the response they follow, whose history the server kept. The histories wait on disk."""

    def __init__(self) -> None:
        self._spool = sqlite3.connect("", check_same_thread=False)
        self._spool.execute("CREATE TABLE threads (id TEXT PRIMARY KEY, example BLOB)")

    def continued(self, example: Example, previous: str) -> Example:
        if previous:
            found = self._spool.execute("SELECT example FROM threads WHERE id = ?", [previous]).fetchone()
            if not found:
                cause = f"the response follows {previous!r}, which is not above it"
                raise InputError(cause, remedy="Put the oldest first, or pass --columns parent= to read each alone")
            before: Example = pickle.loads(found[0])
            asked = [Turn(turn.content, turn.role or USER) for turn in (*before.history, *example.history)]
            answer = [Turn(before.response, ASSISTANT)] if before.response else []
            history = (*asked[: len(before.history)], *answer, *asked[len(before.history) :])
            check_turn_count(len(history))
            example = replace(example, history=history, conversation_id=before.conversation_id)
        self._spool.execute("REPLACE INTO threads VALUES (?, ?)", [str(example.id), pickle.dumps(example)])
        return example

    def close(self) -> None:
        self._spool.close()
