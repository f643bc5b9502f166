"""Users' own conversations, in any layout that can be scored, as whole dialogues."""

from collections.abc import Iterator

from dialogentail.dialogue import Dialogue
from dialogentail.errors import InputError
from dialogentail.formats.bad_rows import BadRows
from dialogentail.formats.columns import has_field, match_columns
from dialogentail.formats.examples import ReadOptions, read_examples
from dialogentail.formats.files import StrPath, display_name, open_text
from dialogentail.formats.json_files import json_records
from dialogentail.formats.messages import as_history
from dialogentail.formats.values import Notation


def holds_conversations(path: StrPath, options: ReadOptions) -> bool:
    """Whether the first record of a JSON file is a whole conversation."""
    with open_text(path) as text:
        _, first = next(json_records(text, BadRows(display_name(path), options.skip_bad_rows)), (0, None))
    return _messages(first, options) is not None


def read_conversations(path: StrPath, options: ReadOptions) -> Iterator[Dialogue]:
    """A dialogue for each JSON record. Who spoke does not matter here, so turns may be plain strings."""
    bad_rows, any_kept = BadRows(display_name(path), options.skip_bad_rows), False
    with open_text(path) as text:
        for line, record in json_records(text, bad_rows):
            try:
                if (messages := _messages(record, options)) is None:
                    remedy = "Keep one layout in a file"
                    raise InputError("this is not a conversation, as the first record is", remedy=remedy)
                yield Dialogue(tuple(turn.content for turn in as_history([messages], Notation())))
                any_kept = True
            except InputError as error:
                bad_rows.report(error, line)
    bad_rows.summarize(any_kept=any_kept)


def read_joined_examples(path: StrPath, options: ReadOptions) -> Iterator[Dialogue]:
    """Each history with its reference, or else its response. A row that repeats or continues the last replaces it."""
    turns: tuple[str, ...] = ()
    for example in read_examples(path, options):
        following = tuple(filter(None, (*example.turns, next(iter(example.references), example.response))))
        if following[: len(turns)] != turns:
            yield Dialogue(turns)
        turns = following
    if turns:
        yield Dialogue(turns)


def _messages(record: object, options: ReadOptions) -> object:
    """A record's list of turns, or None if it is not a whole conversation."""
    if not isinstance(record, dict):
        return record if isinstance(record, list) else None
    # Only the reader of examples knows what to do with a choice of any other column.
    if set(options.columns) - {"messages"} or has_field(list(record), "response", {}):
        return None
    return match_columns(list(record), ("messages",), options.columns).value(record, "messages")
