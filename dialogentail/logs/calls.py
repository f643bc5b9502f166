"""Records that are read one by one, and then put together if they are of one stream, trace, session or thread."""

import heapq
import logging
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import closing
from dataclasses import replace
from itertools import chain, count
from operator import itemgetter
from typing import Any, NamedTuple

from dialogentail.dialogue import Example
from dialogentail.errors import InputError
from dialogentail.logs.cells import from_cell, unquoted
from dialogentail.logs.columns import Record, first_at
from dialogentail.logs.conversations import conversation_examples
from dialogentail.logs.envelopes import kept_conversation
from dialogentail.logs.fields import Place, Reading, Row
from dialogentail.logs.layouts import LAYOUTS, Layout, Shape
from dialogentail.logs.responses import Answer, examples_of, read_answers
from dialogentail.logs.sessions import Threads, continued, stand_alone
from dialogentail.logs.spans import Kind, read_span
from dialogentail.logs.streams import is_done, is_partial, whole_response
from dialogentail.logs.traces import INNER_SPAN, Call, Session, shown_calls
from dialogentail.logs.turn_order import Clock, grouped
from dialogentail.logs.values import as_name, is_filled, is_list

logger = logging.getLogger(__name__)

_SAID = ("input", "output", "history", "response")
_LAYOUT_NUMBERS = {layout: number for number, layout in enumerate(LAYOUTS)}


class Entry(NamedTuple):
    """A record on its way to its examples. One of a session waits `unread`, since plain values are quick to store."""

    place: Place
    number: int
    examples: Iterable[Example] = ()
    session: Session | None = None
    answers: Sequence[Answer] = ()
    unread: tuple[Record, int] | None = None


def record_examples(rows: Iterable[Row], reading: Reading) -> Iterator[Example]:
    """The examples of rows that each hold a response or a conversation.

    They come in the order of the rows, but a session that is ordered by its times comes whole where it starts.
    """
    clock = Clock(reading)
    entries = _entries(_whole_streams(rows, reading), reading, clock)
    for first in entries:
        if isinstance(first, Call) or first.session:
            break
        yield from first.examples
    else:
        return
    stored = map(_stored, _without_inner_spans(chain([first], entries), reading))
    waiting: list[tuple[int, int, Iterable[Example]]] = []  # until the rows above them are out
    ties = count()
    for _, group in grouped(stored, lambda entry: reading.report_too_long(Place(*entry[0])), reading.in_memory):
        session = list(map(_restored, group))
        while waiting and waiting[0][0] < session[0].number:
            yield from heapq.heappop(waiting)[2]
        for number, examples in _session_examples(session, reading, clock):
            heapq.heappush(waiting, (number, next(ties), examples))
    for *_, examples in sorted(waiting):
        yield from examples


def _whole_streams(rows: Iterable[Row], reading: Reading) -> Iterator[Row]:
    """`rows`, in which those that each hold one chunk of a response are one row."""
    streams: dict[str, tuple[Row, list[Record]]] = {}
    ended: list[str] = []

    def whole(key: str) -> Row:
        row, chunks = streams.pop(key)
        return row._replace(record={**row.record, "response": whole_response(chunks)})

    for row in rows:
        chunk = _response(row)
        key = None
        if type(chunk) is dict and (is_partial(chunk) or (streams and is_done(chunk))):
            if isinstance(chunk.get("done"), str):
                cause = "a streamed reply is spread over a table's cells, which lose the spaces between its words"
                reading.report(InputError(cause, remedy="Keep each chunk as JSON"), row.place)
                continue
            key = str(chunk.get("id") or [row.record.get(name) for name in ("history", "messages", "prompt")])
            streams.setdefault(key, (row, []))[1].append(chunk)
        if ended:  # OpenAI's count of tokens may follow the end
            yield from map(whole, [one for one in ended if one != key])
            ended = [one for one in ended if one == key]
        if key is None:
            yield row
        elif is_done(chunk):
            yield whole(key)
            ended = []
        elif not ended and first_at(chunk, ["choices[0].finish_reason"]) and not first_at(row.record, ["history.n"]):
            ended = [key]
    yield from map(whole, list(streams))


