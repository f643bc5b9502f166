"""The examples in a record that holds a response, with nothing of its history lost."""

import re
from collections.abc import Sequence
from dataclasses import replace

from dialogentail.dialogue import Example, Turn
from dialogentail.errors import InputError
from dialogentail.logs import markup
from dialogentail.logs.columns import Columns, Record, plain_name
from dialogentail.logs.exports import MESSAGE_LISTS
from dialogentail.logs.fields import Details, Reading, joined_prompts, read_details, with_prompt_named
from dialogentail.logs.layouts import Layout
from dialogentail.logs.messages import ASSISTANT, SYSTEM, USER, check_turn_count, id_without_history, is_envelope
from dialogentail.logs.values import as_text, from_cell

_USER_ID = re.compile(r"(?i)(?:u|usr|user|uid|customer|guest)[_-]?\d\w+|[0-9a-f]{8}(?:-[0-9a-f]{4}){3}-[0-9a-f]{12}")


def response_examples(record: Record, layout: Layout, reading: Reading, number: int | None) -> list[Example]:
    """The examples in a record with a response: one, unless that offers several, or only calls a tool.

    `number` is the id unless the record has one.
    """
    decoder = reading.decoder
    if "system" in record:
        record = with_prompt_named(record, layout, reading)
    columns = reading.layouts.columns(layout, tuple(record))
    details = read_details(record, columns, decoder)
    response = columns.value(record, "response")
    labels = decoder.left_out.get(markup.LABEL)
    history, holds_objects = _history(record, columns, layout, reading)
    if "question" in columns.by_field:
        history, used = _with_question(history, record, columns, reading)
        details = details._replace(extra={name: cell for name, cell in details.extra.items() if name not in used})
    check_turn_count(len(history))
    if isinstance(response, str):
        if decoder.left_out.get(markup.LABEL) != labels:  # after a transcript, it is labelled like the other turns
            response = markup.split_label(response.strip())[1]
        if not response.startswith(("{", "[")):
            return [_example(history, decoder.shown(as_text(response, "response")), details, number)]
    alternatives = decoder.replies(response, is_object=holds_objects)
    examples = [_example(*reply, details, number) for turns in alternatives for reply in _replies(history, turns)]
    if len(examples) < 2:
        return examples
    first = examples[0]
    return [
        replace(example, id=None if first.id is None else f"{first.id}:{place}", conversation_id=first.conversation_id)
        for place, example in enumerate(examples)
    ]


def _example(history: list[Turn], response: str, details: Details, number: int | None) -> Example:
    turns, prompt = tuple(history), details.system_prompt or None
    if prompts := [turn.content for turn in turns if turn.role == SYSTEM]:
        turns, prompt = tuple(_spoken(history)), joined_prompts(details.system_prompt, *prompts)
    return Example(
        history=turns,
        response=response,
        id=number if details.id is None else details.id,
        system=details.system,
        conversation_id=details.conversation_id or ("" if turns else id_without_history(details.references, number)),
        references=details.references,
        persona=details.persona,
        ratings=details.ratings,
        extra=details.extra,
        system_prompt=prompt,
    )


def _history(record: Record, columns: Columns, layout: Layout, reading: Reading) -> tuple[list[Turn], bool]:
    """The turns in a record's history; and whether that is a request object, so that its response may be one too."""
    history: list[Turn] = []
    holds_objects = layout.holds_objects
    for name in columns.by_field.get("history", ()):
        value, column = record[name], plain_name(name)
        if column == "user" and _USER_ID.fullmatch(str(value)) and "history" not in reading.layouts.chosen:
            cause = f"the {name} {value!r} looks like an id, rather than what the user said"
            raise InputError(cause, remedy="Name the column of the user's message with --columns history=NAME")
        holds_objects = holds_objects or (column == "input" and is_envelope(from_cell(value)))
        history += reading.decoder.history(value, is_object=holds_objects)
        is_whole = column in MESSAGE_LISTS or layout.paths.get("history") == MESSAGE_LISTS
        if is_whole and history[-1:] == [Turn(str(columns.value(record, "response")).strip(), ASSISTANT)]:
            history.pop()  # a whole conversation ends with the response that stands beside it
    return history, holds_objects


def _with_question(
    history: list[Turn], record: Record, columns: Columns, reading: Reading
) -> tuple[list[Turn], Sequence[str]]:
    """The history with the user's last message, which stands apart from it; and the columns that were used for that."""
    *instruction, name = names = columns.by_field["question"]
    spoken = _spoken(history)
    if spoken and not isinstance(record[name], str | list | None) and not instruction:
        return history, ()
    asked = reading.decoder.history(record[name])
    if instruction and (lead := as_text(record[instruction[0]], "instruction")):
        if len(asked) > 1 or (asked and asked[0].role):  # an instruction on how to go on with a dialogue
            return [Turn(lead, SYSTEM), *history, *asked], names[1:]
        if asked and lead in asked[0].content and asked[0].content != lead:  # the prompt that was made of it
            return [*history, *asked], names[1:]
        asked = [Turn("\n".join([lead, *(turn.content for turn in asked)]))]
    last = spoken[-1] if spoken else None
    if last and last.role != ASSISTANT:
        if not asked or asked[-1].content == last.content:
            return history, ()
        # These may as well be a template, a system prompt or a status.
        if plain_name(name) in ("prompt", "instruction") or (plain_name(name) == "message" and last.role):
            choice = f"{columns.by_field['history'][0]}+{name}"
            reading.note("question", f"{name!r} is no turn. If it is the last one, pass --columns history={choice}")
            return history, ()
    if len(asked) > len(spoken) > 0 and _texts(asked[: len(spoken)]) == _texts(spoken):
        return asked, names
    if len(asked) == 1 and not asked[0].role and (not last or last.role):
        asked = [Turn(asked[0].content, USER)]
    return [*history, *asked], names


def _replies(history: list[Turn], turns: list[Turn]) -> list[tuple[list[Turn], str]]:
    """Each reply among a response's `turns`, after its history. The turns may repeat that, and go further back."""
    if len(turns) == 1:
        return [(history, turns[0].content)]
    start = max((place + 1 for place, turn in enumerate(turns) if turn.role != ASSISTANT), default=0)
    earlier = [turn for turn in turns[:start] if turn.content]
    spoken = _spoken(history)
    if set(_texts(spoken[:1] + spoken[-1:])).isdisjoint(_texts(earlier)):
        history = [*history, *earlier]
    elif len(earlier) >= len(spoken) or spoken[-1].role == ASSISTANT:
        history = [*(turn for turn in history if turn.role == SYSTEM), *earlier]
    replies = [turn for turn in turns[start:] if turn.content] or turns[start:][-1:]
    return [([*history, *replies[:place]], reply.content) for place, reply in enumerate(replies)]


def _spoken(turns: Sequence[Turn]) -> list[Turn]:
    return [turn for turn in turns if turn.role != SYSTEM]


def _texts(turns: Sequence[Turn]) -> list[str]:
    return [turn.content for turn in turns]
