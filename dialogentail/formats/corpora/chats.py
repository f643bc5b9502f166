"""Users' own conversations, in any layout that can be scored, as whole dialogues."""

from collections.abc import Iterator

from dialogentail.dialogue import Dialogue
from dialogentail.errors import InputError
from dialogentail.formats.bad_rows import BadRows
from dialogentail.formats.examples import read_examples
from dialogentail.formats.examples.layouts import Layout, layout_of, match_layout
from dialogentail.formats.files import StrPath, display_name, open_text
from dialogentail.formats.json_files import json_records
from dialogentail.formats.messages import as_history
from dialogentail.formats.values import Notation


def holds_conversations(path: StrPath) -> bool:
    """Whether the first record of a JSON file is a whole conversation."""
    _, first = next(_records(path), (0, None))
    return isinstance(first, list) or (isinstance(first, dict) and layout_of(list(first), {}) is Layout.CONVERSATION)


def read_conversations(path: StrPath) -> Iterator[Dialogue]:
    """A dialogue for each JSON record. Who spoke does not matter here, so turns may be plain strings."""
    for line, record in _records(path):
        try:
            messages = record
            if isinstance(record, dict):
                _, columns = match_layout(list(record), {})
                messages = columns.value(record, "messages")
            if messages is None or not isinstance(record, dict | list):
                raise InputError(
                    "this is not a conversation, as the first record is", remedy="Keep one layout in a file"
                )
            yield Dialogue(tuple(turn.content for turn in as_history([messages], Notation())))
        except InputError as error:
            raise InputError(error.cause, remedy=error.remedy, path=path, line=line) from None


def read_joined_examples(path: StrPath) -> Iterator[Dialogue]:
    """Each history with its reference, or else its response. A row that repeats or continues the last replaces it."""
    turns: tuple[str, ...] = ()
    for example in read_examples(path):
        following = (*example.turns, next(iter(example.references), example.response))
        if following[: len(turns)] != turns:
            yield Dialogue(turns)
        turns = tuple(filter(None, following))
    if turns:
        yield Dialogue(turns)


def _records(path: StrPath) -> Iterator[tuple[int, object]]:
    with open_text(path) as text:
        yield from json_records(text, BadRows(display_name(path)))
