"""Whole dialogues, from the published corpora and from users' own logs. The first lines tell the layout."""

import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

from dialogentail.dialogue import Dialogue
from dialogentail.errors import InputError
from dialogentail.io.files import (
    BadRows,
    StrPath,
    decode_head,
    display_name,
    format_suffix,
    open_binary,
    open_text,
    read_lines,
)
from dialogentail.io.json_files import json_records, read_json
from dialogentail.io.tables import find_header, read_table
from dialogentail.logs.columns import has_field, match_columns, plain_name
from dialogentail.logs.context import spoken_turns
from dialogentail.logs.convai import read_convai
from dialogentail.logs.matching import Layouts
from dialogentail.logs.messages import Decoder
from dialogentail.logs.reading import ReadOptions, read_examples
from dialogentail.logs.values import Notation

_RECORD_SUFFIXES = (".csv", ".tsv", ".xlsx", ".parquet", ".json", ".jsonl")
_OBJECT_OF_OBJECTS = re.compile(r'\{\s*"[^"]*"\s*:\s*\{')
_END_OF_TURN = "__eou__"
_CONTEXT_AND_REPLIES = (
    "context",
    "positive_responses",
    "adversarial_negative_responses",
    "random_negative_responses",
)


def read_dialogues(path: StrPath, options: ReadOptions) -> Iterator[Dialogue]:
    """`options` apply to chat logs and tables; the published corpora have fixed layouts."""
    if path == "-" or Path(path).is_fifo():
        raise InputError("dialogues cannot be read from a pipe", remedy="Save them to a file first", path=path)
    with open_binary(path) as stream:
        head = decode_head(stream.peek(), options.encoding).lstrip()
    if head.startswith(("{", "[")):
        return _read_json(path, head, options)
    if _END_OF_TURN in head.partition("\n")[0]:
        return read_dailydialog(path)
    if find_header(head.splitlines(), _is_empathetic_header):
        return read_empathetic(path)
    if format_suffix(path) in _RECORD_SUFFIXES or options.columns or options.generator_types:
        return _read_joined_examples(path, options)
    return read_convai(path)


def _read_json(path: StrPath, head: str, options: ReadOptions) -> Iterator[Dialogue]:
    if '"positive_responses"' in head:
        # One reply is enough: with all five, each context's own turns would come five times.
        return (Dialogue((*item.context, item.positives[0])) for item in read_dailydialog_pp(path))
    if _OBJECT_OF_OBJECTS.match(head) and '"message"' in head and '"messages"' not in head:
        return read_topical_chat(path)
    return (
        _read_conversations(path, options)
        if _holds_conversations(path, options)
        else _read_joined_examples(path, options)
    )


def _holds_conversations(path: StrPath, options: ReadOptions) -> bool:
    """Whether the first record of a JSON file is a whole conversation of plain messages."""
    with open_text(path, options.encoding) as text:
        _, first = next(json_records(text, BadRows(display_name(path), options.skip_bad_rows)), (0, None))
    messages = _messages(first, options)
    opening = messages[0] if isinstance(messages, list) and messages else None
    is_tree = isinstance(opening, dict) and has_field(list(opening), "parent", {})
    layout = Layouts(options.columns).find(first) if isinstance(first, dict) else None
    is_export = options.format or (layout and layout.name != "conversations")
    return messages is not None and not (is_tree or is_export)


def _read_conversations(path: StrPath, options: ReadOptions) -> Iterator[Dialogue]:
    """A dialogue for each JSON record. Who spoke does not matter here, so turns may be plain strings."""
    bad_rows, any_kept = BadRows(display_name(path), options.skip_bad_rows), False
    decoder = Decoder(Notation(), keep_markup=options.keep_markup)
    with open_text(path, options.encoding) as text:
        for line, record in json_records(text, bad_rows):
            try:
                if (messages := _messages(record, options)) is None:
                    remedy = "Keep one layout in a file"
                    raise InputError("this is not a conversation, as the first record is", remedy=remedy)
                yield Dialogue(tuple(turn.content for turn in spoken_turns(decoder.history(messages))))
                any_kept = True
            except InputError as error:
                bad_rows.report(error, line)
    bad_rows.summarize(any_kept=any_kept)


def _read_joined_examples(path: StrPath, options: ReadOptions) -> Iterator[Dialogue]:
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


def read_dailydialog(path: StrPath) -> Iterator[Dialogue]:
    """DailyDialog (Li et al. 2017): a dialogue a line, each turn ended by ``__eou__``."""
    for number, line in read_lines(path):
        if _END_OF_TURN in line:
            yield Dialogue(tuple(turn.strip() for turn in line.split(_END_OF_TURN) if turn.strip()))
        elif line.strip():
            remedy = "Write one dialogue a line, and end each turn with it"
            raise InputError(f"the line has no {_END_OF_TURN}", remedy=remedy, path=path, line=number)


@dataclass(frozen=True, slots=True)
class ContextReplies:
    """Most contexts have positives only."""

    context: tuple[str, ...]
    positives: tuple[str, ...]
    adversarial: tuple[str, ...]
    random: tuple[str, ...]


def read_dailydialog_pp(path: StrPath) -> Iterator[ContextReplies]:
    """DailyDialog++ (Sai et al. 2020): JSON lines of a context with good, adversarial and random replies."""
    with open_text(path) as stream:
        for number, item in json_records(stream, BadRows(display_name(path))):
            fields = [item.get(name, []) for name in _CONTEXT_AND_REPLIES] if isinstance(item, dict) else []
            if not (fields and fields[0] and fields[1] and all(map(_is_list_of_texts, fields))):
                remedy = "Give context and positive_responses, each a list of texts"
                raise InputError("the line is not a DailyDialog++ record", remedy=remedy, path=path, line=number)
            yield ContextReplies(*(tuple(text.strip() for text in texts) for texts in fields))


def _is_list_of_texts(value: object) -> bool:
    return isinstance(value, list) and all(isinstance(item, str) for item in value)


def _is_empathetic_header(cells: Sequence[str]) -> bool:
    return {"convid", "utteranceidx", "utterance"} <= set(map(plain_name, cells))


def read_empathetic(path: StrPath) -> Iterator[Dialogue]:
    """EmpatheticDialogues (Rashkin et al. 2019): a CSV row for each turn, with commas written ``_comma_``."""
    conversations: dict[str, list[tuple[int, str]]] = defaultdict(list)
    for line, cells in read_table(path, is_header=_is_empathetic_header):
        row = {plain_name(name): cell for name, cell in cells.items()}
        position = row["utteranceidx"].removesuffix(".0")
        if not position.isdecimal():
            raise InputError(f"{position!r} is not a turn's number", remedy="Mend utterance_idx", path=path, line=line)
        conversations[row["convid"]].append((int(position), row["utterance"].replace("_comma_", ",")))
    for turns in conversations.values():
        yield Dialogue(tuple(text for _, text in sorted(turns)))


def read_topical_chat(path: StrPath) -> Iterator[Dialogue]:
    """Topical-Chat (Gopalakrishnan et al. 2019): one JSON object of conversations by id."""
    for name, conversation in read_json(path).items():
        try:
            yield Dialogue(tuple(turn["message"].strip() for turn in conversation["content"]))
        except (AttributeError, KeyError, TypeError) as error:
            remedy = "Give each conversation a content list of objects with a message"
            raise InputError(f"{name!r} is not a Topical-Chat conversation", remedy=remedy, path=path) from error
