"""JSON documents, and streams of JSON records with the line that each starts on.

ijson cannot stand in: it refuses Python's ``NaN`` and long integers, tells no line, and stops at the first bad record.
"""

import json
import re
from collections.abc import Iterator
from typing import Any, TextIO

from dialogentail.errors import InputError
from dialogentail.io.files import (
    MAX_DOCUMENT_BYTES,
    MAX_LINE_LENGTH,
    BadRows,
    StrPath,
    display_name,
    open_text,
    read_lines,
)
from dialogentail.text import whole_characters

MAX_JSON_DEPTH = 100

_DECODER = json.JSONDecoder()
_SPACE = re.compile(r"[\s\ufeff]*")
_SURROGATE_ESCAPE = re.compile(r"\\u[dD][89a-fA-F]")
_RECORD_START = re.compile(r"\n[{\[]")
_LIST_THEN_LIST = re.compile(r"[^\n]*\]\s*\n\[")
_CHUNK = 2**16


def read_json(path: StrPath) -> Any:
    """A whole JSON document."""
    name = display_name(path)
    with open_text(path) as text:
        cursor = _Cursor(text, MAX_DOCUMENT_BYTES)
        try:
            cursor.next_character()
            value = cursor.value()
            if cursor.next_character():
                raise InputError("more follows the end of the JSON document", remedy="Keep one document in the file")
        except InputError as error:
            raise InputError(error.cause, remedy=error.remedy, path=name, line=error.line or cursor.line) from None
    return value


def read_json_lines(path: StrPath) -> Iterator[tuple[int, Any]]:
    """The number and value of each line that is not blank."""
    for number, line in read_lines(path):
        if line.strip():
            try:
                yield number, parse_json(line)
            except InputError as error:
                raise InputError(error.cause, remedy=error.remedy, path=display_name(path), line=number) from None


def parse_json(text: str) -> Any:
    """``json.loads`` within the limits, raising `InputError`."""
    try:
        value = json.loads(text)
    except (ValueError, RecursionError) as error:
        raise _explain(error) from None
    return _checked(value, text)


def json_records(text: TextIO, bad_rows: BadRows) -> Iterator[tuple[int, Any]]:
    """The values of JSON lines, indented or not, or the items of one JSON list, without holding the file."""
    cursor = _Cursor(text, MAX_LINE_LENGTH)
    if cursor.next_character() == "[" and not cursor.at_line_of_many():
        try:
            yield from _items(cursor)
        except InputError as error:  # after a slip in a list there is no telling where the next item starts
            BadRows(bad_rows.name).report(error, error.line or cursor.line)
        return
    while cursor.next_character():
        line = cursor.line
        try:
            yield line, cursor.value()
        except InputError as error:
            bad_rows.report(error, error.line or line)
            cursor.skip_record()


def _items(cursor: "_Cursor") -> Iterator[tuple[int, Any]]:
    cursor.advance(1)
    while (character := cursor.next_character()) != "]":
        if not character:
            raise InputError("the file ends before its JSON list does", remedy="Get a whole copy")
        yield cursor.line, cursor.value()
        if cursor.next_character() == ",":
            cursor.advance(1)
        elif cursor.next_character() not in ("]", ""):
            raise InputError("not valid JSON (expecting ',' or ']')", remedy="Put a comma between the items")
    cursor.advance(1)
    if cursor.next_character():
        raise InputError("more follows the end of the JSON list", remedy="Use one list, or one record a line")


class _Cursor:
    """A place in a stream of JSON text. Only the value being read, at most `limit` characters, is held."""

    def __init__(self, text: TextIO, limit: int) -> None:
        self.line = 1
        self._text = text
        self._limit = limit
        self._buffer = ""
        self._at = 0
        self._dropped = 0  # characters of the buffer's first line that came before it

    def advance(self, count: int) -> None:
        self.line += self._buffer.count("\n", self._at, self._at + count)
        self._at += count

    def next_character(self) -> str:
        """Move past white space and show what follows it: nothing at the end of the file."""
        while True:
            if space := _SPACE.match(self._buffer, self._at):
                self.advance(space.end() - self._at)
            if self._at < len(self._buffer) or not self._read_more():
                return self._buffer[self._at : self._at + 1]

    def at_line_of_many(self) -> bool:
        """Whether this line is one whole list and the next starts another, as in JSON lines of message lists."""
        return _LIST_THEN_LIST.match(self._buffer, self._at) is not None

    def value(self) -> Any:
        while True:
            try:
                value, end = _DECODER.raw_decode(self._buffer, self._at)
            except json.JSONDecodeError as error:
                # No token spans lines, so with a line end after it the fault is not for want of text.
                if "\n" in self._buffer[error.pos :] or not self._read_more():
                    # Running into the next record, or the end, is the fault of the record that was left open.
                    left_open = error.pos == len(error.doc) or "\n{" in error.doc[self._at : error.pos + 1]
                    if left_open:
                        raise _explain(error, self.line, "the end of the record") from None
                    line = self.line + error.doc.count("\n", self._at, error.pos)
                    raise _explain(error, line, f"column {self._before(error.pos) + 1:,}") from None
            except (ValueError, RecursionError) as error:
                raise _explain(error) from None
            else:
                source = self._buffer[self._at : end]
                value = _checked(value, source)
                self.advance(len(source))
                return value

    def skip_record(self) -> None:
        """Move to the next line that starts with a bracket."""
        while not (start := _RECORD_START.search(self._buffer, self._at)):
            self.advance(max(len(self._buffer) - self._at - 1, 0))
            if not self._read_more():
                self.advance(len(self._buffer) - self._at)
                return
        self.advance(start.start() + 1 - self._at)

    def _before(self, place: int) -> int:
        line_end = self._buffer.rfind("\n", 0, place)
        return self._dropped + place if line_end < 0 else place - line_end - 1

    def _read_more(self) -> bool:
        held = len(self._buffer) - self._at
        if held > self._limit:
            cause = f"the JSON value is longer than the limit of {self._limit:,} characters"
            raise InputError(cause, remedy="Write one record a line, or a plain list of records")
        more = self._text.read(min(max(held, _CHUNK), self._limit + 1 - held))
        if more:
            self._dropped = self._before(self._at)
            self._buffer, self._at = self._buffer[self._at :] + more, 0
        return bool(more)


def _checked(value: Any, source: str) -> Any:
    if isinstance(value, dict | list) and source.count("[") + source.count("{") > MAX_JSON_DEPTH:
        level = [value]
        for _ in range(MAX_JSON_DEPTH):
            children = (item.values() if isinstance(item, dict) else item for item in level)
            level = [child for group in children for child in group if isinstance(child, dict | list)]
        if level:
            raise _explain(RecursionError())
    if "\\u" in source and _SURROGATE_ESCAPE.search(source):
        return json.loads(whole_characters(json.dumps(value, ensure_ascii=False)))
    return value


def _explain(error: Exception, line: int | None = None, place: str = "") -> InputError:
    """The text itself is never quoted, since a logged request may hold a key."""
    if isinstance(error, RecursionError):
        return InputError(f"the JSON is nested deeper than the limit of {MAX_JSON_DEPTH} levels", remedy="Flatten it")
    if not isinstance(error, json.JSONDecodeError):
        return InputError("a number has thousands of digits", remedy="Put it in quotes")
    reason = error.msg.removesuffix(" at").removesuffix(" starting")
    cause = f"not valid JSON ({reason[0].lower()}{reason[1:]}, at {place or f'column {error.colno:,}'})"
    return InputError(cause, remedy="Look for a missing quote or bracket, a stray comma or a comment", line=line)
