"""The replies in a record that holds a response, with nothing of its history lost."""

import re
from collections.abc import Sequence
from typing import NamedTuple

from dialogentail.dialogue import Example, Turn
from dialogentail.errors import InputError
from dialogentail.logs import markup
from dialogentail.logs.cells import from_cell
from dialogentail.logs.columns import Columns, Record, plain_name
from dialogentail.logs.context import Context, Message, spoken_turns
from dialogentail.logs.envelopes import is_envelope
from dialogentail.logs.exports import MESSAGE_LISTS
from dialogentail.logs.fields import Details, Reading, read_details, with_prompt_named
from dialogentail.logs.generation import merged
from dialogentail.logs.layouts import Layout
from dialogentail.logs.messages import ASSISTANT, SYSTEM, USER, check_turn_count, id_without_history
from dialogentail.logs.values import as_text

_USER_ID = re.compile(r"(?i)(?:u|usr|user|uid|customer|guest)[_-]?\d\w+|[0-9a-f]{8}(?:-[0-9a-f]{4}){3}-[0-9a-f]{12}")
_START = Context()


class Answer(NamedTuple):
    """A reply, and the messages of its record `before` it. One that only calls a tool has no turn, and no example."""

    before: list[Message]
    reply: Message
    details: Details
    number: int | None  # the id, unless the record has one

    @property
    def text(self) -> str:
        return self.reply.turn.content if self.reply.turn else ""

    def context(self, earlier: Context = _START) -> Context:
        """All that the reply may rest on. The record's own system prompt takes the place of an earlier one."""
        own = Context(earlier.history, earlier.sources, self.details.system_prompt or None).then(self.before)
        if earlier.system_prompt and not own.system_prompt:
            own = own._replace(system_prompt=earlier.system_prompt)
        return own.knowing(self.reply.sources) if self.reply.sources else own

    def example(self, context: Context, *, with_turn: bool = False) -> Example:
        details, number, history = self.details, self.number, context.history
        return Example(
            history,
            self.text,
            number if details.id is None else details.id,
            details.system,
            details.conversation_id or ("" if history else id_without_history(details.references, number)),
            details.references,
            details.persona,
            details.ratings,
            {"turn": len(history), **details.extra} if with_turn else details.extra,
            context.system_prompt,
            context.sources,
            merged(details.generation, self.reply.generation),
        )


def examples_of(answers: Sequence[Answer]) -> list[Example]:
    """The examples of answers that continue nothing."""
    return [answer.example(answer.context()) for answer in answers if answer.reply.turn]


def read_answers(
    record: Record, layout: Layout, reading: Reading, number: int | None, *, are_choices: bool = False
) -> list[Answer]:
    """The answers in a record with a response: one, unless that offers several or an agent said several things.

    With `are_choices`, several messages of the assistant's stand in place of each other.
    """
    decoder = reading.decoder
    if "system" in record:
        record = with_prompt_named(record, layout, reading)
    columns = reading.layouts.columns(layout, tuple(record))
    documents = decoder.documents(record, columns) if "sources" in columns.by_field else ()
    details = read_details(record, columns, decoder, documents)
    response = columns.value(record, "response")
    labels = decoder.left_out.get(markup.LABEL)
    history, holds_objects = _history(record, columns, layout, reading)
    if isinstance(response, str) and decoder.left_out.get(markup.LABEL) != labels:
        response = markup.split_label(response.strip())[1]  # after a transcript, it is labelled like the other turns
    alternatives = decoder.replies(response, is_object=holds_objects)
    was_whole = (
        len(history) > 1 and _is_a_conversation(columns, layout, reading) and _drop_reply(history, alternatives[0])
    )
    if "question" in columns.by_field:
        labels = decoder.left_out.get(markup.LABEL)
        history, used = _with_question(history, record, columns, reading, was_whole)
        details = details._replace(extra={name: cell for name, cell in details.extra.items() if name not in used})
        if isinstance(response, str) and decoder.left_out.get(markup.LABEL) != labels:
            alternatives = decoder.replies(markup.split_label(response.strip())[1], is_object=holds_objects)
    check_turn_count(len(history))
    read = [Message(None, documents)] if documents else []
    if len(alternatives) == 1 == len(alternatives[0]) and (turn := alternatives[0][0].turn) and turn.role == ASSISTANT:
        return [Answer(history + read, alternatives[0][0], details, number)]
    answers = [
        Answer(before + read, reply, details, number)
        for messages in alternatives
        for before, reply in _replies(history, messages, are_choices)
    ]
    return answers if len(answers) == 1 else _numbered(answers)