def _response(row: Row) -> Any:
    """A row's response as the API gave it. Some logs put its fields beside the request's."""
    record, layout = row.record, row.layout
    response = record.get("response")
    if layout.name == "api" and layout.shape is Shape.CONVERSATION:
        return {**record, "choices" if isinstance(response, list) else "message": response}
    if "done" in record and "model" in record and isinstance(response, str):
        return record
    return from_cell(response) if layout.holds_objects else response


def _entries(rows: Iterable[Row], reading: Reading, clock: Clock) -> Iterator[Entry | Call]:
    number, conversation_id = -1, ""
    follows_links = reading.layouts.chosen.get("parent") != ""
    with closing(Threads(reading)) as threads:
        for row in rows:
            place, record, layout, is_further_side, _ = row
            if not is_further_side:
                number, conversation_id = next(reading.numbers), ""
            try:
                if layout.shape is Shape.CONVERSATION:
                    yield Entry(place, number, conversation_examples(record, layout, reading, number, place.line))
                    continue
                if layout.shape is not Shape.RESPONSE:
                    raise InputError(
                        "this is a single turn, unlike the first record", remedy="Keep one layout in a file"
                    )
                if layout.span:
                    yield _call(row, number, reading, clock)
                    continue
                is_linked = follows_links and "parent" not in layout.paths
                if (
                    is_linked
                    and "conversation" in record
                    and (kept := kept_conversation(from_cell(record["conversation"])))
                ):
                    session = _session(row, reading, clock, kept)
                    yield Entry(place, number, session=session, unread=(record, _LAYOUT_NUMBERS[layout]))
                elif is_linked and "previous_response_id" in record:
                    previous = as_name(record["previous_response_id"], "previous_response_id")
                    name = as_name(reading.layouts.columns(layout, tuple(record)).value(record, "id"), "id")
                    answers = _answers(record, layout, reading, number)
                    yield Entry(place, number, list(threads.continued(answers, name, previous, place)))
                elif layout.in_sessions and (session := _session(row, reading, clock)):
                    yield Entry(place, number, (), session, (), (record, _LAYOUT_NUMBERS[layout]))
                else:
                    examples = examples_of(_answers(record, layout, reading, number))
                    if conversation_id:
                        examples = [replace(example, conversation_id=conversation_id) for example in examples]
                    conversation_id = examples[0].conversation_id if examples else ""
                    yield Entry(place, number, examples)
            except InputError as error:
                reading.report(error, place)
        threads.report_orphans()


def _answers(
    record: Record, layout: Layout, reading: Reading, number: int, *, are_choices: bool = False
) -> list[Answer]:
    answers = read_answers(record, layout, reading, number, are_choices=are_choices)
    if reading.decoder.notation.lists_as_text and len(answers) == 1 and not layout.holds_objects:
        (answer,) = answers
        if answer.reply.turn and not (answer.before or answer.text or answer.details.references):
            raise InputError("the row has neither a history nor a response", remedy="Delete it if it is a note")
    return answers


def _call(row: Row, number: int, reading: Reading, clock: Clock) -> Call:
    """A span's fault waits, since it does not matter unless the span turns out to be a root."""
    place, record, layout, _, original = row
    assert layout.span
    assert original is not None
    span = read_span(original, layout.span, reading.decoder)
    if not (span.kind.may_be_seen and is_filled(record.get("history", record.get("input", True)))):
        return Call(place, number, span)
    record = {name: unquoted(value) if name in _SAID else value for name, value in record.items()}
    try:
        are_choices = layout.span.lists_choices and span.kind is Kind.MODEL
        answers = _answers(record, layout, reading, number, are_choices=are_choices)
        return Call(place, number, span, answers, _session(row._replace(record=record), reading, clock))
    except InputError as error:
        return Call(place, number, span, fault=error)


