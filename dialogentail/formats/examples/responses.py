"""The examples in a record that holds a response, with nothing of its history lost."""

import re
from collections.abc import Sequence

from dialogentail.dialogue import Example, Turn
from dialogentail.errors import InputError
from dialogentail.formats import markup
from dialogentail.formats.columns import Columns, Record, plain_name
from dialogentail.formats.examples.exports import MESSAGE_LISTS
from dialogentail.formats.examples.fields import Reading, joined_prompts, read_details, with_prompt_named
from dialogentail.formats.examples.layouts import Layout
from dialogentail.formats.messages import ASSISTANT, SYSTEM, USER, check_turn_count, id_without_history
from dialogentail.formats.values import as_text, from_cell

_USER_ID = re.compile(r"(?i)(?:u|usr|user|uid|customer|guest)[_-]?\d\w+|[0-9a-f]{8}(?:-[0-9a-f]{4}){3}-[0-9a-f]{12}")


def response_examples(record: Record, layout: Layout, reading: Reading, number: int | None) -> list[Example]:
    """The examples in a record with a response: one, unless that offers several, or only calls a tool.

    `number` is the id unless the record has one.
    """
    decoder = reading.decoder
    record = with_prompt_named(record, layout, reading)
    columns = reading.layouts.columns(layout, tuple(record))
    details = read_details(record, columns, decoder)
    labels = decoder.left_out.get(markup.LABEL)
    history: list[Turn] = []
    is_object = layout.holds_objects
    for name in columns.by_field.get("history", ()):
        value = record[name]
        if plain_name(name) == "user" and _USER_ID.fullmatch(str(value)) and "history" not in reading.layouts.chosen:
            cause = f"the {name} {value!r} looks like an id, rather than what the user said"
            raise InputError(cause, remedy="Name the column of the user's message with --columns history=NAME")
        if decoder.notation.lists_as_text and plain_name(name) in ("input", "inputs", "history"):
            is_object = is_object or isinstance(from_cell(value), dict)
        history += decoder.history(value, is_object=is_object)
    response = columns.value(record, "response")
    if history and history[-1].role == ASSISTANT and _repeats(response, history[-1], layout, columns):
        history.pop()
    extra = details.extra
    if "question" in columns.by_field:
        history, used = _with_question(history, record, columns, reading)
        extra = {name: value for name, value in extra.items() if name not in used}
    check_turn_count(len(history))
    if isinstance(response, str) and decoder.left_out.get(markup.LABEL) != labels:
        response = markup.split_label(response.strip())[1]
    replies = [pair for turns in decoder.replies(response, is_object=is_object) for pair in _replies(history, turns)]
    own_id = number if details.id is None else details.id
    examples: list[Example] = []
    for place, (before, reply) in enumerate(replies):
        turns = tuple([turn for turn in before if turn.role != SYSTEM])
        prompts = [turn.content for turn in before if turn.role == SYSTEM] if len(turns) < len(before) else ()
        conversation_id = details.conversation_id or ("" if turns else id_without_history(details.references, number))
        examples.append(
            Example(
                history=turns,
                response=reply,
                id=own_id if len(replies) == 1 or own_id is None else f"{own_id}:{place}",
                system=details.system,
                conversation_id=conversation_id or (examples[0].conversation_id if examples else ""),
                references=details.references,
                persona=details.persona,
                ratings=details.ratings,
                extra=extra,
                system_prompt=joined_prompts(details.system_prompt, *prompts)
                if prompts
                else details.system_prompt or None,
            )
        )
    return examples


def _repeats(response: object, last: Turn, layout: Layout, columns: Columns) -> bool:
    """Whether the history is a whole conversation's messages, whose last is the response that stands beside them."""
    is_whole = plain_name(layout.paths.get("history", columns.by_field["history"])[0]) in MESSAGE_LISTS
    return is_whole and isinstance(response, str) and response.strip() == last.content


def _with_question(
    history: list[Turn], record: Record, columns: Columns, reading: Reading
) -> tuple[list[Turn], Sequence[str]]:
    """The history with the user's last message, which stands apart from it; and the columns that were used for that."""
    *instruction, name = names = columns.by_field["question"]
    spoken = [turn for turn in history if turn.role != SYSTEM]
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
    spoken = [turn for turn in history if turn.role != SYSTEM]
    if set(_texts(spoken[:1] + spoken[-1:])).isdisjoint(_texts(earlier)):
        history = [*history, *earlier]
    elif len(earlier) >= len(spoken) or spoken[-1].role == ASSISTANT:
        history = [*(turn for turn in history if turn.role == SYSTEM), *earlier]
    replies = [turn for turn in turns[start:] if turn.content] or turns[start:][-1:]
    return [([*history, *replies[:place]], reply.content) for place, reply in enumerate(replies)]


def _texts(turns: Sequence[Turn]) -> list[str]:
    return [turn.content for turn in turns]
