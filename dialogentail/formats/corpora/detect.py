"""Whole dialogues from a file in any supported layout, which is told by the file's first lines."""

import re
from collections.abc import Iterator
from pathlib import Path

from dialogentail.dialogue import Dialogue
from dialogentail.errors import InputError
from dialogentail.formats.convai import read_convai
from dialogentail.formats.corpora.chats import holds_conversations, read_conversations, read_joined_examples
from dialogentail.formats.corpora.dailydialog import END_OF_TURN, read_dailydialog
from dialogentail.formats.corpora.dailydialog_pp import read_dailydialog_pp
from dialogentail.formats.corpora.empathetic import is_empathetic_header, read_empathetic
from dialogentail.formats.corpora.topical_chat import read_topical_chat
from dialogentail.formats.encoding import decode_head
from dialogentail.formats.examples import ReadOptions
from dialogentail.formats.files import StrPath, format_suffix, open_binary
from dialogentail.formats.tables.delimited import find_header

_RECORD_SUFFIXES = (".csv", ".tsv", ".xlsx", ".parquet", ".json", ".jsonl")
_OBJECT_OF_OBJECTS = re.compile(r'\{\s*"[^"]*"\s*:\s*\{')


def read_dialogues(path: StrPath, options: ReadOptions) -> Iterator[Dialogue]:
    """`options` apply to chat logs and tables; the published corpora have fixed layouts."""
    if path == "-" or Path(path).is_fifo():
        raise InputError("dialogues cannot be read from a pipe", remedy="Save them to a file first", path=path)
    with open_binary(path) as stream:
        head = decode_head(stream.peek()).lstrip()
    if head.startswith(("{", "[")):
        return _read_json(path, head, options)
    if END_OF_TURN in head.partition("\n")[0]:
        return read_dailydialog(path)
    if find_header(head.splitlines(), is_empathetic_header):
        return read_empathetic(path)
    if format_suffix(path) in _RECORD_SUFFIXES or options.columns or options.generator_types:
        return read_joined_examples(path, options)
    return read_convai(path)


def _read_json(path: StrPath, head: str, options: ReadOptions) -> Iterator[Dialogue]:
    if '"positive_responses"' in head:
        # One reply is enough: with all five, each context's own turns would come five times.
        return (Dialogue((*item.context, item.positives[0])) for item in read_dailydialog_pp(path))
    if _OBJECT_OF_OBJECTS.match(head) and '"message"' in head and '"messages"' not in head:
        return read_topical_chat(path)
    return (
        read_conversations(path, options) if holds_conversations(path, options) else read_joined_examples(path, options)
    )