def _session(row: Row, reading: Reading, clock: Clock, kept: str = "") -> Session | None:
    """The session that a bare question continues. A list of messages is all that the model was given."""
    record = row.record
    columns = reading.layouts.columns(row.layout, tuple(record))
    name = kept or as_name(columns.value(record, "conversation_id"), "conversation_id")
    asked = from_cell(columns.value(record, "history"))
    is_whole = type(asked) is not str and (is_list(asked) or (isinstance(asked, Mapping) and "messages" in asked))
    if not name or (is_whole and not kept):
        return None
    if (position := clock.position(record, columns, name)) or kept or clock.is_in(record):
        return Session(name, position, True, bool(kept))
    # With no times, nothing says that two systems took turns in one conversation.
    return Session(f"{name}\n{as_name(columns.value(record, 'system'), 'system')}", None, False)


def _without_inner_spans(entries: Iterable[Entry | Call], reading: Reading) -> Iterator[Entry]:
    trace: list[Entry | Call]
    traces: Iterator[tuple[str | None, Any]] = (
        (entry.span.trace or None, entry) if isinstance(entry, Call) else (None, _listed(entry)) for entry in entries
    )
    for _, trace in grouped(traces, lambda call: reading.report_too_long(call.place), reading.in_memory):
        if isinstance(first := trace[0], Entry):
            yield first
        elif first.span.parent and not first.span.trace and first.span.kind is not Kind.MODEL:
            reading.tally.left_out[INNER_SPAN] += 1
        else:
            for call in shown_calls([call for call in trace if isinstance(call, Call)], reading):
                yield Entry(call.place, first.number, (), call.session, call.answers)


def _listed(entry: Entry) -> Entry:
    return entry._replace(examples=list(entry.examples)) if entry.examples else entry


def _stored(entry: Entry) -> tuple[str | None, tuple[Any, ...]]:
    """An entry under its session's name, as plain tuples, which are pickled several times as fast as named ones."""
    place, number, examples, session, answers, unread = entry
    return session and session.name, (tuple(place), number, examples, session and tuple(session), answers, unread)


def _restored(stored: tuple[Any, ...]) -> Entry:
    place, number, examples, session, answers, unread = stored
    return Entry(Place(*place), number, examples, session and Session(*session), answers, unread)


def _session_examples(entries: list[Entry], reading: Reading, clock: Clock) -> list[tuple[int, Iterable[Example]]]:
    """The examples of a session's entries, or of one entry that has none, each under the number of its row."""
    first = entries[0]
    if not first.session:
        return [(first.number, chain(first.examples, examples_of(first.answers)))]
    try:
        if len(entries) > 1 and first.session.is_timed:
            positions = [entry.session and entry.session.position for entry in entries]
            entries = [entries[index] for index in clock.order(positions, [entry.place for entry in entries])]
    except InputError as error:
        reading.report(error, first.place)
        return []
    numbers, records, has_gap = [], [], False
    for entry in entries:
        answers = entry.answers
        try:
            if entry.unread:
                reading.turn_to(entry.place.file)
                answers = _answers(entry.unread[0], LAYOUTS[entry.unread[1]], reading, entry.number)
        except InputError as error:
            reading.report(error, entry.place)
            has_gap = True
        if answers:
            numbers.append(entry.number)
            records.append(answers)
    if not first.session.keeps and stand_alone(records):
        return list(zip(numbers, map(examples_of, records), strict=True))
    if has_gap:
        name = first.session.name.partition("\n")[0]
        logger.warning("%s: skipped all of conversation %r, whose history has a gap.", first.place.file, name)
        return []
    kept = first.session.name if first.session.keeps and records else ""
    lanes = continued(records, kept and (records[0][0].details.conversation_id or kept))
    if not first.session.is_timed:
        return [(number, examples) for number, (_, examples) in zip(numbers, lanes, strict=True)]
    return [(first.number, [example for _, examples in sorted(lanes, key=itemgetter(0)) for example in examples])]