def _numbered(answers: list[Answer]) -> list[Answer]:
    """Several replies of one record get an id each, and are of one conversation."""
    shown = [answer for answer in answers if answer.reply.turn]
    if len(shown) < 2:
        return answers
    first = examples_of(shown[:1])[0]
    places = iter(range(len(shown)))
    numbered = []
    for answer in answers:
        name = f"{first.id}:{next(places)}" if first.id is not None and answer.reply.turn else None
        numbered.append(
            answer._replace(details=answer.details._replace(id=name, conversation_id=first.conversation_id))
        )
    return numbered


def _history(record: Record, columns: Columns, layout: Layout, reading: Reading) -> tuple[list[Message], bool]:
    """The messages of a record's history; and whether that is a request object, so that its response may be one too."""
    history: list[Message] = []
    holds_objects = layout.holds_objects
    for name in columns.by_field.get("history", ()):
        value, column = record[name], plain_name(name)
        if column == "user" and _USER_ID.fullmatch(str(value)) and "history" not in reading.layouts.chosen:
            cause = f"the {name} {value!r} looks like an id, rather than what the user said"
            raise InputError(cause, remedy="Name the column of the user's message with --columns history=NAME")
        holds_objects = holds_objects or (column == "input" and is_envelope(from_cell(value)))
        history += reading.decoder.history(value, is_object=holds_objects)
    return history, holds_objects


def _is_a_conversation(columns: Columns, layout: Layout, reading: Reading) -> bool:
    """Whether the history's column may hold the whole conversation, the reply included."""
    names = columns.by_field.get("history")
    if not names or names[-1] == "history":
        return layout.paths.get("history") == MESSAGE_LISTS
    return "history" in reading.layouts.chosen or plain_name(names[-1]) in MESSAGE_LISTS


def _drop_reply(history: list[Message], response: list[Message]) -> bool:
    """Take the reply from the end of `history`, if it stands there too."""
    said = spoken_turns(response)
    place = next((place for place in reversed(range(len(history))) if history[place].is_spoken), None)
    if place is None or len(said) != 1 or history[place].turn != said[0]:
        return False
    history[place:] = [Message(None, history[place].sources)]
    return True


def _with_question(
    history: list[Message], record: Record, columns: Columns, reading: Reading, was_whole: bool
) -> tuple[list[Message], Sequence[str]]:
    """The history with the user's last message, which stands apart from it; and the columns that were used for that."""
    *instruction, name = names = columns.by_field["question"]
    spoken = spoken_turns(history)
    if spoken and (was_whole or (not isinstance(record[name], str | list | None) and not instruction)):
        return history, ()
    question = reading.decoder.history(record[name])
    asked = [turn for turn, *_ in question if turn]
    if instruction and (lead := as_text(record[instruction[0]], "instruction")):
        if len(asked) > 1 or (asked and asked[0].role):  # an instruction on how to go on with a dialogue
            return [Message(Turn(lead, SYSTEM)), *history, *question], names[1:]
        if asked and lead in asked[0].content and asked[0].content != lead:  # the prompt that was made of it
            return [*history, *question], names[1:]
        asked = [Turn("\n".join([lead, *_texts(asked)]))]
        question = [Message(asked[0])]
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
        return question, names
    return [*history, *(as_users(question) if len(asked) == 1 and (not last or last.role) else question)], names


def as_users(messages: Sequence[Message]) -> list[Message]:
    """`messages`, of which those with no speaker are the user's."""
    return [
        Message(Turn(message.turn.content, USER), *message[1:]) if message.turn and not message.turn.role else message
        for message in messages
    ]


def _replies(history: list[Message], messages: list[Message], are_choices: bool) -> list[tuple[list[Message], Message]]:
    """Each reply among a response's `messages`, after its history. They may repeat that, and go further back."""
    if len(messages) == 1:
        return [(history, messages[0])] if messages[0].turn is None or messages[0].turn.role == ASSISTANT else []
    start = max((place + 1 for place, (turn, *_) in enumerate(messages) if turn and turn.role != ASSISTANT), default=0)
    opening = [message for message in messages[:start] if not message.turn or message.turn.content]
    earlier, spoken = spoken_turns(opening), spoken_turns(history)
    if set(_texts(spoken[:1] + spoken[-1:])).isdisjoint(_texts(earlier)):
        history = [*history, *opening]
    elif len(earlier) >= len(spoken) or spoken[-1].role == ASSISTANT:
        history = [*(message for message in history if message.turn and not message.is_spoken), *opening]
    rest = messages[start:]
    places = [place for place, (turn, *_) in enumerate(rest) if turn]
    places = [place for place in places if (turn := rest[place].turn) and turn.content] or places[-1:]
    if are_choices and len(places) == len(rest):
        return [(history, message) for message in rest]
    replies = [(history + rest[:place], rest[place]) for place in places]
    return replies + [(history + rest[:-1], rest[-1])] * bool(rest and not rest[-1].turn)


def _texts(turns: Sequence[Turn]) -> list[str]:
    return [turn.content for turn in turns]
